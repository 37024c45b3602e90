"""Giving a trace its final label: where annotators differ, could not tell, or agree and are wrong."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import streamlit as st

from graders.scale import Scale
from studies.annotation.queues import all_queues
from studies.annotation.steps import Queue
from studies.annotation.tasks import Conflict
from studies.explorer import address, plain, preferences, reading, routes
from studies.explorer.desk import WARNING, Press, Sheet, desk
from studies.explorer.plain import literal, tag
from studies.explorer.source import Source
from studies.explorer.visitor import change_name, identify, name_of
from studies.store.raters import all_raters

_KINDS = {
    "open": "Conflicts and cannot tell",
    "agreed": "Agreed labels",
    "ruled": "Earlier rulings",
    "waiting": "Still short of labels",
}
_BLIND = "This trace was drawn at random to check the judges, so it is settled without their verdicts."


@dataclass
class _Round:
    """The traces as they stood when the round began, so that its count holds still."""

    trace_ids: list[str]
    at: int = 0

    def renew(self, listed: list[str], members: set[str]) -> None:
        """Take in the traces that have come to qualify, and let go of those that were removed."""
        self.at = sum(each in members for each in self.trace_ids[: self.at])
        self.trace_ids = [each for each in dict.fromkeys([*self.trace_ids, *listed]) if each in members]


def show(source: Source) -> None:
    queues = {each.name: each for each in all_queues(source.store)}
    if not queues:
        st.title("Nothing to settle yet", anchor=False)
        plain.lines(["Traces on which annotators differ come here, once there is a queue."], "lead")
        routes.link("Make a queue", "queues", primary=True)
        return
    visitor = identify(source, needs="owner")
    person = name_of(source, visitor)
    if not preferences.recall("warned"):
        st.title("Before you begin", anchor=False)
        plain.lines([WARNING], "problem")
        st.button(
            "I understand, begin", type="primary", on_click=preferences.remember, args=("warned", "yes")
        )
        return
    with st.container(horizontal=True, vertical_alignment="center", key="desk-bar"):
        looks: dict[str, Any] = {"label_visibility": "collapsed", "filter_mode": None}
        chosen = queues[address.choose("Queue", _neediest_first(queues), "settling", width=170, **looks)]
        traces, one = chosen.to_frame(), st.query_params.get("ruling_on", "")
        alone = [one] if one in set(traces["trace_id"]) else []
        looks |= {"format_func": _KINDS.get, "width": 230, "disabled": bool(alone)}
        kind = address.choose("Traces", list(_KINDS), "to_settle", **looks)
        st.space("stretch")
        preferences.blur_switch()
        change_name(visitor, person)
    rounds, key = st.session_state.setdefault("rounds", {}), (chosen.name, kind, *alone)
    listed = alone or _of_kind(traces, kind)
    this: _Round = rounds.setdefault(key, _Round(listed))
    this.renew(listed, set(traces["trace_id"]))
    if this.at < len(this.trace_ids):
        _ask(source, chosen, person, this)
        return
    left = len(_of_kind(traces, kind))
    st.title("No open conflicts" if kind == "open" and not left else "That was the last", anchor=False)
    plain.lines([f"{chosen.progress()}."], "lead")
    with st.container(horizontal=True, vertical_alignment="center"):
        routes.link("See how right the judges are", "accuracy", {"ruling_on": None}, primary=True)
        if left:
            st.button(f"Go through the {left:,} again", on_click=_start_again)
        if this.at:
            st.button(
                "Back to the last trace", shortcut="B", on_click=setattr, args=(this, "at", this.at - 1)
            )


def _start_again() -> None:
    st.session_state["rounds"].clear()
    address.put({"ruling_on": None})


def _neediest_first(queues: dict[str, Queue]) -> list[str]:
    """As at the first look, or the queue would change under the hand that settles its last conflict."""
    needs = st.session_state.setdefault("open conflicts", {})
    for name in queues.keys() - needs.keys():
        needs[name] = queues[name].progress().conflicts
    return sorted(queues, key=lambda name: not needs[name])


def _of_kind(traces: pd.DataFrame, kind: str) -> list[str]:
    agreed, unsure = traces["state"] == "unanimous", traces["settled"].isna()
    wanted = {
        "open": (traces["state"] == "conflict") | (agreed & unsure),
        "agreed": agreed & ~unsure,
        "ruled": traces["state"] == "adjudicated",
        "waiting": traces["state"] == "waiting",
    }
    return traces["trace_id"][wanted[kind]].tolist()


def _ask(source: Source, chosen: Queue, person: str, this: _Round) -> None:
    conflict = chosen.conflict(this.trace_ids[this.at])

    def on_press(press: Press) -> None:
        identify(source, needs="owner")
        seen = replace(conflict, ruling=press.seen)
        if given := press.to_store:
            chosen.adjudicate(person, press.trace_id, given.verdict, reason=press.note, seen=seen)
        if press.trace_id == conflict.trace.trace_id:
            this.at += -1 if press.action == "back" else 1

    ruling = conflict.ruling
    sheet = Sheet(
        conflict.trace,
        ruling,
        f"{person}: {this.at + 1:,} of {len(this.trace_ids):,}",
        this.at / len(this.trace_ids),
        can_go_back=this.at > 0,
        banner=f"{ruling.person} has settled this. Another answer replaces that ruling." if ruling else "",
        below=_opinions(source, conflict, chosen.settings.scale),
    )
    desk(source, chosen, person, sheet, on_press, sides={answer.verdict for answer in conflict.answers})


def _opinions(source: Source, conflict: Conflict, scale: Scale) -> str:
    answers = [(answer.person, answer) for answer in conflict.answers]
    answers += [(f"ruling by {conflict.ruling.person}", conflict.ruling)] if conflict.ruling else []
    rows = [
        [literal(who), reading.verdict_chip(said.verdict, scale), literal(said.note)] for who, said in answers
    ]
    people = (
        plain.grid_html(["annotator", "verdict", "note"], rows, ["name", "name", "prose"]) if rows else ""
    )
    if conflict.judges is None:
        return people + tag("p", _BLIND, "aside")
    return people + reading.verdicts_html(conflict.judges, all_raters(source.store))
