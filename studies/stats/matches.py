"""Several raters' agreement with a reference, resampled together so that their differences are paired.

A reference may be several raters. A verdict is then paired with each of theirs, and every item keeps
one weight however many of them rated it.
"""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from studies.stats.design import Columns, Design
from studies.stats.estimate import Estimate, Significance, exact_estimate
from studies.stats.inputs import Codes, Floats, Mask, without_nan
from studies.stats.kappa import kappa_of, penalty_costs
from studies.stats.pairs import poles, pseudo_labels, pseudo_scores
from studies.stats.ratings import label_counts
from studies.stats.scores import correlation_of


@dataclass(frozen=True, eq=False)
class Match:
    """Two matrices with a row for each item; NaN is missing. No `theirs` pairs `ours` with each other."""

    ours: Floats
    theirs: Floats | None = None


class Matches:
    """Kappa of each match where the verdicts are codes among `n_labels` labels, else Pearson's r."""

    def __init__(self, design: Design, matches: Mapping[Hashable, Match], n_labels: int | None) -> None:
        self._design, self._n_labels = design, n_labels
        self._name = "Pearson's r" if n_labels is None else "Cohen's kappa"
        self._columns: Callable[[Match], Columns] = (
            _score_columns if n_labels is None else self._label_columns
        )
        columns = {key: self._columns(match) for key, match in matches.items()}
        self._counts = {key: int(part[:, [-1]].sum()) for key, part in columns.items()}
        self._values: dict[Hashable, float] = {}
        self._draws: dict[Hashable, Floats] = {}
        self._draws_to_pair: dict[Hashable, Floats] = {}  # with pseudo-counts that do not cancel
        if not design.n:
            return
        stacked = sparse.hstack(list(columns.values()), format="csr")
        means = np.split(design.means(stacked), len(columns))
        drawn = np.split(design.resample(stacked), len(columns), axis=1) if design.resamples else None
        with np.errstate(divide="ignore", invalid="ignore"):
            for index, (key, match) in enumerate(matches.items()):
                if self._counts[key] and self._varies(match):
                    self._values[key] = float(self._statistic(means[index]))
                if key in self._values and drawn:
                    versions = partial(design.versions, self._statistic, drawn[index], self._prior(match))
                    self._draws[key], self._draws_to_pair[key] = versions(), versions(stream=index)

    @classmethod
    def against(cls, design: Design, truth: Codes, verdicts: Mapping[Any, Codes], n_labels: int) -> Self:
        """Several raters' labels of every item, each against one truth."""
        true = truth[:, None].astype(float)
        matches = {key: Match(codes[:, None].astype(float), true) for key, codes in verdicts.items()}
        return cls(design, matches, n_labels)

    def estimate(self, key: Hashable) -> Estimate:
        if key not in self._values:
            reason = (
                "the verdicts do not vary" if self._counts[key] else "no item has verdicts from both sides"
            )
            return Estimate.undefined(reason, n=self._counts[key], method=self._name)
        return self._interval(self._values[key], self._draws.get(key), self._name, self._counts[key])

    def difference(self, key: Hashable, other: Hashable) -> Significance:
        """The first match's estimate less the other's, with the test of whether they differ."""
        name, n = f"paired difference in {self._name}", min(self._counts[key], self._counts[other])
        if key not in self._values or other not in self._values:
            return Significance.undefined("one of the two figures is undefined", n=n, method=name)
        value = self._values[key] - self._values[other]
        draws = self._draws_to_pair[key] - self._draws_to_pair[other] if self._draws else None
        estimate = self._interval(value, draws, name, n)
        if draws is None or math.isnan(estimate.low):
            return Significance(**vars(estimate))
        # The test takes its standard error from the interval's reach toward 0, so the two never disagree.
        reach = value - estimate.low if value > 0 else estimate.high - value
        t = value / max(reach, 1e-12) * self._design.t_quantile
        return self._design.t_test(estimate, t)

    def _interval(self, value: float, draws: Floats | None, name: str, n: int) -> Estimate:
        if draws is None:
            return exact_estimate(value, n, name)
        return replace(self._design.interval(value, draws, name), n=n)

    def _statistic(self, means: Floats) -> Floats:
        among_paired = means[..., :-1] / means[..., -1:]
        if self._n_labels is None:
            return correlation_of(among_paired)
        return kappa_of(among_paired, penalty_costs(None, self._n_labels))

    def _varies(self, match: Match) -> bool:
        sides = [side[_paired(match)] for side in _sides(match)]
        if self._n_labels is not None:
            sides = [np.hstack(sides)]
        return all(np.nanmin(side) < np.nanmax(side) for side in sides)

    def _prior(self, match: Match) -> Floats:
        if self._n_labels is not None:
            first, second = (codes.astype(float) for codes in pseudo_labels(self._n_labels))
        else:
            given = [side[~np.isnan(side)] for side in _sides(match)]
            first, second = pseudo_scores(*(poles(side, np.ones(len(side))) for side in given))
        return np.asarray(self._columns(Match(first[:, None], second[:, None])).toarray())

    def _label_columns(self, match: Match) -> Columns:
        """Either side's shares of the labels, the share of pairs that differ, and whether there is a pair."""
        paired = _paired(match)
        ours, theirs = (
            label_counts(without_nan(np.where(paired[:, None], side, np.nan)), self._n_labels or 0)
            for side in _sides(match)
        )
        given = [np.maximum(counts.sum(axis=1), 1) for counts in (ours, theirs)]
        differing = ours.sum(axis=1) * theirs.sum(axis=1) - (ours * theirs).sum(axis=1)
        pairs = given[0] * np.maximum(given[1] - (match.theirs is None), 1)
        shares = [
            counts.multiply(1 / total[:, None]) for counts, total in zip((ours, theirs), given, strict=True)
        ]
        return sparse.hstack(
            [*shares, sparse.csr_array(np.column_stack([differing / pairs, paired]))], format="csr"
        )


def _sides(match: Match) -> tuple[Floats, Floats]:
    return match.ours, match.ours if match.theirs is None else match.theirs


def _paired(match: Match) -> Mask:
    ours, theirs = ((~np.isnan(side)).sum(axis=1) for side in _sides(match))
    return np.asarray((ours > 0) & (theirs > (match.theirs is None)))


def _score_columns(match: Match) -> Columns:
    """The moments of a correlation, each averaged over an item's pairs, and whether there is a pair."""
    paired, within = _paired(match), match.theirs is None
    (m, x, xx), (n, y, yy) = (
        (np.maximum((~np.isnan(side)).sum(axis=1), 1), np.nansum(side, axis=1), np.nansum(side**2, axis=1))
        for side in _sides(match)
    )
    xy = (x * y - within * xx) / (m * np.maximum(n - within, 1))
    return sparse.csr_array(np.column_stack([x / m, y / n, xx / m, yy / n, xy, paired]) * paired[:, None])
