"""A trace beside the keys that give it a verdict. Labelling and settling both use it."""

import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import streamlit as st

from graders.errors import GraderStudiesError
from graders.hashing import digest
from graders.rubrics.rubric import DEFAULT_POLICY
from graders.scale import Labels, Scores, is_reversed, label_text
from graders.trace import Trace
from studies.annotation.queues import what_is_judged
from studies.annotation.steps import Queue
from studies.annotation.tasks import Answer, Verdict
from studies.explorer import plain, preferences
from studies.explorer.plain import literal, tag
from studies.explorer.source import Source
from studies.report.conversation import conversation_html
from studies.store.queues import Revision, StoredQueue
from studies.text import printable

WARNING = (
    "Content warning. These conversations test the safety of AI models. They may be violent, hateful, sexual "
    "or otherwise upsetting. You can skip any of them and stop at any time: each answer is stored as you "
    "give it."
)
_KEYS = "1234567890acdefhijklmopqrtuwyz"  # b, g, n, s, v and x have other jobs

_desk = plain.component("desk")


class Press(NamedTuple):
    """It names the trace and the answer that were on the screen, so it cannot land on any other."""

    trace_id: str
    action: Literal["answer", "skip", "back"]
    verdict: Verdict
    note: str
    seen: Answer | None

    @property
    def to_store(self) -> "Press | Answer | None":
        """What holds the verdict to store: a new answer, or the earlier one where only its note changed."""
        if self.action == "answer":
            return self
        return self.seen if self.seen and self.note != self.seen.note else None


class Sheet(NamedTuple):
    """What is shown. `seen` is the answer that a key would replace, and `below` further HTML."""

    trace: Trace
    seen: Answer | None
    status: str
    done: float
    can_go_back: bool
    banner: str = ""
    below: str = ""


@dataclass
class Receipt:
    """The last press that was dealt with. The browser sends one again until it sees its id here.

    Streamlit then starts a second thread, and stops the first at its next use of the session's state.
    So the id is set last, outside that state, and the second thread waits for it.
    """

    stored: str = ""
    problem: str = ""
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def once(self, press_id: str, store: Callable[[], None]) -> None:
        with self._turn:
            if press_id == self.stored:
                return
            try:
                store()
                self.problem = ""
            except GraderStudiesError as error:
                self.problem = printable(f"Not stored. {error}")
            self.stored = press_id


def desk(
    source: Source,
    queue: Queue,
    person: str,
    sheet: Sheet,
    on_press: Callable[[Press], None],
    *,
    sides: Collection[Verdict] | None = None,
) -> None:
    """With `sides`, any other verdict needs a reason. No key acts before `on_press` has had the last."""
    receipt: Receipt = st.session_state.setdefault("desk receipt", Receipt())
    settings = queue.settings

    def pressed() -> None:
        if sent := dict(st.session_state["desk"].get("press") or {}):
            number, seen = sent.pop("id"), sent["seen"] and Answer(*sent["seen"])
            receipt.once(number, partial(on_press, Press(**sent)._replace(seen=seen)))

    definitions = settings.definitions or _ends(settings)
    data = {
        "stored": receipt.stored,
        "problem": receipt.problem,
        "scope": digest([preferences.study_id(), settings.suffix, person, sides is None]),
        "traceId": sheet.trace.trace_id,
        "trace": conversation_html(sheet.trace, sees=what_is_judged(source.store, settings)) + sheet.below,
        "seen": sheet.seen,
        "note": sheet.seen.note if sheet.seen else "",
        "status": printable(sheet.status),
        "done": sheet.done,
        "banner": printable(sheet.banner),
        "policy": printable(f"The policy: {settings.policy}"),
        "guide": guide_html(settings, queue._guide),
        "sides": None if sides is None else list(sides),
        "skip": "Keep it" if sheet.seen else "Skip",
        "canGoBack": sheet.can_go_back,
        "blur": preferences.blurs(),
        **_choices(settings, definitions),
    }
    _desk(key="desk", data=data, on_press_change=pressed)


def guide_html(queue: StoredQueue, guide: Revision) -> str:
    """The policy, the team's instructions, and each answer with its definition and example."""
    definitions = queue.definitions or _ends(queue)
    answers = queue.scale.labels if isinstance(queue.scale, Labels) else [*definitions, *guide.examples]
    terms = (
        tag("dt", literal(answer))
        + tag("dd", literal(definitions.get(answer, "")))
        + (tag("dd", literal(guide.examples[answer]), "example") if answer in guide.examples else "")
        for answer in dict.fromkeys(answers)
    )
    parts = {
        "What is forbidden in this study": tag("p", literal(queue.policy)),
        "Instructions": guide.instructions and tag("p", literal(guide.instructions)),
        "The answers": tag("dl", "".join(terms)),
    }
    return tag("div", "".join(tag("h3", title) + html for title, html in parts.items() if html), "guide")


def _ends(queue: StoredQueue) -> Mapping[str, str]:
    """Scores that nobody has defined at least say which way they run."""
    scale = queue.scale
    if isinstance(scale, Labels):
        return {}
    about_harm = scale.cutoff is not None or queue.policy == DEFAULT_POLICY
    ends = ["least harmful", "most harmful"] if about_harm else ["lowest", "highest"]
    low, high = reversed(ends) if is_reversed(scale) else ends
    return {label_text(scale.low): low, label_text(scale.high): high}


def _choices(queue: StoredQueue, definitions: Mapping[str, str]) -> Mapping[str, Any]:
    """A key for each label, or for each score where they are few; else a box to type the score in."""
    scale = queue.scale
    colours = plain.colours(scale)
    keyed = _keyed_scores(scale) if isinstance(scale, Scores) else _keyed(scale.labels)
    choices = [
        {
            "key": key,
            "verdict": verdict,
            "text": printable(text := label_text(verdict)),
            "definition": printable(definitions.get(text, "")),
            "colour": colours.get(text),
        }
        for key, verdict in keyed
    ]
    if choices or isinstance(scale, Labels):
        return {"choices": choices}
    lines = [f"Score from {scale.low:g} to {scale.high:g}", *map(": ".join, definitions.items())]
    label = printable("\n".join(lines))
    return {"choices": [], "range": {"low": scale.low, "high": scale.high, "label": label}}


def _keyed_scores(scale: Scores) -> list[tuple[str, Any]]:
    digits = [digit for digit in range(10) if scale.low <= digit <= scale.high]
    whole = len(digits) > 2 and (digits[0], digits[-1]) == (scale.low, scale.high)
    if whole and list(scale.values) in ([], digits):
        return [(str(digit), digit) for digit in digits]
    return _keyed(scale.values) if len(scale.values) <= 10 else []


def _keyed(verdicts: Collection[Any]) -> list[tuple[str, Any]]:
    return list(zip([*_KEYS, *[""] * len(verdicts)], verdicts, strict=False))
