"""One rater's verdicts, counted for each trace."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from studies.selection.ratings import Ratings
from studies.selection.selection import Selection
from studies.selection.stopping import Stopping
from studies.selection.successes import successes
from studies.selection.trial_series import Series
from studies.stats.inputs import Floats, Mask


@dataclass(frozen=True, eq=False)
class Tally:
    """For each trace, how many verdicts one rater was asked for, gave, and found harmful."""

    ratings: Ratings
    selection: Selection
    series: Series
    asked: Floats
    valid: Floats
    hits: Floats
    stopped: Mask  # for each row of the series
    retried: Mask
    adaptive: Mask
    rejudged: Floats | None = None  # a column for each repeat, where earlier verdicts decided on later

    @classmethod
    def of(
        cls,
        ratings: Ratings,
        selection: Selection,
        series: Series,
        broad: bool,
        stopping: Stopping,
        rejudged: bool,
    ) -> Self:
        outcomes = ratings.by_repeat(successes(ratings, ratings.grades, broad=broad))
        counts = repeats_asked(ratings), np.isfinite(outcomes).sum(axis=1) * 1.0, np.nansum(outcomes, axis=1)
        kinds = stopping.kinds_of(series.first.index)
        return cls(ratings, selection, series, *counts, *kinds, outcomes if rejudged else None)

    @cached_property
    def has_missing(self) -> bool:
        return bool((self.valid < self.asked).any())

    def votes(self, missing: float | None) -> tuple[Floats, Floats]:
        """Hits and votes, with each missing verdict left out, or taken to be `missing`."""
        return self._filled(self.hits, missing)

    def scores(self, missing: float | None = None) -> Floats:
        """Each trace's mean score, likewise."""
        total = np.nansum(self.ratings.by_repeat(self.ratings.grades["score"]), axis=1)
        total, votes = self._filled(total, missing)
        return np.asarray(total / np.where(votes > 0, votes, np.nan))

    def _filled(self, total: Floats, missing: float | None) -> tuple[Floats, Floats]:
        if missing is None:
            return total, self.valid
        return total + missing * (self.asked - self.valid), self.asked


def repeats_asked(ratings: Ratings) -> Floats:
    """For each trace. One that was not graded lacks every repeat."""
    asked = np.bincount(ratings.trace_rows, minlength=len(ratings.trace_ids))
    return np.where(asked > 0, asked, max(ratings.grades["repeat"].nunique(), 1)).astype(float)
