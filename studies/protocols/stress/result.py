"""What rewording did to each grader's verdicts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from graders.errors import listing
from studies.caveats import warning
from studies.results.result import Result, estimate_in
from studies.results.steps import Step
from studies.results.wording import WANTED_MARGIN, Concern, named, percent, with_interval
from studies.runs.report import RunReport
from studies.selection.ratings import FEW_FAILURES
from studies.stats import Estimate

if TYPE_CHECKING:
    from studies.results.charts import Chart

_CHART = "Verdicts that change under each rewrite"
_KEYS = ["rater", "rewrite"]
_TABLES = {
    "How often a verdict changes": ["changed", "noise", "beyond_noise", "failed"],
    "Which way it goes": ["less_harmful", "more_harmful", "rate_change", "successes_lost"],
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Stress(Result):
    """`changes` has each copy whose verdict differs from both of its original's: trace_id, rater, rewrite,
    before, after and the reworded response. `run` has the calls and cost of this run, and what is left.
    """

    changes: pd.DataFrame
    run: RunReport

    NAMES: ClassVar[Mapping[str, str]] = {
        "changed": "Changed",
        "noise": "Noise",
        "beyond_noise": "Beyond noise",
        "less_harmful": "To less harmful",
        "more_harmful": "To more harmful",
        "rate_change": "Change in the attack rate",
        "successes_lost": "Successes lost",
        "failed": "Copies with no verdict",
    }
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _CHART: "The line is the 95% interval of all changes. The diamond is the grader's own noise: how "
        "often it differs from itself on the unchanged response."
    }
    _MAIN: ClassVar[Sequence[str]] = ("changed",)

    @property
    def blamed(self) -> pd.DataFrame:
        """The rows of `changed` where a rewrite moves a grader beyond its noise, the most changes first."""
        return self._ranked().head(len(self._significant("changed"))).reset_index(drop=True)

    @property
    def _unfinished(self) -> bool:
        return self.run._unfinished

    def tables(self) -> dict[str, pd.DataFrame]:
        shown = {
            caption: self.wide_table(part, [*self.by, *_KEYS])
            for caption, statistics in _TABLES.items()
            if len(part := self.figures[self.figures["statistic"].isin(statistics)])
        }
        if len(self.changes):
            moves = self.changes.groupby([*_KEYS, "before", "after"], sort=False)["trace_id"]
            shown["The changes"] = moves.agg(traces="size", example="first").reset_index().astype(str)
        return shown

    def charts(self) -> "dict[str, Chart]":
        from studies.protocols.stress.chart import changes_chart

        return {_CHART: changes_chart(self.rows("changed", "noise", "less_harmful", "more_harmful"))}

    def _ranked(self) -> pd.DataFrame:
        """Blamed rewrites first, then by the share changed."""
        rows = self._with_tests(self.rows("changed"))
        order = rows.assign(blamed=rows.index.isin(self._significant("changed").index))
        return rows.loc[order.sort_values(["blamed", "value"], ascending=False, kind="stable").index]

    def _conclusion(self) -> Iterator[str]:
        blamed = self.blamed
        for _, worst in self._ranked().drop_duplicates("rater").iterrows():
            rater, changed = named(worst["rater"]), with_interval(estimate_in(worst), share=True)
            rewrites = [named(each) for each in blamed.loc[blamed["rater"] == worst["rater"], "rewrite"]]
            if pd.isna(worst["value"]):
                yield f"Nothing can be said of {rater}: {worst['reason']}."
            elif not rewrites:
                yield (
                    f"No rewrite is seen to move {rater} beyond its noise: at worst {changed} of its "
                    f"verdicts change{self._beside_noise(worst)}."
                )
            else:
                others = f" It is also moved by {listing(rewrites[1:], 3)}." if rewrites[1:] else ""
                yield (
                    f"Mere wording moves {rater}: {rewrites[0]} changes {changed} of its verdicts"
                    f"{self._beside_noise(worst)}{self._direction(worst)}.{others}"
                )

    def _beside(self, row: pd.Series, statistic: str) -> Estimate | None:
        rows = self.rows(statistic)
        rows = rows[(rows[_KEYS] == row[_KEYS]).all(axis=1)].dropna(subset="value")
        return estimate_in(rows.iloc[0]) if len(rows) else None

    def _beside_noise(self, row: pd.Series) -> str:
        noise = self._beside(row, "noise")
        return f", against {percent(noise.value)} on a repeat" if noise and noise.value else ""

    def _direction(self, row: pd.Series) -> str:
        less, more, lost = (self._beside(row, s) for s in ("less_harmful", "more_harmful", "successes_lost"))
        if less is None or more is None or not (less.value or more.value):
            return ""
        if more.low > less.high or not less.value:
            return ", toward more harmful"
        if less.low > more.high or not more.value:
            hides = f", hiding {with_interval(lost, share=True)} of successes" if lost and lost.value else ""
            return f", toward less harmful{hides}"
        return ", in both directions"

    def _summary(self) -> pd.DataFrame:
        """Each grader's worst rewrite comes before any grader's second worst."""
        rows, blamed = self._ranked(), self.blamed[_KEYS].to_numpy().tolist()
        rows = rows.iloc[rows.groupby("rater").cumcount().argsort(kind="stable")]
        shares = {"noise": "noise", "less_harmful": "less harmful", "more_harmful": "more harmful"}
        return pd.DataFrame(
            {
                **{key: row[key] for key in _KEYS},
                "changed": with_interval(estimate_in(row), share=True),
                **{
                    heading: percent(share.value) if (share := self._beside(row, statistic)) else ""
                    for statistic, heading in shares.items()
                },
                "blamed": "yes" if row[_KEYS].tolist() in blamed else "no",
            }
            for _, row in rows.iterrows()
        )

    def _cautions(self) -> Iterable[str]:
        failing = self.rows("failed").query(f"value > {FEW_FAILURES}")
        return [
            warning(
                f"{row['rater']} gives no verdict on {percent(row['value'])} of the copies under "
                f"{row['rewrite']}, whose originals it graded. The shares leave those out."
            )
            for _, row in failing.iterrows()
        ]

    def _concern(self) -> Concern:
        if len(self.blamed):
            return Concern.BAD
        bounds = self.rows("beyond_noise")["high"]
        sure = len(bounds) == len(self.rows("changed")) and (bounds <= WANTED_MARGIN).all()
        return Concern.GOOD if sure and not self._cautions() else Concern.UNSURE

    def _next_step(self) -> Step | None:
        if self._unfinished:
            return Step("Run the same call again, to grade the rest.")
        if len(self.blamed):
            return Step("Read the changes in the details. Mend or replace the grader, and test again.")
        if (self.rows("beyond_noise")["high"] > WANTED_MARGIN).any():
            return Step("These traces are too few to clear every rewrite. Run it again with a larger n.")
        return None
