"""Tests of whether raters give a label at different rates, and the correction for many tests.

Each test takes its variance from the clusters' weighted totals. With no weights and no clusters, that
is the textbook test.
"""

import math

import numpy as np
import pandas as pd
from scipy.special import bdtr, chdtrc

from graders.errors import InputError, listing
from studies.stats.design import Design
from studies.stats.estimate import NO_ITEMS, Significance, few_cases
from studies.stats.inputs import MISSING_CODE, Floats, Values, as_numbers, require_order
from studies.stats.pairs import LabelPairs
from studies.stats.ratings import label_matrix

_LIBRARY_RATINGS = 20_000


def mcnemar(
    a: Values,
    b: Values,
    *,
    labels: Values | None = None,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Significance:
    """McNemar's test of whether one rater is harsher than another, with no continuity correction.

    Args:
        a, b: two raters' labels for the same items. An item that lacks either is left out.
        labels: their order, from lowest to highest. Numbers need none.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        A `Significance` of the share of items that `a` puts higher than `b`, less the share that it puts
        lower. On 0/1 data that is the difference of their rates.

    Example:
        >>> round(stats.mcnemar([1, 1, 1, 0], [1, 0, 0, 0]).value, 2)
        0.5
    """
    require_order([a, b], labels, "McNemar's test")
    pairs = LabelPairs.of(a, b, labels, Design.beside(a, sample_weight, strata, clusters, seed))
    return mcnemar_in(pairs.design, np.sign(pairs.first - pairs.second).astype(float))


def mcnemar_in(design: Design, signs: Floats) -> Significance:
    """`signs` is 1 where the first rater is higher, -1 where it is lower, and 0 where they agree."""
    name = "lean, with McNemar's test"
    if not design.n:
        return Significance.undefined(NO_ITEMS, n=0, method=name)
    pseudo = np.array([[0.0], [-1], [1], [0]])
    bias = design.estimate(lambda means: means[..., 0], signs[:, None], name, prior=pseudo)
    totals = design.cluster_totals(signs[:, None])
    variance = float((totals**2).sum())
    chi_squared = bias.value**2 / variance if variance > 1e-24 else 0.0
    tested = Significance(**vars(bias), test_statistic=chi_squared, p_value=float(chdtrc(1, chi_squared)))
    return tested.noting(few_cases(design.effective_cases(np.abs(signs)[:, None])[0], "disagreement"))


def cochran_q(
    ratings: Values,
    *,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Significance:
    """Cochran's Q: whether several raters give one of two labels at the same rate.

    Args:
        ratings: a row for each item and a column for each rater. An item that lacks a rating is left out.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        A `Significance` whose value is Q itself, with a p-value and no interval.

    Example:
        >>> round(stats.cochran_q([[1, 1, 0], [1, 0, 0], [1, 0, 0], [1, 1, 1]]).p_value, 2)
        0.1
    """
    codes, names = label_matrix(ratings, None)
    if len(names) > 2:
        raise InputError(
            f"Cochran's Q compares two labels, but there are {listing(names)}. Merge them into two first."
        )
    design = Design.beside(ratings, sample_weight, strata, clusters, seed)
    design, kept = design.observed((codes != MISSING_CODE).all(axis=1))
    return cochran_in(design, codes[kept].astype(float))


def cochran_in(design: Design, outcomes: Floats) -> Significance:
    method = design.describe("Cochran's Q")
    if not design.n:
        return Significance.undefined("no item has every rater's label", n=0, method=method)
    totals = design.cluster_totals(outcomes - outcomes.mean(axis=1, keepdims=True))
    spread = totals.T @ totals
    if np.trace(spread) < 1e-24:
        return Significance.undefined("the raters' rates never differ", n=design.n, method=method)
    freedom = outcomes.shape[1] - 1.0
    q = freedom * float((totals.sum(axis=0) ** 2).sum() / np.trace(spread))
    plain = not design.weighted and design.n_clusters == design.n
    if plain and design.n > 2 and outcomes.size <= _LIBRARY_RATINGS:
        import pingouin

        method, q = f"{method} (pingouin)", float(pingouin.cochran(pd.DataFrame(outcomes))["Q"].iloc[0])
    # Clusters may tie some raters together more than others; Satterthwaite's degrees of freedom allow for it.
    effective = freedom if plain else float(np.trace(spread) ** 2 / (spread**2).sum())
    p_value = float(chdtrc(effective, q * effective / freedom))
    tested = Significance(q, math.nan, math.nan, design.n, method, test_statistic=q, p_value=p_value)
    split = (np.ptp(outcomes, axis=1, keepdims=True) > 0).astype(float)
    return tested.noting(few_cases(design.effective_cases(split)[0], "disagreement"))


def adjust_p_values(p_values: Values) -> Floats:
    """Holm's correction, which bounds the probability of any false finding.

    Args:
        p_values: one family of tests. A missing value stays missing, and is not counted.

    Returns:
        The adjusted p-values, in the same order.

    Example:
        >>> stats.adjust_p_values([0.01, 0.04, None]).tolist()
        [0.02, 0.04, nan]
    """
    given = as_numbers(p_values, "p_values")
    if ((given < 0) | (given > 1)).any():
        raise InputError("A p-value lies from 0 to 1. Write a missing one as None or NaN.")
    count = int((~np.isnan(given)).sum())
    order = np.argsort(given)[:count]
    adjusted = np.full(len(given), math.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(given[order] * np.arange(count, 0, -1)), 1)
    return adjusted


def sign_p_value(totals: Floats) -> float:
    """The exact two-sided test of whether as many clusters' totals lie above 0 as below."""
    up, down = int((totals > 0).sum()), int((totals < 0).sum())
    return min(2 * float(bdtr(min(up, down), up + down, 0.5)), 1.0)
