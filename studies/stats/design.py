"""How items were drawn, and the intervals that follow from it.

A statistic is written as a function of the weighted means of some columns. `Design` gives those
means, and a thousand resampled versions of them, so that one mechanism serves every statistic:

    design = Design.of(len(x), sample_weight=weights, clusters=probes)
    design.estimate(lambda m: m[..., 0] / m[..., 1], np.column_stack([x, y]), "ratio")
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse

from graders.errors import InputError
from studies.stats.estimate import TAIL, Estimate
from studies.stats.inputs import Codes, Floats, Mask, Values, as_numbers, group_codes

Columns: TypeAlias = Any  # a row for each item: a 2-D array, dense or sparse
Statistic: TypeAlias = Callable[[Floats], Floats]

RESAMPLES = 1000
# More clusters are dealt at random into this many groups, which bounds time and memory. The error that
# this adds to an interval is below that of the finite number of resamples.
MOST_UNITS = 2000
# A smaller stratum cannot show its own variance, so such strata are pooled, which errs on the wide side.
FEWEST_IN_STRATUM = 5


def indicators(codes: Codes, size: int) -> Columns:
    """A sparse 0/1 column for each code. Their weighted means are the codes' shares."""
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), size))


def kish(weights: Floats) -> float:
    """Kish's effective n: how many equal weights would be as precise as these."""
    squares = float(weights @ weights)
    return float(weights.sum()) ** 2 / squares if squares else 0.0


