"""Finding traces, and reading one with all its verdicts."""

import pandas as pd
import streamlit as st

from studies.explorer import address
from studies.explorer.browser import Listing, browse, verdicts_of
from studies.explorer.view import View, choices
from studies.store.traces import read_traces


def show(view: View) -> None:
    wanted: list[str] = []
    beside = None
    with choices():
        text = address.text("Search", "search", placeholder="Text or id", width=230)
        if view.has.conditions:
            beside = view.source.read(verdicts_of, view.rater("Rater", list(view.has.conditions), "rater"))
            given = sorted(beside.iloc[:, 0].unique())
            wanted = address.choose_some("Verdict", given, "verdict", placeholder="Any", width=260)
    if (asked := st.query_params.get("trace")) and view.source.read(read_traces, trace_ids=[asked]).empty:
        address.misread("trace", "the trace", [asked])
    trace_ids = pd.Index(view.trace_ids(containing=text.strip()), dtype="str")
    if beside is not None:
        verdicts = beside.iloc[:, 0].reindex(trace_ids)
        graded_first = verdicts.isna().sort_values(kind="stable").index
        trace_ids = trace_ids[verdicts.isin(wanted)] if wanted else graded_first
    browse(view.source, Listing("Found", trace_ids.tolist(), beside), in_address=True)
