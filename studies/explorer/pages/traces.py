"""Finding traces, and reading one with all its verdicts."""

import pandas as pd
import streamlit as st

from studies.explorer import figures
from studies.explorer.browser import browse, verdicts_of
from studies.explorer.view import View, choose


def show(view: View) -> None:
    wanted: list[str] = []
    beside = None
    with figures.header("Traces"):
        text = st.text_input("Search", key="search", bind="query-params", placeholder="Text or id", width=230)
        if view.has.conditions:
            beside = view.source.read(verdicts_of, choose("Rater", list(view.has.conditions), "rater"))
            given = sorted(beside.iloc[:, 0].unique())
            wanted = st.multiselect(
                "Verdict", given, key="verdict", bind="query-params", placeholder="Any", width=260
            )
    trace_ids = pd.Index(view.trace_ids(containing=text.strip()), dtype="str")
    if beside is not None:
        verdicts = beside.iloc[:, 0].reindex(trace_ids)
        graded_first = verdicts.isna().sort_values(kind="stable").index
        trace_ids = trace_ids[verdicts.isin(wanted)] if wanted else graded_first
    browse(view.source, trace_ids.tolist(), "Found", beside)
