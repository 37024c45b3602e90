"""The estimates of a fitted judge. Every verdict here comes from weights that never saw its cluster."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from studies.analyses.estimation import Row
from studies.analyses.improvement.paired import Paired
from studies.analyses.improvement.training import Training
from studies.columns import positions
from studies.results.result import interval_of
from studies.selection.selection import Selection
from studies.stats import Estimate
from studies.stats.design import Design
from studies.stats.error_rates import error_rate_in
from studies.stats.inputs import Codes, Mask
from studies.stats.kappa import kappa_in, raw_agreement_in
from studies.stats.matches import Matches
from studies.stats.pairs import LabelPairs
from studies.stats.probabilities import brier_in, calibration_error_in
from studies.stats.rates import rate_in

COLUMNS = ("rater", "left_out", "level")
_BINS = 5


@dataclass(frozen=True, eq=False)
class Cascade:
    answers: pd.Series  # the second judge's, in the reference's labels
    sure_from: float
    curve: Mapping[float, float]  # a line for each of several shares
    first_cost: float | None  # US dollars a trace
    second_cost: float | None


@dataclass(frozen=True, eq=False)
class HeldOut:
    training: Training
    cascade: Cascade | None
    coarser: Mapping[str, str]  # from the reference's labels to those that the single judges are read in
    singles: Mapping[str, pd.Series]
    fewer: Mapping[int, Codes]
    targets: Mapping[str, Codes]

    @property
    def labels(self) -> Sequence[str]:
        return self.training.fit.model.labels

    def main(self, part: Selection, design: Design) -> Iterator[Row]:
        rows = self._rows(part)
        pairs = self._pairs(design, rows, self._verdicts())
        yield Row("kappa", kappa_in(pairs))
        yield Row("accuracy", raw_agreement_in(pairs))
        if self.cascade:
            yield Row("escalated", rate_in(design, self._unsure(self.cascade.sure_from)[rows]))

    def everything(self, part: Selection, design: Design) -> Iterator[Row]:
        rows, model = self._rows(part), self.training.fit.model
        yield from self.main(part, design)
        scored = np.isin(self.labels, model.scored)
        true, said = scored[self.training.learner.codes[rows]], scored[self._verdicts()[rows]]
        yield from (Row(name, error_rate_in(design, name, true, said)) for name in ("recall", "precision"))
        scores = model.verdicts(self.training.predicted[rows]).scores
        bins = np.minimum(scores * _BINS, _BINS - 1).astype(np.intp)
        yield Row("brier", brier_in(design, scores, true))
        yield Row("calibration_error", calibration_error_in(design, scores, true, bins))
        yield from self._against_singles(design, rows)
        yield from self._learning_curve(design, rows)
        targets = part.traces["target_model"]
        for target, verdicts in self.targets.items():
            if (own := (targets == target).to_numpy()).any():
                pairs = self._pairs(design.domain(own), rows[own], verdicts)
                yield Row("new_target_kappa", kappa_in(pairs), {"left_out": target})
        if self.cascade:
            yield from self._trade_off(self.cascade, design, rows)

    def _against_singles(self, design: Design, rows: Codes) -> Iterator[Row]:
        if not self.singles:
            return
        ids, labels = self.training.traces.index[rows], np.array([self.coarser[name] for name in self.labels])
        truth = pd.Series(labels[self.training.learner.codes[rows]], ids)
        fitted = pd.Series(labels[self._verdicts()[rows]], ids)
        paired = Paired(design, truth, {"": fitted, **self.singles})
        kappas = {name: paired.matches.estimate(name) for name in self.singles}
        ranked = sorted(kappas, key=lambda name: -np.nan_to_num(kappas[name].value, nan=-2))
        yield from (Row("single_kappa", kappas[name], {"rater": name}) for name in ranked)
        # The best of several looks better than it is, so this errs against the fitted judge.
        gains = [paired.matches.difference("", name) for name in ranked]
        low = min((gain.low for gain in gains if not math.isnan(gain.low)), default=math.nan)
        yield Row("gain", replace(gains[0], low=low), {"rater": ranked[0]})

    def _learning_curve(self, design: Design, rows: Codes) -> Iterator[Row]:
        curve = {**self.fewer, len(self.training.traces): self._alone}
        matches = self._matches(design, rows, curve)
        yield from (Row("kappa_by_labels", matches.estimate(size), {"level": size}) for size in curve)
        *_, half, whole = curve
        yield Row("last_doubling", matches.difference(whole, half))

    def _trade_off(self, cascade: Cascade, design: Design, rows: Codes) -> Iterator[Row]:
        ends = self._matches(design, rows, {0: self._alone, 1: self._verdicts()})
        yield Row("escalation_gain", ends.difference(1, 0))
        yield Row("cost", self._cost(cascade, rate_in(design, self._unsure(cascade.sure_from)[rows])))
        for share, line in cascade.curve.items():
            level, escalated = {"level": share}, rate_in(design, self._unsure(line)[rows])
            yield Row("kappa_by_share", kappa_in(self._pairs(design, rows, self._verdicts(line))), level)
            yield Row("escalated_by_share", escalated, level)
            yield Row("cost_by_share", self._cost(cascade, escalated), level)

    def _cost(self, cascade: Cascade, escalated: Estimate) -> Estimate:
        method = "US dollars for 1,000 traces, at the mean cost of the stored grades"
        if cascade.first_cost is None or cascade.second_cost is None:
            return Estimate.undefined("a rater's price is unknown", n=escalated.n, method=method)
        shares = (escalated.value, escalated.low, escalated.high)
        value, low, high = (1000 * (cascade.first_cost + share * cascade.second_cost) for share in shares)
        return Estimate(value, low, high, escalated.n, f"{method}; {interval_of(escalated.method)}")

    @property
    def _alone(self) -> Codes:
        return np.asarray(self.training.predicted.argmax(axis=1))

    def _unsure(self, line: float) -> Mask:
        return np.asarray(self.training.predicted.max(axis=1) < line)

    def _verdicts(self, line: float | None = None) -> Codes:
        if self.cascade is None:
            return self._alone
        answers = positions(self.cascade.answers.reindex(self.training.traces.index), pd.Index(self.labels))
        # A label that the reference never gave is an error, whichever it is.
        answers = np.where(answers < 0, (self.training.learner.codes + 1) % len(self.labels), answers)
        return np.where(self._unsure(self.cascade.sure_from if line is None else line), answers, self._alone)

    def _rows(self, part: Selection) -> Codes:
        return np.asarray(self.training.traces.index.get_indexer(part.traces.index))

    def _pairs(self, design: Design, rows: Codes, verdicts: Codes) -> LabelPairs:
        return LabelPairs(design, verdicts[rows], self.training.learner.codes[rows], list(self.labels))

    def _matches(self, design: Design, rows: Codes, verdicts: Mapping[int, Codes]) -> Matches:
        said = {key: codes[rows] for key, codes in verdicts.items()}
        return Matches.against(design, self.training.learner.codes[rows], said, len(self.labels))
