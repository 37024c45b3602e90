"""What was done to the study, taking it back, and all that can be downloaded."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from studies.annotation.queues import all_queues
from studies.explorer import downloads, plain, routes
from studies.explorer.catalogue import Catalogue, catalogue
from studies.explorer.source import Source
from studies.explorer.view import choices
from studies.store.samples import ALL
from studies.store.traces import read_traces
from studies.text import TO_THE_MINUTE

_STEPS_SHOWN = 200


def show(source: Source) -> None:
    st.title("History and downloads", anchor=False)
    plain.news()
    has = source.read(catalogue)
    if has.traces:
        _downloads(source)
    history = source.ask("history")
    if history.empty:
        plain.lines(["Nothing has been done to this study yet."], "lead")
        routes.link("Import a file", "upload", primary=True)
        return
    plain.heading(
        "History", "The latest step first. Undo sets paid grades and people's labels aside, and loses none."
    )
    shown = history.tail(_STEPS_SHOWN)[::-1]
    shown = shown.assign(
        time=shown["time"].dt.strftime(f"{TO_THE_MINUTE} UTC"), action=shown["action"].str.replace("_", " ")
    )
    plain.table(shown.loc[:, ~shown.fillna(0).eq(0).all()])
    if len(done := history[history["state"] == "done"]):
        step = int(done["step"].iloc[-1])
        _confirmed("Undo the last step", f"undo {step}", partial(source.study.undo, step=step))
    if has.traces:
        _remove(source, has)


def _downloads(source: Source) -> None:
    study = source.study

    def tables(path: Path) -> None:
        study.export(folder := path.with_suffix(""))
        shutil.make_archive(str(folder), "zip", folder)

    offers: list[tuple[str, str, Callable[[Path], object], str]] = [
        ("The report", "report.html", study.report, "The findings, charts and methods, in one page."),
        ("Every table", "tables.zip", tables, "Traces, grades and labels as CSV, with all their text."),
        (
            "A copy without text",
            "shared.duckdb",
            study.share,
            "A study with the grades and groups alone, and pseudonyms for annotators. It can be published.",
        ),
    ]
    for label, name, write, about in offers:
        with st.container(horizontal=True, vertical_alignment="center"):
            downloads.offer(source, label, name, write, width=220)
            plain.lines([about], "held")
    with st.container(horizontal=True):
        routes.link("Labels are with their queue", "queues", {"team": None})
        routes.link("Thresholds", "calibration")
        routes.link("A judge", "ship")


def _remove(source: Source, has: Catalogue) -> None:
    files = source.read(read_traces, text=False)["source"].dropna().unique()
    things: dict[str, dict[str, Any]] = {
        **{f"The traces of {name}": {"traces": {"source": name}} for name in files},
        **{
            f"The rater {name}": {"rater": name}
            for name, each in has.raters.items()
            if each.kind != "settled"
        },
        **{f"The sample {name}": {"sample": name} for name in has.samples if name != ALL},
        **{f"The queue {each.name}": {"queue": each.name} for each in all_queues(source.store)},
    }
    plain.heading("Remove something", "You see what goes with it first, and it can be undone.")
    with choices():
        thing = st.selectbox("What to remove", list(things), None, width=360, label_visibility="collapsed")
    if thing:
        _confirmed("Remove it", f"remove {thing}", partial(source.study.remove, **things[thing]))


def _confirmed(label: str, key: str, edit: Callable[..., Any]) -> None:
    """Tell what an edit would do, and make it only after a second click."""
    state = st.session_state
    if state.get("confirming") != key:
        st.button(label, key=key, on_click=state.update, kwargs={"confirming": key})
        return
    with st.container(border=True, width=900), plain.problems_shown():
        told = st.container()
        with st.container(horizontal=True):
            if st.button("Yes, do it", type="primary"):
                del state["confirming"]
                plain.done(edit())
            st.button("No", on_click=state.pop, args=("confirming", None))
        with told:
            plain.notes(str(edit(dry_run=True)).splitlines(), "caveat")
