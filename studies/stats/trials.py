"""The probability of success on all of k trials, estimated without bias from n of them."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtr, bdtrc, gammaincinv

from studies.stats.design import Design
from studies.stats.estimate import TAIL, Estimate
from studies.stats.inputs import Codes, Floats
from studies.stats.rates import rate_in, wilson
from studies.stats.sequences import ranks_within


def all_of_counts(successes: Floats, trials: Floats, most: int) -> Floats:
    """C(c, k) / C(n, k), with a column for each k from 0 to `most`; NaN where n is under k."""
    steps = np.arange(most)
    left = trials[:, None] - steps
    factors = np.maximum(successes[:, None] - steps, 0) / np.where(left > 0, left, np.nan)
    return np.column_stack([np.ones(len(trials)), factors.cumprod(axis=1)])


def all_of_probabilities(probabilities: Floats, groups: Codes, size: int, most: int) -> Floats:
    """For each of `size` groups, the product of k of its probabilities, averaged over every choice of k.

    The columns are those of `all_of_counts`, which this equals where all values are 0 or 1. NaN is missing.
    """
    ones, zeros = (np.bincount(groups, probabilities == sure, size).astype(float) for sure in (1, 0))
    trials = ones + zeros
    means = np.nan_to_num(all_of_counts(ones, trials, most))
    k = np.arange(1, most + 1)

    unsure = np.flatnonzero((probabilities > 0) & (probabilities < 1))
    positions = ranks_within(groups[unsure], unsure)
    for added in np.split(unsure[np.argsort(positions, kind="stable")], np.bincount(positions).cumsum()[:-1]):
        rows = groups[added]
        trials[rows] += 1
        with_it = k / trials[rows, None]  # the share of the choices that hold the new trial
        old = means[rows]
        means[rows, 1:] = (1 - with_it) * old[:, 1:] + with_it * probabilities[added, None] * old[:, :-1]
    return np.where(trials[:, None] >= np.arange(most + 1), means.clip(0, 1), np.nan)


def rate_of_probabilities(design: Design, probabilities: Floats, name: str, *, k: int = 1) -> Estimate:
    """The mean of probes' probabilities, with an interval that allows for a kind of probe not yet seen.

    Probabilities that are all near 0 vary little, which would pass for precision, though the next probe may
    always succeed. So their spread is drawn towards that of 0/1 outcomes, by half a pseudo-count.
    Over `k` > 1 trials the truth is often far below one case in n, which Wilson's interval misses.
    """
    estimate = rate_in(design, probabilities, name)
    if not design.n:
        return estimate
    n, share = design.effective_n, estimate.value
    dispersion = (n * float(design.means((probabilities - share) ** 2)) + 0.5) / (
        n * share * (1 - share) + 0.5
    )
    low, high = wilson(share, size := n / dispersion)
    if k > 1:
        low, high = min(low, _poisson_bound(share, size)), max(high, 1 - _poisson_bound(1 - share, size))
    return replace(estimate, low=min(low, estimate.low), high=max(high, estimate.high))


def _poisson_bound(share: float, n: float) -> float:
    """Brown, Cai and DasGupta's (2001) lower end for up to three cases; with more, it bounds nothing."""
    return float(gammaincinv(share * n, 2 * TAIL)) / n if 0 < share * n <= 3 + 1e-9 else share


def majority(hits: Floats, votes: Floats, tie: float = np.nan) -> Floats:
    """1 where over half of the votes are hits, 0 where under half are, and `tie` otherwise."""
    return np.where(2 * hits == votes, tie, 2 * hits > votes)


def majority_probability(hits: Floats, votes: Floats) -> Floats:
    """The probability that as many new votes, at the share seen, would decide for a hit. It needs two."""
    share = hits / np.where(votes > 1, votes, np.nan)
    n = np.maximum(votes, 1).astype(int)
    over, under = bdtrc(n // 2, n, share), bdtr((n - 1) // 2, n, share)
    return np.asarray(over / (over + under))


def group_means(values: Floats, groups: Codes, size: int, weights: Floats) -> Floats:
    """Each group's weighted mean over the values that are not NaN."""
    present = ~np.isnan(values)
    total = np.bincount(groups, weights * present, size)
    sums = np.bincount(groups, weights * np.where(present, values, 0), size)
    return sums / np.where(total > 0, total, np.nan)
