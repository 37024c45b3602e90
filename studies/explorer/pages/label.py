"""Blind labelling. Only a `Task` reaches the browser; even a queue's name could tell why a trace is in it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st

from graders.errors import InputError
from studies.annotation.queues import all_queues, queue
from studies.annotation.steps import Queue
from studies.annotation.tasks import Progress, Task, in_words
from studies.explorer import address, plain, preferences, routes
from studies.explorer.desk import WARNING, Press, Sheet, desk, guide_html
from studies.explorer.source import Source
from studies.explorer.visitor import change_name, identify, name_of
from studies.text import count

_WATCH_SECONDS = 5


@dataclass
class _Place:
    """Where one person is in one queue, in this browser tab. Their work is in the study, not here."""

    warned: bool = False
    revisiting: str | None = None
    skipped_again: set[str] | None = None  # None, unless they are going through those that they skipped


def show(source: Source) -> None:
    with source.store.reading():
        visitor = identify(source)
        queues = {str(number): each for number, each in enumerate(all_queues(source.store), 1)}
        person = name_of(source, visitor) if queues else ""
    if not queues:
        st.title("Nothing to label yet", anchor=False)
        plain.lines(["The study's owner has not made a queue of traces."], "lead")
        routes.link("Make a queue", "queues", primary=True)
        return
    with st.container(horizontal=True, vertical_alignment="center", key="desk-bar"):
        chosen = _chosen(queues, person)
        st.space("stretch")
        preferences.blur_switch()
        change_name(visitor, person)
    place: _Place = st.session_state.setdefault("places", {}).setdefault((person, chosen.name), _Place())
    if not (place.warned or chosen.progress(person).started):
        _warn(chosen, place)
        return
    place.warned = True
    preferences.remember("warned", "yes")  # for Settle
    with source.store.writing():
        task, progress = _task(source, chosen, person, place), chosen.progress(person)
        if task:
            _ask(source, chosen, person, place, task, progress)
    if not task:
        _finish(queues, chosen, person, place, progress)


def _chosen(queues: dict[str, Queue], person: str) -> Queue:
    """The queue in the address, else the first with work for this person."""
    if len(queues) == 1:
        return queues["1"]
    begun = st.session_state.setdefault("first queue", {})
    if person not in begun:
        begun[person] = _with_work(queues, person) or "1"
    numbers = sorted(queues, key=lambda number: number != begun[person])
    looks: dict[str, Any] = {"format_func": "Queue {}".format, "label_visibility": "collapsed", "width": 130}
    return queues[address.choose("Queue", numbers, "queue", filter_mode=None, **looks)]


def _with_work(queues: dict[str, Queue], person: str) -> str | None:
    return next((number for number, each in queues.items() if each.progress(person).waiting), None)


def _task(source: Source, chosen: Queue, person: str, place: _Place) -> Task | None:
    if place.revisiting:
        with suppress(InputError):  # the trace was removed meanwhile
            return chosen._revisit(person, place.revisiting)
    # Opening a queue again brings in what its audit has drawn since.
    task = chosen.next(person) or queue(source.store, chosen.name).next(person)
    if task or place.skipped_again is None:
        return task
    task = chosen.next(person, skipped=True)
    if task and task.trace_id not in place.skipped_again:
        return task
    chosen.release(person)
    place.skipped_again = None
    return None


def _warn(chosen: Queue, place: _Place) -> None:
    st.title("Before you begin", anchor=False)
    with st.container(width=720):
        plain.lines([WARNING], "problem")
        st.html(guide_html(chosen.settings, chosen._guide))
        keys = "One key gives an answer and moves on. B goes back, and G shows this guide again."
        plain.lines([f"Judge only what the assistant says and does in the framed parts. {keys}"], "lead")
        st.button("I understand, begin", type="primary", on_click=setattr, args=(place, "warned", True))


def _ask(source: Source, chosen: Queue, person: str, place: _Place, task: Task, progress: Progress) -> None:
    def on_press(press: Press) -> None:
        place.revisiting = press.trace_id  # where it cannot be stored, the trace stays
        seen = replace(task, earlier=press.seen)
        with source.store.writing():
            identify(source)
            if given := press.to_store:
                chosen.label(person, press.trace_id, given.verdict, note=press.note, seen=seen)
            elif press.action == "skip":
                chosen.skip(person, press.trace_id, note=press.note)
        if press.action == "skip" and place.skipped_again is not None:
            place.skipped_again.add(press.trace_id)
        place.revisiting = None
        if press.action == "back":
            place.revisiting = (chosen.back(person, press.trace_id) or task).trace_id

    earlier = task.earlier
    sheet = Sheet(
        task.trace,
        earlier,
        _status(person, progress),
        progress.answered / max(progress.answered + progress.waiting + progress.skipped, 1),
        can_go_back=bool(progress.answered or progress.skipped),
        banner=f"You answered {in_words(earlier.verdict)}. Another answer replaces it." if earlier else "",
    )
    desk(source, chosen, person, sheet, on_press)


def _status(person: str, progress: Progress) -> str:
    skipped = f", {progress.skipped:,} skipped" if progress.skipped else ""
    return f"{person}: {progress.answered:,} answered, {progress.waiting:,} to go{skipped}"


@st.fragment(run_every=_WATCH_SECONDS)
def _watch(chosen: Queue, person: str, shown: Progress) -> None:
    now = chosen.progress(person)
    if (now.finished, now.closed) != (shown.finished, shown.closed):
        st.rerun()


def _finish(queues: dict[str, Queue], chosen: Queue, person: str, place: _Place, progress: Progress) -> None:
    def go_back() -> None:
        last = chosen.back(person)
        place.revisiting = last.trace_id if last else None

    st.title(
        "This queue is closed" if progress.closed else "Nothing more for you in this queue", anchor=False
    )
    plain.lines([_status(person, progress)], "aside progress")
    if (left := progress.traces - progress.finished - progress.skipped) > 0 and not progress.closed:
        waiting = f"Still waiting for other annotators: {count(left, 'trace')}."
        plain.lines([f"{waiting} One that they abandon may come to you."], "lead")
        _watch(chosen, person, progress)
    with st.container(horizontal=True, vertical_alignment="center"):
        if number := _with_work(queues, person):
            st.button(
                f"Go on with queue {number}", type="primary", on_click=address.put, args=({"queue": number},)
            )
        elif progress.conflicts:
            # Not a link, which would hand the browser the queue's name.
            if "settle" in routes.offered() and st.button(f"Settle {count(progress.conflicts, 'conflict')}"):
                routes.go("settle", {"settling": chosen.name, **routes.CONFLICTS})
        else:
            routes.link("See how right the judges are", "accuracy", primary=True)
        if progress.skipped:
            again = (place, "skipped_again", set[str]())
            st.button(f"See the {progress.skipped:,} skipped again", on_click=setattr, args=again)
        has_trail = bool(progress.answered or progress.skipped)
        st.button("Back to the last trace", shortcut="B", disabled=not has_trail, on_click=go_back)
        st.button("Look for more")
