"""Krippendorff's alpha, with missing ratings, at any number of items and of different values."""

import itertools
import math

import numpy as np
from scipy import sparse

from graders.errors import InputError, listing
from studies.stats.design import Columns, Design, Statistic
from studies.stats.estimate import Estimate
from studies.stats.inputs import (
    Codes,
    Floats,
    Values,
    are_numbers,
    as_raters,
    declared_order,
    require_order,
    without_nan,
)
from studies.stats.pairs import poles, pseudo_labels, pseudo_scores, rare_among
from studies.stats.ranks import midranks, rank
from studies.stats.ratings import NO_PAIRS, label_counts, label_matrix, pseudo_ratings, score_matrix

LEVELS = ("nominal", "ordinal", "interval", "ratio")
# The krippendorff package holds items x values x values numbers, several times over.
_LIBRARY_CELLS = 1_000_000


def krippendorff_alpha(
    ratings: Values,
    *,
    level: str = "nominal",
    labels: Values | None = None,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Estimate:
    """Krippendorff's alpha, for any number of raters and with missing ratings.

    Args:
        ratings: a row for each item and a column for each rater or repeat. An item with under two ratings is
            left out.
        level: "nominal", "ordinal", "interval" or "ratio".
        labels: their order. Above the nominal level text labels need it, and count as 0, 1, 2 and so on.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        An `Estimate`. It is NaN, with a reason, where alpha is undefined.

    Example:
        >>> round(stats.krippendorff_alpha([[1, 1, 1], [0, 0, 0], [1, 1, 0], [0, 0, 0]]).value, 2)
        0.69
    """
    if level not in LEVELS:
        raise InputError(f"`level` is one of {listing(LEVELS)}, not {level!r}.")
    if level != "nominal":
        labels = declared_order(as_raters(ratings)) if labels is None else labels
        require_order(as_raters(ratings), labels, f"Alpha at the {level} level")
    names = None
    if level == "nominal" or labels is not None:
        codes, names = label_matrix(ratings, labels)
        as_given = level in ("interval", "ratio") and labels is not None and are_numbers(labels)
        values = np.array([*(names if as_given else range(len(names))), math.nan], float)[codes]
    else:
        values = score_matrix(ratings)
    design = Design.beside(ratings, sample_weight, strata, clusters, seed)
    return alpha_in(design, values, level, names if level in ("nominal", "ordinal") else None)


def alpha_in(design: Design, values: Floats, level: str, labels: list[str] | None = None) -> Estimate:
    """Alpha for a matrix with NaN where missing. Its values are codes into `labels`, if those are given."""
    name = f"Krippendorff's alpha, {level}"
    if level == "ratio" and (values < 0).any():
        raise InputError('The ratio level needs values from 0 up. Use level="interval".')
    design, kept = design.observed((~np.isnan(values)).sum(axis=1) > 1)
    values = values if kept.all() else values[kept]
    if not design.n:
        return Estimate.undefined(NO_PAIRS, n=0, method=name)
    if np.nanmin(values) == np.nanmax(values):
        reason = "every rating is the same, so chance alone explains the agreement"
        return Estimate.undefined(reason, n=design.n, method=name)

    ratings = _Ratings(design, values)
    statistic, columns, prior, exact = getattr(ratings, level)()
    if (from_library := ratings.library_alpha(level)) is not None:
        name, exact = f"{name} (krippendorff)", from_library
    estimate = design.estimate(statistic, columns, name, prior=prior, value=exact, limits=(-math.inf, 1))
    return estimate if labels is None else estimate.noting(rare_among(design, ratings.codes(), labels))


# The statistic, its columns, their pseudo-counts, and the exact value where the statistic only comes close.
_Recipe = tuple[Statistic, Columns, Columns, float | None]


class _Ratings:
    """Alpha is 1 less the ratio of the distance between ratings of one item to that between any two."""

    def __init__(self, design: Design, values: Floats) -> None:
        self.design, self.values = design, values
        self.present = ~np.isnan(values)
        self.given = self.present.sum(axis=1)
        typical = float(design.means(self.given))
        self.raters = round(typical + 1e-9)
        # Two ratings taken by chance are never the same one.
        self.correction = 1 - 1 / (design.effective_n * typical)

    def codes(self, flat: Codes | None = None) -> Codes:
        """The ratings as codes, or in their places the codes that are given in the order of `flat`."""
        return without_nan(self.values if flat is None else self.spread(flat))

    def pseudo_steps(self, steps: Codes) -> Codes:
        """Pseudo-counts on the grid of ranks."""
        ends = poles(steps.astype(float), self.flat()[1]).round()
        return pseudo_ratings(*pseudo_scores(ends, ends), self.raters).astype(np.intp)

    def flat(self) -> tuple[Floats, Floats]:
        """Every rating, and its weight."""
        return self.values[self.present], np.repeat(self.design.shares, self.given)

    def spread(self, flat: Floats | Codes) -> Floats:
        """The way back from `flat`."""
        matrix = np.full(self.values.shape, math.nan)
        matrix[self.present] = flat
        return matrix

    def alpha(self, within: Floats, between: Floats) -> Floats:
        return 1 - self.correction * within / between

    def library_alpha(self, level: str) -> float | None:
        if self.design.weighted or self.design.n * 4 > _LIBRARY_CELLS:
            return None
        domain, codes = np.unique(self.values[self.present], return_inverse=True)
        if self.design.n * len(domain) ** 2 > _LIBRARY_CELLS:
            return None
        import krippendorff

        counts = label_counts(self.codes(codes), len(domain)).toarray().astype(int)
        return float(krippendorff.alpha(value_counts=counts, value_domain=domain, level_of_measurement=level))  # type: ignore[arg-type]

    def nominal(self) -> _Recipe:
        size = int(np.nanmax(self.values)) + 1

        def columns(codes: Codes) -> Columns:
            counts = label_counts(codes, size)
            given = counts.sum(axis=1)
            differing = (given**2 - (counts * counts).sum(axis=1)) / (given - 1)
            return sparse.hstack([sparse.csr_array(differing[:, None]), counts], format="csr")

        def alpha(means: Floats) -> Floats:
            given = means[..., 1:].sum(axis=-1)
            return self.alpha(means[..., 0], given - (means[..., 1:] ** 2).sum(axis=-1) / given)

        pseudo = pseudo_ratings(*pseudo_labels(size), self.raters).astype(np.intp)
        return alpha, columns(self.codes()), columns(pseudo).toarray(), None

    def interval(self) -> _Recipe:
        ends = poles(*self.flat())
        centre = ends.mean()
        pseudo = pseudo_ratings(*pseudo_scores(ends, ends), self.raters)
        return self._from_moments, _moments(self.values - centre), _moments(pseudo - centre), None

    def _from_moments(self, means: Floats) -> Floats:
        given, total, squares, within = np.moveaxis(means, -1, 0)
        return self.alpha(within, squares - total**2 / given)

    def ordinal(self) -> _Recipe:
        """The ordinal distance is the interval distance between midranks."""
        ranks, steps = rank(*self.flat())
        exact = float(self._from_moments(self.design.means(_moments(self.spread(ranks)))))
        size = int(steps.max()) + 1

        def alpha(means: Floats) -> Floats:
            pairs = means.reshape(*means.shape[:-1], size, size)
            counts = pairs.sum(axis=-1)
            centred = midranks(counts) - counts.sum(axis=-1, keepdims=True) / 2
            squares = (counts * centred**2).sum(axis=-1)
            return self.alpha(squares - np.einsum("...c,...ck,...k->...", centred, pairs, centred), squares)

        columns, prior = (_coincidences(part, size) for part in (self.codes(steps), self.pseudo_steps(steps)))
        return alpha, columns, prior.toarray(), exact

    def ratio(self) -> _Recipe:
        flat, weights = self.flat()
        _, steps = rank(flat, weights)
        typical = np.bincount(steps, weights * flat) / np.bincount(steps, weights)
        distances = _ratio_distance(typical[:, None], typical)

        def within(values: Floats) -> Floats:
            total = sum(np.nan_to_num(_ratio_distance(*two)) for two in itertools.combinations(values.T, 2))
            return np.asarray(2 * total / ((~np.isnan(values)).sum(axis=1) - 1))

        def columns(values: Floats, codes: Codes) -> Columns:
            counts = label_counts(codes, len(typical))
            return sparse.hstack([sparse.csr_array(within(values)[:, None]), counts], format="csr")

        def alpha(means: Floats) -> Floats:
            counts = means[..., 1:]
            return self.alpha(
                means[..., 0], ((counts @ distances) * counts).sum(axis=-1) / counts.sum(axis=-1)
            )

        real, pseudo = columns(self.values, self.codes(steps)), self.pseudo_steps(steps)
        exact = self.alpha(self.design.means(real)[0], _total_ratio_distance(flat, weights) / weights.sum())
        return alpha, real, columns(typical[pseudo], pseudo).toarray(), float(exact)


def _moments(values: Floats) -> Floats:
    """Each item's number of ratings, their sum, their sum of squares, and their spread."""
    present = ~np.isnan(values)
    filled = np.where(present, values, 0)
    given, total, squares = present.sum(axis=1), filled.sum(axis=1), np.einsum("ir,ir->i", filled, filled)
    return np.column_stack([given, total, squares, np.maximum(given * squares - total**2, 0) / (given - 1)])


def _coincidences(codes: Codes, size: int) -> Columns:
    """Each item's part of the coincidence matrix, flattened."""
    counts = label_counts(codes, size)
    shares = sparse.csc_array(counts.multiply(1 / (counts.sum(axis=1) - 1)[:, None]))
    rows = []
    for code in range(size):
        own = shares[:, [code]]
        itself = own @ sparse.eye_array(1, size, k=code)
        rows.append(sparse.csr_array(sparse.diags_array(own.toarray().ravel()) @ counts - itself))
    return sparse.hstack(rows, format="csr")


def _ratio_distance(x: Floats, y: Floats) -> Floats:
    return np.asarray(((x - y) / np.where(x + y == 0, 1, x + y)) ** 2)


def _total_ratio_distance(values: Floats, weights: Floats) -> float:
    """The weighted sum of the ratio distance over all pairs, without forming the pairs.

    1 / (x + y)^2 is the integral of t exp(-tx) exp(-ty) over t, which turns the sum into an integral of
    variances. The trapezium rule on log t gives it to about ten digits.
    """
    values, codes = np.unique(values / values.max(), return_inverse=True)
    weights = np.bincount(codes, weights).astype(float)
    step, total = 0.3, 0.0
    for t in np.exp(np.arange(-13, math.log(30 / values[values > 0].min()), step)):
        tilted = weights * np.exp(-t * values)
        mass = tilted.sum()
        total += 2 * mass * (tilted @ (t * (values - tilted @ values / mass)) ** 2)
    return step * total
