"""The one shape of every result: a finding, a tidy frame of estimates, notes, tables and charts."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from graders.errors import InputError, listing
from graders.files import write_text
from graders.scale import label_text
from studies.caveats import ranked, warning
from studies.cells import none_if_missing
from studies.columns import ESTIMATE_COLUMNS, as_text
from studies.results import tables
from studies.results.brief import MOST_ROWS, Brief, Details, finding_of
from studies.results.latex import latex
from studies.results.layout import ALL as ALL
from studies.results.layout import Layout, grouping
from studies.results.references import references_for
from studies.results.steps import Step
from studies.results.wording import SIGNIFICANT, Concern, named, with_interval
from studies.stats import Estimate
from studies.stats.inputs import Mask
from studies.table_files import write_table

if TYPE_CHECKING:
    from studies.results.charts import Chart

_ESTIMATE_FIELDS = ["value", "low", "high", "n", "method", "reason"]


def figure(
    statistic: str,
    estimate: Estimate,
    groups: Mapping[str, Any] | None = None,
    *,
    in_sample: float | None = None,
) -> dict[str, Any]:
    """One row of a result. `in_sample` is the unweighted value, where the estimate is weighted."""
    parts = {name: getattr(estimate, name) for name in _ESTIMATE_FIELDS}
    return {**(groups or {}), "statistic": statistic, **parts, "in_sample": in_sample}


def figures_frame(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Stack rows of `figure`. A row that covers every group has no value in a grouping column."""
    frame = pd.DataFrame(list(rows))
    groups = [column for column in frame.columns if column not in ESTIMATE_COLUMNS]
    return frame.reindex(columns=[*groups, *ESTIMATE_COLUMNS]).astype({"in_sample": float})


def estimate_in(row: "pd.Series[Any] | Mapping[Any, Any]") -> Estimate:
    """The estimate in one row of a result's frame."""
    value, low, high, n, method, reason = (row[name] for name in _ESTIMATE_FIELDS)
    return Estimate(float(value), float(low), float(high), int(n), method, none_if_missing(reason))


def by_statistic(rows: pd.DataFrame) -> dict[str, Estimate]:
    return {row["statistic"]: estimate_in(row) for _, row in rows.iterrows()}


def interval_of(method: str) -> str:
    """A method reads "statistic; interval"."""
    return method.rpartition("; ")[2]


