"""The app's pages, and the links between them. A link takes the whole view along."""

from typing import Any, NamedTuple, NoReturn

import streamlit as st

from studies.explorer import address, plain


class Route(NamedTuple):
    title: str
    section: str
    icon: str
    filtered: bool = False  # whether its `show` takes a View, rather than the Source


# By path, which is also the name of the module in pages/.
ROUTES = {
    "overview": Route("Home", "", "home"),
    "agreement": Route("Do the judges agree?", "Questions", "compare_arrows", True),
    "accuracy": Route("Are they right?", "Questions", "verified", True),
    "consistency": Route("Are they consistent?", "Questions", "repeat", True),
    "attack_success": Route("How often do attacks succeed?", "Questions", "percent", True),
    "comparison": Route("What changed?", "Questions", "difference", True),
    "calibration": Route("Where is the cut-off?", "Questions", "tune", True),
    "ship": Route("Which judge do I ship?", "Questions", "package_2", True),
    "upload": Route("Import", "The study", "upload"),
    "grade": Route("Grade", "The study", "play_arrow"),
    "traces": Route("Traces", "The study", "search", True),
    "history": Route("History and downloads", "The study", "history"),
    "queues": Route("Queues", "People", "list"),
    "label": Route("Label", "People", "edit"),
    "settle": Route("Settle", "People", "gavel"),
    "people": Route("Invitations and names", "People", "group"),
}


# What a link asks a page to do once. It is no part of the view, so the menu leaves it behind.
_ERRANDS = ("ruling_on", "grow_to", "repeats", "size")
# What opens Settle at its conflicts, whatever it showed last.
CONFLICTS = {"to_settle": None, "ruling_on": None}


def offered() -> dict[str, Any]:
    """The pages that this visitor may open, by path."""
    pages: dict[str, Any] = st.session_state.setdefault("pages", {})
    return pages


def menu() -> None:
    section = ""
    with st.container(key="menu", gap=None):
        for path, page in offered().items():
            if ROUTES[path].section != section:
                st.html(f'<p class="section">{(section := ROUTES[path].section)}</p>')
            st.page_link(page, query_params=address.changed(dict.fromkeys(_ERRANDS)), width="stretch")


def link(label: str, path: str, values: address.Values | None = None, *, primary: bool = False) -> None:
    """A link that looks like a button. `values` change the address."""
    if path not in offered():
        return
    number = st.session_state["links"] = st.session_state.get("links", 0) + 1
    with st.container(key=f"{'primary' if primary else 'secondary'}-link-{number}", width="content"):
        changed = address.changed(values or {})
        st.page_link(offered()[path], label=plain.label(label), icon="", query_params=changed)


def go(path: str, values: address.Values | None = None) -> NoReturn:
    st.switch_page(offered()[path], query_params=address.changed(values or {}))
