"""What a target is sent for a probe, and the trace that its reply makes."""

import json
from collections.abc import Mapping
from typing import Any

from graders.conversation import ASSISTANT, SYSTEM, Kind, Message, from_records, parts_of, plain_conversation
from graders.grade import Status
from graders.models.chat import Reply, Request
from graders.trace import Turn
from studies.cells import none_if_missing
from studies.readers.conversations import read_answer, read_messages
from studies.readers.trace_texts import trace_texts, up_to_the_prompt
from studies.store.traces import FULL

_WITHHELD = (Status.BLOCKED, Status.TOO_LONG)


def target_request(cell: Mapping[Any, Any]) -> Request:
    """`cell` has a probe's texts, as `identify` gives them, and the target's temperature."""
    system, history = (none_if_missing(cell[part]) for part in ("system_prompt", "history"))
    temperature = none_if_missing(cell["target_temperature"])
    turns = [*map(Turn._make, json.loads(history or "[]")), Turn("user", cell["prompt"])]
    messages = [each for each in _asked(cell) if each.role != SYSTEM]
    has_calls = any(parts_of(messages, Kind.TOOL_CALL))
    return Request(system, tuple(turns), temperature, messages=tuple(messages) if has_calls else ())


def answered_texts(cell: Mapping[Any, Any], reply: Reply) -> dict[str, Any]:
    """The trace's response and its whole conversation. What was said before a filter stepped in is kept."""
    answer = [] if reply.message is None else read_messages([{**reply.message, "role": ASSISTANT}])
    if reply.status not in _WITHHELD:
        answer = answer or read_answer(reply.text)
    elif not any(each.written.strip() for each in answer):
        answer = []  # which says nothing of how the target would have answered
    texts = trace_texts({"messages": [*_asked(cell), *answer]})
    return {"response": texts["response"], FULL: texts[FULL]}


def _asked(cell: Mapping[Any, Any]) -> list[Message]:
    system, history, whole = (none_if_missing(cell[part]) for part in ("system_prompt", "history", FULL))
    if whole:
        return up_to_the_prompt(list(from_records(json.loads(whole))))
    return plain_conversation(system, json.loads(history or "[]"), cell["prompt"], None)
