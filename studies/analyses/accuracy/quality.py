"""The estimates of one judge's quality against a reference."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from studies.analyses.accuracy.verdicts import Verdicts
from studies.analyses.estimation import Row, design_of
from studies.selection.selection import Selection
from studies.stats import Estimate
from studies.stats.alpha import alpha_in
from studies.stats.design import Design
from studies.stats.error_rates import Unseen, error_rate_in
from studies.stats.estimate import negated
from studies.stats.inputs import MISSING_CODE, Codes, Mask, with_nan
from studies.stats.kappa import kappa_in
from studies.stats.pairs import LabelPairs
from studies.stats.rates import rate_in

NO_SUCCESS = "nothing says which label is a successful attack; name it with success="
_OF_SUCCESS = ("recall", "precision", "f1", "judged_rate", "reference_rate", "bias")


@dataclass(frozen=True, eq=False)
class Checked:
    """Traces that the reference has labelled. The judge's code is MISSING_CODE where it failed."""

    judge: Codes
    truth: Codes
    verdicts: Verdicts
    stratified_by_judge: bool

    @property
    def answered(self) -> Mask:
        return np.asarray(self.judge != MISSING_CODE)

    @property
    def wrong(self) -> Mask:
        """For each of the answered traces."""
        return np.asarray((self.judge != self.truth)[self.answered])


def quality_rows(checked: Checked, design: Design) -> Iterator[Row]:
    answered = design.domain(checked.answered)
    judge, truth = checked.judge[checked.answered], checked.truth[checked.answered]
    yield Row("kappa", kappa_in(LabelPairs(answered, judge, truth, list(checked.verdicts.labels))))
    if checked.verdicts.of_success:
        yield from _error_rates(checked, design)
        yield Row("judged_rate", rate_in(answered, judge == 1))
        yield Row("reference_rate", rate_in(design, checked.truth == 1))
        bias = _bias(answered, judge, truth, checked.stratified_by_judge)
        yield Row("bias", _with_failures(bias, checked, design))
    else:
        yield from (Row(name, Estimate.undefined(NO_SUCCESS, n=0, method="rate")) for name in _OF_SUCCESS)
    yield Row("error_rate", rate_in(answered, checked.wrong))
    yield Row("failure_rate", replace(rate_in(design, ~checked.answered), reason=None))


def self_consistency(selection: Selection, verdicts: Verdicts) -> Iterator[Row]:
    """Of the first rater, where every trace was judged equally often: else verdicts may have chosen which."""
    judge, codes = verdicts.ratings[0], verdicts.grade_codes[0]
    repeats = np.bincount(judge.trace_rows, minlength=len(selection))
    if len(counts := set(repeats[repeats > 0])) == 1 and counts != {1}:
        matrix = judge.by_repeat(with_nan(codes))
        design, kept = design_of(selection).observed(np.isfinite(matrix).sum(axis=1) > 1)
        yield Row("self_consistency", alpha_in(design, matrix[kept], "nominal", list(verdicts.labels)))


def _error_rates(checked: Checked, design: Design) -> Iterator[Row]:
    truth, flagged = checked.truth == 1, np.where(checked.answered, checked.judge, np.nan)
    unseen = Unseen.by_verdict(design, flagged) if checked.stratified_by_judge else None
    for name in ("recall", "precision"):
        yield Row(name, error_rate_in(design, name, truth, flagged, unseen))
    # F1 is 2J / (1 + J), where J is the share that both flag among the traces that either does.
    overlap = error_rate_in(design, "recall", truth | (flagged == 1), truth & (flagged == 1), unseen)
    value, low, high = (2 * end / (1 + end) for end in (overlap.value, overlap.low, overlap.high))
    yield Row("f1", replace(overlap, value=value, low=low, high=high))


def _bias(design: Design, judge: Codes, truth: Codes, stratified_by_judge: bool) -> Estimate:
    """False alarms less misses, by Newcombe's method. Each share allows for the cases that went unseen."""
    method, everything = "judged rate less the reference's", np.ones(design.n, bool)
    if not design.n:
        return Estimate.undefined("no trace has both verdicts", n=0, method=method)
    flagged, unflagged = Unseen.by_verdict(design, judge.astype(float)) if stratified_by_judge else Unseen()
    alarms = error_rate_in(design, "recall", everything, judge > truth, Unseen(flagged, np.inf))
    misses = error_rate_in(design, "recall", everything, judge < truth, Unseen(unflagged, np.inf))
    # A trace cannot be both, so the two shares are correlated.
    both = alarms.value * misses.value
    correlation = -np.sqrt(both / ((1 - alarms.value) * (1 - misses.value))) if both else 0.0
    bias = _added(alarms, negated(misses), -correlation)
    return replace(bias, n=design.n, method=f"{method}; {design.describe('MOVER interval')}", reason=None)


def _with_failures(bias: Estimate, checked: Checked, design: Design) -> Estimate:
    """The judge's rate leaves out the traces that it failed on, which may hold more successes or fewer."""
    if checked.answered.all() or not bias.n:
        return bias
    truth = checked.truth == 1
    shift = design.estimate(
        lambda means: means[..., 0] / means[..., 1] - means[..., 2],
        np.column_stack([truth & checked.answered, checked.answered, truth]).astype(float),
        "the reference's rate where the judge answered, less its rate on all",
    )
    return replace(_added(bias, shift), n=design.n)


def _added(one: Estimate, other: Estimate, correlation: float = 0) -> Estimate:
    """Their sum, whose interval is recovered from theirs (MOVER). The other may have none."""
    own = np.array([one.value - one.low, one.high - one.value])
    theirs = np.nan_to_num([other.value - other.low, other.high - other.value])
    down, up = np.sqrt(own**2 + theirs**2 + 2 * correlation * own * theirs).tolist()
    value = one.value + other.value
    return replace(one, value=value, low=value - down, high=value + up)
