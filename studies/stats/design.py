"""How items were drawn, and the intervals that follow from it.

A statistic is written as a function of the weighted means of some columns. `Design` gives those
means, and a thousand resampled versions of them, so that one mechanism serves every statistic:

    design = Design.of(len(x), sample_weight=weights, clusters=probes)
    design.estimate(lambda m: m[..., 0] / m[..., 1], np.column_stack([x, y]), "ratio")
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr, stdtr, stdtrit

from graders.errors import InputError, check_whole
from studies.stats.bootstrap import Bootstrap, dense_if_small, gathering, units_of_clusters, units_of_items
from studies.stats.bootstrap import Columns as Columns
from studies.stats.estimate import FEW_CASES, NO_ITEMS, TAIL, Estimate, Significance, exact_estimate
from studies.stats.inputs import (
    Codes,
    Floats,
    Mask,
    Values,
    as_numbers,
    check_indexes,
    count_items,
    group_codes,
)

Statistic: TypeAlias = Callable[[Floats], Floats]

RESAMPLES = 1000
# A smaller stratum cannot show its own variance, so such strata are pooled, which errs on the wide side.
FEWEST_IN_STRATUM = 5


def indicators(codes: Codes, size: int) -> Columns:
    """A sparse 0/1 column for each code. Their weighted means are the codes' shares."""
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), size))


def kish(weights: Floats) -> float:
    """Kish's effective n: how many equal weights would be as precise as these."""
    squares = float(weights @ weights)
    return float(weights.sum()) ** 2 / squares if squares else 0.0


def are_unequal(weights: Floats) -> bool:
    return bool(len(weights) and np.ptp(weights) > 1e-12 * weights.max())


def keeping_totals(weights: Floats, strata: Codes, totals: Floats | Codes) -> Floats:
    """The weights, scaled so that each stratum that has any adds up to its total."""
    own = np.bincount(strata, weights)[strata]
    return weights * np.divide(totals[strata], own, out=np.ones(len(own)), where=own > 0)


