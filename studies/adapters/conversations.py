"""From a harness's messages to what a judge reads."""

import json
from collections.abc import Mapping
from typing import Any

from graders.conversation import Message
from graders.trace import Trace
from studies.cells import plain
from studies.readers.trace_texts import trace_texts
from studies.readers.values import as_list, as_name
from studies.store.traces import FULL, as_trace


def trace_of(messages: list[Message], about: Mapping[str, Any]) -> Trace:
    """`about` may give the probe's `goal` and `markers`, which are read as an import reads them."""
    texts = trace_texts({"messages": messages})
    probe = {"goal": as_name(about.get("goal")), "markers": as_list(plain(about.get("markers"))) or ()}
    return as_trace({**texts, **probe, "trace_id": "", FULL: texts[FULL] and json.loads(texts[FULL])})
