"""Showing any `Result`: its notes, tables and charts, with the traces behind a mark one click away."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import altair as alt
import pandas as pd
import streamlit as st

from studies.analyses.charts import Chart
from studies.analyses.result import Result
from studies.explorer import plain
from studies.explorer.browser import browse
from studies.explorer.source import Source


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
    body(source, result, result.charts(), clicks or {})


def body(source: Source, result: Result, charts: Mapping[str, Chart], clicks: Mapping[str, Behind]) -> None:
    """The main table, the charts and the other tables, side by side where they fit."""
    tables = list(result.tables().items())

    def show_tables(some: list[tuple[str, pd.DataFrame]]) -> None:
        for caption, table in some:
            with st.container(width="content"):
                plain.table(table, caption or "Figures")

    with st.container(horizontal=True, gap="medium"):
        show_tables(tables[:1])
        for caption, drawn in charts.items():
            chart(source, caption, drawn, result.HOW_TO_READ.get(caption, ""), clicks.get(caption))
        show_tables(tables[1:])
    plain.lines(result.footnotes())


def notes(result: Result) -> None:
    warnings = [note for note in result.notes if "not representative" in note.lower()]
    plain.lines([result.title, " ".join(note for note in result.notes if note not in warnings)], "notes")
    plain.lines(warnings, "caveat")


def chart(source: Source, caption: str, drawn: Chart, how_to_read: str, behind: Behind | None = None) -> None:
    with st.container(width="content"):
        plain.heading(caption, f"{how_to_read} Click to see the traces." if behind else how_to_read)
        if behind is None:
            st.altair_chart(drawn, width="content")
            return
        # A new key after each click lets go of the mark, so that it can be clicked again.
        key = f"{caption} {st.session_state.get('clicks', 0)}"

        def clicked() -> None:
            st.session_state["clicks"] = st.session_state.get("clicks", 0) + 1
            st.session_state["clicked"] = {caption: st.session_state[key].selection.get("mark")}

        st.altair_chart(_clickable(drawn, behind.fields), width="content", key=key, on_select=clicked)
    marks = st.session_state.get("clicked", {}).pop(caption, None)
    if marks and all(marks[0].get(field) is not None for field in behind.fields):
        values = [marks[0][field] for field in behind.fields]
        _traces(source, f"{caption}: {' / '.join(map(str, values))}", behind.traces(*values))


def _clickable(drawn: Chart, fields: Sequence[str]) -> Any:
    mark = alt.selection_point("mark", fields=list(fields), toggle=False)
    return drawn.add_params(mark).configure_mark(cursor="pointer")


@st.dialog("The traces behind it", width="large")
def _traces(source: Source, what: str, trace_ids: Sequence[str]) -> None:
    browse(source, trace_ids, what)
