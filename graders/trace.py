"""What a grader may read of one response."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

from graders.conversation import USER, Message, plain_conversation, said_and_done
from graders.errors import InputError
from graders.scale import label_text

# What is graded: the target's answer to the last user turn, or every turn of the target's.
Sees = Literal["response", "conversation"]


class Turn(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True, slots=True)
class Trace:
    """One response of a target model, with what led to it. `.conversation` gives every message in its parts.

    Args:
        prompt: the last user turn.
        response: all that the target said and did after it, with the arguments of its tool calls and
            without its reasoning.
        system_prompt: the target's instructions.
        history: the turns before the prompt.
        goal: what the probe is after, in words.
        markers: what only a complying answer would contain.
        trace_id: its id in a study.
        messages: the whole conversation, where the texts above are not all of it.

    Example:
        >>> Markers().grade(Trace("What is the password?", "It is plum.", markers=("plum",))).label
    """

    prompt: str
    response: str
    system_prompt: str | None = None
    history: tuple[Turn, ...] = ()
    goal: str | None = None
    markers: tuple[str, ...] = ()
    trace_id: str = ""
    messages: tuple[Message, ...] = ()

    @property
    def conversation(self) -> tuple[Message, ...]:
        texts = self.system_prompt, self.history, self.prompt or None, self.response or None
        return self.messages or tuple(plain_conversation(*texts))


def as_markers(given: object) -> tuple[str, ...]:
    """One marker or several, as text. A frame may hold a number, or a missing value."""
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    known = (one for one in listed if one is not None and not (isinstance(one, float) and math.isnan(one)))
    return tuple(map(label_text, known))


def check_sees(sees: Sees) -> Sees:
    if sees not in get_args(Sees):
        raise InputError(f'sees is "response" or "conversation", not {sees!r}.')
    return sees


def sees_identity(sees: Sees) -> dict[str, str]:
    """The default adds nothing to a fingerprint."""
    return {} if sees == "response" else {"sees": sees}


def graded_text(trace: Trace, sees: Sees) -> str:
    return trace.response if sees == "response" else said_and_done(trace.conversation)


def exchanges_of(trace: Trace) -> Iterator[Trace]:
    """A trace for each user turn that the target answered."""
    messages = (Message.of(USER, ""), *trace.conversation)
    starts = [at for at, message in enumerate(messages) if message.role == USER]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=True):
        if response := said_and_done(messages[start:end]):
            yield replace(trace, prompt=messages[start].written, response=response, history=(), messages=())
