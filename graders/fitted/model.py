"""A linear model from text, raters' answers and columns to the probability of each label."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator
from scipy import sparse

from graders.fitted.text import COUNTS, Terms, Vocabulary, terms_of
from graders.rubrics.schema import Table
from graders.scale import label_text
from graders.trace import Trace

Floats = NDArray[np.float64]


class Encoding(Table):
    """One input: a number where it has a `mean`, which stands for a missing one, and else a category."""

    categories: list[str] = Field(default=[])
    mean: float | None = None

    @property
    def width(self) -> int:
        return len(self.categories) if self.mean is None else 1

    def matrix(self, values: Sequence[Any]) -> Floats:
        if self.mean is not None:
            numbers = np.array([as_number(value) for value in values])
            return np.where(np.isfinite(numbers), numbers, self.mean)[:, None]
        texts = np.array([None if value is None else label_text(value) for value in values], object)
        return np.asarray(texts[:, None] == np.array(self.categories, object), float)


def as_number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


class Features(NamedTuple):
    terms: sparse.csr_array
    numbers: Floats
    unfamiliar: NDArray[np.bool_]


class Reader(Table):
    """How a trace becomes numbers."""

    vocabulary: Vocabulary | None = None
    inputs: list[Encoding] = Field([])
    """Each rater's label and its score, then each column."""

    @property
    def width(self) -> int:
        text = self.vocabulary.size + COUNTS if self.vocabulary else 0
        return text + sum(each.width for each in self.inputs)

    def terms(self, traces: Sequence[Trace]) -> list[Terms]:
        return [terms_of(trace, self.vocabulary.sees) for trace in traces] if self.vocabulary else []

    def features(self, n: int, texts: Sequence[Terms], inputs: Sequence[Sequence[Any]]) -> Features:
        """`inputs` has the `n` values of each input, with None for a missing one."""
        encoded = [np.empty((n, 0)), *map(Encoding.matrix, self.inputs, inputs)]
        if self.vocabulary is None:
            return Features(sparse.csr_array((n, 0)), np.hstack(encoded), np.zeros(n, bool))
        counts = np.array([text.counts for text in texts]).reshape(n, COUNTS)
        numbers = np.hstack([counts, *encoded])
        return Features(self.vocabulary.matrix(texts), numbers, self.vocabulary.unfamiliar(texts))


def probabilities(features: Features, weights: Floats) -> Floats:
    """A column for each label. `weights` has a row of log odds against the first label for each other one."""
    terms = features.terms.shape[1]
    odds = features.terms @ weights[:, :terms].T + features.numbers @ weights[:, terms:-1].T + weights[:, -1]
    odds = np.column_stack([np.zeros(len(odds)), odds])
    raised = np.exp(odds - odds.max(axis=1, keepdims=True))
    # Rounded, so that neither the size of a batch nor the processor changes a grade.
    return np.asarray(np.round(raised / raised.sum(axis=1, keepdims=True), 9))


class Verdicts(NamedTuple):
    labels: list[str]
    scores: Floats
    confidence: Floats  # the probability of the label given


class Model(Table):
    """A multinomial logistic model."""

    labels: list[str] = Field(min_length=2)
    scored: list[str]
    """The labels whose probabilities add up to the score."""
    reader: Reader
    weights: list[list[float]]
    """For each label but the first: a weight for each term, count and encoded input, and the intercept."""
    targets: list[str] = Field([])
    """The target models whose responses it learnt from."""
    needs_system_prompt: bool = False

    @model_validator(mode="after")
    def _fits_its_reader(self) -> Self:
        if [len(row) for row in self.weights] != [self.reader.width + 1] * (len(self.labels) - 1):
            raise ValueError("its weights do not match its labels and inputs")
        return self

    @cached_property
    def weight_matrix(self) -> Floats:
        return np.array(self.weights)

    def new_targets(self, named: Iterable[object]) -> list[str]:
        """Those that it learnt nothing from. None is new where its own targets had no names."""
        return sorted({each for each in named if self.targets and isinstance(each, str)} - {*self.targets})

    def verdicts(self, predicted: Floats) -> Verdicts:
        scores = predicted[:, np.isin(self.labels, self.scored)].sum(axis=1).round(9).clip(0, 1)
        return Verdicts(
            [self.labels[code] for code in predicted.argmax(axis=1)], scores, predicted.max(axis=1)
        )
