"""How many probes a judge's own noise makes look worse, where each was tried once on each side."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import betainc

from studies.analyses.comparison.correction import Correction
from studies.analyses.comparison.sides import Side
from studies.selection.ratings import Ratings
from studies.selection.stopping import is_rejudged
from studies.selection.successes import outcomes_of
from studies.stats.design import kish
from studies.stats.self_consistency import pairwise_agreement


class Flips(NamedTuple):
    """`worse` and `better` mark the probes on which every new verdict differs so from every old one."""

    worse: pd.Series
    better: pd.Series
    expected: float  # at most so many go each way by noise alone
    p_value: float  # of so many going worse
    repeated: bool  # whether any that went worse has several verdicts on both sides


@dataclass(frozen=True, eq=False)
class JudgeNoise:
    """In `trials` independent chances, the judge's verdict rose `rises` times for no reason."""

    rises: float
    trials: float
    spans: pd.DataFrame | None = None  # each response's lowest and highest outcome, and their number

    @classmethod
    def of(cls, ratings: Ratings, correction: Correction | None) -> Self | None:
        """From the repeats in `ratings`, or else from an audit; None where the study has neither."""
        if ratings.rater.kind == "detector":
            return None
        outcomes = outcomes_of(ratings, ratings.grades).dropna()
        responses = ratings.grades["trace_id"][outcomes.index]
        if responses.duplicated().any() and not is_rejudged(ratings):
            counts = pd.get_dummies(outcomes).groupby(responses).sum().to_numpy()
            counts = counts[counts.sum(axis=1) > 1]
            # A pair that differs is a rise in one of its two orders.
            pairs = float((counts.sum(axis=1) // 2).sum())
            spans = outcomes.groupby(responses).agg(["min", "max", "count"])
            return cls((1 - pairwise_agreement(counts).mean()) * pairs, 2 * pairs, spans)
        if correction is None:
            return None
        wrong, weights = correction.errors()
        return cls(np.average(wrong, weights=weights) * kish(weights), kish(weights))

    def flips(self, old: Side, new: Side, probes: pd.Index) -> Flips:
        """Test the number of these probes that got worse, allowing for the doubt in the rate of noise."""
        before, after = (self._span(side).loc[probes] for side in (old, new))
        worse, verdicts = after["min"] > before["max"], np.minimum(before["count"], after["count"])
        # Each further verdict on both sides makes a unanimous flip at least four times rarer.
        exposure = float((4.0 ** (1 - verdicts)).sum())
        # Jeffreys' posterior for the rate makes their number negative binomial.
        tail = (
            betainc(worse.sum(), self.rises + 0.5, exposure / (exposure + self.trials)) if worse.any() else 1
        )
        expected = exposure * self.rises / self.trials
        return Flips(
            worse, after["max"] < before["min"], expected, float(tail), bool((verdicts[worse] > 1).any())
        )

    def _span(self, side: Side) -> pd.DataFrame:
        graded = side.graded.drop_duplicates("probe_id").set_index("trace_id")
        first = pd.DataFrame({"min": graded["outcome"], "max": graded["outcome"], "count": 1})
        spans = first if self.spans is None else self.spans.reindex(first.index).fillna(first)
        return spans.set_axis(pd.Index(graded["probe_id"]))
