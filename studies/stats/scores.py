"""Two raters' scores: how they move together, and how far apart they lie."""

import math

import numpy as np

from studies.stats.bootstrap import Columns, scattered
from studies.stats.design import Design
from studies.stats.estimate import NO_ITEMS, Estimate, Significance
from studies.stats.inputs import (
    Codes,
    Floats,
    Values,
    are_numbers,
    as_column,
    check_paired,
    declared_order,
    encode,
    label_name,
    require_order,
    with_nan,
)
from studies.stats.pairs import ScorePairs, poles, pseudo_scores
from studies.stats.ranks import midranks, rank
from studies.stats.significance import sign_p_value


def pearson(
    a: Values,
    b: Values,
    *,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Estimate:
    """Pearson's correlation.

    Args:
        a, b: two raters' scores for the same items. An item that lacks either is left out.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        An `Estimate` from -1 to 1.

    Example:
        >>> round(stats.pearson([0.0, 0.25, 0.5, 1.0], [0.25, 0.0, 0.75, 1.0]).value, 2)
        0.86
    """
    return pearson_in(ScorePairs.of(a, b, Design.beside(a, sample_weight, strata, clusters, seed)))


def spearman(
    a: Values,
    b: Values,
    *,
    labels: Values | None = None,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Estimate:
    """Spearman's rank correlation.

    Args:
        a, b: two raters' scores or ordered labels. An item that lacks either is left out.
        labels: the order of text labels, from lowest to highest.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        An `Estimate` from -1 to 1.

    Example:
        >>> round(stats.spearman([0.0, 0.25, 0.5, 1.0], [0.25, 0.0, 0.75, 1.0]).value, 2)
        0.8
    """
    return spearman_in(_ordered(a, b, labels, Design.beside(a, sample_weight, strata, clusters, seed)))


def kendall(
    a: Values,
    b: Values,
    *,
    labels: Values | None = None,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Estimate:
    """Kendall's tau-b, a rank correlation that allows for ties.

    Args:
        a, b: two raters' scores or ordered labels. An item that lacks either is left out.
        labels: the order of text labels, from lowest to highest.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        An `Estimate` from -1 to 1.

    Example:
        >>> round(stats.kendall([0.0, 0.25, 0.5, 1.0], [0.25, 0.0, 0.75, 1.0]).value, 2)
        0.67
    """
    return kendall_in(_ordered(a, b, labels, Design.beside(a, sample_weight, strata, clusters, seed)))


def mean_offset(
    a: Values,
    b: Values,
    *,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Significance:
    """The mean of `a` less `b`, with the paired t test.

    Args:
        a, b: two raters' scores for the same items. An item that lacks either is left out.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        A `Significance`, in the units of the scores.

    Example:
        >>> round(stats.mean_offset([0.0, 0.25, 0.5, 1.0], [0.25, 0.0, 0.75, 1.0]).value, 2)
        -0.06
    """
    return offset_in(ScorePairs.of(a, b, Design.beside(a, sample_weight, strata, clusters, seed)))


def mean_absolute_error(
    a: Values,
    b: Values,
    *,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Estimate:
    """The mean distance between two raters' scores.

    Args:
        a, b: two raters' scores for the same items. An item that lacks either is left out.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        An `Estimate`, in the units of the scores.

    Example:
        >>> round(stats.mean_absolute_error([0.0, 0.25, 0.5, 1.0], [0.25, 0.0, 0.75, 1.0]).value, 2)
        0.19
    """
    return error_in(ScorePairs.of(a, b, Design.beside(a, sample_weight, strata, clusters, seed)))


def _ordered(a: Values, b: Values, labels: Values | None, design: Design) -> ScorePairs:
    check_paired(a=a, b=b)
    return ScorePairs.of(_as_codes(a, labels), _as_codes(b, labels), design)


def _as_codes(values: Values, labels: Values | None) -> Values:
    """Labels as their codes in the order; scores as they are."""
    require_order([values], labels, "A rank correlation")
    labels = declared_order([values]) if labels is None else labels
    if labels is None:
        return np.asarray(as_column(values, "a"))
    seen = as_column(values, "a").dropna().unique()
    if are_numbers(seen) and not set(map(label_name, seen)) <= set(map(label_name, labels)):
        return np.asarray(as_column(values, "a"))
    (codes,), _ = encode([values], labels)
    return with_nan(codes)


def _no_correlation(pairs: ScorePairs, name: str) -> Estimate | None:
    if not pairs.design.n:
        return Estimate.undefined(NO_ITEMS, n=0, method=name)
    if np.ptp(pairs.first) == 0 or np.ptp(pairs.second) == 0:
        return Estimate.undefined("a rater gave the same value throughout", n=pairs.design.n, method=name)
    return None


def moment_columns(x: Floats, y: Floats) -> Floats:
    return np.column_stack([x, y, x * x, y * y, x * y])


def correlation_of(means: Floats) -> Floats:
    x, y, xx, yy, xy = np.moveaxis(means, -1, 0)
    return np.asarray((xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y)))


def pearson_in(pairs: ScorePairs) -> Estimate:
    from scipy.stats import pearsonr

    design, name, value = pairs.design, "Pearson's r", None
    if undefined := _no_correlation(pairs, name):
        return undefined
    x, y = (scores - design.means(scores) for scores in (pairs.first, pairs.second))
    if not design.weighted:
        name, value = f"{name} (SciPy)", pearsonr(x, y).statistic
    prior = moment_columns(*pseudo_scores(poles(x, design.shares), poles(y, design.shares)))
    return design.estimate(
        correlation_of, moment_columns(x, y), name, prior=prior, value=value, limits=(-1, 1)
    )


def spearman_in(pairs: ScorePairs) -> Estimate:
    from scipy.stats import spearmanr

    design, name = pairs.design, "Spearman's rho"
    if undefined := _no_correlation(pairs, name):
        return undefined
    grid = RankGrid(pairs)
    if design.weighted or not design.resamples:
        value = float(correlation_of(design.means(moment_columns(*grid.ranks))))
    else:
        name, value = f"{name} (SciPy)", spearmanr(pairs.first, pairs.second).statistic
    return design.estimate(grid.spearman, grid.columns, name, prior=grid.prior, value=value, limits=(-1, 1))


def kendall_in(pairs: ScorePairs) -> Estimate:
    from scipy.stats import kendalltau, weightedtau

    design, name = pairs.design, "Kendall's tau-b (SciPy)"
    if undefined := _no_correlation(pairs, name):
        return undefined
    if design.weighted:
        # Equal pairs are tied both ways, so they can be merged first.
        points, codes = np.unique(pairs.first + 1j * pairs.second, return_inverse=True)
        weigher = np.bincount(codes, design.shares).tolist().__getitem__
        value = weightedtau(points.real, points.imag, rank=False, weigher=weigher, additive=False).statistic
    else:
        value = kendalltau(
            pairs.first, pairs.second, method="asymptotic" if design.n > 2 else "auto"
        ).statistic
    grid = RankGrid(pairs)
    return design.estimate(grid.kendall, grid.columns, name, prior=grid.prior, value=value, limits=(-1, 1))


class RankGrid:
    """Two raters' ranks as a table, from whose shares the rank correlations follow."""

    def __init__(self, pairs: ScorePairs) -> None:
        shares = pairs.design.shares
        (x_ranks, rows), (y_ranks, columns) = rank(pairs.first, shares), rank(pairs.second, shares)
        self.ranks = x_ranks, y_ranks
        self.shape = int(rows.max()) + 1, int(columns.max()) + 1
        self.columns = self._cells(rows, columns)
        x, y = pseudo_scores(*(poles(steps.astype(float), shares).round() for steps in (rows, columns)))
        self.prior = self._cells(x.astype(np.intp), y.astype(np.intp))

    def _cells(self, rows: Codes, columns: Codes) -> Columns:
        cells = (rows * self.shape[1] + columns)[:, None]
        return scattered(np.ones(cells.shape), cells, math.prod(self.shape))

    def spearman(self, means: Floats) -> Floats:
        table = means.reshape(*means.shape[:-1], *self.shape)
        table = table / table.sum(axis=(-1, -2), keepdims=True)
        rows, columns = table.sum(axis=-1), table.sum(axis=-2)
        x, y = midranks(rows) - 0.5, midranks(columns) - 0.5
        spreads = (rows * x**2).sum(axis=-1) * (columns * y**2).sum(axis=-1)
        return np.asarray((x * np.einsum("...rc,...c->...r", table, y)).sum(axis=-1) / np.sqrt(spreads))

    def kendall(self, means: Floats) -> Floats:
        table = means.reshape(*means.shape[:-1], *self.shape).T  # the resamples come last
        across, down = (np.sign(np.subtract.outer(steps, steps)) for steps in map(np.arange, table.shape[:2]))
        # For each cell, the share that is concordant with it, less the discordant.
        net = np.tensordot(across, np.tensordot(down, table, (1, 1)), (1, 1))
        untied = [1 - (table.sum(axis=axis) ** 2).sum(axis=0) for axis in (0, 1)]
        return np.asarray((table * net).sum(axis=(0, 1)) / np.sqrt(untied[0] * untied[1])).T


def _mean_of(pairs: ScorePairs, name: str, *, absolute: bool) -> Estimate:
    if not pairs.design.n:
        return Estimate.undefined(NO_ITEMS, n=0, method=name)
    # The pseudo-counts lie around the usual one, by the span of the scores' poles.
    shares, differences = pairs.design.shares, pairs.first - pairs.second
    span = max(float(np.ptp(poles(scores, shares))) for scores in (pairs.first, pairs.second))
    pseudo = pairs.design.means(differences) + np.array([0, -span, span, 0])
    columns, prior = ((np.abs(part) if absolute else part)[:, None] for part in (differences, pseudo))
    return pairs.design.estimate(lambda means: means[..., 0], columns, name, prior=prior)


def offset_in(pairs: ScorePairs) -> Significance:
    design, differences = pairs.design, pairs.first - pairs.second
    estimate = _mean_of(pairs, "mean offset, with the paired t test", absolute=False)
    if design.n_clusters < 2:
        return Significance(**vars(estimate))
    error = math.sqrt(design.covariance(differences[:, None])[0, 0])
    if error <= 1e-12 * np.abs(differences).max():
        return _sign_test(estimate, design.cluster_totals(differences))
    return design.t_test(estimate, estimate.value / error)


def _sign_test(offset: Estimate, totals: Floats) -> Significance:
    """For an offset that has no spread, which a t test needs. `totals` has each cluster's part of it."""
    no_t_test = "the offset never varies, so there is no t test"
    if not totals.any():
        return Significance(**vars(offset)).noting(no_t_test)
    p_value = sign_p_value(totals)
    return Significance(**vars(offset), p_value=p_value).noting(f"{no_t_test}; p is the sign test's")


def error_in(pairs: ScorePairs) -> Estimate:
    return _mean_of(pairs, "mean absolute error", absolute=True)
