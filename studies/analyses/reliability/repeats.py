"""One rater's repeats at one temperature, as arrays with a row for each trace."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from graders.scale import Labels, Scores, labels_of
from studies.caveats import warning
from studies.columns import positions
from studies.selection.ratings import Ratings
from studies.stats import self_consistency
from studies.stats.inputs import Codes, Floats, Mask, with_nan
from studies.text import count

ONE_REPEAT = "no trace has two valid repeats"


def label_codes(ratings: Ratings, labels: Labels) -> Floats:
    """Each repeat's label as a number, and NaN where it is not among these."""
    codes = positions(ratings.grades["label"], pd.Index(labels.labels))
    return ratings.by_repeat(with_nan(codes))


@dataclass(frozen=True, eq=False)
class Repeats:
    """`codes` has the labels as numbers; scores without labels stand for themselves."""

    ratings: Ratings
    codes: Floats
    scores: Floats

    @classmethod
    def of(cls, ratings: Ratings) -> Self:
        scores, labels = ratings.by_repeat(ratings.grades["score"]), labels_of(ratings.scale)
        return cls(ratings, label_codes(ratings, labels) if labels else scores, scores)

    def take(self, rows: Codes) -> Self:
        return replace(self, codes=self.codes[rows], scores=self.scores[rows])

    @property
    def keys(self) -> dict[str, Any]:
        return {"rater": self.ratings.name, "temperature": self.ratings.temperature}

    @property
    def labels(self) -> Labels | None:
        return labels_of(self.ratings.scale)

    @cached_property
    def counts(self) -> Floats:
        return self_consistency.tally(self.codes, len(self.labels.labels) if self.labels else 0)

    @property
    def is_graded(self) -> Mask:
        """Whether each trace has two valid repeats, or a detector's one grade."""
        return np.asarray(self.counts.sum(axis=1) >= (1 if self.ratings.rater.kind == "detector" else 2))

    @cached_property
    def measures(self) -> dict[str, Floats]:
        """Each trace's own measures; NaN where it has under two valid repeats."""
        enough = (~np.isnan(self.codes)).sum(axis=1) > 1
        differs = np.fmax.reduce(self.codes, axis=1) > np.fmin.reduce(self.codes, axis=1)
        measures = {"flip_share": np.where(enough, differs, np.nan)}
        if self.labels:
            measures["pairwise_agreement"] = self_consistency.pairwise_agreement(self.counts)
            measures["modal_share"] = self_consistency.label_shares(self.counts, 2).max(axis=1)
            measures["entropy"] = self_consistency.entropy(self.counts)
        if isinstance(self.ratings.scale, Scores):
            measures["standard_deviation"] = np.sqrt(self_consistency.mean_and_variance(self.scores)[1])
        return measures

    @cached_property
    def unsteadiness(self) -> Floats:
        """From 0 to 1. Equal scores can still differ in their label, so the worse of the two counts."""
        scale, parts = self.ratings.scale, []
        if isinstance(scale, Scores):
            parts.append(self.measures["standard_deviation"] / (scale.high - scale.low) * math.sqrt(2))
        if self.labels:
            parts.append(1 - self.measures["pairwise_agreement"])
        return np.asarray(np.fmax.reduce(parts))

    def per_trace(self) -> pd.DataFrame:
        columns = {
            "trace_id": self.ratings.trace_ids,
            **self.keys,
            "repeats": (~np.isnan(self.codes)).sum(axis=1),
            "unsteadiness": self.unsteadiness,
            **self.measures,
        }
        return pd.DataFrame(columns).rename(columns={"flip_share": "flipped"}).astype({"temperature": float})

    def remark(self) -> str | None:
        name, changed = self.ratings.name, self.unsteadiness
        repeated = int((~np.isnan(changed)).sum())
        if self.ratings.rater.kind == "detector":
            return f"{name} is a detector, which grades once and cannot differ from itself."
        if not repeated:
            return warning(f"{name}: {ONE_REPEAT}. Grade with repeats=2 or more.")
        if self.ratings.temperature != 0:
            return None
        verdict = "was not steady" if (changed > 0).any() else "was steady"
        return (
            f"{name} {verdict}: its grade changed on {(changed > 0).sum():,} of {count(repeated, 'trace')}."
        )
