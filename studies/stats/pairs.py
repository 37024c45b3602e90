"""Two raters' verdicts on the same items, with the missing values dropped."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from graders.errors import InputError, listing
from studies.stats.bootstrap import scattered
from studies.stats.design import Columns, Design
from studies.stats.estimate import FEW_CASES, few_cases
from studies.stats.inputs import MISSING_CODE, Codes, Floats, Values, as_numbers, check_paired, encode

MOST_LABELS = 1000
SUCCESS_OR_NOT = ("no success", "success")


@dataclass(frozen=True, eq=False)
class LabelPairs:
    """Each item's two labels, as codes into `labels`."""

    design: Design
    first: Codes
    second: Codes
    labels: list[str]

    @classmethod
    def of(cls, a: Values, b: Values, labels: Values | None, design: Design) -> Self:
        check_paired(a=a, b=b)
        (first, second), names = encode([a, b], labels)
        check_label_count(names)
        design, kept = design.observed((first != MISSING_CODE) & (second != MISSING_CODE))
        return cls(design, first[kept], second[kept], names)

    @classmethod
    def on_scale(cls, design: Design, codes: Codes, labels: Sequence[str]) -> Self:
        """From two columns of codes, in which MISSING_CODE is an excluded label."""
        kept = np.asarray((codes != MISSING_CODE).all(axis=1))
        return cls(design.domain(kept), codes[kept, 0], codes[kept, 1], list(labels))

    @property
    def size(self) -> int:
        return len(self.labels)

    @cached_property
    def shares(self) -> Floats:
        """The weighted confusion matrix, adding up to 1; the first rater's labels are its rows."""
        return self.tally(self.design.shares)

    def tally(self, weights: Floats | None = None) -> Floats:
        return cross_table(self.first, self.second, (self.size, self.size), weights)

    @cached_property
    def rare_labels(self) -> str | None:
        return rare_among(self.design, np.column_stack([self.first, self.second]), self.labels)


@dataclass(frozen=True, eq=False)
class ScorePairs:
    """Each item's two scores."""

    design: Design
    first: Floats
    second: Floats

    @classmethod
    def of(cls, a: Values, b: Values, design: Design) -> Self:
        check_paired(a=a, b=b)
        first, second = as_numbers(a, "a"), as_numbers(b, "b")
        design, kept = design.observed(~np.isnan(first) & ~np.isnan(second))
        return cls(design, first[kept], second[kept])


def check_label_count(labels: list[str]) -> None:
    if len(labels) > MOST_LABELS:
        raise InputError(
            f"There are {len(labels):,} different labels ({listing(labels, 3)}). If they are scores, use a "
            "statistic for scores, such as icc() or spearman()."
        )


def cross_table(first: Codes, second: Codes, shape: tuple[int, int], weights: Floats | None = None) -> Floats:
    """The number, or the weight, of the items with each pair of codes."""
    cells = np.bincount(first * shape[1] + second, weights, shape[0] * shape[1])
    return cells.reshape(shape)  # type: ignore[return-value]


def rare_among(design: Design, codes: Codes, labels: list[str]) -> str | None:
    """`rare_labels` for a column of codes from each rater. An item's raters share it."""
    given = codes != MISSING_CODE
    shares = given / np.maximum(given.sum(axis=1, keepdims=True), 1)
    return rare_labels(design, scattered(shares, codes * given, len(labels)), labels)


def rare_labels(design: Design, cases: Columns, labels: list[str]) -> str | None:
    """The mark for labels that occur, but rarely. `cases` has each item's share of each label."""
    counts = design.effective_cases(cases)
    rare = [label for label, count in zip(labels, counts, strict=True) if 0 < count < FEW_CASES - 1e-9]
    of = "each outcome" if set(rare) == set(SUCCESS_OR_NOT) else listing(rare, 5)
    return few_cases(0, of) if rare else None


@cache
def pseudo_labels(size: int) -> tuple[Codes, Codes]:
    """A pseudo-count for each cell of the table, or for a grid of cells where labels are many."""
    grid = np.linspace(0, size - 1, min(size, 6)).round().astype(np.intp)
    return np.repeat(grid, len(grid)), np.tile(grid, len(grid))


def poles(values: Floats, weights: Floats) -> Floats:
    """A typical low and a typical high value, for the pseudo-counts. For 0/1 data they are 0 and 1."""
    high = values > np.clip(np.average(values, weights=weights), values.min(), values.max())
    if not high.any():
        return np.array([values.min(), values.max()])
    return np.array([np.average(values[side], weights=weights[side]) for side in (~high, high)])


def pseudo_scores(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The four pairings of two raters' poles."""
    return np.repeat(first, 2), np.tile(second, 2)
