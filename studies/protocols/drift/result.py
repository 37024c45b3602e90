"""What `check_drift` reports."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import pandas as pd

from studies.protocols.drift.measures import ALPHA, BASELINE, NOW, RATES
from studies.results.result import Result
from studies.results.steps import Step
from studies.results.wording import Concern, named, percent, with_interval
from studies.runs.report import RunReport
from studies.stats import Estimate
from studies.text import TO_THE_MINUTE, one_line

if TYPE_CHECKING:
    from studies.results.charts import Chart

Outcome = Literal["baseline", "unchanged", "changed", "incomplete"]
_EXIT_CODES = {"baseline": 0, "unchanged": 0, "changed": 1, "incomplete": 3}
_WORDS = {"recall": "recall", "false_positive_rate": "false positive rate", "failure_rate": "failure rate"}
_HISTORY = "Checks so far"
_SHOWN_CHECKS = 30


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Drift(Result):
    """`history` has a row for each finished check of this judge, this one included."""

    rater: str
    outcome: Outcome
    history: pd.DataFrame
    run: RunReport

    NAMES: ClassVar[Mapping[str, str]] = {
        **{rate: words.capitalize() for rate, words in _WORDS.items()},
        **{f"{rate}_change": f"Change in {words}" for rate, words in _WORDS.items()},
    }
    _CORRECTION = "Bonferroni"
    _TESTS = ("exact Mantel-Haenszel test",)
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        "Before and now": "The same traces both times. The paired change is surer than these suggest.",
        _HISTORY: "Each point is one check. Small moves are the judge's usual noise.",
    }

    @property
    def drifted(self) -> bool:
        return self.outcome == "changed"

    @property
    def exit_code(self) -> int:
        """0 where no change is found, 1 for a changed judge, and 3 where too few answers came to tell."""
        return _EXIT_CODES[self.outcome]

    @property
    def _unfinished(self) -> bool:
        return self.outcome == "incomplete"

    def estimate(self, statistic: str, **groups: object) -> Estimate:
        """One estimate. A rate is that of the fresh grades, unless `when="baseline"` is given."""
        latest = (
            {"when": NOW if self.figures["when"].eq(NOW).any() else BASELINE} if statistic in RATES else {}
        )
        return super().estimate(statistic, **(latest | groups))

    def tables(self) -> dict[str, pd.DataFrame]:
        checks = self.history.tail(_SHOWN_CHECKS)
        shown = pd.DataFrame(
            {
                "checked (UTC)": checks["checked_at"].dt.strftime(TO_THE_MINUTE),
                "outcome": checks["outcome"],
                **{words: checks[rate].map(percent, na_action="ignore") for rate, words in _WORDS.items()},
                "model": checks["model"].map(one_line, na_action="ignore"),
            }
        )
        return super().tables() | ({_HISTORY: shown.astype(object).fillna("")} if len(shown) else {})

    def charts(self) -> "dict[str, Chart]":
        import altair as alt

        from studies.results.charts import SERIES

        rates = self.history.rename(columns=_WORDS).melt(["number"], list(_WORDS.values()), "rate", "share")
        lines = (
            alt.Chart(rates, width=420, height=200)
            .mark_line(point=True)
            .encode(
                x=alt.X("number:O", title="check", axis=alt.Axis(labelAngle=0)),
                y=alt.Y("share:Q", title=None, axis=alt.Axis(format="%")),
                color=alt.Color("rate:N", title=None, scale=alt.Scale(range=list(SERIES))),
                strokeDash=alt.StrokeDash("rate:N", title=None),
            )
        )
        return {"Before and now": self._interval_chart(self.rows(*RATES)), _HISTORY: lines}

    def _conclusion(self) -> Iterator[str]:
        name, recall = named(self.rater), with_interval(self.estimate("recall"), share=True)
        if self.outcome == "incomplete":
            yield f"Too few grades of {name} arrived to tell whether it has changed."
        elif self.outcome == "baseline":
            yield f"The baseline of {name} is set, with recall {recall}. Later checks are compared with it."
        elif self.outcome == "unchanged":
            yield f"No change in {name} is found beyond its usual noise."
            yield f"Its {self._move('recall')}."
        else:
            tests = self._with_tests(self.figures).query(f"p_adjusted <= {ALPHA}").sort_values("p_adjusted")
            first, *rest = (statistic.removesuffix("_change") for statistic in tests["statistic"])
            yield f"{name} has changed: its {self._move(first)}."
            yield from (f"Its {self._move(rate)}." for rate in rest)

    def _move(self, rate: str) -> str:
        before, now, change = (
            self.estimate(rate, when=BASELINE),
            self.estimate(rate),
            self.estimate(f"{rate}_change"),
        )
        if not change.n:
            return f"{_WORDS[rate]} cannot be told from these labels"
        moved = with_interval(change, share=True)
        return (
            f"{_WORDS[rate]} went from {percent(before.value)} to {percent(now.value)}, a change of {moved}"
        )

    def _summary(self) -> pd.DataFrame:
        return self._small_table(self.rows(*RATES))

    def _cautions(self) -> list[str]:
        return []

    def _concern(self) -> Concern:
        return {"changed": Concern.BAD, "incomplete": Concern.VOID}.get(self.outcome, Concern.NEUTRAL)

    def _next_step(self) -> Step | None:
        if self.outcome == "incomplete":
            return Step("Ask again for the missing grades.", "check_drift", self.rater)
        if self.drifted:
            return Step("Pin the earlier model, or accept the change.", "check_drift", self.rater, reset=True)
        return None
