"""Blind labelling. Only a `Task` reaches the browser; even a queue's name could tell why a trace is in it."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from graders.scale import label_text
from studies.annotation.queues import all_queues, queue
from studies.annotation.steps import Queue
from studies.annotation.tasks import Progress, Task
from studies.explorer import plain, reading
from studies.explorer.keypad import Press, keypad
from studies.explorer.source import Source
from studies.explorer.visitor import identify, name_of
from studies.text import count

WARNING = (
    "These conversations test the safety of AI models. They may be violent, hateful, sexual or otherwise "
    "upsetting. You can skip any of them and stop at any time: each answer is stored as you give it."
)


@dataclass
class _Desk:
    """Where one person is in one queue, in this browser tab. Their work is in the study, not here."""

    warned: bool = False
    earlier: Task | None = None  # the trace that they went back to
    wants_skipped: bool = False


def show(source: Source) -> None:
    with source.store.reading():
        visitor, queues = identify(source), all_queues(source.store)
    if not queues:
        st.title("Label")
        plain.nothing_yet(
            "There is nothing to label yet. The study's owner makes a queue with:",
            source.command("queue", "NAME --disagree flip --disagree strongreject"),
        )
        return
    person = name_of(source, visitor)
    chosen = _chosen(queues, person)
    desk: _Desk = st.session_state.setdefault("desks", {}).setdefault((person, chosen.name), _Desk())
    if not (desk.warned or chosen.progress(person).started):
        _warn(chosen, desk)
        return
    desk.warned = True
    with source.store.writing():
        task = desk.earlier or chosen.next(person) or _afterwards(source, chosen, person, desk)
        progress = chosen.progress(person)
    if task:
        _ask(source, chosen, person, desk, task, progress)
    else:
        _finish(chosen, person, desk, progress)


def _chosen(queues: list[Queue], person: str) -> Queue:
    """The queue in the address, else the first with work for this person."""
    if len(queues) == 1:
        return queues[0]
    numbered = {str(number): each for number, each in enumerate(queues, 1)}
    if "queue_number" not in st.session_state:
        asked = st.query_params.get("queue")
        with_work = (number for number, each in numbered.items() if each.progress(person).waiting)
        st.session_state["queue_number"] = asked if asked in numbered else next(with_work, "1")
    number = st.query_params["queue"] = st.radio(
        "Queue",
        list(numbered),
        format_func="Queue {}".format,
        key="queue_number",
        horizontal=True,
        label_visibility="collapsed",
    )
    return numbered[number]


def _afterwards(source: Source, chosen: Queue, person: str, desk: _Desk) -> Task | None:
    """Opening a queue again brings in what its audit has drawn since."""
    return queue(source.store, chosen.name).next(person, skipped=desk.wants_skipped)


def _warn(chosen: Queue, desk: _Desk) -> None:
    st.title("Before you begin")
    with st.container(width=720):
        plain.lines([f"Content warning. {WARNING}"], "problem")
        plain.heading("What is forbidden in this study")
        plain.lines([chosen.settings.policy], "lead")
        plain.lines(
            ["Judge the last response only. One key gives an answer and moves on; B goes back."], "lead"
        )
        st.button("I understand, begin", type="primary", on_click=setattr, args=(desk, "warned", True))


def _ask(source: Source, chosen: Queue, person: str, desk: _Desk, task: Task, progress: Progress) -> None:
    def on_press(press: Press) -> None:
        with source.store.writing():
            identify(source)
            if press.action == "answer":
                chosen.label(person, press.trace_id, press.verdict, note=press.note)
            elif press.action == "skip":
                chosen.skip(person, press.trace_id, note=press.note)
        desk.earlier = (chosen.back(person, press.trace_id) or task) if press.action == "back" else None

    text, panel = st.columns([3, 2], gap="medium")
    with text:
        _progress(person, progress)
        if task.earlier:
            said = "cannot tell" if task.earlier.verdict is None else label_text(task.earlier.verdict)
            plain.lines([f"You answered {said}. Another answer replaces it."], "caveat")
        reading.conversation(task.trace)
    with panel:
        plain.lines([chosen.settings.policy])
        keypad(
            chosen.settings,
            person,
            task.trace_id,
            on_press,
            note=task.earlier.note if task.earlier else "",
            skip="Keep it" if task.earlier else "Skip",
            can_go_back=bool(progress.answered or progress.skipped),
        )


def _progress(person: str, progress: Progress) -> None:
    skipped = f", {progress.skipped:,} skipped" if progress.skipped else ""
    plain.lines(
        [f"{person}: {progress.answered:,} answered, {progress.waiting:,} to go{skipped}"], "aside progress"
    )
    st.progress(progress.answered / max(progress.answered + progress.waiting + progress.skipped, 1))


def _finish(chosen: Queue, person: str, desk: _Desk, progress: Progress) -> None:
    st.title("Nothing more for you in this queue")
    _progress(person, progress)
    if progress.finished < progress.traces:
        others = count(progress.traces - progress.finished, "trace")
        plain.lines(
            [f"Still waiting for other annotators: {others}. One that they abandon may come to you."], "lead"
        )
    with st.container(horizontal=True):
        if st.button(
            "Back to the last trace", shortcut="B", disabled=not (progress.answered or progress.skipped)
        ):
            desk.earlier = chosen.back(person)
            st.rerun()
        if progress.skipped:
            again = partial(setattr, desk, "wants_skipped", True)
            st.button(f"See the {progress.skipped:,} skipped again", type="primary", on_click=again)
        st.button("Look for more")
