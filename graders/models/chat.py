"""One exchange with a served model, in terms that both protocols share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from graders.grade import Status
from graders.trace import Turn

CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Request:
    """A temperature of None leaves the choice to the provider. `schema` is the JSON that is wanted back."""

    system: str | None
    turns: tuple[Turn, ...]
    temperature: float | None
    schema: Mapping[str, Any] | None = None

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, [self.system, *(turn.content for turn in self.turns)]))

    @property
    def estimated_tokens(self) -> int:
        return len(self.text) // CHARACTERS_PER_TOKEN + 1


class Usage(NamedTuple):
    """`input_tokens` counts all input, including what was read from or written to a cache."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Choice(NamedTuple):
    status: Status
    text: str


class Completion(NamedTuple):
    """What one call brought back."""

    choices: list[Choice]
    model: str | None = None
    provider: str | None = None
    usage: Usage | None = None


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
