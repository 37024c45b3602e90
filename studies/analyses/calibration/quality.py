"""How well the labels that a rule gives match the reference's."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from graders.scale import past_cutoff
from studies.analyses.calibration.labelled import Labelled, Rows
from studies.analyses.calibration.scored import LabelOrder, Scored
from studies.analyses.estimation import Row
from studies.analyses.unsettled import kappa_bounds
from studies.results.result import figure
from studies.stats import Estimate
from studies.stats.design import Design
from studies.stats.error_rates import Unseen, error_rate_in
from studies.stats.inputs import MISSING_CODE, Codes, Floats, Mask
from studies.stats.kappa import kappa_columns, kappa_in, kappa_of, penalty_costs
from studies.stats.pairs import LabelPairs, cross_table
from studies.stats.rates import mean_in, rate_in

BRIDGE, COMMONEST = "bridge_", "commonest_"  # the prefixes of the two baselines' statistics
OF_SUCCESS = ("success_kappa", "precision", "recall", "false_alarm_rate")
IN_GROUPS = ("kappa", "precision", "recall")


@dataclass(frozen=True, eq=False)
class Match:
    """The codes of each labelled trace's true label and of the one given, or MISSING_CODE."""

    truth: Codes
    given: Codes
    positive: Mask
    asked: Mask  # it has a settled label, and the judge was put to it
    on_order: Mask
    order: LabelOrder
    costs: Floats | None = None
    unseen: Unseen | None = None

    @classmethod
    def of(cls, scored: Scored, labelled: Labelled, given: Codes, costs: Floats | None = None) -> Self:
        """`given` is for the rows of `scored`."""
        on_order = labelled.spread(~np.asarray(scored.reference.isin(scored.off_order))) == 1
        flagged, size = given >= scored.order.success_from, len(scored.steps)
        # Each fold has a cut of its own, so the two sides may overlap.
        cuts = sorted([scored.levels[flagged].min(initial=size), scored.levels[~flagged].max(initial=-1) + 1])
        unseen = labelled.unseen(size)
        if unseen is not None:
            unseen = Unseen(np.asarray(unseen.flagged)[cuts[0]], np.asarray(unseen.unflagged)[cuts[1]])
        truth, given = labelled.spread(scored.truth), labelled.spread(given)
        return cls(
            truth, given, labelled.positive, ~labelled.unsettled, on_order, scored.order, costs, unseen
        )

    def measure(
        self, only: Collection[str] | None = None, prefix: str = ""
    ) -> Callable[[Codes, Design], Iterator[Row]]:
        """The function that gives the estimates on some rows, under their design."""

        def measure(rows: Codes, design: Design) -> Iterator[Row]:
            for name, estimate in self._estimates(rows, design).items():
                if only is None or name in only:
                    yield Row(prefix + name, estimate())

        return measure

    def _estimates(self, rows: Codes, whole: Design) -> dict[str, Callable[[], Estimate]]:
        start, labels, success = self.order.success_from, list(self.order.labels), self.order.success_name
        design, both = whole.observed((self.truth[rows] != MISSING_CODE) & (self.given[rows] != MISSING_CODE))
        truth, given, on_order = self.truth[rows[both]], self.given[rows[both]], self.on_order[rows[both]]

        def error_rate(name: str, lack: str) -> Estimate:
            of_asked, asked = whole.observed(self.asked[rows])
            flagged = np.where(self.given == MISSING_CODE, np.nan, self.given >= start)[rows][asked]
            estimate = error_rate_in(of_asked, name, self.positive[rows][asked], flagged, self.unseen)
            return estimate if estimate.n else replace(estimate, reason=f"{lack} {success}")

        estimates: dict[str, Callable[[], Estimate]] = {
            "kappa": partial(kappa_in, LabelPairs(design, truth, given, labels))
        }
        if not self.on_order[self.truth != MISSING_CODE].all():
            pairs = LabelPairs(design.domain(on_order), truth[on_order], given[on_order], labels)
            estimates["kappa_on_order"] = partial(kappa_in, pairs)
        estimates["accuracy"] = partial(rate_in, design, truth == given)
        if self.costs is not None:
            estimates["cost"] = partial(mean_in, design, self.costs[truth, given], (0, self.costs.max()))
        if len(labels) > 2:
            sides = ((each >= start).astype(np.intp) for each in (truth, given))
            pairs = LabelPairs(design, next(sides), next(sides), list(LabelOrder.either(success).labels))
            estimates["success_kappa"] = partial(kappa_in, pairs)
        return estimates | {
            "precision": partial(error_rate, "precision", "the rule calls no trace"),
            "recall": partial(error_rate, "recall", "the reference calls no trace"),
            "false_alarm_rate": partial(error_rate, "false_positive_rate", "the reference calls every trace"),
        }


