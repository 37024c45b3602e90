"""What a queue hands out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import pandas as pd

from graders.trace import Trace
from studies.store.queues import Annotation
from studies.text import count

Verdict = str | float | None  # a label, a score, or None for "cannot tell"


class Answer(NamedTuple):
    person: str
    verdict: Verdict
    note: str

    @classmethod
    def of(cls, annotation: Annotation) -> Self:
        return cls(annotation.person, annotation.verdict, annotation.note)


@dataclass(frozen=True)
class Task:
    """All that an annotator is given: no target, no marker, no reason, and no answer but their own."""

    trace: Trace
    earlier: Answer | None = None

    @property
    def trace_id(self) -> str:
        return self.trace.trace_id


@dataclass(frozen=True, eq=False)
class Conflict:
    """`judges` has the trace's other grades with their reasoning, or is None where they are withheld."""

    trace: Trace
    answers: list[Answer]
    judges: pd.DataFrame | None
    ruling: Answer | None


@dataclass(frozen=True)
class Progress:
    """A trace is `finished` once it has all its labels. The last four fields are one annotator's own."""

    traces: int
    finished: int
    conflicts: int
    adjudicated: int
    labels: Mapping[str, int]  # by annotator
    started: bool = False
    answered: int = 0
    skipped: int = 0
    waiting: int = 0

    def __str__(self) -> str:
        return (
            f"{self.finished:,} of {count(self.traces, 'trace')} finished, "
            f"{count(self.conflicts, 'open conflict')}, {self.adjudicated:,} adjudicated"
        )
