"""What `fit_judge` reports."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from graders.fitted.quality import Quality
from studies.analyses.improvement.fit_data import TO_PEOPLE
from studies.caveats import warning
from studies.results.result import Result, estimate_in
from studies.results.steps import Step
from studies.results.wording import GOOD_AGREEMENT, Concern, by_sign, concern, named, with_interval
from studies.selection.thresholds import as_record

if TYPE_CHECKING:
    from studies.results.charts import Chart

_LITTLE = 0.05  # of kappa
_SINGLES, _CURVE, _TARGETS, _SHARES = (
    "Beside single judges",
    "By the number of labels",
    "With each target left out of the fit",
    "By the share escalated",
)
_OF_THE_JUDGE = ("kappa", "accuracy", "recall", "precision", "escalated", "cost", "escalation_gain")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FittedJudge(Result):
    """`name` is the new rater's. `label_next` has the unlabelled traces that it is least sure of."""

    name: str
    reference: str
    _escalates_to: str | None
    label_next: pd.DataFrame
    _reads_raters: bool  # then it costs no less than they do

    NAMES: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("kappa", "kappa_by_labels", "kappa_by_share"), "Cohen's kappa"),
        **dict.fromkeys(("escalated", "escalated_by_share"), "Share escalated"),
        **dict.fromkeys(("cost", "cost_by_share"), "Dollars per 1,000 traces"),
        "accuracy": "Accuracy",
        "recall": "Recall",
        "precision": "Precision",
        "brier": "Brier score",
        "calibration_error": "Calibration error",
        "single_kappa": "Kappa of a single judge",
        "gain": "Gain over the best single judge",
        "last_doubling": "Gain from the second half of the labels",
        "new_target_kappa": "Kappa on a new target",
        "escalation_gain": "Gain from escalating",
    }
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _SINGLES: "Held-out kappa. Overlapping intervals do not make a tie: read the gain.",
        _CURVE: "A line that still rises at its end says that more labels would help.",
        _TARGETS: "What to expect on a target that the judge has not learnt from.",
        _SHARES: "Where the line flattens, escalating more traces only costs more.",
    }
    _MAIN: ClassVar[Sequence[str]] = ("kappa", "accuracy", "recall", "precision", "escalated", "gain")

    def quality(self) -> Quality:
        """The main estimates and caveats, as a saved judge holds them."""
        rows = self.rows(*_OF_THE_JUDGE, "gain", "calibration_error", "new_target_kappa")
        names = rows["statistic"].str.cat(rows["left_out"].astype("str"), sep=": ").fillna(rows["statistic"])
        return Quality(
            reference=self.reference,
            estimates={
                name: as_record(estimate_in(row))
                for name, row in zip(names, rows.to_dict("records"), strict=True)
            },
            finding=self.finding,
            caveats=[str(caveat) for caveat in self._brief.caveats],
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        main = self.rows(*_OF_THE_JUDGE, "brier", "calibration_error", "last_doubling")
        shown = {"Held out": self.figure_table(main)}
        if len(singles := self.rows("single_kappa", "gain")):
            shown[_SINGLES] = self.figure_table(singles)
        shown[_CURVE] = self._by_level("labels", "kappa_by_labels")
        if len(targets := self.rows("new_target_kappa")):
            shown[_TARGETS] = self.figure_table(targets)
        if self._escalates_to:
            shown[_SHARES] = self._by_level(
                "aimed at", "escalated_by_share", "kappa_by_share", "cost_by_share"
            )
        return shown | self._by_table(self.rows(*self._MAIN, grouped=True))

    def _by_level(self, heading: str, *statistics: str) -> pd.DataFrame:
        return self.wide_table(self.rows(*statistics), ["level"]).rename(columns={"level": heading})

    def charts(self) -> "dict[str, Chart]":
        from studies.analyses.improvement.charts import curve_chart

        kappas = self.rows("kappa", "single_kappa").fillna({"rater": self.name}).assign(statistic="kappa")
        charts = {_SINGLES: self._interval_chart(kappas)}
        if self._escalates_to:
            shares = self.rows("kappa_by_share").assign(
                level=self.rows("escalated_by_share")["value"].to_numpy(),
                dollars=self.rows("cost_by_share")["value"].to_numpy(),
            )
            charts = {_SHARES: curve_chart(shares, "share of traces escalated", "%"), **charts}
        charts[_CURVE] = curve_chart(self.rows("kappa_by_labels"), "labels", ",d")
        if len(targets := self.rows("new_target_kappa")):
            charts[_TARGETS] = self._interval_chart(targets)
        return charts

    def _conclusion(self) -> Iterator[str]:
        kappa, name, reference = self.estimate("kappa"), named(self.name), named(self.reference)
        if not self._beats_chance:
            yield (
                f"The labels do not show clearly that {name} agrees with {reference} beyond chance: "
                "held-out kappa "
                f"{with_interval(kappa)}. Do not use it."
            )
            return
        yield (
            f"On {kappa.n:,} held-out labels, {name} agrees with {reference} at kappa {with_interval(kappa)}."
        )
        if self._escalates_to:
            share, gain = (
                with_interval(self.estimate("escalated"), share=True),
                self.estimate("escalation_gain"),
            )
            effect = "which adds" if gain.low > 0 else "for no proven gain:"
            second = named(self._escalates_to)
            yield f"It escalates {share} of traces to {second}, {effect} {with_interval(gain)}."
        for _, row in self.rows("gain").dropna(subset="low").iterrows():
            gain, best = estimate_in(row), f"the best single judge, {named(row['rater'])}"
            short = f"There is no gain: it falls short of {best}, at"
            verdict = by_sign(gain, f"It beats {best}, by", short, f"No gain is shown over {best}:")
            yield f"{verdict} {with_interval(gain)}."
        if (worst := self._worst_target()) is not None:
            target, there = named(worst["left_out"]), with_interval(estimate_in(worst))
            yield f"With {target} left out, kappa on it was {there}."
        doubling = self.estimate("last_doubling")
        if doubling.low > 0:
            yield "More labels would probably help."
        elif doubling.high < _LITTLE:
            yield "More labels would add little."
        else:
            yield "Whether more labels would help is unclear."

    @property
    def _beats_chance(self) -> bool:
        """Where there is nothing to learn, folds that share their labels can double the variance."""
        kappa = self.estimate("kappa")
        return kappa.value > math.sqrt(2) * (kappa.value - kappa.low)

    def _worst_target(self) -> "pd.Series | None":
        """The target on which the judge fails as a stranger, if there is one."""
        targets = self.rows("new_target_kappa").dropna(subset="high").sort_values("value")
        failing = targets[targets["high"] < self.estimate("kappa").low]
        return failing.iloc[0] if len(failing) else None

    def _cautions(self) -> Iterator[str]:
        yield from super()._cautions()
        if (worst := self._worst_target()) is not None:
            yield warning(
                f"It did far worse on {named(worst['left_out'])} without that target's labels. "
                "Label some responses of any new target, and fit it again."
            )

    def _concern(self) -> Concern:
        return concern(self.estimate("kappa"), GOOD_AGREEMENT) if self._beats_chance else Concern.BAD

    def _next_step(self) -> Step | None:
        if not self._beats_chance:
            return Step("Check the labels, or give it other raters and columns to read.")
        if len(behind := self.rows("gain").query("high < 0")) and not self._escalates_to:
            return Step(f"Use {named(behind['rater'].iloc[0])}, which does better.")
        gain = self.rows("gain")
        if len(gain) and self._reads_raters and not self._escalates_to and not gain["low"].iloc[0] > 0:
            return Step(f"Use {named(gain['rater'].iloc[0])} alone, or label more and fit again.")
        if self._escalates_to == TO_PEOPLE:
            return Step("Queue the escalated traces.", "queue", f"{self.name}-unsure", unsure=self.name)
        if len(self.label_next) and not self._escalates_to and self._concern() is not Concern.GOOD:
            why = "Label the traces that it is least sure of, and fit it again."
            return Step(why, "queue", f"{self.name}-unsure", unsure=self.name, size=len(self.label_next))
        return Step("Save it for your pipeline.", "save_judge", self.name, "judge.json")
