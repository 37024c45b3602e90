"""Intraclass correlation."""

import math
import warnings

import numpy as np
import pandas as pd

from graders.errors import InputError, listing
from studies.stats.design import Design
from studies.stats.estimate import Estimate
from studies.stats.inputs import Floats, Values
from studies.stats.pairs import poles, pseudo_scores
from studies.stats.ratings import pseudo_ratings, score_matrix

# Each kind's letter in McGraw and Wong's notation, and its name in words.
KINDS = {
    "absolute": ("A", "absolute agreement"),
    "consistency": ("C", "consistency"),
    "one-way": ("1", "absolute agreement of interchangeable ratings"),
}
# Above this, pingouin takes seconds.
_LIBRARY_RATINGS = 20_000


def icc(
    ratings: Values,
    *,
    kind: str = "absolute",
    average: bool = False,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Estimate:
    """The intraclass correlation of scores.

    Args:
        ratings: a row for each item and a column for each rater.
        kind: "absolute" (a rater's constant offset counts against it), "consistency" (it does not), or
            "one-way" (the columns are interchangeable, as repeats are). The first two use the items that
            every rater scored; "one-way" uses all with two scores.
        average: give the reliability of the raters' mean, and not of one rater.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        An `Estimate` of the ICC.

    Example:
        >>> round(stats.icc([[1, 2], [2, 3], [3, 4], [5, 6], [7, 8]], kind="absolute").value, 2)
        0.92
    """
    if kind not in KINDS:
        raise InputError(f"`kind` is one of {listing(KINDS)}, not {kind!r}.")
    values = score_matrix(ratings)
    return icc_in(Design.beside(ratings, sample_weight, strata, clusters, seed), values, kind, average)


def icc_in(design: Design, values: Floats, kind: str, average: bool = False) -> Estimate:
    letter, words = KINDS[kind]
    notation = f"ICC({letter},{'k' if average else 1})"
    name = f"{notation}: {words}, {'mean of the ratings' if average else 'one rating'}"
    given = (~np.isnan(values)).sum(axis=1)
    needed = 2 if kind == "one-way" else values.shape[1]
    partial = int(((given > 1) & (given < needed)).sum())
    left_out = f"{partial:,} items that not every rater scored are left out" if partial else None
    design, kept = design.observed(given >= needed)
    values, given = values[kept], given[kept]
    if design.n < 2:
        reason = f"it needs two items with {needed} scores"
        return Estimate.undefined(reason, n=design.n, method=name).noting(left_out)
    alike = (
        np.ptp(values, axis=0).max() == 0 if kind == "consistency" else np.nanmin(values) == np.nanmax(values)
    )
    if alike:
        return Estimate.undefined("the scores do not vary between items", n=design.n, method=name)

    ends = poles(values[~np.isnan(values)], np.repeat(design.shares, given))
    pseudo = pseudo_ratings(*pseudo_scores(ends, ends), round(float(design.means(given)) + 1e-9))
    columns = _one_way_columns if kind == "one-way" else _two_way_columns

    def statistic(means: Floats) -> Floats:
        n = design.effective_n
        signal, noise, raters = _one_way(means, n) if kind == "one-way" else _two_way(means, n, kind)
        total = signal + noise / (raters if average else 1)
        return np.where(total > 1e-12 * noise, signal / total, math.nan)

    real, value = columns(values - ends.mean()), None
    with np.errstate(divide="ignore", invalid="ignore"):
        defined = np.isfinite(statistic(design.means(real)))
    fits_library = not design.weighted and design.n >= 5 and values.size <= _LIBRARY_RATINGS
    if defined and kind != "one-way" and fits_library:
        name, value = f"{name} (pingouin)", _library_icc(values - ends.mean(), notation)
    estimate = design.estimate(
        statistic,
        real,
        name,
        prior=columns(pseudo - ends.mean()),
        undefined="the items differ less than their ratings do",
        value=value,
        limits=(-math.inf, 1),
    )
    return estimate.noting(left_out)


def _library_icc(values: Floats, notation: str) -> float:
    import pingouin

    items, raters = np.indices(values.shape).reshape(2, -1)
    long = pd.DataFrame({"item": items, "rater": raters, "score": values.ravel()})
    # It warns of its own use of pandas, and of F tests, unused here, where raters agree perfectly.
    with warnings.catch_warnings(action="ignore"):
        table = pingouin.intraclass_corr(long, targets="item", raters="rater", ratings="score")
    return float(table.set_index("Type").loc[notation, "ICC"])


def _two_way_columns(values: Floats) -> Floats:
    return np.column_stack([values.mean(axis=1) ** 2, (values**2).mean(axis=1), values])


def _two_way(means: Floats, n: float, kind: str) -> tuple[Floats, Floats, Floats]:
    """The variance between items, the variance that counts as noise, and the number of raters."""
    rater_means = means[..., 2:]
    raters, grand = rater_means.shape[-1], rater_means.mean(axis=-1)
    offsets = rater_means.var(axis=-1)
    between = raters * (means[..., 0] - grand**2) * n / (n - 1)
    residual = (means[..., 1] - means[..., 0] - offsets) * raters / (raters - 1) * n / (n - 1)
    between_raters = offsets * raters / (raters - 1) - residual / n
    noise = residual + between_raters if kind == "absolute" else residual
    return (between - residual) / raters, noise, np.asarray(raters)


def _one_way_columns(values: Floats) -> Floats:
    given, total = (~np.isnan(values)).sum(axis=1), np.nansum(values, axis=1)
    return np.column_stack([given, given**2, total, total**2 / given, np.nansum(values**2, axis=1)])


def _one_way(means: Floats, n: float) -> tuple[Floats, Floats, Floats]:
    """The same from an analysis of variance in which items may have different numbers of ratings."""
    given, given_squared, total, explained, squares = np.moveaxis(means, -1, 0)
    between = (explained - total**2 / given) * n / (n - 1)
    within = (squares - explained) / (given - 1)
    raters = (n * given - given_squared / given) / (n - 1)
    return (between - within) / raters, within, raters