@dataclass(frozen=True, eq=False)
class Design:
    """A weight, a stratum and a cluster for each item. Make one with `Design.of`."""

    weights: Floats
    strata: Codes
    clusters: Codes | None
    seed: int = 0
    resamples: int = RESAMPLES
    # Whether a library confirms each value, and papers' standard errors are added. That takes longer than
    # the estimate, so the many groups of a breakdown and the unweighted values go without.
    citable: bool = True
    # The strata of the draw, which keep the weight of their missing values. Only needed where `strata` lacks
    # them because resampling must not fix their sizes: in an audit, under a filter or in a domain.
    drawn_from: Codes | None = None

    @classmethod
    def of(
        cls,
        n: int,
        sample_weight: Values | None = None,
        strata: Values | None = None,
        clusters: Values | None = None,
        seed: int = 0,
    ) -> Self:
        """Check what a user passed. Without clusters, each item is its own."""
        design = cls(
            np.ones(n) if sample_weight is None else as_numbers(sample_weight, "sample_weight"),
            np.zeros(n, np.intp) if strata is None else group_codes(strata, "strata"),
            None if clusters is None else group_codes(clusters, "clusters"),
            seed,
        )
        given = {"sample_weight": design.weights, "strata": design.strata, "clusters": design.clusters}
        for name, column in given.items():
            if column is not None and len(column) != n:
                raise InputError(f"`{name}` has {len(column):,} values for {n:,} items. Give one for each.")
        if not (design.weights >= 0).all():
            raise InputError("`sample_weight` has a missing or a negative value. Give each item 0 or more.")
        check_whole(seed, "seed", 0)
        return design

    @classmethod
    def beside(
        cls,
        items: Values,
        sample_weight: Values | None = None,
        strata: Values | None = None,
        clusters: Values | None = None,
        seed: int = 0,
    ) -> Self:
        """The design of a user's column or table, whose index any Series must share."""
        check_indexes(ratings=items, sample_weight=sample_weight, strata=strata, clusters=clusters)
        return cls.of(count_items(items), sample_weight, strata, clusters, seed)

    def observed(self, present: Mask | bool = True) -> tuple[Self, Mask]:
        """Drop the missing values and the items of no weight; each stratum keeps its total weight.

        Returns the design of the items kept, and which they are.
        """
        kept = present & (self.weights > 0)
        if kept.all():
            return self, kept
        part = self.subset(kept)
        strata = self.strata if self.drawn_from is None else self.drawn_from
        weights = keeping_totals(part.weights, strata[kept], np.bincount(strata, self.weights))
        return replace(part, weights=weights), kept

    def subset(self, rows: Mask | Codes) -> Self:
        """Some of the items, with their weights as they are."""
        clusters, drawn_from = (
            None if own is None else own[rows] for own in (self.clusters, self.drawn_from)
        )
        return replace(
            self,
            weights=self.weights[rows],
            strata=self.strata[rows],
            clusters=clusters,
            drawn_from=drawn_from,
        )

    def domain(self, keep: Mask) -> Self:
        """The items of some kind. Their number in a stratum is not fixed, so resampling does not fix it."""
        if keep.all():
            return self
        if (key := np.packbits(keep).tobytes()) not in self._domains:
            self._domains.clear()
            self._domains[key] = replace(self.subset(keep), strata=np.zeros(int(keep.sum()), np.intp))
        return self._domains[key]

    @cached_property
    def _domains(self) -> dict[bytes, Self]:
        """The last one asked for, so that statistics on the same part share its resamples."""
        return {}

    def in_sample(self) -> Self:
        """The same items with no design, for the unweighted value alone: it draws no resamples."""
        return type(self)(np.ones(self.n), np.zeros(self.n, np.intp), None, resamples=0, citable=False)

    @property
    def n(self) -> int:
        return len(self.weights)

    @cached_property
    def cluster_codes(self) -> Codes:
        """Each item's cluster, numbered from 0 with none skipped."""
        return np.arange(self.n) if self.clusters is None else renumber(self.clusters)

    @cached_property
    def n_clusters(self) -> int:
        return int(self.cluster_codes.max(initial=-1)) + 1

    @cached_property
    def effective_n(self) -> float:
        """Kish's effective number of items."""
        return kish(self.weights)

    @cached_property
    def effective_clusters(self) -> float:
        """Kish's effective number of clusters."""
        return kish(self.cluster_totals(np.ones(self.n))) if self.weights.any() else 0.0

    @cached_property
    def degrees_of_freedom(self) -> float:
        """How well the clusters tell a variance: their effective number, less one for each stratum's mean."""
        lost = min(len(self._pooled[1]), max(self.n_clusters / FEWEST_IN_STRATUM, 1)) / self.n_clusters
        return max(self.effective_clusters * (1 - lost), 1)

    @cached_property
    def weighted(self) -> bool:
        return are_unequal(self.weights)

    def effective_cases(self, columns: Columns) -> Floats:
        """For each 0/1 column, its share of the effective n, or the clusters that hold it if fewer."""
        by_cluster = self.cluster_totals(columns)
        shares, squares = by_cluster.sum(axis=0), (by_cluster * by_cluster).sum(axis=0)
        holders = np.divide(shares**2, squares, out=np.zeros(len(shares)), where=squares > 0)
        return np.asarray(np.minimum(shares * self.effective_n, holders))

    @cached_property
    def shares(self) -> Floats:
        """The weights, scaled to add up to 1."""
        return np.asarray(self.weights / self.weights.sum())

    @cached_property
    def _pooled(self) -> tuple[Codes, Floats]:
        """Each item's stratum once the small ones are pooled, and the number of clusters in each."""
        strata = renumber(self.strata)
        for _ in range(2):
            sizes = self._clusters_in(strata)
            small = sizes < FEWEST_IN_STRATUM
            if len(sizes) == 1 or not small.any():
                return strata, sizes
            if small.sum() == 1:
                small[np.argsort(sizes, kind="stable")[1]] = True
            strata = renumber(np.where(small[strata], len(sizes), strata))
        return strata, self._clusters_in(strata)

    def _clusters_in(self, strata: Codes) -> Floats:
        if self.clusters is None:
            return np.bincount(strata).astype(float)
        pairs = pd.unique(strata * self.n_clusters + self.cluster_codes)
        return np.bincount(pairs // self.n_clusters).astype(float)

    def describe(self, interval: str) -> str:
        """The name of an interval's method, with the parts of the design that it respects."""
        parts = []
        if self.weighted:
            parts.append("weights")
        if self.n and np.ptp(self.strata) > 0:
            parts.append("strata")
        if self.n_clusters < self.n:
            parts.append("clusters")
        return f"{interval} ({', '.join(parts)})" if parts else interval

    def means(self, columns: Columns) -> Floats:
        """The weighted mean of each column."""
        return np.asarray(self.shares @ dense_if_small(columns))

    def covariance(self, columns: Floats) -> Floats:
        """The covariance of the columns' weighted means, by linearisation. It needs two clusters."""
        strata, sizes = self._pooled
        totals = np.column_stack([np.bincount(strata, self.shares * column) for column in columns.T])
        centres = totals / np.bincount(strata, self.shares)[:, None]
        residuals = self.cluster_totals(
            (columns - centres[strata]) * np.sqrt(sizes / (sizes - 1))[strata, None]
        )
        return np.asarray(residuals.T @ residuals)

    def cluster_totals(self, columns: Columns) -> Columns:
        """Each cluster's part of the columns' weighted means."""
        return self._by_cluster @ dense_if_small(columns)

    @cached_property
    def _by_cluster(self) -> Columns:
        return gathering(self.shares, self.cluster_codes)

    def resample(self, columns: Columns, prior: Columns | None = None, prior_count: float = 2) -> Floats:
        """The columns' weighted means under a Bayesian bootstrap: a row for each resample.

        Each cluster gets a random weight, across the whole sample, and each stratum is then rescaled to
        its size. `prior` holds pseudo-counts, such as one for each cell of a table, that share
        `prior_count` items of the effective n; they keep the interval open where the variance is zero.
        Estimates that are to be compared must be resampled in one call.
        """
        if not self.resamples:
            return np.empty((0, columns.shape[1]))
        bootstrap = self._bootstrap(columns) if self.clusters is None else self._cluster_bootstrap
        means = bootstrap.means(columns)
        return means if prior is None else self._with_prior(means, prior, prior_count, self.effective_n)

    def versions(
        self, statistic: Statistic, means: Floats, prior: Columns, prior_count: float = 2, stream: int = 0
    ) -> Floats:
        """A statistic's draws without and with the pseudo-counts, as two rows. The interval covers both.

        Each `stream` gives the pseudo-counts other random weights.
        """
        seen = statistic(means)
        finite = seen[np.isfinite(seen)]
        # With zero variance nothing shows how alike a cluster's items are, so each cluster counts once.
        constant = not len(finite) or np.abs(finite - finite[0]).max() <= 1e-14 + 1e-9 * abs(finite[0])
        size = self.effective_clusters if constant else self.effective_n
        return np.stack([seen, statistic(self._with_prior(means, prior, prior_count, size, stream))])

    def _with_prior(
        self, means: Floats, prior: Columns, prior_count: float, size: float, stream: int = 0
    ) -> Floats:
        counts = _pseudo_counts(self.seed, stream, prior_count, (self.resamples, prior.shape[0])) / size
        return np.asarray((means + (prior.T @ counts.T).T) / (1 + counts.sum(axis=1, keepdims=True)))

    @cached_property
    def _cluster_bootstrap(self) -> Bootstrap:
        return self._bootstrap(None)

    def _bootstrap(self, columns: Columns) -> Bootstrap:
        rng = np.random.default_rng(self.seed).spawn(1)[0]  # apart from the factors
        if self.clusters is None:
            units = units_of_items(columns, self.weights, self.strata, rng)
        else:
            units = units_of_clusters(self.cluster_codes, rng)
        return Bootstrap(self.shares, *self._pooled, *units, self.resamples, self.seed)

    def interval(self, value: float, draws: Floats, name: str) -> Estimate:
        """An estimate with the interval that its resampled versions give.

        Its percentiles are widened as t widens the normal. Where `draws` has several rows, the interval
        holds that of each.
        """
        method = f"{name}; {self.describe('Bayesian bootstrap')}"
        bare = exact_estimate(value, self.n, method)
        if not self.resamples:
            return bare
        if self.effective_clusters < 1 + 1e-9:
            return bare.noting("one cluster gives no interval")
        finite = (row[np.isfinite(row)] for row in np.atleast_2d(draws))
        tails = [self.tail, 1 - self.tail]
        ends = [np.interp(tails, np.linspace(0, 1, len(row)), np.sort(row)) for row in finite if len(row)]
        if not ends or math.isclose(np.min(ends), np.max(ends), rel_tol=1e-9, abs_tol=1e-14):
            return bare.noting("nothing varies, so there is no interval")
        estimate = replace(bare, low=min(float(np.min(ends)), value), high=max(float(np.max(ends)), value))
        if self.effective_clusters < FEW_CASES - 1e-9:
            units = "clusters" if self.n_clusters < self.n else "items"
            return estimate.noting(f"under {FEW_CASES} effective {units}, so the interval may be too narrow")
        return estimate

    @cached_property
    def t_quantile(self) -> float:
        """How many standard errors a 95% interval reaches, where the error is itself an estimate."""
        return -float(stdtrit(self.degrees_of_freedom, TAIL))

    def t_test(self, estimate: Estimate, t: float) -> Significance:
        """An estimate with the two-sided test of lying `t` standard errors from 0."""
        p_value = 2 * float(stdtr(self.degrees_of_freedom, -abs(t)))
        return Significance(**vars(estimate), test_statistic=t, p_value=p_value)

    @cached_property
    def tail(self) -> float:
        """The share of the resamples that lies beyond either end of such an interval."""
        return float(ndtr(-self.t_quantile))

    def estimate(
        self,
        statistic: Statistic,
        columns: Columns,
        name: str,
        *,
        prior: Columns | None = None,
        prior_count: float = 2,
        undefined: str = "it divides by zero here",
        value: float | None = None,
        limits: tuple[float, float] = (-math.inf, math.inf),
    ) -> Estimate:
        """A function of the columns' weighted means, with its interval.

        `statistic` finds the means on the last axis of its argument. Where it gives no finite number,
        the estimate is NaN with the reason `undefined`. `value` is the estimate as a library computes it,
        or exactly where `statistic` only comes close; the interval is moved to match, within `limits`.
        """
        if not self.n:
            return Estimate.undefined(NO_ITEMS, n=0, method=name)
        with np.errstate(divide="ignore", invalid="ignore"):
            own = float(statistic(self.means(columns)))
            value = own if value is None else float(value)
            if not math.isfinite(value):
                return Estimate.undefined(undefined, n=self.n, method=name)
            if not self.resamples:
                return self.interval(value, np.empty(0), name)
            means = self.resample(columns)
            draws = statistic(means) if prior is None else self.versions(statistic, means, prior, prior_count)
        return self.interval(float(np.clip(value, *limits)), np.clip(draws + (value - own), *limits), name)


@lru_cache(32)
def _pseudo_counts(seed: int, stream: int, total: float, shape: tuple[int, int]) -> Floats:
    return np.asfortranarray(np.random.default_rng([seed, 1, stream]).standard_gamma(total / shape[1], shape))


def renumber(codes: Codes) -> Codes:
    """The same groups in the same order, with no number skipped."""
    used = np.bincount(codes) > 0
    return (np.cumsum(used) - 1)[codes]
