"""Showing any `Result`: its notes, tables and charts, with the traces behind a mark one click away."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

from studies.analyses.result import Result
from studies.analyses.tables import cell
from studies.explorer import plain
from studies.explorer.browser import browse
from studies.explorer.source import Source

Spec = dict[str, Any]  # a chart, in Vega-Lite

# Streamlit would squeeze axes and legend into the size meant for the marks, and drop labels that touch.
_AUTOSIZE = {"type": "pad", "contains": "padding"}
_CHART_STYLE = {
    "axisDiscrete": {"labelOverlap": False},
    "legend": {"orient": "bottom", "columns": 3, "labelFontSize": 12, "titleFontSize": 12, "labelLimit": 220},
}


class Behind(NamedTuple):
    """The `fields` that tell a chart's marks apart, and the ids of the traces with those values."""

    fields: Sequence[str]
    traces: Callable[..., Sequence[str]]


@contextmanager
def header(title: str) -> Iterator[None]:
    """The page's title, with its choices beside it."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.title(title, anchor=False, width="content")
        st.space("stretch")
        yield


def show(source: Source, result: Result, clicks: Mapping[str, Behind] | None = None) -> None:
    notes(result)
    body(source, result, clicks or {})


def notes(result: Result) -> None:
    warnings = [note for note in result.notes if "not representative" in note.lower()]
    plain.lines([result.title, " ".join(note for note in result.notes if note not in warnings)], "notes")
    plain.lines(warnings, "caveat")


def body(
    source: Source, result: Result, clicks: Mapping[str, Behind], *, without: Collection[str] = ()
) -> None:
    """The main table, the charts and the other tables, side by side where they fit."""
    tables, charts = _drawn(result)
    with st.container(horizontal=True, gap="medium"):
        _tables(tables[:1])
        for caption in charts:
            if caption not in without:
                chart(source, result, caption, clicks.get(caption))
        _tables(tables[1:])
    plain.lines(result.footnotes())


def chart(source: Source, result: Result, caption: str, behind: Behind | None = None) -> None:
    spec, how_to_read = deepcopy(_drawn(result)[1][caption]), result.HOW_TO_READ.get(caption, "")
    state = st.session_state
    # A new key after each click lets go of the mark, so that it can be clicked again.
    key = f"{caption} {state.get('clicks', 0)}"

    def clicked() -> None:
        state["clicks"] = state.get("clicks", 0) + 1
        state["clicked"] = {caption: state[key].selection.get("mark")}

    with st.container(width="content"):
        if behind is None:
            plain.heading(caption, how_to_read)
            st.vega_lite_chart(spec, width="content")
            return
        plain.heading(caption, f"{how_to_read} Click to see the traces.")
        st.vega_lite_chart(_clickable(spec, behind.fields), width="content", key=key, on_select=clicked)
    mark: Mapping[str, Any] = next(iter(state.get("clicked", {}).pop(caption, None) or ()), {})
    values = [mark.get(field) for field in behind.fields]
    if None not in values:
        _traces(source, f"{caption}, {' / '.join(map(cell, values))}", behind.traces(*values))


@lru_cache(maxsize=32)
def _drawn(result: Result) -> tuple[list[tuple[str, pd.DataFrame]], dict[str, Spec]]:
    charts = {caption: drawn.to_dict(validate=False) for caption, drawn in result.charts().items()}
    styled = {
        caption: spec | {"autosize": _AUTOSIZE, "config": _CHART_STYLE} for caption, spec in charts.items()
    }
    return list(result.tables().items()), styled


def _tables(tables: list[tuple[str, pd.DataFrame]]) -> None:
    for caption, table in tables:
        with st.container(width="content"):
            plain.table(table, caption or "Figures")


def _clickable(spec: Spec, fields: Sequence[str]) -> Spec:
    """A selection in one layer hears the clicks on all of them."""
    select = {"type": "point", "fields": list(fields), "toggle": False}
    spec.get("layer", [spec])[0]["params"] = [{"name": "mark", "select": select}]
    spec["config"]["mark"] = {"cursor": "pointer"}
    return spec


@st.dialog("The traces behind it", width="large")
def _traces(source: Source, what: str, trace_ids: Sequence[str]) -> None:
    browse(source, trace_ids, what)
