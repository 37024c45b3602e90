"""How well scores, or probabilities, foretell a yes or a no."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from studies.stats.design import Design, indicators
from studies.stats.estimate import TAIL, Estimate, exact_estimate, few_cases
from studies.stats.inputs import Codes, Floats, Mask
from studies.stats.ranks import midranks
from studies.stats.rates import mean_in, rate_in

ONE_OUTCOME = "it needs cases of both outcomes"

_RANK_GROUPS = 50  # of the scores, for the resampled versions of an area under a curve
_MOST_POINTS = 200


def brier_in(design: Design, probabilities: Floats, outcomes: Mask) -> Estimate:
    return mean_in(design, (probabilities - outcomes) ** 2, (0, 1), "mean squared error")


def calibration_error_in(design: Design, probabilities: Floats, outcomes: Mask, bins: Codes) -> Estimate:
    """The mean distance, over bins, between the probability and the rate observed."""
    name = "expected calibration error"
    errors = indicators(bins, int(bins.max()) + 1).multiply((probabilities - outcomes)[:, None]).tocsr()
    seen = design.means(errors)
    value = float(np.abs(seen).sum())
    if not design.resamples:
        return exact_estimate(value, design.n, name)
    # A pseudo-count that is wrong either way keeps the interval open at zero variance.
    draws = design.resample(errors, np.kron(np.eye(len(seen)), [[1], [-1]]), prior_count=1)
    estimate = design.interval(value, np.abs(draws).sum(axis=1), name)
    if math.isnan(estimate.low):
        return estimate
    # Noise adds to every distance, so the resampled errors are too high to give the lower end.
    noise = np.quantile(np.abs(draws - seen).sum(axis=1), 1 - TAIL)
    return replace(estimate, low=max(value - float(noise), 0.0))


def reliability_in(design: Design, scores: Floats, outcomes: Mask, bins: Codes) -> pd.DataFrame:
    """For each bin that holds items: their mean score, the weighted rate with its interval, and their n."""
    rows = []
    for code in np.unique(bins):
        inside = bins == code
        part, held = design.domain(inside), scores[inside]
        rate = rate_in(part, outcomes[inside].astype(float))
        score = held[0] if np.ptp(held) == 0 else part.means(held)
        rows.append((code, float(score), rate.value, rate.low, rate.high, rate.n))
    return pd.DataFrame(rows, columns=["bin", "score", "observed", "low", "high", "n"]).set_index("bin")


def auc_in(design: Design, scores: Floats, outcomes: Mask) -> Estimate:
    """The probability that a yes scores above a no, with ties counted as half."""
    from sklearn.metrics import roc_auc_score

    def auc(no: Floats, yes: Floats) -> Floats:
        return np.asarray((yes * midranks(no)).sum(axis=-1) / (no.sum(axis=-1) * yes.sum(axis=-1)))

    return _area(design, scores, outcomes, "ROC AUC (scikit-learn)", roc_auc_score, auc)


def average_precision_in(design: Design, scores: Floats, outcomes: Mask) -> Estimate:
    from sklearn.metrics import average_precision_score

    def average_precision(no: Floats, yes: Floats) -> Floats:
        hits, flagged = (np.cumsum(part[..., ::-1], axis=-1) for part in (yes, no + yes))
        return np.asarray((yes[..., ::-1] * hits / flagged).sum(axis=-1) / hits[..., -1])

    name = "average precision (scikit-learn)"
    return _area(design, scores, outcomes, name, average_precision_score, average_precision)


def _area(
    design: Design,
    scores: Floats,
    outcomes: Mask,
    name: str,
    exact: Callable[..., float],
    from_groups: Callable[[Floats, Floats], Floats],
) -> Estimate:
    if outcomes.all() or not outcomes.any():
        return Estimate.undefined(ONE_OUTCOME, n=design.n, method=name)
    starts = np.unique(scores)
    if len(starts) > _RANK_GROUPS:
        # Each outcome gives half of the groups, so that a rare one is not lumped together.
        steps = np.linspace(0, 1, _RANK_GROUPS // 2, endpoint=False)
        starts = np.union1d(
            *(np.quantile(scores[side], steps, method="lower") for side in (outcomes, ~outcomes))
        )
    size = len(starts)
    groups = np.searchsorted(starts, scores, side="right") - 1
    estimate = design.estimate(
        lambda means: from_groups(means[..., :size], means[..., size:]),
        indicators(outcomes * size + groups, 2 * size),
        name,
        prior=np.eye(2 * size)[[0, size - 1, size, -1]],
        prior_count=1,
        value=exact(outcomes, scores, sample_weight=design.weights),
        limits=(0, 1),
    )
    cases = design.effective_cases(indicators(outcomes.astype(np.intp), 2))
    return estimate.noting(few_cases(cases.min(), "the rarer outcome"))


def operating_points(scores: Floats, outcomes: Mask, weights: Floats) -> pd.DataFrame:
    """The ROC and precision-recall curves: what flagging every score from `cutoff` up would give."""
    from sklearn.metrics import precision_recall_curve, roc_curve

    columns = ["cutoff", "false_alarm_rate", "recall", "precision"]
    if outcomes.all() or not outcomes.any():
        return pd.DataFrame(columns=columns, dtype=float)
    alarms, recall, cutoffs = roc_curve(outcomes, scores, sample_weight=weights, drop_intermediate=False)
    precision = precision_recall_curve(outcomes, scores, sample_weight=weights)[0][-2::-1]
    points = pd.DataFrame(np.column_stack([cutoffs[1:], alarms[1:], recall[1:], precision]), columns=columns)
    if len(points) <= _MOST_POINTS:
        return points
    along = (points["false_alarm_rate"] + points["recall"]).to_numpy()
    kept = np.searchsorted(along, np.linspace(along[0], along[-1], _MOST_POINTS))
    return points.iloc[np.unique(kept)].reset_index(drop=True)
