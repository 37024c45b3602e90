"""What surrounds every page: who may see it, the menu, and errors in plain words."""

from functools import partial
from importlib import import_module
from pathlib import Path

import streamlit as st

from graders.errors import GraderStudiesError
from studies.explorer import address, plain, preferences, routes
from studies.explorer.offer import Offer
from studies.explorer.pages import upload
from studies.explorer.routes import ROUTES
from studies.explorer.source import Source, open_source
from studies.explorer.view import view_of
from studies.explorer.visitor import follow_invitation, identify, open_to_all
from studies.report.conversation import STYLE

_OFFERS: dict[Offer, list[str]] = {
    "labelling": ["label"],
    "labelling and settling": ["label", "settle"],
    "everything": list(ROUTES),
}
_STYLE = f"<style>{(plain.ASSETS / 'style.css').read_text('utf-8')}{STYLE}</style>"


def show(path: Path, offer: Offer) -> None:
    st.set_page_config(page_icon="⚖️", layout="wide", initial_sidebar_state=290)
    st.html(_STYLE)
    st.session_state["links"] = 0
    address.take_changes()
    try:
        if not path.exists() and offer == "everything" and open_to_all():
            upload.first_file(path)
        else:
            _offer(open_source(path), offer)
    except GraderStudiesError as error:
        plain.problem(error)


def _offer(source: Source, offer: Offer) -> None:
    paths = _OFFERS[offer if identify(source).role == "owner" else "labelling"]
    st.session_state["pages"] = pages = {
        path: st.Page(
            partial(_draw, source, path),
            title=ROUTES[path].title,
            icon=f":material/{ROUTES[path].icon}:",
            url_path=path,
        )
        for path in paths
    }
    page = st.navigation(list(pages.values()), position="hidden")
    follow_invitation(source)
    if len(pages) > 1:
        with st.sidebar:
            routes.menu()
            if page.title not in ("Label", "Settle"):  # those have their own
                preferences.blur_switch()
    preferences.store()
    address.open_notices()
    page.run()


def _draw(source: Source, path: str) -> None:
    page, route = import_module(f"studies.explorer.pages.{path}"), ROUTES[path]
    if not route.filtered:
        page.show(source)
    elif (view := view_of(source, route.title)).has.traces:
        page.show(view)
    else:
        plain.lines(["This study has no traces yet."], "lead")
        routes.link("Import a file", "upload", primary=True)
