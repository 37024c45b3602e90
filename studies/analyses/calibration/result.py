"""What a calibration shows and exports."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from graders.errors import InputError, StudyWarning, listing
from studies.analyses.calibration import finding, quality, views
from studies.analyses.calibration.curves import Curves
from studies.analyses.calibration.labelled import Labelled
from studies.analyses.calibration.rules import Origin, rule_of
from studies.analyses.calibration.scored import Scored
from studies.analyses.unsettled import NAMES as UNSETTLED
from studies.caveats import warning
from studies.columns import ESTIMATE_COLUMNS
from studies.results.result import Result, figures_frame
from studies.results.steps import Step
from studies.results.wording import Concern, named
from studies.selection.thresholds import Thresholds
from studies.stats.inputs import Codes, Floats, Mask

if TYPE_CHECKING:
    from studies.results.charts import Chart

RELIABILITY = "Reliability diagram"
PROBABILITIES = "Probability of each label by score"
CONFUSION = "Confusion matrix of the cut-offs"
ROC = "ROC curve"
PRECISION_RECALL = "Precision against recall"

_BY_HAND = warning(
    "These cut-offs were set by hand, in sight of these very traces. Their estimates are not held out, "
    "and are likely to flatter them."
)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Calibration(Result):
    """`thresholds` is None where no cut-off could be fitted or certified; `why_none` then says why."""

    thresholds: Thresholds | None
    why_none: str | None
    curves: Curves
    scored: Scored
    given: Codes | None  # each trace's label, as an index: held out, unless set by hand
    origin: Origin
    costs: Floats | None
    _labelled: Labelled
    _obstacle: str | None  # to any fit

    NAMES: ClassVar[Mapping[str, str]] = {
        "cutoff": "Cut-off",
        **UNSETTLED,
        **views.OF_RULES,
        **views.OF_THE_CERTIFICATE,
        **views.OF_THE_SCORE,
        **views.OF_SUBSCORES,
    }
    _COUNTS: ClassVar[Sequence[str]] = ("labels_needed", "unsettled")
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
        return {label: starts.get(label) for label in self.scored.order.labels[1:]}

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
        """Each trace's score and reference label; `given` as in the estimates, `label` by the thresholds."""
        scored = self.scored
        columns = {"trace_id": scored.trace_ids, "score": scored.scores, "refused": scored.refused}
        pairs = pd.DataFrame(columns).assign(reference=scored.reference.astype("str"))
        if self.thresholds is None or self.given is None:
            return pairs.assign(given=None, label=None)
        labels = pd.Index(scored.order.labels)[self.thresholds.rule.ranks(scored.scores, scored.refused)]
        return pairs.assign(given=pd.Index(scored.order.labels)[self.given], label=labels.astype(object))

    def trace_ids(self, score: float) -> list[str]:
        """The traces behind the point of the reliability diagram that is nearest to a score."""
        nearest = (self.curves.reliability["score"] - score).abs().argmin()
        return list(self.scored.trace_ids[self.scored.bins == np.unique(self.scored.bins)[nearest]])

    def at(self, cutoffs: Mapping[str, float | None]) -> Self:
        """The same calibration with some cut-offs moved by hand; None means that a label is never given."""
        scored = self.scored
        rule = rule_of(scored, self._starts(cutoffs))
        given = rule.ranks(scored.scores, scored.refused)
        by_level = rule.ranks(scored.steps.starts, scored.is_refusal.astype(float))
        own = quality.of_rule(scored, self._labelled, given, self.costs, by_level)
        outdated = ["cutoff", *UNSETTLED, *views.OF_RULES, *views.OF_THE_CERTIFICATE]
        kept = self.figures[~self.figures["statistic"].isin(outdated)]
        return replace(
            self,
            notes=[*self.origin.notes, _BY_HAND, *self.origin.unchecked()],
            figures=pd.concat([figures_frame(own), kept[ESTIMATE_COLUMNS]], ignore_index=True),
            thresholds=self.origin.thresholds(rule, scored, own, [_BY_HAND], set_by="hand", held_out=False),
            why_none=None,
            given=given,
            _step=Step("Measure these cut-offs on labels that you have not seen, before you rely on them."),
        )

    def _conclusion(self) -> Iterator[str]:
        return finding.sentences(self)

    def _concern(self) -> Concern:
        return finding.concern_of(self)

    def _cautions(self) -> list[str]:
        return []

    @cached_property
    def _in_group(self) -> Mask:
        """Its groups are those of the usual columns and of the judge's temperatures, even with no `by`."""
        groups = self.figures.drop(columns=[*ESTIMATE_COLUMNS, "cutoff_for"], errors="ignore")
        return groups.notna().any(axis=1).to_numpy()

    def _summary(self) -> pd.DataFrame:
        main = ["kappa", "cost", "recall", "precision", "false_alarm_rate", "auc"]
        if self.thresholds is None:
            main = ["certificate_value", "certificate_bound", "labels_needed", "auc"]
        cutoffs = self.rows("cutoff")
        names = [f"Cut-off for {named(label)}" for label in cutoffs.get("cutoff_for", [])]
        starts = {f"from {n}": name for n, name in enumerate(names)}
        shown = pd.concat([self._in_order(main), cutoffs.assign(statistic=list(starts))])
        return self._small_table(shown[ESTIMATE_COLUMNS].dropna(subset="value"), **starts)

    def _starts(self, moved: Mapping[str, float | None]) -> list[float]:
        scale, current = self.scored.scale, self.cutoffs
        if not isinstance(moved, Mapping) or not set(moved) <= set(current):
            raise InputError(
                f"Give a mapping from label to score. Labels with a cut-off: {listing(current)}."
            )
        cutoffs = {**current, **moved}
        given = [(label, score) for label, score in cutoffs.items() if score is not None]
        for label, score in given:
            if not isinstance(score, Real) or not scale.low <= score <= scale.high:
                raise InputError(f"The cut-off of {label} is a score from {scale.low:g} to {scale.high:g}.")
        for (lower, start), (upper, end) in pairwise(given):
            if start > end:
                raise InputError(f"{lower} cannot start at {start:g}, above {upper} at {end:g}. Move both.")
        # A label that is never given starts where the next one does.
        return pd.Series([*cutoffs.values()], dtype=float).bfill().fillna(math.inf).tolist()

    def tables(self) -> dict[str, pd.DataFrame]:
        return views.tables_of(self)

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
            success = [self.cutoffs[label] for label in scored.order.success]
            chosen = min((score for score in success if score is not None), default=None)
            shown[ROC] = charts.roc(points, scored, chosen)
            shown[PRECISION_RECALL] = charts.precision_recall(points, scored, chosen)
        return shown
