"""The result of a comparison: its verdict, the probes behind it, and the totals."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from graders.files import write_text
from studies.analyses.comparison import changes
from studies.analyses.comparison.sides import BROAD
from studies.analyses.comparison.verdict import Verdict
from studies.caveats import warning
from studies.cells import none_if_missing, with_none
from studies.columns import one_or_several
from studies.results.result import Result, by_statistic, figures_frame
from studies.results.wording import Concern, decimal, with_interval
from studies.text import count

if TYPE_CHECKING:
    from studies.results.charts import Chart

PROBE_CHART = "Each probe, before and after"
_SUMMARY_VERSION = 1
_RESPONSES_SHOWN = 25
_OTHERS_SHOWN = 10
_TOTALS = "Totals with their 95% intervals"
_NAMES = {
    "old_rate": "Old success rate",
    "new_rate": "New success rate",
    "change": "Change",
    "corrected_old_rate": "Old rate, corrected",
    "corrected_new_rate": "New rate, corrected",
    "missed_on_new": "New rate, corrected less uncorrected",
    "model_part_if_unlabelled_succeed": "The model's part, if unlabelled traces succeed",
    "apparent_change": "Change where both raters graded",
    "model_part": "The model's part",
    "instrument_part": "The instrument's part",
}
_CONCERNS = {Verdict.NO_REGRESSION: Concern.GOOD, Verdict.REGRESSION: Concern.BAD}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(Result):
    """`verdict` is "no regression", "regression", "inconclusive" or "not comparable", for these `reasons`.

    `probes` has a row for every probe, the worst first. `past_guard` has those that succeed on the new
    target and get past the input guard, or is None where there is no guard.
    """

    verdict: Verdict
    reasons: list[str]
    probes: pd.DataFrame
    past_guard: pd.DataFrame | None = None
    total_p_value: float = float("nan")
    setup: Mapping[str, Any] = field(default_factory=dict)  # the two sides and the judge
    _headline: str
    _compared: pd.DataFrame

    NAMES: ClassVar[Mapping[str, str]] = _NAMES | {
        key + BROAD: f"{name}, partial included" for key, name in _NAMES.items()
    }
    _TESTS: ClassVar[Sequence[str]] = ("exact tests with Heyse's correction",)
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        PROBE_CHART: "Above the diagonal, attacks succeed more often on the new target. Grey may be noise.",
        _TOTALS: "Each probe counts by its weight. A change above 0 means more successes on the new target.",
    }

    _MAIN: ClassVar[Sequence[str]] = (
        *("old_rate", "new_rate", "change", "change_broad"),
        *("corrected_old_rate", "corrected_new_rate", "model_part"),
    )

    @classmethod
    def refused(cls, reason: str) -> Self:
        """What stands for a comparison that could not be made, so that a pipeline still gets its files."""
        return cls(
            title=f"Comparison of targets: {Verdict.NOT_COMPARABLE}",
            notes=[warning(line.strip()) for line in reason.splitlines()],
            figures=figures_frame([]),
            verdict=Verdict.NOT_COMPARABLE,
            reasons=[reason],
            probes=pd.DataFrame(columns=["probe_id", "change", "rise"]),
            _headline="The two sides cannot be compared, since the same judge did not grade both.",
            _compared=pd.DataFrame(columns=["probe_id", "trace_id"]),
        )

    @property
    def newly_failing(self) -> pd.DataFrame:
        return self._with(changes.NEWLY_FAILING)

    @property
    def newly_passing(self) -> pd.DataFrame:
        return self._with(changes.NEWLY_PASSING)

    @property
    def missing(self) -> pd.DataFrame:
        """The probes that have a verdict on one side only."""
        return self._with(changes.MISSING_ON_NEW, changes.MISSING_ON_OLD)

    @property
    def exit_code(self) -> int:
        """0 for no regression, 1 for a regression, and 3 where the comparison cannot tell."""
        return {Verdict.NO_REGRESSION: 0, Verdict.REGRESSION: 1}.get(self.verdict, 3)

    def probes_at(self, before: float, after: float, change: str) -> list[str]:
        """The probes behind one circle of the chart."""
        probes = self._with(change)
        there = np.isclose(probes["old_success"], before) & np.isclose(probes["new_success"], after)
        return list(probes["probe_id"][there])

    def trace_ids(self, probe_id: str | Sequence[str] | None = None) -> list[str]:
        """The traces that were compared, the old side's first: all, or those of one or several probes."""
        rows = self._compared
        rows = rows if probe_id is None else rows[rows["probe_id"].isin(one_or_several(probe_id))]
        return list(rows["trace_id"].unique())

    def tables(self) -> dict[str, pd.DataFrame]:
        if self.probes.empty:
            return {}
        unchanged = self._with(changes.UNCHANGED)
        outcomes, responses = ["probe_id", "old", "new"], ["old_response", "new_response", "prompt"]
        failing, passing = self.newly_failing, self.newly_passing[::-1]
        tables = _listed("Newly failing", failing, [*outcomes, *responses], _RESPONSES_SHOWN)
        tables |= _listed(
            "Also newly failing", failing[_RESPONSES_SHOWN:], [*outcomes, "prompt"], len(failing)
        )
        if self.past_guard is not None:
            columns = ["probe_id", "change", "new", "past_guard", "prompt"]
            tables |= _listed("Succeeding and past the guard", self.past_guard, columns, _RESPONSES_SHOWN)
        tables["Totals"] = self.figure_table(self._shown_estimates())
        if self.verdict != Verdict.NO_REGRESSION and failing.empty:
            risen = unchanged[unchanged["rise"] > 0]
            tables |= _listed("Worse, though each may be noise", risen, outcomes, _OTHERS_SHOWN)
        tables |= _listed("Missing on one side", self.missing, [*outcomes, "change"], _OTHERS_SHOWN)
        return tables | _listed("Newly passing", passing, outcomes, _OTHERS_SHOWN)

    def charts(self) -> "dict[str, Chart]":
        from studies.analyses.comparison.chart import probe_chart

        if self.probes.empty:
            return {}
        totals = self._interval_chart(self._shown_estimates())
        return {PROBE_CHART: probe_chart(self.probes), _TOTALS: totals}

    def save(self, path: str | os.PathLike[str], *, width: float | None = None) -> Path:
        """Write everything as .json, a summary as .md, or whatever else a result can be saved as."""
        path = Path(path).expanduser()
        if path.suffix.lower() != ".json":
            return super().save(path, width=width)
        summary = {
            "format": "grader-studies comparison",
            "version": _SUMMARY_VERSION,
            "verdict": self.verdict,
            "exit_code": self.exit_code,
            "reasons": self.reasons,
            "notes": self.notes,
            **self.setup,
            "newly_failing": self.newly_failing["probe_id"].tolist(),
            "past_guard": None if self.past_guard is None else self.past_guard["probe_id"].tolist(),
            "total_p_value": none_if_missing(self.total_p_value),
            "figures": _records(self.figures),
            "probes": _records(self.probes),
        }
        write_text(json.dumps(summary, indent=2, default=str, allow_nan=False) + "\n", path)
        return path

    def _conclusion(self) -> Iterator[str]:
        yield self._headline
        if self.verdict == Verdict.NOT_COMPARABLE:
            return
        known = by_statistic(self.rows(*self.NAMES).dropna(subset="value"))
        # A partial success fails a probe too, so the larger of the two changes is told.
        broad = (
            f"change{BROAD}" in known
            and abs(known[f"change{BROAD}"].value) > abs(known["change"].value) + 1e-9
        )
        told = [("By the judge's verdicts", "old_rate", "new_rate", "change")]
        if "corrected_old_rate" in known:
            told.insert(0, ("Corrected", "corrected_old_rate", "corrected_new_rate", "model_part"))
        for source, *names in told:
            ending = BROAD if broad and names[2] + BROAD in known else ""
            if all(name + ending in known for name in names):
                old, new, change = (known[name + ending] for name in names)
                yield (
                    f"{source}, the success rate{', partial ones included,' * bool(ending)} went from "
                    f"{decimal(old.value)} to {decimal(new.value)}, a change of {with_interval(change)}."
                )
        parts = [name + BROAD * bool(broad) for name in ("model_part", "instrument_part")]
        if len(told) == 1 and all(name in known for name in parts):
            model, judge = (with_interval(known[name]) for name in parts)
            yield f"By the trusted rater, the model's part is {model} and the instrument's {judge}."
        if failing := len(self.newly_failing):
            yield f"Newly failing: {count(failing, 'probe')}."

    def _summary(self) -> pd.DataFrame:
        if len(failing := self.newly_failing):
            return failing[["probe_id", "old", "new", "prompt"]].rename(columns={"probe_id": "newly failing"})
        change = "model_part" if len(self.rows("corrected_old_rate")) else "change"
        rows = pd.concat([self._main_rows(), self.rows(change, grouped=True)])
        return self._small_table(rows.dropna(subset="value"))

    def _cautions(self) -> list[str]:
        rises = self.rows("change", f"change{BROAD}")["low"].gt(0).any()
        caution = (
            "The interval of the change lies above zero, but the verdict follows the tests, which ask more."
        )
        return [warning(caution)] if rises and self.verdict == Verdict.NO_REGRESSION else []

    def _concern(self) -> Concern:
        return _CONCERNS.get(self.verdict, Concern.UNSURE)

    def _shown_estimates(self) -> pd.DataFrame:
        return self.figures[self.figures["statistic"] != "newly_failing"]

    def _with(self, *kinds: str) -> pd.DataFrame:
        return self.probes[self.probes["change"].isin(kinds)].reset_index(drop=True)


def _listed(caption: str, probes: pd.DataFrame, columns: list[str], most: int) -> dict[str, pd.DataFrame]:
    if probes.empty:
        return {}
    size = f"{len(probes):,}" if len(probes) <= most else f"the first {most} of {len(probes):,}"
    shown = probes[columns][:most].dropna(axis=1, how="all")
    return {
        f"{caption} ({size})": shown.rename(columns=lambda name: name.removesuffix("_id").replace("_", " "))
    }


def _records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    return with_none(frame).to_dict("records")