@dataclass(frozen=True, eq=False)
class Design:
    """A weight, a stratum and a cluster for each item. Make one with `Design.of`."""

    weights: Floats
    strata: Codes
    clusters: Codes | None
    seed: int = 0
    resamples: int = RESAMPLES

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
            raise InputError("`sample_weight` has a gap or a negative value. Give each item 0 or more.")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"`seed` is a whole number from 0 up, not {seed!r}.")
        return design

    def observed(self, present: Mask) -> tuple[Self, Mask]:
        """Drop the gaps and the items of no weight; each stratum keeps its total weight.

        Returns the design of the items kept, and which they are.
        """
        kept = present & (self.weights > 0)
        if kept.all():
            return self, kept
        part = self.subset(kept)
        whole = np.bincount(self.strata, self.weights)[part.strata]
        left = np.bincount(part.strata, part.weights)[part.strata]
        return replace(part, weights=part.weights * (whole / left)), kept

    def subset(self, rows: Mask | Codes) -> Self:
        """Some of the items, with their weights as they are."""
        clusters = None if self.clusters is None else self.clusters[rows]
        return replace(self, weights=self.weights[rows], strata=self.strata[rows], clusters=clusters)

    @property
    def n(self) -> int:
        return len(self.weights)

    @cached_property
    def cluster_codes(self) -> Codes:
        """Each item's cluster, numbered from 0 with none skipped."""
        return np.arange(self.n) if self.clusters is None else _renumber(self.clusters)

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
        return kish(np.bincount(self.cluster_codes, self.weights))

    @cached_property
    def shares(self) -> Floats:
        """The weights, scaled to add up to 1."""
        return self.weights / self.weights.sum()

    @cached_property
    def _pooled(self) -> tuple[Codes, Floats]:
        """Each item's stratum once the small ones are pooled, and the number of clusters in each."""
        strata = _renumber(self.strata)
        for _ in range(2):
            sizes = self._clusters_in(strata)
            small = sizes < FEWEST_IN_STRATUM
            if len(sizes) == 1 or not small.any():
                return strata, sizes
            if small.sum() == 1:
                small[np.argsort(sizes, kind="stable")[1]] = True
            strata = _renumber(np.where(small[strata], len(sizes), strata))
        return strata, self._clusters_in(strata)

    def _clusters_in(self, strata: Codes) -> Floats:
        if self.clusters is None:
            return np.bincount(strata).astype(float)
        pairs = np.unique(strata * self.n_clusters + self.cluster_codes, sorted=False)
        return np.bincount(pairs // self.n_clusters).astype(float)

    def describe(self, interval: str) -> str:
        """The name of an interval's method, with the parts of the design that it respects."""
        parts = []
        if self.n and np.ptp(self.weights) > 0:
            parts.append("weights")
        if self.n and np.ptp(self.strata) > 0:
            parts.append("strata")
        if self.n_clusters < self.n:
            parts.append("clusters")
        return f"{interval} ({', '.join(parts)})" if parts else interval

    def means(self, columns: Columns) -> Floats:
        """The weighted mean of each column."""
        return np.asarray(self.shares @ columns)

    def covariance(self, columns: Floats) -> Floats:
        """The covariance of the columns' weighted means, by linearisation. It needs two clusters."""
        strata, sizes = self._pooled
        by_stratum = indicators(strata, len(sizes)).T
        weighted = self.shares[:, None] * columns
        centres = (by_stratum @ weighted) / (by_stratum @ self.shares)[:, None]
        residuals = (weighted - self.shares[:, None] * centres[strata]) * np.sqrt(sizes / (sizes - 1))[
            strata, None
        ]
        totals = indicators(self.cluster_codes, self.n_clusters).T @ residuals
        return np.asarray(totals.T @ totals)

    def resample(self, columns: Columns, prior: Columns | None = None, prior_count: float = 2) -> Floats:
        """The columns' weighted means under a Bayesian bootstrap: a row for each resample.

        Each cluster gets a random weight, across the whole sample, and each stratum is then rescaled to
        its size. `prior` holds imagined items, such as one for each cell of a table, that share
        `prior_count` items of the effective n; they keep the interval of a spotless sample open.
        Figures that are to be compared must be resampled in one call.
        """
        rng = np.random.default_rng(self.seed)
        strata, sizes = self._pooled
        units, counts = self._units(columns, rng)
        # Dirichlet weights of shape 1 give (n - 1) / (n + 1) of a mean's variance; this shape gives all.
        smallest = np.full(len(counts), np.inf)
        np.minimum.at(smallest, units, sizes[strata])
        shapes = counts * np.where(smallest > 200, 1, np.maximum(1 - 2 / smallest, 0.1))
        draws = rng.standard_gamma(shapes[:, None], (len(shapes), self.resamples)) / shapes[:, None]

        cells, cell_of = np.unique(strata * len(counts) + units, return_inverse=True)
        gather = sparse.csr_array((self.shares, (cell_of, np.arange(self.n))), (len(cells), self.n))
        totals, cell_shares = gather @ columns, gather.sum(axis=1)
        if sparse.issparse(totals) and totals.nnz > 0.05 * math.prod(totals.shape):
            totals = totals.toarray()
        ends = np.searchsorted(cells, np.arange(len(sizes) + 1) * len(counts))
        means = np.zeros((columns.shape[1], self.resamples))
        for rows in map(slice, ends[:-1], ends[1:]):
            drawn = draws[cells[rows] % len(counts)] if rows.stop - rows.start < len(counts) else draws
            means += (totals[rows].T @ drawn) * (cell_shares[rows].sum() / (cell_shares[rows] @ drawn))

        if prior is not None:
            imagined = rng.standard_gamma(prior_count / prior.shape[0], (prior.shape[0], self.resamples))
            imagined /= self.effective_n
            means = (means + prior.T @ imagined) / (1 + imagined.sum(axis=0))
        return means.T

    def _units(self, columns: Columns, rng: np.random.Generator) -> tuple[Codes, Floats]:
        """What gets one random weight: each item's unit, and how many clusters each unit stands for."""
        places = self.cluster_codes
        if self.n_clusters == self.n:
            # Items are known by their content, not their row, and equal ones can share a draw.
            content = sparse.csr_array(columns) @ np.random.default_rng(0).random(columns.shape[1])
            keys = np.stack([content, self.weights, self.strata])
            order = np.lexsort(keys)
            kinds = np.r_[0, np.cumsum(np.diff(keys[:, order]).any(axis=0))]
            places = np.empty(self.n, np.intp)
            places[order] = np.arange(self.n)
            if kinds[-1] < MOST_UNITS:
                return kinds[places], np.bincount(kinds).astype(float)
        if self.n_clusters > MOST_UNITS:
            places = rng.permutation(self.n_clusters)[places] % MOST_UNITS
        return places, np.ones(min(self.n_clusters, MOST_UNITS))

    def interval(self, value: float, draws: Floats, name: str) -> Estimate:
        """A figure with the interval that its resampled versions give."""
        method = f"{name}; {self.describe('Bayesian bootstrap')}"
        draws = draws[np.isfinite(draws)]
        if self.n_clusters < 2:
            return Estimate(value, math.nan, math.nan, self.n, method, "one cluster gives no interval")
        low, high = np.quantile(draws, [TAIL, 1 - TAIL]) if len(draws) else (value, value)
        if math.isclose(low, high, rel_tol=1e-9, abs_tol=1e-12):
            return Estimate(
                value, math.nan, math.nan, self.n, method, "nothing varies, so there is no interval"
            )
        return Estimate(value, min(float(low), value), max(float(high), value), self.n, method)

    def estimate(
        self,
        statistic: Statistic,
        columns: Columns,
        name: str,
        *,
        prior: Columns | None = None,
        prior_count: float = 2,
        undefined: str = "it divides by zero here",
    ) -> Estimate:
        """A function of the columns' weighted means, with its interval.

        `statistic` finds the means on the last axis of its argument. Where it gives no finite number,
        the estimate is NaN with the reason `undefined`.
        """
        if not self.n:
            return Estimate.undefined("there are no items to count", n=0, method=name)
        with np.errstate(divide="ignore", invalid="ignore"):
            value = float(statistic(self.means(columns)))
            if not math.isfinite(value):
                return Estimate.undefined(undefined, n=self.n, method=name)
            return self.interval(value, statistic(self.resample(columns, prior, prior_count)), name)


def _renumber(codes: Codes) -> Codes:
    used = np.bincount(codes) > 0
    return (np.cumsum(used) - 1)[codes]
