"""Finding the slices with more errors than the rest, allowing for the search and for clusters.

Each slice is set against all other items by the root of the likelihood ratio, on effective sizes. Its p-value
is the share of permutations of whole clusters in which some slice stands out as far (Westfall and Young's
max-T).
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import rel_entr

from studies.stats.design import Columns, Design
from studies.stats.inputs import Codes, Floats, Mask
from studies.stats.sequences import ranks_within

PERMUTATIONS = 1000
_ITEMS_AT_ONCE = 1_000_000
_FEWEST_IN_POOL = 10


def search_p_values(design: Design, errors: Mask, slices: Columns) -> Floats:
    """One for each column of `slices`, a sparse 0/1 matrix with a row for each item."""
    members, weights = slices.T.tocsr(), design.weights / design.weights.mean()
    parts = [weights * errors, *((weights, weights**2) if design.weighted else ())]

    def excess(donors: Codes) -> Floats:
        # With equal weights a slice's size is the same in every permutation.
        columns = [part[donors] for part in parts] + [np.ones((design.n, 1))] * (3 - len(parts))
        inside = [members @ column for column in columns]
        outside = [column.sum(axis=0) - own for column, own in zip(columns, inside, strict=True)]
        return _signed_root(inside, outside)

    seen = excess(np.arange(design.n)[:, None])
    shuffled = np.hstack([excess(donors) for donors in _permutations(design)])
    # A slice of whole clusters varies more by chance than one that cuts across them.
    scale = np.sqrt((shuffled**2).mean(axis=1, keepdims=True)).clip(0.5)
    highest = (shuffled / scale).max(axis=0)
    return np.asarray((1 + (highest >= seen / scale - 1e-9).sum(axis=1)) / (1 + PERMUTATIONS))


def _signed_root(inside: list[Floats], outside: list[Floats]) -> Floats:
    """Each side has its weighted errors, its weight and its squared weights."""
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = [np.clip(wrong / total, 0, 1) for wrong, total, _ in (inside, outside)]
        sizes = [total**2 / squares for _, total, squares in (inside, outside)]
        pooled = (rates[0] * sizes[0] + rates[1] * sizes[1]) / (sizes[0] + sizes[1])
        deviance = sum(
            size * (rel_entr(rate, pooled) + rel_entr(1 - rate, 1 - pooled))
            for rate, size in zip(rates, sizes, strict=True)
        )
        root: Floats = np.sign(rates[0] - rates[1]) * np.sqrt(2 * np.maximum(deviance, 0))
        return np.nan_to_num(root, posinf=0, neginf=0)


def _permutations(design: Design) -> Iterator[Codes]:
    """For each item, the item whose error it takes: a column for each permutation, some at a time.

    Clusters swap with others of their size, or of the nearest sizes where those are few. A cluster's items
    take the donor's in turn from a random start, and begin again if the donor is smaller.
    """
    rng, clusters = np.random.default_rng(design.seed), design.cluster_codes
    sizes = np.bincount(clusters)
    in_order, starts = np.argsort(clusters, kind="stable"), np.cumsum(sizes) - sizes
    turns = ranks_within(clusters, np.arange(design.n))
    pools, step = _pools(sizes), max(_ITEMS_AT_ONCE // design.n, 1)
    for done in range(0, PERMUTATIONS, step):
        donors = np.empty((len(sizes), min(step, PERMUTATIONS - done)), np.intp)
        for pool in pools:
            donors[pool] = rng.permuted(np.tile(pool[:, None], donors.shape[1]), axis=0)
        offsets, of_items = rng.integers(sizes[donors]), donors[clusters]
        yield in_order[starts[of_items] + (offsets[clusters] + turns[:, None]) % sizes[of_items]]


def _pools(sizes: Codes) -> list[Codes]:
    by_size, cuts = np.argsort(sizes, kind="stable"), [0]
    for change in np.flatnonzero(np.diff(sizes[by_size])) + 1:
        if min(change - cuts[-1], len(sizes) - change) >= _FEWEST_IN_POOL:
            cuts.append(int(change))
    return np.split(by_size, cuts[1:])