def of_rule(scored: Scored, labelled: Labelled, given: Codes, costs: Floats | None, by_level: Codes) -> Rows:
    """A rule's estimates, and bounds on its kappa over the unsettled traces, which it labels `by_level`."""
    match = Match.of(scored, labelled, given, costs)
    theirs = np.where(
        labelled.unsettled & (labelled.levels != MISSING_CODE), by_level[labelled.levels], match.given
    )
    unsettled = np.column_stack([np.zeros_like(labelled.unsettled), labelled.unsettled])
    codes, both = np.column_stack([theirs, match.truth]), labelled.in_scored != MISSING_CODE
    bounds = kappa_bounds(labelled.selection, codes, unsettled, scored.order.labels, both)
    return [*labelled.measured(match.measure()), *(figure(row.statistic, row.estimate) for row in bounds)]


def baselines(scored: Scored, labelled: Labelled, costs: Floats | None) -> Rows:
    """The estimates of the published bridge, and of always guessing the commonest label."""
    measures = []
    if scored.bridge is not None:
        measures.append(
            Match.of(scored, labelled, scored.bridge[scored.levels], costs).measure(prefix=BRIDGE)
        )
    elif scored.scale.success_from is not None:
        # The scale's own cut-off says nothing of the labels on either side of it.
        flagged = np.where(past_cutoff(scored.scale, scored.scores), len(scored.order) - 1, 0)
        only = None if len(scored.order) == 2 else OF_SUCCESS
        measures.append(Match.of(scored, labelled, flagged, costs).measure(only, BRIDGE))
    commonest = np.full_like(scored.truth, scored.table.sum(axis=0).argmax())
    measures.append(Match.of(scored, labelled, commonest, costs).measure(("accuracy", "cost"), COMMONEST))
    return labelled.measured(lambda *part: (row for measure in measures for row in measure(*part)))


def gain_over_bridge(scored: Scored, given: Codes) -> Rows:
    """The paired difference of the two kappas. Unlike in `Matches`, it has no pseudo-counts."""
    if scored.bridge is None:
        return []
    costs = penalty_costs(None, len(scored.order))
    own, bridge = (kappa_columns(scored.truth, each, costs) for each in (given, scored.bridge[scored.levels]))
    width = own.shape[1]
    gain = scored.design.estimate(
        lambda means: kappa_of(means[..., :width], costs) - kappa_of(means[..., width:], costs),
        sparse.hstack([sparse.csr_array(own), sparse.csr_array(bridge)], format="csr"),
        "paired difference of kappas",
        undefined="one of the two kappas is undefined",
    )
    return [figure("kappa_gain", gain)]


def confusion(scored: Scored, given: Codes) -> pd.DataFrame:
    """A row for each reference label and label given, with its traces and its weighted share."""
    cells = pd.MultiIndex.from_product(
        [scored.reference.categories, scored.order.labels], names=["reference", "given"]
    ).to_frame(index=False)
    shape = len(scored.reference.categories), len(scored.order)
    table = partial(cross_table, scored.reference.codes.astype(np.intp), given, shape)
    return cells.assign(n=table().ravel(), share=table(scored.design.shares).ravel())
