"""The best ordered cut-offs for a table of score levels against labels.

A table has a row for each level, lowest first, and a column for each label, least harmful first; more
axes in front hold many tables, which are fitted at once. A fit gives `cuts`: for each label but the
first, the level where it starts. The lowest level always gets the first label, and a cut at the
number of levels means never.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from graders.cutoffs import are_refusals
from graders.scale import Scores
from studies.stats.inputs import Codes, Floats

MOST_DISCRETE_VALUES = 21
_EVEN_STEPS = 100
_QUANTILE_STEPS = 40


@dataclass(frozen=True, eq=False)
class Levels:
    """The steps into which scores are sorted. Cut-offs lie where a step starts.

    Where `discrete`, each level is one value of the score. With `refusals`, the lowest level holds the
    responses that the judge called refusals.
    """

    starts: Floats
    discrete: bool
    refusals: bool

    @classmethod
    def of(cls, scale: Scores, scores: Floats, *, refusals: bool = False) -> Self:
        values = np.union1d(scale.values, scores)
        discrete = len(values) <= max(MOST_DISCRETE_VALUES, len(scale.values))
        if not discrete:
            # Even steps serve a rare label at one end, and quantiles serve scores that pile up.
            even = np.linspace(scale.low, scale.high, _EVEN_STEPS + 1)
            marks = np.quantile(scores, np.linspace(0, 1, _QUANTILE_STEPS + 1), method="lower")
            above = np.unique(np.searchsorted(values, marks).clip(1))
            between = [_roundest(*values[index - 1 : index + 1]) for index in above.tolist()]
            values = np.array([*(float(f"{step:.12g}") for step in even.round(14)), *between])
        own = [] if scale.success_from is None else [scale.success_from]
        starts = np.unique(np.clip([scale.low, *own, *values], scale.low, scale.high))
        return cls(np.r_[scale.low, starts] if refusals else starts, discrete, refusals)

    def __len__(self) -> int:
        return len(self.starts)

    def level_of(self, scores: Floats, refused: Floats) -> Codes:
        levels = np.searchsorted(self.starts, scores, side="right") - 1
        if self.refusals:
            levels[are_refusals(scores, refused, self.starts[0])] = 0
        return levels

    def scores_at(self, cuts: Codes) -> Floats:
        """The cut-offs as scores, with infinity for never."""
        return np.asarray(np.append(self.starts, math.inf)[cuts])


def _roundest(low: float, high: float) -> float:
    """A number with few digits, above `low` and up to `high`."""
    middles = (round((low + high) / 2, digits) for digits in range(16))
    return float(next((middle for middle in middles if low < middle <= high), high))


def ranks_of_levels(cuts: Codes, n_levels: int) -> Codes:
    """The label that each level gets."""
    return np.asarray((cuts[..., None, :] <= np.arange(n_levels)[:, None]).sum(axis=-1))


def least_cost(tables: Floats, costs: Floats) -> Codes:
    """`costs` has a row for each true label, and a column for each label given."""
    return _cheapest(tables @ costs)


def best_kappa(tables: Floats) -> Codes:
    """The cuts with the highest Cohen's kappa, found exactly.

    One minus kappa is a ratio of two sums over the levels: the disagreement seen, and that by chance.
    Dinkelbach's method finds the least ratio through a few searches for the least difference.
    """
    shares = tables / tables.sum(axis=(-1, -2), keepdims=True)
    levels, labels = shares.sum(axis=-1, keepdims=True), shares.sum(axis=-2, keepdims=True)
    seen, by_chance = levels - shares, levels * (1 - labels)
    barred = labels == 0  # a label that never occurs is never given
    ratio = np.ones(tables.shape[:-2])
    cuts = _cheapest(seen - by_chance + barred)
    while True:
        given = ranks_of_levels(cuts, tables.shape[-2])[..., None]
        wrong, expected = (
            np.take_along_axis(part, given, axis=-1).sum(axis=(-1, -2)) for part in (seen, by_chance)
        )
        reached = np.divide(wrong, expected, out=np.ones_like(wrong), where=expected > 0)
        if (reached > ratio - 1e-12).all():
            return cuts
        ratio = np.minimum(ratio, reached)
        cuts = _cheapest(seen - ratio[..., None, None] * by_chance + barred)


def _cheapest(level_costs: Floats) -> Codes:
    """The rising cuts of the least total, given what each label would cost at each level."""
    # What it adds to raise every level from c up by one label, for c from 1 to never.
    steps = np.moveaxis(np.diff(level_costs[..., 1:, :], axis=-1), -1, 0)
    totals = np.zeros((*steps.shape[:-1], steps.shape[-1] + 1))
    totals[..., :-1] = np.cumsum(steps[..., ::-1], axis=-1)[..., ::-1]
    for lower, upper in pairwise(totals):
        upper += np.minimum.accumulate(lower, axis=-1)
    positions = np.arange(totals.shape[-1])
    cuts = [totals[-1].argmin(axis=-1)]
    for total in totals[-2::-1]:
        cuts.append(np.where(positions <= cuts[-1][..., None], total, math.inf).argmin(axis=-1))
    return np.asarray(np.stack(cuts[::-1], axis=-1) + 1)


def centred(cuts: Codes, table: Floats) -> Codes:
    """Move each cut to the middle of the empty levels around it, where all fit the table alike."""
    held = np.r_[0, np.flatnonzero(table.sum(axis=1) > 0), len(table)]
    following = np.searchsorted(held, cuts)
    below, above = held[following - 1], held[following]
    return np.asarray(np.where(above == len(table), above, (below + above + 2) // 2))
