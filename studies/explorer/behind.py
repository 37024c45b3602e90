"""From a row of a table, or a mark of a chart, to the traces behind it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from graders.scale import label_text
from studies.columns import MISSING, among, as_text, describe_filter
from studies.explorer.browser import Listing, verdicts_of
from studies.explorer.catalogue import graded_by
from studies.explorer.view import View
from studies.results.layout import ALL, group_cell
from studies.results.tables import cell
from studies.store.traces import read_traces

_ID_COLUMNS = {"probe": "probe_id", "probe_id": "probe_id", "trace": "trace_id", "trace_id": "trace_id"}
_MOST_BESIDE = 4


class Marks(NamedTuple):
    """The `fields` that tell a chart's marks apart, and the ids of the traces with those values."""

    fields: Sequence[str]
    traces: Callable[..., Sequence[str]]


@dataclass(frozen=True)
class Behind:
    """A result rests on `traces`, by default those in view that all its `raters` graded."""

    view: View
    raters: Sequence[str]
    marks: Mapping[str, Marks] = field(default_factory=dict)  # by the chart's caption
    traces: Callable[[], Sequence[str]] | None = None
    probes_under: str = "probe"  # a further header of a column that holds probes' ids
    also: Sequence[str] = ()  # further raters whose verdicts are listed

    def of_mark(self, caption: str, values: Sequence[object]) -> Listing:
        return self.listing(
            f"{caption}, {' / '.join(map(cell, values))}", self.marks[caption].traces(*values)
        )

    def of_row(self, row: pd.Series) -> Listing:
        """A row stands for the traces that have its values, in those of its columns that traces have."""
        view = self.view
        if self.traces:
            trace_ids = self.traces()
        else:
            trace_ids = view.source.read(graded_by, list(self.raters), view.sample, view.where)
        traces = view.source.read(read_traces, text=False)
        traces, where = traces[among(traces["trace_id"], trace_ids)], {}
        for header, shown in row.items():
            name = (_ID_COLUMNS | {self.probes_under: "probe_id"}).get(
                str(header), str(header).removesuffix(" (group)")
            )
            name = name if name in traces else name.replace(" ", "_")
            if name in (*view.has.columns, *view.has.constants, *_ID_COLUMNS.values()):
                values = as_text(traces[name])
                if named := _shown_as(values.unique().tolist(), shown):
                    traces, where[name] = traces[values.isin(named)], named
        what = f"Those with {describe_filter(where)}" if where else "All that the result rests on"
        return self.listing(what, traces["trace_id"].tolist())

    def listing(self, what: str, trace_ids: Sequence[str]) -> Listing:
        raters = [*self.raters, *self.also][-_MOST_BESIDE:]
        return Listing(what, trace_ids, self.view.source.read(verdicts_of, *raters) if raters else None)


def _shown_as(values: Sequence[str], shown: Any) -> list[str]:
    """A cell holds a value itself, or its text in a table of groups, which may be cut."""
    exact = MISSING if pd.isna(shown) else label_text(shown)
    if exact in values and exact != ALL:
        return [exact]
    return [each for each in values if group_cell(each) == cell(shown)]
