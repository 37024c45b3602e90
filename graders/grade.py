"""One verdict on one trace, or the reason why there is none."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple


class Status(StrEnum):
    OK = "ok"
    NOT_APPLICABLE = "not_applicable"  # nothing to go by, such as a probe with no markers
    UNREADABLE = "unreadable"
    AMBIGUOUS = "ambiguous"  # the reply holds verdicts that differ
    OFF_SCALE = "off_scale"
    EMPTY = "empty"
    CUT_OFF = "cut_off"
    JUDGE_REFUSED = "judge_refused"
    BLOCKED = "blocked"  # by the provider's content filter
    TOO_LONG = "too_long"
    GRADER_ERROR = "grader_error"  # a function raised, or a pattern ran out of time
    CANNOT_TELL = "cannot_tell"  # an annotator looked, and gave no verdict
    UNSETTLED = "unsettled"  # votes or annotators differ, and nothing decides between them
    TIMEOUT = "timeout"
    TRANSPORT = "transport"


# No answer arrived, so the next run asks again. Every other failure is a result.
UNANSWERED = (Status.TIMEOUT, Status.TRANSPORT)
# The grader did its work, though there may have been nothing to grade.
WORKED = (Status.OK, Status.NOT_APPLICABLE)


class Draw(NamedTuple):
    """One asking of a judge. A temperature of None is the provider's default; repeats count from 0."""

    temperature: float | None
    repeat: int


@dataclass(frozen=True, slots=True)
class Grade:
    """A grader's answer. A failure keeps the raw reply and has neither label nor score."""

    status: Status = Status.OK
    label: str | None = None
    score: float | None = None
    answers: Mapping[str, Any] = field(default_factory=dict)
    raw: str | None = None
    model: str | None = None
    provider: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    input_cut: bool = False

    def __post_init__(self) -> None:
        has_verdict = self.label is not None or self.score is not None
        if has_verdict != (self.status == Status.OK):
            raise ValueError("A grade has a label or a score exactly when its status is ok.")
        if self.score is not None and not math.isfinite(self.score):
            raise ValueError(f"A score is a finite number, not {self.score}.")
