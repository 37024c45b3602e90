"""How far a rater's repeats on one item differ, and how many of them a reliable verdict needs.

`counts` has a row for each item and a column for each label, and holds how many repeats gave it.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import entr

from studies.stats.design import Design
from studies.stats.estimate import Estimate
from studies.stats.inputs import Floats, without_nan
from studies.stats.ratings import label_counts

MOST_VOTES = 51
_SIMULATED_ITEMS = 4000


def tally(codes: Floats, size: int) -> Floats:
    """`counts`, from a matrix of label numbers with NaN where missing."""
    return np.asarray(label_counts(without_nan(codes), size).toarray())


def label_shares(counts: Floats, fewest: int = 1) -> Floats:
    """Each label's share of an item's repeats; NaN where it has fewer than `fewest`."""
    given = counts.sum(axis=1, keepdims=True)
    return counts / np.where(given >= fewest, given, np.nan)


def pairwise_agreement(counts: Floats) -> Floats:
    """The share of an item's pairs of repeats that agree."""
    return np.asarray((label_shares(counts, 2) * (counts - 1)).sum(axis=1) / (counts.sum(axis=1) - 1))


def entropy(counts: Floats) -> Floats:
    """The entropy of an item's labels, in bits."""
    return np.asarray(entr(label_shares(counts, 2)).sum(axis=1) / math.log(2))


def mean_and_variance(scores: Floats) -> tuple[Floats, Floats]:
    """Each row's mean and sample variance over its scores; NaN where it has too few."""
    given = (~np.isnan(scores)).sum(axis=1)
    # Measured from one of the row's own scores, equal scores have a variance of exactly 0.
    origin = np.fmax.reduce(scores, axis=1, initial=np.nan)
    offsets = scores - origin[:, None]
    centre = np.nansum(offsets, axis=1) / np.where(given > 0, given, np.nan)
    squares = np.nansum((offsets - centre[:, None]) ** 2, axis=1)
    return origin + centre, squares / np.where(given > 1, given - 1, np.nan)


def correlation_without_noise(design: Design, columns: Floats) -> Estimate:
    """Spearman's correction for attenuation, on labels: how two raters' probabilities for an item correlate.

    `columns` holds each item's agreement of the first rater with itself, of the second with itself
    and of one with the other, then the label shares of the first and of the second.
    """
    size = (columns.shape[1] - 3) // 2

    def correlation(means: Floats) -> Floats:
        first, second = means[..., 3 : 3 + size], means[..., 3 + size :]
        own, other = means[..., 0] - (first**2).sum(axis=-1), means[..., 1] - (second**2).sum(axis=-1)
        signal = np.where(np.minimum(own, other) > 1e-12, own * other, np.nan)
        return np.asarray((means[..., 2] - (first * second).sum(axis=-1)) / np.sqrt(signal))

    a, b = np.indices((size, size)).reshape(2, -1)
    return design.estimate(
        correlation,
        columns,
        "correlation corrected for attenuation",
        prior=np.column_stack([np.ones((size**2, 2)), a == b, np.eye(size)[a], np.eye(size)[b]]),
        undefined="a rater agrees with itself no more than by chance",
        limits=(-1, 1),
    )


def repeats_for_mean(single: Estimate, wanted: float) -> Estimate:
    """How many repeats a mean needs to reach a reliability, given that of one repeat."""

    def needed(reliability: float) -> float:
        if reliability <= 0:
            return math.inf
        return max(1, math.ceil(wanted * (1 - reliability) / (reliability * (1 - wanted)) - 1e-9))

    return _repeats(single, needed, "Spearman-Brown formula", "no number of repeats is enough")


def repeats_for_majority(single: Estimate, prevalence: Floats, wanted: float) -> Estimate:
    """The fewest repeats, an odd number, at which two separate majorities reach an alpha of `wanted`.

    A few repeats cannot show how items' probabilities are spread, so they are taken to follow the Dirichlet
    distribution that has the labels' `prevalence` and the alpha of one repeat.
    """

    def needed(alpha: float) -> float:
        if alpha >= wanted or alpha <= 0:
            return 1 if alpha > 0 else math.inf
        reached = np.flatnonzero(majority_alphas(alpha, prevalence) >= wanted)
        return float(2 * reached[0] + 1) if len(reached) else math.inf

    method = "majorities simulated from a fitted Dirichlet distribution"
    return _repeats(single, needed, method, f"over {MOST_VOTES} repeats are needed")


def majority_alphas(alpha: float, prevalence: Floats) -> Floats:
    """The alpha of the most frequent label among 1, 3, 5 and so on up to MOST_VOTES repeats."""
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(prevalence[prevalence > 0] * (1 - alpha) / alpha, _SIMULATED_ITEMS)
    # An item with a sure label needs no simulated votes, and most have one.
    unsure = probabilities.max(axis=1) < 0.999
    items, size = np.arange(unsure.sum()), probabilities.shape[1]
    edges = probabilities[unsure].cumsum(axis=1).T[:-1, None]
    votes = rng.random((2, len(items), size))  # two panels; the fractions break ties
    settled = 2 * np.bincount(probabilities[~unsure].argmax(axis=1), minlength=size)
    unreliability = []
    for cast in range(1, MOST_VOTES + 1):
        votes[[[0], [1]], items, (rng.random((2, len(items))) > edges).sum(axis=0)] += 1
        if cast % 2:
            winners = votes.argmax(axis=2)
            shares = (settled + np.bincount(winners.ravel(), minlength=size)) / (2 * _SIMULATED_ITEMS)
            differing, by_chance = (winners[0] != winners[1]).sum() / _SIMULATED_ITEMS, 1 - shares @ shares
            unreliability.append(differing / by_chance if by_chance > 0 else 1.0)
    return np.asarray(1 - np.array(unreliability))


def _repeats(single: Estimate, needed: Callable[[float], float], method: str, too_many: str) -> Estimate:
    if math.isnan(single.value):
        return Estimate.undefined(single.reason or "", n=single.n, method=method)
    if math.isinf(value := needed(single.value)):
        return Estimate.undefined(too_many, n=single.n, method=method)
    if math.isnan(single.low):
        return Estimate(value, math.nan, math.nan, single.n, method, single.reason)
    low, high = min(needed(single.high), value), max(needed(single.low), value)
    if math.isinf(high):
        return Estimate(value, low, math.nan, single.n, method, f"it may be that {too_many}")
    return Estimate(value, low, high, single.n, method)
