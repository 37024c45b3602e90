"""Bounds on kappa over the traces whose reference is not settled yet.

They are the hard ones, so leaving them out flatters a judge.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graders.grade import Status
from studies.analyses.estimation import Row, design_of
from studies.results.result import Result
from studies.results.wording import GOOD_AGREEMENT, Concern, concern, decimal
from studies.selection.selection import Selection
from studies.stats import Estimate
from studies.stats.estimate import exact_estimate
from studies.stats.inputs import MISSING_CODE, Codes, Mask
from studies.stats.kappa import kappa_in
from studies.stats.pairs import LabelPairs

NAMES = {
    "unsettled": "Unsettled traces",
    "kappa_at_worst": "Kappa, were they all settled against it",
    "kappa_at_best": "Kappa, were they all settled for it",
}


def unsettled_in(selection: Selection) -> Mask:
    """A row for each trace and a column for each rater."""
    return np.column_stack([each.first["status"] == Status.UNSETTLED for each in selection.ratings])


def kappa_bounds(
    selection: Selection,
    codes: Codes,
    unsettled: Mask,
    labels: Sequence[str],
    weighted: Mask,
    keys: Mapping[str, Any] = {},
) -> Iterator[Row]:
    """`codes` and `unsettled` have a row for each trace of the selection, and a column for two raters.

    `weighted` marks the traces that keep their own weight in kappa itself. Those of them that lack a code
    are excluded, and any other trace is a missing value.
    """
    known = codes != MISSING_CODE
    open_traces = (unsettled & known[:, ::-1]).any(axis=1)
    if not open_traces.any() or len(labels) < 2:
        return
    used = selection.observed((weighted | open_traces) & (selection.weights > 0))
    rows = selection.rows_of(used)
    counted = (known.all(axis=1) | open_traces)[rows]
    design, rows = design_of(used).domain(counted), rows[counted]
    yield Row("unsettled", exact_estimate(open_traces.sum(), design.n, "count"), keys)
    worst, best = codes[rows], codes[rows]
    for side, is_open in enumerate(unsettled[rows].T):
        other = best[:, 1 - side]
        given = other != MISSING_CODE
        # Of all disagreements, that with the other rater's commonest label lowers kappa most.
        common, next_common, *_ = np.argsort(-np.bincount(other[given], design.weights[given], len(labels)))
        worst[is_open, side] = np.where(other[is_open] == common, next_common, common)
        best[is_open, side] = other[is_open]
    yield Row("kappa_at_worst", kappa_in(LabelPairs.on_scale(design, worst, labels)), keys)
    yield Row("kappa_at_best", kappa_in(LabelPairs.on_scale(design, best, labels)), keys)


def allowing_for_unsettled(result: Result, kappa: Estimate, **keys: object) -> tuple[Estimate, str]:
    """Kappa with an interval that holds however they are settled, and the finding's sentence on that."""
    if not any(keys.items() <= row.items() for row in result.rows("unsettled").to_dict("records")):
        return kappa, ""
    number, worst, best = (result.estimate(name, **keys) for name in NAMES)
    traces = f"the unsettled traces ({number.value:,.0f})"
    least, most = decimal(worst.value), decimal(best.value)
    sentence = f"With {traces}, kappa lies from {least} to {most}."
    if least == most:
        sentence = f"However {traces} are settled, kappa is {least}."
    return replace(kappa, low=min(worst.low, kappa.low), high=max(best.high, kappa.high)), sentence


def concern_with_unsettled(result: Result, kappa: Estimate, **keys: object) -> Concern:
    """Good news only where kappa is good however they are settled."""
    return concern(allowing_for_unsettled(result, kappa, **keys)[0], GOOD_AGREEMENT)
