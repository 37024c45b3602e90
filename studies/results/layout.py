"""Rows of estimates as a person reads them: one to a line, or side by side."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from studies.columns import ESTIMATE_COLUMNS
from studies.results import tables

P_COLUMNS = ["p_value", "p_adjusted"]
ALL = "all"
INTERVAL = "95% interval"
_HEADERS = (INTERVAL, "in sample", "note", "p", "p, Holm")


def grouping(estimates: pd.DataFrame) -> list[str]:
    """The columns that tell these rows apart, beside the statistic."""
    own = (*ESTIMATE_COLUMNS, *P_COLUMNS)
    return [name for name in estimates.columns if name not in own and estimates[name].notna().any()]


def group_cell(value: Any) -> str:
    """A row that covers every group reads all; a group of that name is quoted."""
    if pd.isna(value):
        return ALL
    return f'"{ALL}"' if (shown := tables.cell(value)) == ALL else shown


def group_names(estimates: pd.DataFrame, columns: Sequence[str]) -> "pd.Series[str]":
    """Each row's values in these columns as one name, for a chart."""
    names = [
        " / ".join(group_cell(value) for value in row if pd.notna(value)) or ALL
        for row in estimates[list(columns)].to_numpy(object)
    ]
    return pd.Series(names, estimates.index, "str", " / ".join(columns).replace("_", " "))


def estimate_cell(row: Mapping[Any, Any] | None, marks: Mapping[str, str], *, whole: bool = False) -> str:
    """The value, its interval, and the mark of its footnote. A `whole` value is a count."""
    if row is None:
        return ""
    value, interval = tables.number(row["value"]), tables.interval(row["low"], row["high"])
    if whole and not math.isnan(row["value"]):
        upper = "or more" if math.isnan(row["high"]) else f"to {row['high']:,.0f}"
        value, interval = (
            f"{row['value']:,.0f}",
            "" if math.isnan(row["low"]) else f"{row['low']:,.0f} {upper}",
        )
    return " ".join(filter(None, [value, interval and f"({interval})", marks.get(row["reason"])]))


def p_text(p: float) -> str:
    return "" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def span(sizes: Sequence[int]) -> str:
    """The n of a line whose estimates may rest on different numbers of items."""
    return f"{sizes[0]:,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"


def with_in_sample(estimates: pd.DataFrame, statistic: str) -> pd.DataFrame:
    """After each weighted estimate of one statistic, add its unweighted value as "in_sample"."""
    weighted = estimates[estimates["statistic"].eq(statistic) & estimates["in_sample"].notna()]
    plain = weighted.assign(
        statistic="in_sample", value=weighted["in_sample"], low=math.nan, high=math.nan, reason=None
    )
    return pd.concat([estimates, plain]).sort_index(kind="stable").reset_index(drop=True)


@dataclass(frozen=True)
class Layout:
    names: Mapping[str, str]  # of statistics
    marks: Mapping[str, str]  # the footnote of each reason
    counts: Sequence[str] = ()  # statistics that are whole numbers
    correction: str = "Holm"  # of the p-values

    def name(self, statistic: str) -> str:
        return self.names.get(statistic, statistic.replace("_", " "))

    def long(self, estimates: pd.DataFrame) -> pd.DataFrame:
        """A line for each estimate. Columns with nothing in them are left out."""
        whole = estimates["statistic"].isin(self.counts)
        tests = estimates.reindex(columns=P_COLUMNS).astype(float)
        corrected = not tests["p_adjusted"].equals(tests["p_value"])
        shown = {
            **{_header(name): list(map(group_cell, estimates[name])) for name in grouping(estimates)},
            "statistic": list(map(self.name, estimates["statistic"])),
            "value": list(map(tables.number, estimates["value"], whole)),
            INTERVAL: list(map(tables.interval, estimates["low"], estimates["high"], whole)),
            "n": [f"{n:,.0f}" for n in estimates["n"]],
            "in sample": ["" if pd.isna(value) else tables.number(value) for value in estimates["in_sample"]],
            "p": list(map(p_text, tests["p_value"])),
            f"p, {self.correction}": list(map(p_text, tests["p_adjusted"])) if corrected else [],
            "note": [self.marks.get(reason, "") for reason in estimates["reason"]],
        }
        return pd.DataFrame({name: cells for name, cells in shown.items() if any(cells)})

    def wide(
        self, estimates: pd.DataFrame, keys: Sequence[str], across: "pd.Series[str] | None" = None
    ) -> pd.DataFrame:
        """A line for each value of `keys`, and a column for each statistic or each value of `across`."""
        kept = [name for name in keys if name in estimates and estimates[name].notna().any()]
        columns = estimates["statistic"].map(self.name) if across is None else across.loc[estimates.index]
        headers = [_header(name, list(columns.unique())) for name in kept]
        adjusted = f"p, {self.correction}"
        lines: dict[tuple[str, ...], dict[str, str]] = {}
        sizes: dict[tuple[str, ...], list[int]] = {}
        for row, column in zip(estimates.to_dict("records"), columns, strict=True):
            shown = {**row, "statistic": self.name(row["statistic"])}
            key = tuple(group_cell(shown[name]) for name in kept)
            line = lines.setdefault(key, dict(zip(headers, key, strict=True)))
            line[column] = estimate_cell(row, self.marks, whole=row["statistic"] in self.counts)
            if across is None and pd.notna(row.get("p_adjusted")):
                line[adjusted] = p_text(row["p_adjusted"])
            sizes.setdefault(key, []).append(row["n"])
        tested = [adjusted] * any(adjusted in line for line in lines.values())
        return pd.DataFrame(
            [line | {"n": span(sizes[key])} for key, line in lines.items()],
            columns=[*headers, *columns.unique(), *tested, "n"],
        )


def _header(name: str, taken: Sequence[str] = ()) -> str:
    """A user's column keeps its place beside one of the table's own with the same name."""
    return f"{name} (group)" if name in (*_HEADERS, *taken) else name