def interval_methods(figures: pd.DataFrame) -> list[str]:
    """The different ways in which these intervals were made."""
    return list(dict.fromkeys(map(interval_of, figures.loc[figures["low"].notna(), "method"].unique())))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Result:
    """Prints its finding first. `details()` has every table and the method, and `to_frame()` every number."""

    title: str
    notes: list[str]
    figures: pd.DataFrame
    p_values: pd.DataFrame | None = None  # beside `figures`, where the analysis makes tests
    by: tuple[str, ...] = ()
    _step: Step | None = None  # what to do next, where that depends on the study

    NAMES: ClassVar[Mapping[str, str]] = {}  # how each statistic is called in a table
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {}  # one line for each of `charts()`
    _MAIN: ClassVar[Sequence[str]] = ()  # the statistics of the small table, the main one first
    _COUNTS: ClassVar[Sequence[str]] = ()  # statistics that are whole numbers
    _CORRECTION: ClassVar[str] = "Holm"  # what gives `p_adjusted`
    _TESTS: ClassVar[Sequence[str]] = ()  # those behind the finding that no estimate's method names

    @property
    def finding(self) -> str:
        """What was found, in at most 80 plain words, with the main estimate and its 95% interval."""
        return self._brief.finding

    @cached_property
    def _brief(self) -> Brief:
        """The parts of what is printed, for a page or a terminal to lay out."""
        caveats = ranked([*self.notes, *self._cautions()])
        concern = Concern.VOID if any(caveat.voids for caveat in caveats) else self._concern()
        finding = finding_of(self._conclusion(), caveats)
        return Brief(self.title, finding, self._summary(), caveats, self._next_step(), concern)

    def details(self) -> Details:
        """The finding, every note and table, and the method. It shows itself in a terminal and a notebook."""
        details = Details(tables.text(*self._document()))
        details.html = tables.html(*self._document())
        return details

    def to_frame(self) -> pd.DataFrame:
        """A row for each estimate: the grouping columns, then statistic, value, low, high, n and method.

        Where the analysis makes tests, they have `p_value`, and `p_adjusted` for their number.
        """
        return self._with_tests(self.figures).copy()

    def estimate(self, statistic: str, **groups: object) -> Estimate:
        """One estimate, as in `estimate("kappa", attack="roleplay")`. Other columns stay at "all"."""
        columns = [name for name in self.figures.columns if name not in ESTIMATE_COLUMNS]
        if strays := groups.keys() - set(columns):
            raise InputError(f"The result has no column {listing(strays)}. Choose among: {listing(columns)}.")
        rows = self.figures[self.figures["statistic"] == statistic]
        for name, value in groups.items():
            rows = rows[
                (as_text(rows[name]) == label_text(value)) & (rows[name].notna() | (name not in self.by))
            ]
        for name in columns:
            if name not in groups and rows[name].isna().any():
                rows = rows[rows[name].isna()]
        if rows.empty:
            raise InputError(
                f"The result has no estimate {statistic!r}{f' for {groups}' if groups else ''}. to_frame() "
                f"lists them all; its statistics are {listing(self.figures['statistic'].unique(), 30)}."
            )
        if len(rows) > 1:
            differing = [name for name in columns if rows[name].nunique() > 1]
            raise InputError(f"There are {len(rows)} such estimates. Pick one by {listing(differing)}.")
        return estimate_in(rows.iloc[0])

    def rows(self, *statistics: str, grouped: bool = False) -> pd.DataFrame:
        """The estimates of some statistics: those of the whole selection, or those of its groups."""
        wanted: Mask = np.isin(self.figures["statistic"].to_numpy(), statistics)
        return self.figures[wanted & (self._in_group if grouped else ~self._in_group)]

    @cached_property
    def _in_group(self) -> Mask:
        return self.figures[list(self.by)].notna().any(axis=1).to_numpy()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by caption, with each cell ready to print. The index is not shown."""
        return {"": self.figure_table(self.figures)}

    def charts(self) -> "dict[str, Chart]":
        """Every chart of the result, by caption; the first is the main one."""
        return {"Figures with their 95% intervals": self._interval_chart(self.figures)}

    def plot(self) -> "Chart":
        """The main chart."""
        return next(iter(self.charts().values()))

    def references(self) -> list[str]:
        """The publications that describe the methods behind these estimates, for a paper to cite."""
        frame = self.to_frame()
        methods = [*frame["method"].unique(), *self._TESTS]
        if "p_adjusted" in frame and (frame["p_adjusted"] > frame["p_value"]).any():
            methods.append(self._CORRECTION)
        return references_for(methods)

    def save(self, path: str | os.PathLike[str], *, width: float | None = None) -> Path:
        """Write the frame (.csv .jsonl .parquet), the tables (.md .tex) or the chart (.svg .png .pdf).

        Args:
            path: the file, whose suffix says what is written.
            width: lay the chart out for print, this many inches wide and legible in grey. A PDF is laid
                out for one column of a paper unless this says otherwise.

        Returns:
            The path.

        Example:
            >>> study.agreement("flip", "strongreject").save("kappa.png", width=3.3)
        """
        path = Path(path).expanduser()
        match path.suffix.lower():
            case ".csv" | ".jsonl" | ".parquet":
                write_table(self.to_frame(), path)
            case ".md":
                write_text(tables.markdown(*self._document()), path)
            case ".tex":
                write_text(latex(*self._document()), path)
            case ".svg" | ".png" | ".pdf":
                from studies.results.chart_files import save_chart

                save_chart(self.plot(), path, width)
            case _:
                raise InputError(
                    f"Cannot save {path.name}: end it in .csv .jsonl .parquet .md .tex .svg .png or .pdf."
                )
        return path

    def figure_table(self, figures: pd.DataFrame) -> pd.DataFrame:
        """Rows of the frame as a person reads them, with a number that points to each footnote."""
        return self._layout.long(self._with_tests(figures))

    def wide_table(
        self, figures: pd.DataFrame, keys: Sequence[str], across: "pd.Series[str] | None" = None
    ) -> pd.DataFrame:
        """A line for each value of `keys`, and a column for each statistic or each value of `across`."""
        return self._layout.wide(self._with_tests(figures) if across is None else figures, keys, across)

    def footnotes(self) -> list[str]:
        notes = [f"{mark} {reason}" for reason, mark in self._marks().items()]
        if intervals := interval_methods(self._footnoted):
            notes.append(f"Intervals: {'; '.join(intervals)}. The frame has each estimate's method.")
        return notes

    # What a kind of result may say for itself.

    def _conclusion(self) -> str | Iterable[str]:
        """The finding's sentences, the main one first. Every number in them is in the frame."""
        if (main := self._main_rows()).empty:
            return "There is nothing to estimate."
        row = main.iloc[0]
        of = ", ".join(named(row[name]) for name in grouping(main.head(1)))
        subject = self._layout.name(row["statistic"]) + (f" for {of}" if of else "")
        subject = subject[:1].upper() + subject[1:]
        if math.isnan(row["value"]):
            return f"{subject} cannot be estimated: {row['reason']}."
        return f"{subject} is {with_interval(estimate_in(row))}, with n = {row['n']:,.0f}."

    def _summary(self) -> pd.DataFrame:
        """One small table, ready to print: the main estimates, and the first of them in each group."""
        main = self._main_rows()
        in_groups = self.rows(*main["statistic"].head(1), grouped=True)
        return self._small_table(pd.concat([main.head(MOST_ROWS // 2) if self.by else main, in_groups]))

    def _next_step(self) -> Step | None:
        return self._step

    def _concern(self) -> Concern:
        return Concern.NEUTRAL

    def _cautions(self) -> Iterable[str]:
        """Caveats that follow from the estimates: by default, why the main one should be read with care."""
        main = self._main_rows().head(1).dropna(subset=["value", "reason"])
        return [warning(f"{self._layout.name(row.statistic)}: {row.reason}.") for _, row in main.iterrows()]

    def _shown_estimates(self) -> pd.DataFrame:
        """The estimates that the tables show, where that is not all of them."""
        return self.figures

    # What they share.

    def _small_table(self, figures: pd.DataFrame, **more_names: str) -> pd.DataFrame:
        """For `_summary`: each estimate with its interval and n, without footnotes or unweighted values."""
        return Layout({**self.NAMES, **more_names}, {}, self._COUNTS).long(figures.assign(in_sample=math.nan))

    def _by_table(self, figures: pd.DataFrame, *keys: str, topic: str = "") -> dict[str, pd.DataFrame]:
        """For `tables`: a line for each group under its caption, where there are groups."""
        caption = f"By {', '.join(self.by)}{topic and ': '}{topic}"
        return {caption: self.wide_table(figures, [*self.by, *keys])} if self.by else {}

    def _interval_chart(
        self, figures: pd.DataFrame, measure: str = "value", filled: pd.Index | None = None
    ) -> "Chart":
        from studies.results.charts import interval_chart  # Altair is slow to import

        return interval_chart(figures, self.NAMES, measure, filled)

    def _significant(self, *statistics: str) -> pd.DataFrame:
        """Those of `rows` whose test is below 5%, adjusted for the number of tests."""
        rows = self.rows(*statistics)
        return rows[self._with_tests(rows)["p_adjusted"] < SIGNIFICANT]

    def _main_rows(self) -> pd.DataFrame:
        return self._in_order(self._MAIN or self.figures["statistic"].unique().tolist())

    def _in_order(self, statistics: Sequence[str]) -> pd.DataFrame:
        return self.rows(*statistics).sort_values(
            "statistic", key=lambda names: names.map(list(statistics).index), kind="stable"
        )

    def _with_tests(self, figures: pd.DataFrame) -> pd.DataFrame:
        return figures if self.p_values is None else figures.join(self.p_values)

    def _document(self) -> tuple[str, list[str], dict[str, pd.DataFrame], list[str]]:
        told = dict.fromkeys([self.finding, *self._brief.caveats, *self.notes])
        return self.title, list(told), self.tables(), self.footnotes()

    @cached_property
    def _footnoted(self) -> pd.DataFrame:
        return self._shown_estimates()

    def _marks(self) -> dict[str, str]:
        reasons = self._footnoted["reason"].dropna().unique()
        return {reason: f"[{number}]" for number, reason in enumerate(reasons, 1)}

    @property
    def _layout(self) -> Layout:
        return Layout(self.NAMES, self._marks(), self._COUNTS, self._CORRECTION)

    def __repr__(self) -> str:
        return self._brief.text()

    def _repr_html_(self) -> str:
        return self._brief.html()
