"""Weighted ranks, and the coarse grid on which statistics of ranks are resampled."""

import numpy as np

from studies.stats.design import renumber
from studies.stats.inputs import Codes, Floats

# Ranks change in each resample. On a grid of this many steps they can be recomputed from a table.
GRID_STEPS = 24


def midranks(shares: Floats) -> Floats:
    """The middle of each value's stretch of the ranks, from the values' shares in rising order."""
    return np.cumsum(shares, axis=-1) - shares / 2


def rank(values: Floats, weights: Floats) -> tuple[Floats, Codes]:
    """Each value's weighted midrank from 0 to 1, and its step on the grid.

    Where the different values are few, each has a step of its own.
    """
    distinct, codes = np.unique(values, return_inverse=True)
    ranks = midranks(np.bincount(codes, weights) / weights.sum())
    if len(distinct) <= GRID_STEPS:
        return ranks[codes], codes
    # The small offset keeps a rank that lies on the edge of a step from depending on rounding.
    steps = np.minimum(ranks * GRID_STEPS + 1e-9, GRID_STEPS - 1).astype(np.intp)
    return ranks[codes], renumber(steps)[codes]
