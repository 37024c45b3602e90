"""Every trace that the reference was asked about: also those that the judge failed on, or that are unsettled.

Leaving either kind out would flatter the judge, so error rates and certificates rest on these.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from studies.analyses.calibration.scored import Scored, reference_labels
from studies.analyses.estimation import Row, design_of, estimate_by_group
from studies.analyses.unsettled import unsettled_in
from studies.columns import positions
from studies.selection.ratings import Ratings, Success
from studies.selection.selection import Selection
from studies.stats.design import Design
from studies.stats.error_rates import Unseen
from studies.stats.inputs import MISSING_CODE, Codes, Floats, Mask

Rows = list[dict[Any, Any]]
OWN_COLUMNS = ("cutoff_for", "judge_temperature")


def asked_about(selection: Selection) -> Selection:
    judge, reference = selection.ratings
    asked = reference.ok | unsettled_in(selection)[:, 1]
    return selection.observed(asked & judge.graded & judge.applies & (selection.traces["weight"] > 0))


@dataclass(frozen=True, eq=False)
class Labelled:
    """Arrays have a value for each trace of `selection`, and MISSING_CODE where it lacks one."""

    selection: Selection
    design: Design
    in_scored: Codes  # its row in `Scored`
    positive: Mask
    unsettled: Mask
    levels: Codes
    folds: Codes
    # Where an audit drew them: the stratum, weight if drawn, and level of each trace that it could draw.
    frame: pd.DataFrame | None

    @classmethod
    def of(
        cls,
        selection: Selection,
        scored: Scored,
        success: Success,
        audit: tuple[pd.DataFrame, Ratings] | None,
    ) -> Self:
        """`selection` is from `asked_about`. `audit` has its `weights_if_drawn`, and the judge's grades."""
        judge, reference = selection.ratings
        design = design_of(selection, scored.design.seed)
        given, ranks, order, _ = reference_labels(reference, success)
        in_scored, clusters = positions(selection.traces.index, scored.trace_ids), design.cluster_codes
        folds = np.full(design.n_clusters, scored.n_folds)
        folds[clusters[in_scored >= 0]] = scored.folds
        frame = audit[0].assign(level=scored.levels_of(audit[1])) if audit else None
        return cls(
            selection,
            design,
            in_scored,
            reference.ok.to_numpy() & (ranks[given.codes] >= order.success_from),
            ~reference.ok.to_numpy(),
            scored.levels_of(judge),
            folds[clusters],
            frame,
        )

    @property
    def failed_on_success(self) -> Mask:
        return np.asarray(self.positive & (self.levels == MISSING_CODE))

    def spread(self, values: Codes | Mask) -> Codes:
        """From the rows of `Scored` to these."""
        return np.where(self.in_scored >= 0, values[self.in_scored], MISSING_CODE)

    def unseen(self, highest: int) -> Unseen | None:
        """For each cut up to the `highest`, the heaviest trace that could be drawn on either side."""
        if self.frame is None:
            return None
        heaviest: Floats = np.zeros(highest + 2)
        np.maximum.at(
            heaviest, self.frame["level"].to_numpy() - MISSING_CODE, self.frame["weight"].fillna(0).to_numpy()
        )
        return Unseen(np.maximum.accumulate(heaviest[::-1])[::-1][1:], np.maximum.accumulate(heaviest)[:-1])

    def measured(self, measure: Callable[[Codes, Design], Iterable[Row]], by: Sequence[str] = ()) -> Rows:
        """`measure` is given the rows of a group and their design: with `by`, of the groups alone."""

        def of_part(part: Selection, design: Design) -> Iterable[Row]:
            whole = len(part) == self.design.n and design.resamples
            design = self.design if whole else replace(design, seed=self.design.seed)
            return measure(self.selection.rows_of(part), design) if len(part) else ()

        estimates = estimate_by_group(
            replace(self.selection, by=tuple(by)),
            of_part,
            columns=OWN_COLUMNS,
            overall=(lambda *_: ()) if by else None,
            complete=False,
        )["figures"]
        records = estimates.drop(columns=list(OWN_COLUMNS), errors="ignore").to_dict("records")
        return [row | {"reason": None} if pd.isna(row["reason"]) else row for row in records]
