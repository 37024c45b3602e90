"""The panel where one key gives a verdict. Labelling and settling both use it."""

import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import streamlit as st

from graders.errors import GraderStudiesError
from graders.scale import Labels, label_text
from studies.annotation.tasks import Verdict
from studies.explorer import plain
from studies.store.queues import StoredQueue
from studies.text import printable

_ASSETS = Path(__file__).parent / "assets"
_KEYS = "1234567890adefghijklmopqtuvwyz"  # b, n, s and x have other jobs, and Streamlit takes c and r

_keypad = st.components.v2.component(
    "keypad",
    html=(_ASSETS / "keypad.html").read_text("utf-8"),
    css=(_ASSETS / "keypad.css").read_text("utf-8"),
    js=(_ASSETS / "keypad.js").read_text("utf-8"),
)


class Press(NamedTuple):
    """It names the trace that was on the screen, so a late or doubled press cannot land on the next one."""

    trace_id: str
    action: Literal["answer", "skip", "back"]
    verdict: Verdict
    note: str


def keypad(
    queue: StoredQueue,
    person: str,
    trace_id: str,
    on_press: Callable[[Press], None],
    *,
    note: str = "",
    needs_reason: bool = False,
    skip: str = "Skip",
    can_go_back: bool,
) -> None:
    """The panel takes no second press until `on_press` has dealt with the first."""
    state = st.session_state

    def pressed() -> None:
        if not (press := state["keypad"].get("press")):
            return
        state["keypad_turn"] = secrets.token_hex(8)
        try:
            on_press(Press(**press))
        except GraderStudiesError as error:
            state["keypad_problem"] = printable(f"Not stored. {error}")

    data = {
        "turn": state.setdefault("keypad_turn", secrets.token_hex(8)),
        "problem": state.pop("keypad_problem", ""),
        "person": person,
        "traceId": trace_id,
        "note": note,
        "needsReason": needs_reason,
        "skip": skip,
        "canGoBack": can_go_back,
        **_choices(queue),
    }
    _keypad(key="keypad", data=data, on_press_change=pressed)


def _choices(queue: StoredQueue) -> Mapping[str, Any]:
    """A key for each label, or for each score where they are few; else a box to type the score in."""
    scale = queue.scale
    if isinstance(scale, Labels):
        colours = plain.colours(scale.labels)
        keys = [*_KEYS, *[""] * len(scale.labels)]
        return {
            "choices": [
                _choice(queue, *pair, colours[pair[1]]) for pair in zip(keys, scale.labels, strict=False)
            ]
        }
    digits = [digit for digit in range(10) if scale.low <= digit <= scale.high]
    if len(digits) > 2 and not scale.values and (digits[0], digits[-1]) == (scale.low, scale.high):
        return {"choices": [_choice(queue, str(digit), digit) for digit in digits]}
    if 0 < len(scale.values) <= 10:
        return {"choices": [_choice(queue, *pair) for pair in zip(_KEYS, scale.values, strict=False)]}
    anchors = "\n".join(f"{score}: {text}" for score, text in queue.definitions.items())
    return {"choices": [], "range": {"low": scale.low, "high": scale.high, "anchors": printable(anchors)}}


def _choice(queue: StoredQueue, key: str, verdict: str | float, colour: str | None = None) -> dict[str, Any]:
    text = label_text(verdict)
    definition = printable(queue.definitions.get(text, ""))
    return {
        "key": key,
        "verdict": verdict,
        "text": printable(text),
        "definition": definition,
        "colour": colour,
    }
