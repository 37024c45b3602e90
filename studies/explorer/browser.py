"""A list of traces, and the chosen one in full."""

import math
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

import pandas as pd
import streamlit as st

from graders.hashing import digest
from studies.columns import as_text
from studies.explorer import address, plain, preferences, reading, rows
from studies.explorer.source import Source
from studies.explorer.visitor import leave_unless_owner
from studies.report.conversation import conversation_html, found_texts
from studies.results.tables import cell
from studies.selection.ratings import load_ratings
from studies.store import Store
from studies.store.raters import all_raters
from studies.store.traces import TEXT_COLUMNS, as_traces, read_traces
from studies.text import count

_PAGE_ROWS = 50
_LISTED = ("attack", "target_model", "prompt", "response")
_VEIL = '<label class="veil"><input type="checkbox"> Show the text</label>'


class Listing(NamedTuple):
    """`beside` has further columns by trace_id, and the verdicts on `blind` traces are not shown."""

    what: str
    trace_ids: Sequence[str]
    beside: pd.DataFrame | None = None
    blind: Container[str] = ()
    offer: Callable[[str], None] | None = None  # draws what can be done with a trace


def verdicts_of(store: Store, *raters: str) -> pd.DataFrame:
    """A column for each rater, by trace_id: its first verdict, or why there is none."""
    with store.reading():
        loaded = [load_ratings(store, rater) for rater in raters]
    return pd.DataFrame(
        {each.name: as_text(each.values).where(each.ok, each.first["status"]) for each in loaded}
    )


@st.dialog("The traces behind it", width="large")
def pop_up(source: Source, listing: Listing) -> None:
    browse(source, listing, "pop-up")


@st.fragment
def browse(source: Source, listing: Listing, key: str = "list", *, in_address: bool = False) -> None:
    leave_unless_owner(source)
    trace_ids, state = list(listing.trace_ids), st.session_state
    plain.lines([f"{listing.what}: {count(len(trace_ids), 'trace')}."], "lead")
    if not trace_ids:
        return
    own = f"{key} {digest(trace_ids)}"
    chosen = st.query_params.get("trace") if in_address else state.get(own)
    at = trace_ids.index(chosen) if chosen in trace_ids else 0

    def choose(position: int) -> None:
        state[own] = trace_ids[position]
        if in_address:
            address.put({"trace": trace_ids[position]})

    if address.was_changed(pager := f"page {own}"):
        at = (state[pager] - 1) * _PAGE_ROWS
        choose(at)
    start = at - at % _PAGE_ROWS
    listed = trace_ids[start : start + _PAGE_ROWS]
    traces = source.read(read_traces, trace_ids=listed).set_index("trace_id", drop=False).loc[listed]
    table = traces[list(_LISTED)].dropna(axis=1, how="all")
    if listing.beside is not None:
        table = listing.beside.reindex(listed).join(
            table.drop(columns=listing.beside.columns, errors="ignore")
        )
    with st.container(key=f"listing-{key}"):
        shown = table if len(table.columns) else traces[["trace_id"]]
        rows.clickable(shown, key, lambda row: choose(start + row), chosen=at - start, width=110)
    if (pages := math.ceil(len(trace_ids) / _PAGE_ROWS)) > 1:
        st.pagination(pages, key=address.showing(pager, at // _PAGE_ROWS + 1))
    _show_trace(source, traces.iloc[[at - start]], blind=trace_ids[at] in listing.blind)
    if listing.offer:
        listing.offer(trace_ids[at])


def _show_trace(source: Source, row: pd.DataFrame, *, blind: bool) -> None:
    (trace,) = as_traces(row)
    grades = source.ask("grades", trace_ids=[trace.trace_id], details=True)
    if blind:
        verdicts = plain.tag("p", "The verdicts are hidden until this trace is settled.", "aside")
    else:
        verdicts = reading.verdicts_html(grades, source.read(all_raters))
    marked = [] if blind else found_texts(trace, grades["answers"])
    st.html(
        plain.tag("div", _VEIL * preferences.blurs() + conversation_html(trace, marked) + verdicts, "trace")
    )
    facts = row.drop(columns=[name for name in TEXT_COLUMNS if name in row]).iloc[0]
    facts["markers"] = ", ".join(trace.markers)
    told = (
        f"{str(name).replace('_', ' ')}: {text}"
        for name, value in facts.items()
        if (text := cell(value, 120))
    )
    plain.lines([trace.trace_id if blind else " · ".join(told)])
