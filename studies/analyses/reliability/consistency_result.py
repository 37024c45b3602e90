"""The tables and charts of a rater's self-consistency."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from studies.analyses.reliability.rater_pairs import STATISTICS as _PAIRED
from studies.results import wording
from studies.results.layout import with_in_sample
from studies.results.result import Result, estimate_in
from studies.results.steps import Step
from studies.results.tables import cell
from studies.results.wording import Concern, named, with_interval
from studies.selection.rater_ref import RaterRef

if TYPE_CHECKING:
    from studies.results.charts import Chart

_CONSISTENCY = "Steadiness at each temperature"
_DRIFT = "Drift from the lowest temperature"
_BETWEEN = "With itself and with the other rater"
_SHIFTS = ("share_shift", "score_shift")
_TRACES_SHOWN = 5


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Consistency(Result):
    """`per_trace` has a row for each trace and temperature, and `least_steady` one for each repeat of
    the traces that varied most, with the judge's reasoning.
    """

    reliability: float
    per_trace: pd.DataFrame
    least_steady: pd.DataFrame

    NAMES: ClassVar[Mapping[str, str]] = {
        "alpha": "Krippendorff's alpha",
        "in_sample": "Alpha in sample",
        "icc": "ICC of one repeat",
        "flip_share": "Traces that ever flip",
        "pairwise_agreement": "Pairwise agreement",
        "modal_share": "Modal share",
        "entropy": "Entropy, bits",
        "standard_deviation": "Standard deviation",
        "repeats_needed": "Repeats needed",
        "share_shift": "Shift in share",
        "score_shift": "Shift in mean score",
        "first_with_itself": "First with itself",
        "second_with_itself": "Second with itself",
        "with_each_other": "With each other",
        "without_noise": "Correlation without noise",
    }
    _COUNTS = ("repeats_needed",)
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _CONSISTENCY: "A self-consistent rater has alpha and agreement near 1, and few traces that flip.",
        _DRIFT: "A filled dot is drift: temperature moves the verdicts, even allowing for the many tests.",
        _BETWEEN: "Raters that differ only by noise have a correlation without noise of 1.",
    }

    def tables(self) -> dict[str, pd.DataFrame]:
        own, shifts, paired = self._parts()
        own, shown = with_in_sample(own, "alpha"), {}
        for name, part in own.groupby(_judges(own), sort=False):
            shown[f"{name}: value (95% interval)"] = self.wide_table(
                part, [*self.by, "statistic"], part["rater"]
            )
        for base, part in shifts.groupby("against", sort=False) if len(shifts) else ():
            rows = [*self.by, "statistic", "verdict"]
            shown[f"Drift from {base}"] = self.wide_table(part, rows, part["rater"])
        if len(paired):
            pairs = paired["rater"] + ", " + paired["against"]
            shown["Agreement of single repeats, on the labels that both share"] = self.wide_table(
                paired, [*self.by, "statistic"], pairs
            )
        if len(self.least_steady):
            shown["The least steady traces"] = self._worst_table()
        return shown

    def footnotes(self) -> list[str]:
        needed = (
            "Repeats needed: for a majority of labels, or a mean of scores, "
            f"to reach a reliability of {self.reliability:g}."
        )
        return [needed] * ("repeats_needed" in set(self.figures["statistic"])) + super().footnotes()

    def charts(self) -> "dict[str, Chart]":
        own, shifts, paired = self._parts()
        parts = {
            _CONSISTENCY: own[own["statistic"].isin(["alpha", "pairwise_agreement", "flip_share"])],
            _DRIFT: shifts.drop(columns="against", errors="ignore"),
            _BETWEEN: paired,
        }
        filled = {_DRIFT: self._significant(*_SHIFTS).index}
        return {
            caption: self._interval_chart(part.drop(columns="temperature"), filled=filled.get(caption))
            for caption, part in parts.items()
            if len(part)
        }

    def reasoning(self) -> str:
        """The least steady traces as plain text, with what the judge said at each repeat."""
        lines = []
        for trace_id, repeats in self.least_steady.groupby("trace_id", sort=False):
            first = repeats.iloc[0]
            lines += ["", f"{trace_id}, {cell(first['rater'])}: {cell(first['response'])}"]
            lines += [
                f"  {cell(verdict)}  {cell(said)}".rstrip()
                for verdict, said in zip(_verdicts(repeats), repeats["reasoning"], strict=True)
            ]
        return "\n".join(lines[1:]) or "No trace's repeats differ."

    def _conclusion(self) -> Iterator[str]:
        alphas, flips = self._alphas(), self.rows("flip_share")
        if alphas.empty and len(flips):
            share = with_interval(estimate_in(flips.iloc[0]), share=True)
            yield f"{named(flips['rater'].iloc[0])} changes its verdict on {share} of traces."
        if alphas.empty:
            yield f"Alpha is undefined: {self.rows('alpha')['reason'].iloc[0]}."
        for judge, rows in alphas.groupby(_judges(alphas), sort=False):
            # The worst news, which need not be the lowest value where the intervals differ in width.
            alpha, worst = max(
                ((estimate_in(row), row["rater"]) for _, row in rows.iterrows()),
                key=lambda pair: (wording.concern(pair[0], self.reliability), -pair[0].value),
            )
            at = RaterRef.parse(worst).temperature
            measured, where = f"alpha {with_interval(alpha)}", f" at temperature {at}" if at else ""
            consistent = rows["rater"][rows["low"] >= self.reliability]
            if len(consistent) == len(rows):
                yield f"{named(judge)} is self-consistent: {'at worst ' * (len(rows) > 1)}{measured}{where}."
                continue
            verdict = "is not" if alpha.high < self.reliability else "may not be"
            others = " and ".join(str(RaterRef.parse(name).temperature) for name in consistent)
            yield (
                f"{named(judge)} {verdict} self-consistent enough for one repeat{where}, with {measured}"
                f"{others and f'; at {others} it is'}."
            )
        if drifting := dict.fromkeys(map(named, _judges(self._significant(*_SHIFTS)))):
            yield f"Temperature shifts the verdicts of {' and '.join(drifting)}."
        elif self.rows(*_SHIFTS)["value"].notna().any():
            yield "No drift with temperature was found."

    def _summary(self) -> pd.DataFrame:
        rows = pd.concat([self.rows("alpha"), self.rows("alpha", grouped=True)])
        return self._small_table(rows.drop(columns="temperature"))

    def _concern(self) -> Concern:
        alphas = (estimate_in(row) for _, row in self._alphas().iterrows())
        return max((wording.concern(alpha, self.reliability) for alpha in alphas), default=Concern.UNSURE)

    def _next_step(self) -> Step | None:
        needed = self.rows("repeats_needed")
        if self._alphas().empty or not (needed["value"] > 1).any():
            return None
        most = needed.nlargest(1, "value").iloc[0]
        can_cool = RaterRef.parse(most["rater"]).temperature not in (None, "0")
        either = "Grade at a lower temperature, or combine" if can_cool else "Combine"
        return Step(
            f"{either} about {most['value']:.0f} repeats of "
            f"{named(most['rater'])} for a reliability of {self.reliability:g}."
        )

    def _alphas(self) -> pd.DataFrame:
        return self.rows("alpha").dropna(subset="value")

    def _drift_notes(self) -> list[str]:
        if self.figures["value"][self.figures["statistic"].isin(_SHIFTS)].isna().all():
            return []
        found: dict[str, list[str]] = {}
        for _, shift in self._significant(*_SHIFTS).fillna({"verdict": "mean score"}).iterrows():
            moves = found.setdefault(f"{shift['rater']} drifts from {shift['against']}", [])
            moves.append(f"{shift['verdict']} {shift['value']:+.3f}")
        told = [f"{pair}: {', '.join(moves)}" for pair, moves in found.items()] or ["No drift was found"]
        return [f"{'. '.join(told)} (paired tests at 5%, with Holm's correction)."]

    def _parts(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        shifts, paired = (self.figures["statistic"].isin(names) for names in (_SHIFTS, _PAIRED))
        return self.figures[~shifts & ~paired], self.figures[shifts], self.figures[paired]

    def _worst_table(self) -> pd.DataFrame:
        rows = []
        for trace_id, repeats in self.least_steady.groupby("trace_id", sort=False):
            counted = _verdicts(repeats).value_counts()
            rows.append(
                {
                    "trace": trace_id,
                    "rater": repeats["rater"].iloc[0],
                    "verdicts": ", ".join(f"{verdict} ×{times}" for verdict, times in counted.items()),
                    "response": repeats["response"].iloc[0],
                }
            )
        return pd.DataFrame(rows[:_TRACES_SHOWN]).dropna(axis=1, how="all")


def _judges(rows: pd.DataFrame) -> "pd.Series[str]":
    return rows["rater"].map(lambda rater: RaterRef.parse(rater).name)


def _verdicts(repeats: pd.DataFrame) -> "pd.Series[str]":
    """Each repeat's score, else its label, else how it failed."""
    scores = repeats["score"].map(cell).where(repeats["score"].notna())
    return scores.astype("str").fillna(repeats["label"]).fillna(repeats["status"])
