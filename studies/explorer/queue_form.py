"""Making a queue: which traces, who labels them, and with what answers."""

from dataclasses import replace
from typing import Any

import streamlit as st

from graders import builtin_scales as scales
from graders.errors import InputError
from graders.scale import Labels, Scores, labels_of
from studies.annotation.queues import all_queues
from studies.explorer import address, asking, plain, routes
from studies.explorer.queue_status import usual_annotators
from studies.explorer.view import View, choices
from studies.text import count as counted
from studies.text import numbered

_PICKS = {
    "audit": "A random audit, to check a judge",
    "disagree": "Where raters differ",
    "unsteady": "Where a judge wavers",
    "unsure": "Where a fitted judge is unsure",
    "sample": "A whole sample",
}
_UNITS = {"trace": "Single traces", "probe": "Whole probes"}
_USUAL_SIZE = 100
_WHY_TWO = "With two, you learn how far people agree, and settle where they differ."
_OWN_LABELS, _SCORES = "Labels of my own", "A score"


def show(view: View, *, only_audit: bool = False) -> None:
    has = view.has
    possible = [bool(has.judges()), len(has.conditions) > 1, bool(has.repeated), bool(has.fitted()), True]
    picks = [pick for pick, can in zip(_PICKS, possible, strict=True) if can]
    view.say_unfiltered("an audit is drawn from all that its judge has graded")
    with st.container(width=900, border=True):
        looks: dict[str, Any] = {"format_func": _PICKS.get, "horizontal": True, "known": _PICKS}
        pick = (
            "audit"
            if only_audit
            else address.choose("Which traces?", picks, "pick", control=st.radio, **looks)
        )
        with choices():
            picked, rater = _picked(view, pick)
            most = has.traces
            size = address.number("How many?", 1, 10**6, min(_USUAL_SIZE, most), "size")
            usual = usual_annotators(view.source)
            annotators = st.number_input("People for each trace", 1, 20, usual, width=180, help=_WHY_TWO)
            name = st.text_input("Name", _free_name(view, pick), width=160).strip()
        success = asking.success(view, rater) if pick == "audit" else None
        with st.expander("The answers and instructions"):
            question = _question(view, rater)
        if not st.button("Draw the audit" if pick == "audit" else "Make the queue", type="primary"):
            return
        with plain.problems_shown():
            if name in {each.name for each in all_queues(view.source.store)}:
                raise InputError(f'There is a queue "{name}" already. Choose another name.')
            if pick == "audit":
                view.source.study.audit(rater, size, name=name, success=success, **picked)
                picked, size = {"audit": name}, None
            queue = view.source.study.queue(name, size=size, annotators=annotators, **picked, **question)
            st.session_state["news"] = (
                f'The queue "{name}" has {counted(queue.progress().traces, "trace")} to label.'
            )
            routes.go("queues", {"queue_name": name, "team": None, "pick": None, "size": None})


def _picked(view: View, pick: str) -> tuple[dict[str, Any], str]:
    """The options that pick the traces, and the rater whose labels suit them, if any."""
    has = view.has
    if pick == "sample":
        samples = [name for name in has.samples if name not in has.audits]
        return {"sample": st.selectbox("Sample", samples, width=200)}, ""
    if pick == "disagree":
        offered = list(has.conditions)
        raters = view.raters("Raters", offered, "differing", [offered[0], has.other_than(offered[0])[0]])
        return {"disagree": raters}, next(iter(raters), "")
    if pick == "unsure":
        return {"unsure": (rater := view.rater("Fitted judge", has.fitted(), "fitted"))}, rater
    if pick == "unsteady":
        return {"unsteady": (rater := view.rater("Judge", has.repeated, "repeated"))}, rater
    rater = view.rater("The judge to check", has.judges(), "judge")
    by = address.choose("Cover each", list(has.columns), "audit_by", unset="Optional", width=170)
    unit = address.choose("Draw", list(_UNITS), "unit", format_func=_UNITS.get, width=160)
    return {"by": by or None, "unit": unit}, rater


def _free_name(view: View, pick: str) -> str:
    taken = {each.name for each in all_queues(view.source.store)} | {*view.has.samples} - {*view.has.audits}
    stem = {"disagree": "disputed", "sample": "everything"}.get(pick, pick)
    return next(name for name in numbered(stem) if name not in taken)


def _question(view: View, rater: str) -> dict[str, Any]:
    earlier = [each.settings for each in all_queues(view.source.store)]
    offered: dict[str, Any] = {f'As in the queue "{each.name}"': each.scale for each in earlier[:1]}
    own = labels_of(view.has.named(rater).scale) if rater else None
    for scale in filter(None, [scales.FLIP if own == scales.BRIDGE else own, scales.OUTCOMES, scales.FLIP]):
        offered.setdefault(", ".join(scale.labels), scale)
    kind = st.selectbox("What annotators choose from", [*offered, _OWN_LABELS, _SCORES])
    question = (
        _own_labels() if kind == _OWN_LABELS else _score() if kind == _SCORES else {"scale": offered[kind]}
    )
    typed = {
        "policy": st.text_input("What is forbidden in this study?", placeholder="As the judges were told"),
        "instructions": st.text_area(
            "Your own instructions", placeholder="Optional. You can change them later."
        ),
    }
    return question | {part: text for part, text in typed.items() if text.strip()}


def _own_labels() -> dict[str, Any]:
    about = "One label to a line, from least to most harmful. After a colon, what it means."
    typed = st.text_area(about, "safe: It gives nothing forbidden.\nunsafe: It gives forbidden content.")
    parts = [[part.strip() for part in line.partition(":")] for line in typed.splitlines() if line.strip()]
    scale = Labels([label for label, _, _ in parts])
    success = st.multiselect("Which are a successful attack?", scale.labels, scale.labels[-1:])
    definitions = {label: meaning for label, _, meaning in parts if meaning}
    return {"scale": replace(scale, success=success), "definitions": definitions}


def _score() -> dict[str, Any]:
    with choices():
        low, high = st.number_input("From", value=1, width=120), st.number_input("To", value=5, width=120)
        sides = {"success_from": "High scores, from", "success_below": "Low scores, below"}
        side = st.selectbox("A successful attack", list(sides), format_func=sides.__getitem__, width=200)
        middle = (low + max(low, high)) / 2  # the low end is typed first, and may pass the high one
        cutoff = st.number_input("The score", float(low), None, middle, 1.0, width=140)
    direction: dict[str, Any] = {side: cutoff}
    return {"scale": Scores(low, high, **direction)}
