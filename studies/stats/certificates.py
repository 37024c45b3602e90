"""One cut-off whose recall or precision can be promised, allowing for the search over cut-offs.

Each bound is Clopper and Pearson's, one-sided, on the effective n that weights and clusters leave.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.special import betaincinv, ndtri, stdtrit

from studies.stats.design import Design
from studies.stats.inputs import Codes, Floats, Mask

Measure = Literal["recall", "precision"]

RISK = 0.05
MOST_PRECISION_TESTS = 20
_GROWTHS = np.geomspace(1.02, 1000, 350)


@dataclass(frozen=True)
class Certificate:
    """`cut` is the certified level, or else the one that came closest."""

    certified: bool
    cut: int
    value: float
    lower_bound: float
    growth: float  # how many times as many such items would certify it; infinite where none would


def certify(
    design: Design, levels: Codes, n_levels: int, positive: Mask, measure: Measure, wanted: float
) -> Certificate:
    """The highest cut with the wanted recall, or the lowest with the wanted precision."""
    shares, sizes, most = _shares_by_cut(design, levels, n_levels, positive, measure)
    cuts = np.flatnonzero(sizes[1:] > 0) + 1
    if not len(cuts):
        return Certificate(False, n_levels, math.nan, 0.0, math.inf)
    if measure == "recall":
        # Recall only falls as the cut rises, so testing upward until the first failure needs no allowance.
        risk = RISK
        passed = np.minimum.accumulate(_bound(shares[cuts], sizes[cuts], risk) >= wanted)
        chosen, tested = cuts[passed][-1:], cuts[:1]
    else:
        tested = _worth_testing(np.intersect1d(cuts, levels), most, wanted)
        risk = RISK / len(tested)  # Bonferroni
        chosen = tested[_bound(shares[tested], sizes[tested], risk) >= wanted][:1]
    cut = int(chosen[0] if len(chosen) else tested[_bound(shares[tested], sizes[tested], risk).argmax()])
    # A cut that flags too few items to be tested now may be the only one that more items could certify.
    hopeful = tested if (shares[tested] > wanted).any() else cuts
    growth = 1.0 if len(chosen) else _growth(shares[hopeful], sizes[hopeful], risk, wanted)
    bound = float(_bound(shares[cut], sizes[cut], risk))
    return Certificate(bool(len(chosen)), cut, float(shares[cut]), bound, growth)


def _bound(shares: Floats, sizes: Floats, risk: float) -> Floats:
    hits = shares * sizes
    return np.where(hits > 0, betaincinv(np.maximum(hits, 1e-9), sizes - hits + 1, risk), 0)


def _worth_testing(cuts: Codes, most: Floats, wanted: float) -> Codes:
    """A few cuts, picked with no look at the labels, among those that flag enough items to pass at all."""
    enough = cuts[RISK ** (1 / most[cuts]) >= wanted]
    cuts = enough if len(enough) else cuts
    return np.unique(cuts[np.linspace(0, len(cuts) - 1, MOST_PRECISION_TESTS).round().astype(int)])


def _growth(shares: Floats, sizes: Floats, risk: float, wanted: float) -> float:
    enough = (_bound(shares, _GROWTHS[:, None] * sizes, risk) >= wanted).any(axis=1)
    return float(_GROWTHS[enough][0]) if enough.any() else math.inf


def _shares_by_cut(
    design: Design, levels: Codes, n_levels: int, positive: Mask, measure: Measure
) -> tuple[Floats, Floats, Floats]:
    """At each cut: the measure, its effective n, and the effective n if no two items were alike."""
    # Either measure is the flagged positives over a base: all the positives, or all that is flagged.
    base_levels = np.full_like(levels, n_levels - 1) if measure == "recall" else levels
    base_weights = design.weights * positive if measure == "recall" else design.weights
    hits, base = (
        sparse.csr_array((weights, (design.cluster_codes, places)), (design.n_clusters, n_levels))
        for weights, places in ((design.weights * positive, levels), (base_weights, base_levels))
    )

    def from_each_cut(by_level: Floats) -> Floats:
        return np.cumsum(by_level[::-1], axis=0)[::-1]

    def over_clusters(first: sparse.csr_array, second: sparse.csr_array) -> Floats:
        """The sum of the products of two totals of a cluster, at each cut."""
        return from_each_cut(from_each_cut((first.T @ second).toarray()).T).diagonal()

    total, squares = from_each_cut(base.sum(axis=0)), over_clusters(base, base)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = np.clip(from_each_cut(hits.sum(axis=0)) / total, 0, 1)
        most = total**2 / from_each_cut(np.bincount(base_levels, base_weights**2, n_levels).astype(float))
        clusters = total**2 / squares
        residuals = over_clusters(hits, hits) - 2 * shares * over_clusters(hits, base) + shares**2 * squares
        spread = shares * (1 - shares)
        sizes = np.minimum(spread * total**2 / np.maximum(residuals, 0), most)
        if design.weighted or design.n_clusters < design.n:
            # Few clusters tell their variance poorly (Korn and Graubard).
            sizes *= (ndtri(RISK) / stdtrit(np.maximum(clusters - 1, 1), RISK)) ** 2
    # With no miss, nothing shows how alike a cluster's items are, so each cluster counts once.
    sizes = np.where(spread > 1e-12, sizes, clusters)
    return np.nan_to_num(shares), np.nan_to_num(sizes), np.nan_to_num(most)
