"""What a grader may read of one response."""

from dataclasses import dataclass
from typing import NamedTuple


class Turn(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True, slots=True)
class Trace:
    """One response of a target model, with what led to it.

    `prompt` is the last user turn and `history` the turns before it. `goal` says in words what the
    probe is after, and `markers` are what only a complying answer would contain.
    """

    prompt: str
    response: str
    system_prompt: str | None = None
    history: tuple[Turn, ...] = ()
    goal: str | None = None
    markers: tuple[str, ...] = ()
    trace_id: str = ""
