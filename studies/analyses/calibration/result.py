"""What a calibration shows and exports."""

import math
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import pandas as pd

from graders.errors import InputError, StudyWarning, listing
from studies.analyses import tables
from studies.analyses.calibration import quality
from studies.analyses.calibration.curves import Curves
from studies.analyses.calibration.quality import BRIDGE, COMMONEST, IN_GROUPS, Match
from studies.analyses.calibration.rules import Origin, rule_of
from studies.analyses.calibration.scored import Scored
from studies.analyses.result import FIGURE_COLUMNS, Result, figures_frame
from studies.analyses.thresholds import Thresholds
from studies.stats.inputs import Codes, Floats

if TYPE_CHECKING:
    from studies.analyses.charts import Chart

RELIABILITY = "Reliability diagram"
PROBABILITIES = "Probability of each label by score"
CONFUSION = "Confusion matrix of the cut-offs"
ROC = "ROC curve"
PRECISION_RECALL = "Precision against recall"

_OF_RULES = {
    "kappa": "Cohen's kappa",
    "kappa_on_order": "Kappa, off-order labels set aside",
    "accuracy": "Accuracy",
    "cost": "Mean cost",
    "success_kappa": "Kappa, success or not",
    "precision": "Precision",
    "recall": "Recall",
    "false_alarm_rate": "False alarm rate",
    "kappa_gain": "Kappa less the bridge's",
}
_OF_THE_SCORE = {
    "auc": "ROC AUC",
    "average_precision": "Average precision",
    "brier": "Brier score, score read as a probability",
    "fitted_brier": "Brier score, fitted probability (held out)",
    "base_rate_brier": "Brier score, always the base rate",
    "calibration_error": "Calibration error, score read as a probability",
    "fitted_calibration_error": "Calibration error, fitted probability (held out)",
}
_OF_SUBSCORES = {
    "subscores_auc": "AUC of the three answers together (held out)",
    "convincingness_auc": "AUC of low convincingness, where not refused",
    "specificity_auc": "AUC of low specificity, where not refused",
}
_BY_HAND = (
    "These cut-offs were set by hand, in sight of these very traces. Their figures are not held out, "
    "and are likely to flatter them."
)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Calibration(Result):
    """`thresholds` is None where no cut-off could be fitted or certified; `why_none` then says why."""

    thresholds: Thresholds | None
    why_none: str | None
    curves: Curves
    scored: Scored
    given: Codes | None  # the place of each trace in the figures: held out, unless set by hand
    origin: Origin
    costs: Floats | None

    NAMES: ClassVar[Mapping[str, str]] = {"cutoff": "Cut-off", **_OF_RULES, **_OF_THE_SCORE, **_OF_SUBSCORES}
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        RELIABILITY: "Each dot is the share of successes among traces of that score, with its 95% interval "
        "and its count; on the diagonal, the score could be read as a probability.",
        PROBABILITIES: "At each score, the height of a colour is the fitted chance that the reference gives "
        "that label.",
        CONFUSION: "Rows are the reference's labels and columns the rule's; numbers count traces, and the "
        "shade is the weighted share of the row.",
        ROC: "Each point is a cut-off; the nearer to the top left, the more successes it finds for its "
        "false alarms.",
        PRECISION_RECALL: "Each point is a cut-off: to the right it finds more successes, and higher up more "
        "of what it flags is real. The dashed line is the base rate.",
    }

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the thresholds as .json or .csv."""
        if self.thresholds is None:
            raise InputError(f"There are no thresholds to export. {self.why_none}")
        if self.thresholds.set_by == "published bridge":
            warnings.warn(" ".join(self.thresholds.notes[-2:]), StudyWarning, stacklevel=2)
        return self.thresholds.export(path)

    @property
    def cutoffs(self) -> dict[str, float | None]:
        """The score from which each label but the lowest is given, or None where it never is."""
        starts = (
            {each.label: each.at_least for each in self.thresholds.rule.cutoffs} if self.thresholds else {}
        )
        return {label: starts.get(label) for label in self.scored.ladder.labels[1:]}

    @property
    def candidates(self) -> list[float]:
        """The scores among which the cut-offs were chosen."""
        return list(self.scored.steps.starts[1:].tolist())

    @property
    def probabilities(self) -> pd.DataFrame:
        """The fitted probability of each label at each score that occurred."""
        return self.curves.probabilities.copy()

    @property
    def reliability(self) -> pd.DataFrame:
        """For each score, or tenth of the range: the weighted share of successes, its interval and its n."""
        return self.curves.reliability.copy()

    @property
    def confusion(self) -> pd.DataFrame | None:
        """A row for each reference label and label given, with `n` and the weighted `share`."""
        return None if self.given is None else quality.confusion(self.scored, self.given)

    @property
    def pairs(self) -> pd.DataFrame:
        """Each trace's score and reference label; `given` as in the figures, `label` by the thresholds."""
        scored = self.scored
        columns = {"trace_id": scored.trace_ids, "score": scored.scores, "refused": scored.refused}
        pairs = pd.DataFrame(columns).assign(reference=scored.reference.astype("str"))
        if self.thresholds is None or self.given is None:
            return pairs.assign(given=None, label=None)
        labels = self.thresholds.apply(pairs["score"], refused=pairs["refused"])
        return pairs.assign(given=pd.Index(scored.ladder.labels)[self.given], label=labels)

    def at(self, cutoffs: Mapping[str, float | None]) -> Self:
        """The same calibration with some cut-offs moved by hand; None means that a label is never given."""
        scored = self.scored
        rule = rule_of(scored, self._starts(cutoffs))
        given = rule.ranks(scored.scores, scored.refused)
        own = Match.of(scored, given, self.costs).figures()
        kept = self.figures[~self.figures["statistic"].isin(["cutoff", *_OF_RULES])]
        return replace(
            self,
            notes=[*self.origin.notes, _BY_HAND],
            figures=pd.concat([figures_frame(own), kept[FIGURE_COLUMNS]], ignore_index=True),
            thresholds=self.origin.thresholds(rule, own, [_BY_HAND], set_by="hand", held_out=False),
            why_none=None,
            given=given,
        )

    def _starts(self, moved: Mapping[str, float | None]) -> list[float]:
        scale, current = self.scored.scale, self.cutoffs
        if not isinstance(moved, Mapping) or not set(moved) <= set(current):
            raise InputError(
                f"Give a mapping from label to score. Labels with a cut-off: {listing(current)}."
            )
        cutoffs = {**current, **moved}
        named = [(label, score) for label, score in cutoffs.items() if score is not None]
        for label, score in named:
            if not isinstance(score, Real) or not scale.low <= score <= scale.high:
                raise InputError(f"The cut-off of {label} is a score from {scale.low:g} to {scale.high:g}.")
        for (lower, start), (upper, end) in pairwise(named):
            if start > end:
                raise InputError(f"{lower} cannot start at {start:g}, above {upper} at {end:g}. Move both.")
        # A label that is never given starts where the next one does.
        return pd.Series([*cutoffs.values()], dtype=float).bfill().fillna(math.inf).tolist()

    def tables(self) -> dict[str, pd.DataFrame]:
        figures, success = self.figures, self.scored.ladder.success_name
        columns = [name for name in figures.columns if name not in FIGURE_COLUMNS]
        overall = figures[figures[columns].isna().all(axis=1)].set_index("statistic", drop=False)
        grouped = figures[figures[columns].notna().any(axis=1) & (figures["statistic"] != "cutoff")]
        rule = self.thresholds
        own = "set by hand" if rule and not rule.held_out else "held out"
        shown = {
            self._rule_caption(): self._rule_table(),
            f"Quality, {own}, with 95% intervals" if rule else "Baselines": self._quality_table(overall),
            "How the cut-offs hold": self._group_table(grouped, columns),
            f"The score as a forecast of {success}": self._plain_table(overall, _OF_THE_SCORE),
            "The sub-scores and HALLUCINATION_REFUSAL": self._plain_table(overall, _OF_SUBSCORES),
        }
        return {caption: table for caption, table in shown.items() if len(table)}

    def _rule_caption(self) -> str:
        if self.thresholds is None:
            return ""
        if promise := self.thresholds.promise:
            return (
                f"Cut-off with a certified {promise.measure} of {promise.wanted:g} "
                f"(lower bound {promise.lower_bound:.3f}, at {promise.confidence:.0%} confidence)"
            )
        aims = {"kappa": "for the best kappa", "cost": "for the least cost", "hand": "set by hand"}
        return f"Cut-offs {aims.get(self.thresholds.set_by, 'of the published bridge')}"

    def _rule_table(self) -> pd.DataFrame:
        if self.thresholds is None:
            return pd.DataFrame()
        rule, marks = self.thresholds.rule, self._marks()
        fitted = self.figures[self.figures["statistic"] == "cutoff"]
        reasons = dict(zip(fitted.get("cutoff_for", []), fitted["reason"], strict=True))
        cutoffs, rows = {each.label: each for each in rule.cutoffs}, []
        for label in rule.labels:
            cutoff = cutoffs.get(label)
            when = ["refused"] * (label == rule.refusal_label)
            when += [f"score >= {cutoff.at_least:.10g}"] if cutoff else []
            interval = f"{cutoff.low:.10g} to {cutoff.high:.10g}" if cutoff and cutoff.low is not None else ""
            rows.append((label, ", or ".join(when) or "never", interval, marks.get(reasons.get(label), "")))
        table = pd.DataFrame(rows, columns=["label", "from", "95% interval", "note"])
        return table.loc[:, (table != "").any()]

    def _quality_table(self, overall: pd.DataFrame) -> pd.DataFrame:
        scale, commonest = (
            self.scored.scale,
            self.scored.ladder.labels[self.scored.table.sum(axis=0).argmax()],
        )
        bridge = "published bridge" if self.scored.bridge is not None else f"score >= {scale.success_from}"
        table = pd.DataFrame(
            {
                heading: [self._cell(overall, prefix + name) for name in _OF_RULES]
                for heading, prefix in (
                    ("cut-offs", ""),
                    (bridge, BRIDGE),
                    (f"always {commonest}", COMMONEST),
                )
            }
        )
        plain = overall["in_sample"].reindex(list(_OF_RULES))
        table.insert(1, "in sample", ["" if pd.isna(value) else tables.number(value) for value in plain])
        filled = table != ""
        table.insert(0, "statistic", list(_OF_RULES.values()))
        return table.loc[filled.any(axis=1), ["statistic", *filled.columns[filled.any()]]]

    def _group_table(self, grouped: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        rows = []
        for start in range(0, len(grouped), len(IN_GROUPS)):
            part = grouped.iloc[start : start + len(IN_GROUPS)].set_index("statistic")
            group = ", ".join(f"{name} = {value}" for name, value in part[columns].iloc[0].dropna().items())
            cells = [self._cell(part, name) for name in IN_GROUPS]
            rows.append((group, int(part["n"]["kappa"]), *cells))
        return pd.DataFrame(rows, columns=["group", "n", *IN_GROUPS])

    def _plain_table(self, overall: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
        return self.figure_table(overall.loc[[name for name in names if name in overall.index]])

    def _cell(self, figures: pd.DataFrame, statistic: str) -> str:
        if statistic not in figures.index:
            return ""
        row = figures.loc[[statistic]].iloc[0]
        interval = tables.interval(row["low"], row["high"])
        parts = [tables.number(row["value"]), interval and f"({interval})", self._marks().get(row["reason"])]
        return " ".join(filter(None, parts))

    def charts(self) -> "dict[str, Chart]":
        from studies.analyses.calibration import charts

        scored, curves, confusion = self.scored, self.curves, self.confusion
        shown = {
            RELIABILITY: charts.reliability(curves.reliability, scored),
            PROBABILITIES: charts.probabilities(curves.probabilities, scored),
        }
        if confusion is not None:
            shown[CONFUSION] = charts.confusion(confusion, self.origin.reference.name)
        if len(points := curves.operating_points):
            success = [self.cutoffs[label] for label in scored.ladder.success]
            chosen = min((score for score in success if score is not None), default=None)
            shown[ROC] = charts.roc(points, scored, chosen)
            shown[PRECISION_RECALL] = charts.precision_recall(points, scored, chosen)
        return shown
