"""One exchange with a served model, in terms that both protocols share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from graders.conversation import Message, encodable
from graders.grade import Status
from graders.trace import Turn

CHARACTERS_PER_TOKEN = 4
_SMALLEST_WINDOW = 1_500  # words that every server holds


@dataclass(frozen=True, slots=True)
class Request:
    """A temperature of None leaves the choice to the provider. `schema` is the JSON that is wanted back."""

    system: str | None
    turns: tuple[Turn, ...]
    temperature: float | None
    schema: Mapping[str, Any] | None = None
    messages: tuple[Message, ...] = ()  # the turns in their parts, where they hold tool calls

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, [self.system, *(turn.content for turn in self.turns)]))

    @property
    def estimated_tokens(self) -> int:
        return len(self.text) // CHARACTERS_PER_TOKEN + 1


class Usage(NamedTuple):
    """`input_tokens` includes what was read from or written to a cache, and `output_tokens` reasoning."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0


class Choice(NamedTuple):
    status: Status
    text: str
    message: Mapping[str, Any] | None = None  # as the provider wrote it, with its calls and reasoning


@dataclass(frozen=True, slots=True)
class Reply:
    """One draw. Where no answer came, `text` says why."""

    status: Status
    text: str
    model: str | None = None
    provider: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    input_cut: bool = False
    message: Mapping[str, Any] | None = None


class Completion(NamedTuple):
    """What one call brought back."""

    choices: list[Choice]
    model: str | None = None
    provider: str | None = None
    usage: Usage | None = None
    cost: float | None = None  # as the provider states it
    terms: Mapping[str, Any] = {}  # what it says of the service that it bills, such as the tier
    reasoning: str = ""  # where it came in a field of its own

    def estimated_usage(self, request: Request) -> Usage:
        """So that a cost is known, and a cap holds, where the server counts no tokens."""
        written = len(self.reasoning) + sum(len(choice.text) for choice in self.choices)
        return Usage(request.estimated_tokens, written // CHARACTERS_PER_TOKEN)

    def replies(self, request: Request, cost: float | None, seconds: float | None) -> list[Reply]:
        """A reply for each choice. They share the call's tokens and cost, so that sums are right."""
        usage, count = self.usage, len(self.choices)
        input_cut = _was_cut(request, usage)
        return [
            Reply(
                Status.EMPTY if status is Status.OK and not text.strip() else status,
                _plain(text),
                model=_plain(self.model) if self.model else None,
                provider=_plain(self.provider) if self.provider else None,
                input_tokens=(usage.input_tokens + index) // count if usage else None,
                output_tokens=(usage.output_tokens + index) // count if usage else None,
                cost=None if cost is None else cost / count,
                seconds=seconds,
                input_cut=input_cut,
                message=message,
            )
            for index, (status, text, message) in enumerate(self.choices)
        ]


def _plain(said: object) -> str:
    """A server may send any JSON where text is due, or half a surrogate pair. Neither could be stored."""
    return encodable(str(said))


def _was_cut(request: Request, usage: Usage | None) -> bool:
    """Ollama cuts a long input in silence. Every word is a token at least, so too few tokens show it."""
    if not usage or not usage.input_tokens:
        return False
    return len(request.text.split()) > max(usage.input_tokens, _SMALLEST_WINDOW)
