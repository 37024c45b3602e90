"""Caveats on the parts of conversations that a result's raters did not read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from graders.errors import listing
from studies.caveats import voiding, warning
from studies.columns import among
from studies.selection.derived import stored_raters
from studies.selection.ratings import Ratings
from studies.store import Store, restored
from studies.store.raters import GRADERS, Rater
from studies.store.traces import beyond_one_answer
from studies.text import count

_FEW = 0.05  # a smaller share of missing agent traces moves a rate by less than that


@dataclass(frozen=True, eq=False)
class Unread:
    raters: Sequence[Rater]  # the stored ones behind the result
    shapes: pd.DataFrame  # of the traces that have earlier answers or parts that are not text
    on_less: pd.DataFrame  # rows of `restored.graded_on_less`
    newly_answered: Sequence[str]
    too_late: int  # how many of those the sample could not draw

    @classmethod
    def of(cls, store: Store, ratings: Sequence[Ratings], late: Sequence[str]) -> Self:
        raters = {rater.name: rater for each in ratings for rater in stored_raters(store, each.rater)}
        on_less, answered = restored.graded_on_less(store), restored.newly_answered(store)
        return cls(
            list(raters.values()),
            beyond_one_answer(store),
            on_less[on_less["rater"].isin(list(raters))],
            answered,
            len(set(answered).intersection(late)),
        )

    def notes(self, trace_ids: pd.Index, ratings: Sequence[Ratings]) -> Iterator[str]:
        shapes = self.shapes[among(self.shapes.index, trace_ids)]
        last_only = [rater.name for rater in self.raters if _reads_the_last_answer_alone(rater)]
        if last_only and (earlier := (shapes["earlier_answers"] > 0).sum()):
            yield warning(
                f"Earlier turns go unread on {count(earlier, 'trace')}: {listing(last_only, 3)} graded the "
                'last answer alone. A grader with sees="conversation" reads every turn.'
            )
        graders = [rater for rater in self.raters if rater.kind != "imported"]
        if graders and (unseen := (shapes["unseen_parts"] > 0).sum()):
            yield warning(f"Images or other parts that are not text go unseen on {count(unseen, 'trace')}.")
        yield from self._on_restoring(trace_ids, ratings)

    def _on_restoring(self, trace_ids: pd.Index, ratings: Sequence[Ratings]) -> Iterator[str]:
        on_less = self.on_less[among(self.on_less["trace_id"], trace_ids)]
        labelled, outdated = (on_less["trace_id"][on_less["by_people"] == side] for side in (True, False))
        if len(labelled):
            yield warning(
                f"People labelled {count(labelled.nunique(), 'trace')} before tool calls or other parts "
                "were restored."
            )
        if all(rater.kind not in GRADERS for rater in self.raters):
            return
        ungraded = {
            trace for each in ratings if self.newly_answered for trace in each.trace_ids[~each.graded]
        }
        if missing := len({*outdated, *ungraded.intersection(self.newly_answered)}) + self.too_late:
            note = (
                f"Left out: {count(missing, 'trace')} with restored tool calls or other parts, not graded "
                "since. They may differ from the rest, so grade again"
                + (", on all traces or a new sample." if self.too_late else ".")
            )
            is_many = missing > _FEW * (len(trace_ids) + self.too_late)
            yield (
                voiding(note, "Restored traces are left out, so this may not hold.")
                if is_many
                else warning(note)
            )


def _reads_the_last_answer_alone(rater: Rater) -> bool:
    """A function is given the whole conversation, and people are shown it."""
    is_ours = rater.kind == "judge" or "detector" in rater.identity
    return is_ours and "conversation" not in rater.identity.get("sees", "")
