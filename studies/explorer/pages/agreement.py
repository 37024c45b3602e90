"""How far two raters agree."""

import streamlit as st

from graders.scale import Labels
from studies.analyses.agreement_result import CONFUSION, SCATTER, SPREAD, Agreement
from studies.explorer import figures, plain
from studies.explorer.figures import Behind
from studies.explorer.view import View, choose


def show(view: View) -> None:
    if len(view.has.conditions) < 2:
        st.title("Agreement")
        plain.nothing_yet("Agreement needs two raters. Grade with both rubrics:", view.grading_command())
        return
    with figures.header("Agreement"):
        a = choose("First rater", list(view.has.conditions), "a")
        b = choose("Second rater", view.has.other_than(a), "b")
    result: Agreement = view.analyse("agreement", a, b)
    labels_first = isinstance(result.scales[0], Labels)
    clicks = {
        CONFUSION: Behind(["label_a", "label_b"], result.trace_ids),
        SCATTER: Behind(["a", "b"], result.trace_ids),
        SPREAD: Behind(["label", "score"] if labels_first else ["score", "label"], result.trace_ids),
    }
    figures.show(view.source, result, clicks)
