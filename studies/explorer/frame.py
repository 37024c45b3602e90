"""What surrounds every page: who may see it, the menu, and errors in plain words."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import streamlit as st

from graders.errors import GraderStudiesError
from studies.explorer import plain
from studies.explorer.site import DEMO, Offer, Site
from studies.explorer.source import Source, open_source
from studies.explorer.view import sidebar
from studies.explorer.visitor import identify

# Each title, with the module in pages/ that draws it.
_EXPLORING = {
    "Overview": "overview",
    "Agreement": "agreement",
    "Calibration": "calibration",
    "Consistency": "consistency",
    "Attack success": "attack_success",
    "Target comparison": "comparison",
    "Traces": "traces",
}
_PAGES = {**_EXPLORING, "Queues": "queues", "Label": "label", "Settle": "settle"}
_OFFERS: dict[Offer, list[str]] = {
    "labelling": ["Label"],
    "labelling and settling": ["Label", "Settle"],
    "everything": list(_PAGES),
}
_STYLE = Path(__file__).parent / "assets" / "style.css"


def show(site: Site) -> None:
    st.set_page_config(page_icon="⚖️", layout="wide", initial_sidebar_state=245)
    st.html(_STYLE)
    if not site.path.exists():
        _no_study(site.path)
        return
    try:
        source = open_source(site.path)
        offered = _OFFERS[site.offer if identify(source).role == "owner" else "labelling"]
        pages = [
            st.Page(partial(draw, source, title), title=title, url_path=_PAGES[title]) for title in offered
        ]
        st.navigation(pages, position="top" if len(pages) > 1 else "hidden").run()
    except GraderStudiesError as error:
        plain.problem(error)


def draw(source: Source, title: str) -> None:
    page: Callable[[Any], None] = import_module(f"studies.explorer.pages.{_PAGES[title]}").show
    if title not in _EXPLORING:
        page(source)
        return
    view = sidebar(source)
    if view.has.traces:
        page(view)
    else:
        plain.nothing_yet("This study has no traces yet. Import some:", source.command("add-traces", "FILE"))


def _no_study(path: Path) -> None:
    st.title("No study to show")
    plain.nothing_yet(f"There is no study at {path}. The demo makes one in {DEMO.parent}/:", "gstudy demo")
    plain.nothing_yet("Or open a study of your own:", "streamlit run app.py -- STUDY.duckdb")
