"""A Bayesian bootstrap on clusters, in which each stratum is rescaled to its size."""

import math
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from studies.stats.inputs import Codes, Floats

Columns: TypeAlias = Any  # a row for each item: a 2-D array, dense or sparse

# More clusters are dealt at random into this many groups, which bounds time and memory. The error that
# this adds to an interval is below that of the finite number of resamples.
MOST_UNITS = 2000
_ROWS_AT_ONCE = 2000
_SMALL = 30_000  # cells; below this, a sparse matrix costs more than it saves


def dense_if_small(columns: Columns) -> Columns:
    return columns.toarray() if sparse.issparse(columns) and math.prod(columns.shape) <= _SMALL else columns


def scattered(entries: Floats, indexes: Codes, size: int) -> Columns:
    """`size` columns, in which each item has its row of `entries` at its row of `indexes`; repeats add up."""
    n, width = indexes.shape
    if n * size <= _SMALL:
        cells = indexes + size * np.arange(n)[:, None]
        return np.bincount(cells.ravel(), entries.ravel(), n * size).reshape(n, size)
    columns = sparse.csr_array((entries.flatten(), indexes.flatten(), np.arange(n + 1) * width), (n, size))
    columns.sum_duplicates()
    return columns


def gathering(weights: Floats, groups: Codes) -> Columns:
    """The matrix that gives each group's weighted total of its items."""
    if (size := int(groups.max(initial=-1)) + 1) * len(groups) <= _SMALL:
        return (groups == np.arange(size)[:, None]) * weights
    return sparse.csc_array((weights, groups, np.arange(len(groups) + 1))).tocsr()


@lru_cache(maxsize=2)
def _exponentials(seed: int, resamples: int) -> Floats:
    """Every large group of an analysis draws the same ones."""
    return np.random.default_rng(seed).standard_exponential((MOST_UNITS, resamples))


class Bootstrap:
    """A set of random weightings of the items. The items of one unit share their random factor."""

    def __init__(
        self,
        shares: Floats,
        strata: Codes,
        clusters_in_stratum: Floats,
        units: Codes,
        clusters_in_unit: Floats,
        resamples: int,
        seed: int,
    ) -> None:
        # Dirichlet weights of shape 1 give (n - 1) / (n + 1) of the variance of a mean of n clusters;
        # shape 1 - 2 / n gives all of it. Shape 1 is far quicker to draw, so large strata keep it.
        fewest = np.full(len(clusters_in_unit), np.inf)
        np.minimum.at(fewest, units, clusters_in_stratum[strata])
        shapes = (clusters_in_unit * np.where(fewest > 200, 1, np.maximum(1 - 2 / fewest, 0.1)))[:, None]
        if (shapes == 1).all():
            self._factors = _exponentials(seed, resamples)[: len(shapes)]
        else:
            self._factors = (
                np.random.default_rng(seed).standard_gamma(shapes, (len(shapes), resamples)) / shapes
            )

        # A cell is a unit's part of one stratum.
        cell_of, cells = pd.factorize(strata * len(shapes) + units, sort=True)
        self._cell_strata, self._cell_units = np.divmod(cells, len(shapes))
        self._gather = gathering(shares, cell_of)
        sizes = sparse.csr_array((np.bincount(cell_of, shares), (self._cell_strata, self._cell_units)))
        self._rescale = sizes.sum(axis=1)[:, None] / self._weigh(sizes)

    def means(self, columns: Columns) -> Floats:
        """The columns' weighted means: a row for each weighting.

        It is laid out column by column, which makes a sum over a few columns several times quicker.
        """
        n_strata, resamples = self._rescale.shape
        totals = self._gather @ dense_if_small(columns)
        if not sparse.issparse(self._gather):
            return np.asarray(totals.T @ self._cell_factors).T
        totals = sparse.coo_array(totals)
        rows = totals.col.astype(np.intp) * n_strata + self._cell_strata[totals.row]
        shape = (columns.shape[1] * n_strata, len(self._factors))
        stacked = sparse.csr_array((totals.data, (rows, self._cell_units[totals.row])), shape)
        step = max(_ROWS_AT_ONCE // n_strata, 1) * n_strata
        parts = []
        for start in range(0, shape[0], step):
            by_stratum = self._weigh(stacked[start : start + step]).reshape(-1, n_strata, resamples)
            parts.append(np.einsum("csr,sr->cr", by_stratum, self._rescale))
        return np.concatenate(parts).T

    @cached_property
    def _cell_factors(self) -> Floats:
        return np.asarray(self._factors[self._cell_units] * self._rescale[self._cell_strata])

    def _weigh(self, totals: Columns) -> Floats:
        dense_is_quicker = totals.nnz > 0.1 * math.prod(totals.shape)
        return np.asarray((totals.toarray() if dense_is_quicker else totals) @ self._factors)


def units_of_clusters(clusters: Codes, rng: np.random.Generator) -> tuple[Codes, Floats]:
    """Each item's unit, and how many independent draws each unit's factor stands for."""
    count = int(clusters.max()) + 1
    if count > MOST_UNITS:
        clusters = rng.permutation(count)[clusters] % MOST_UNITS
    return clusters, np.ones(min(count, MOST_UNITS))


def units_of_items(
    columns: Columns, weights: Floats, strata: Codes, rng: np.random.Generator
) -> tuple[Codes, Floats]:
    """The same for items in no clusters. They are known by their content, so their order does not matter.

    Equal items share one draw, since a sum of gamma variables is a gamma variable.
    """
    mixture = np.random.default_rng(0).random(columns.shape[1])
    content = columns @ mixture if sparse.issparse(columns) else sum(map(np.multiply, columns.T, mixture))
    keys = np.stack([content, *(key for key in (weights, strata) if np.ptp(key))])
    order = np.lexsort(keys)
    kinds = np.r_[0, np.cumsum(np.diff(keys[:, order]).any(axis=0))]
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order))
    if kinds[-1] < MOST_UNITS:
        return kinds[positions], np.bincount(kinds).astype(float)
    return units_of_clusters(positions, rng)
