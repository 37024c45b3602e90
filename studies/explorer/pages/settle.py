"""Giving the final label where annotators differ."""

import streamlit as st

from graders.scale import Scale
from studies.annotation.queues import all_queues
from studies.annotation.steps import Queue
from studies.annotation.tasks import Conflict
from studies.explorer import plain, reading
from studies.explorer.catalogue import catalogue
from studies.explorer.keypad import Press, keypad
from studies.explorer.pages.label import WARNING
from studies.explorer.source import Source
from studies.explorer.visitor import identify, name_of


def show(source: Source) -> None:
    queues = {each.name: each for each in all_queues(source.store)}
    if not queues:
        st.title("Settle")
        plain.nothing_yet(
            "Traces on which annotators differ come here. First make a queue for them to label:",
            source.command("queue", "NAME --disagree flip --disagree strongreject"),
        )
        return
    person = name_of(source, identify(source, needs="owner"))
    if not st.session_state.get("adjudicator_warned"):
        st.title("Before you begin")
        plain.lines([f"Content warning. {WARNING}"], "problem")
        st.button(
            "I understand, begin",
            type="primary",
            on_click=st.session_state.update,
            kwargs={"adjudicator_warned": True},
        )
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        name = st.selectbox(
            "Queue",
            list(queues),
            key="settling",
            bind="query-params",
            label_visibility="collapsed",
            width=260,
        )
        ruled = st.toggle("Review earlier rulings")
    chosen = queues[name]
    waiting = chosen.conflicts(adjudicated=ruled)
    asked = st.session_state.get("conflict_asked", {}).get((name, ruled))
    if trace_id := asked or next(iter(waiting), None):
        _ask(source, chosen, person, trace_id, waiting, ruled)
    else:
        st.title("No rulings yet" if ruled else "No open conflicts")
        plain.lines([f"{chosen.progress()}."], "lead")


def _ask(source: Source, chosen: Queue, person: str, trace_id: str, waiting: list[str], ruled: bool) -> None:
    place = waiting.index(trace_id) if trace_id in waiting else -1
    trail = st.session_state.setdefault("conflict_trail", {}).setdefault((chosen.name, ruled), [])

    def on_press(press: Press) -> None:
        identify(source, needs="owner")
        if press.action == "answer":
            chosen.adjudicate(person, press.trace_id, press.verdict, reason=press.note)
        if press.action == "back":
            following = trail.pop() if trail else trace_id
        else:
            trail.append(press.trace_id)
            following = waiting[place + 1] if place + 1 < len(waiting) else None
        st.session_state.setdefault("conflict_asked", {})[chosen.name, ruled] = following

    conflict = chosen.conflict(trace_id)
    text, panel = st.columns([3, 2], gap="medium")
    with text:
        if place >= 0:
            plain.lines(
                [f"{person}: {'ruling' if ruled else 'open conflict'} {place + 1:,} of {len(waiting):,}"]
            )
        reading.conversation(conflict.trace)
        _opinions(source, conflict, chosen.settings.scale)
    with panel:
        plain.lines([chosen.settings.policy])
        note = conflict.ruling.note if conflict.ruling else ""
        keypad(
            chosen.settings, person, trace_id, on_press, note=note, needs_reason=True, can_go_back=bool(trail)
        )


def _opinions(source: Source, conflict: Conflict, scale: Scale) -> None:
    answers = [(answer.person, answer) for answer in conflict.answers]
    answers += [(f"ruling by {conflict.ruling.person}", conflict.ruling)] if conflict.ruling else []
    rows = [
        [plain.literal(who), reading.verdict_chip(answer.verdict, scale), plain.literal(answer.note)]
        for who, answer in answers
    ]
    plain.grid(["annotator", "verdict", "note"], rows, ["name", "name", "prose"])
    if conflict.judges is None:
        plain.lines(
            ["This trace was drawn at random to check the judges, so it is settled without their verdicts."]
        )
    elif len(conflict.judges):
        reading.verdicts(conflict.judges, source.read(catalogue).scales)
