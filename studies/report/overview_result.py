"""Where a study stands, in words, tables and a chart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from graders.errors import InputError
from studies.caveats import warning
from studies.results.result import Result, estimate_in
from studies.results.wording import named, percent, with_interval
from studies.selection.rater_ref import RaterRef
from studies.store.raters import PEOPLE
from studies.text import count

if TYPE_CHECKING:
    from studies.results.charts import Chart

_VERDICTS = "Verdicts of each rater"
_RATERS_NAMED = 3
_MANY_FAILURES = 0.05
NO_VERDICT = "no verdict"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Overview(Result):
    """Plain counts, with no weights. The estimates are each grader's failure rate.

    `verdicts` has the number of grades for each rater and label.
    """

    sections: Mapping[str, pd.DataFrame]
    verdicts: pd.DataFrame
    scales: Mapping[str, tuple[str, ...]]

    NAMES: ClassVar[Mapping[str, str]] = {"failure_rate": "Failure rate"}
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _VERDICTS: "Each bar divides a rater's grades by label, with no weights."
    }

    def tables(self) -> dict[str, pd.DataFrame]:
        failing = self.rows("failure_rate").query("value > 0")
        shown = {**self.sections, "Failure rates, where any grade failed": self.figure_table(failing)}
        return {caption: table for caption, table in shown.items() if len(table)}

    def footnotes(self) -> list[str]:
        return super().footnotes() if self.rows("failure_rate")["value"].gt(0).any() else []

    def _conclusion(self) -> Iterator[str]:
        if (grading := self.sections["Grading"]).empty:
            yield "Nothing is graded yet." if len(self.sections["Traces"]) else "The study has no traces yet."
            return
        rates = self.figures.assign(
            name=[named(RaterRef.parse(name).name) for name in self.figures.get("rater", [])]
        )
        most = rates.groupby("name", sort=False)["n"].max()
        if len(most):
            others = ", among others" * (len(most) > _RATERS_NAMED)
            told = (f"{name} has graded {count(n, 'trace')}" for name, n in most.head(_RATERS_NAMED).items())
            yield f"{', '.join(told)}{others}."
        if grading["kind"].isin(PEOPLE).any():
            yield "People have labelled traces."
        elif "imported" not in set(grading["kind"]):
            yield "No judge has been checked against people."
        for _, worst in rates.astype({"value": float}).nlargest(1, "value").iterrows():
            failing = f"{named(worst['rater'])} failed on {with_interval(estimate_in(worst), share=True)}."
            yield failing if worst["value"] else "No grade failed."

    def _summary(self) -> pd.DataFrame:
        return self.sections["Grading"].drop(columns=["sample", "grades"], errors="ignore")

    def _cautions(self) -> Iterator[str]:
        for _, row in self.rows("failure_rate").query(f"value > {_MANY_FAILURES}").iterrows():
            yield warning(f"{percent(row['value'])} of the grades of {named(row['rater'])} failed.")

    def charts(self) -> "dict[str, Chart]":
        import altair as alt

        if self.verdicts.empty:
            return {}
        # Scales share colours, as REFUSAL and "refused" do, so each has a legend of its own.
        widest = sorted(self.scales.values(), key=len, reverse=True)
        raters: dict[tuple[str, ...], list[str]] = {}
        for name, own in self.scales.items():
            raters.setdefault(next(labels for labels in widest if set(own) <= set(labels)), []).append(name)
        bars = [
            _bars(self.verdicts[self.verdicts["rater"].isin(names)], labels)
            for labels, names in raters.items()
        ]
        return {
            _VERDICTS: bars[0] if len(bars) == 1 else alt.vconcat(*bars).resolve_scale(color="independent")
        }

    def plot(self) -> "Chart":
        if self.verdicts.empty:
            raise InputError("There are no labels to draw yet. Give the study some with study.grade(...).")
        return super().plot()


def _bars(verdicts: pd.DataFrame, labels: tuple[str, ...]) -> "Chart":
    import altair as alt

    from studies.results.charts import GREY, label_colours

    colours = dict(zip(labels, label_colours(labels)["range"], strict=True))
    shown = [label for label in (*labels, NO_VERDICT) if label in set(verdicts["label"])]
    scale = alt.Scale(domain=shown, range=[colours.get(label, GREY) for label in shown])
    bars: Chart = (
        alt.Chart(verdicts.assign(order=verdicts["label"].map(shown.index)), width=340, height=alt.Step(24))
        .mark_bar()
        .encode(
            x=alt.X("grades:Q", stack="normalize", title="share of grades"),
            y=alt.Y("rater:N", sort=None, title=None),
            color=alt.Color("label:N", scale=scale, title=None, legend=alt.Legend(labelLimit=220)),
            order="order:Q",
            tooltip=["rater:N", "label:N", "grades:Q"],
        )
    )
    return bars
