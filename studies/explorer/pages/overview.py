"""Design, progress, failures and cost."""

import streamlit as st

from studies.explorer import figures, plain
from studies.explorer.view import View


def show(view: View) -> None:
    st.title("Overview")
    figures.show(view.source, view.analyse("overview"))
    if not view.has.raters:
        plain.nothing_yet("To grade the traces:", view.grading_command())
