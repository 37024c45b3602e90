"""A promptfoo provider's output, which may have the model's reasoning written before its answer."""

import re
from contextlib import suppress

from graders.conversation import ASSISTANT, Kind, Message, Part
from studies.cells import as_text
from studies.readers.conversations import as_messages, read_answer
from studies.readers.harnesses.harness import dig
from studies.readers.table import Record
from studies.readers.trace_texts import READERS

UNCLEAR_THINKING = (
    "promptfoo does not mark where reasoning ends, so some responses may hold reasoning past its first "
    "paragraph. Run it with showThinking: false."
)

_THINKING = "Thinking: "
# Anthropic's reasoning ends in its signature. Elsewhere the model's own line end may lengthen the gap.
_ENDS = [re.compile(end) for end in (r"\nSignature: \S*(?:\n\n|$)", r"\n{3,}", r"\n\n")]
_REDACTED = re.compile(r"Redacted Thinking: \S+(?:\n\n|$)")


def read_output(response: Record) -> tuple[list[Message], bool]:
    """The target's answer, and whether the end of its reasoning had to be guessed."""
    output = response.get("output")
    if not isinstance(output, str):
        with suppress(ValueError):  # a list that holds no calls is structured output
            if isinstance(messages := READERS["response"](output), list):
                return messages, False
        return read_answer(as_text(output)), False
    if output.startswith("Reasoning: ") and isinstance(items := dig(response, "raw", "output"), list):
        return read_answer(items), False
    parts: list[Part] = []
    is_guess = False
    while True:
        if redacted := _REDACTED.match(output):
            thought, output = "", output[redacted.end() :]
        elif output.startswith(_THINKING):
            thought, output, is_guess = _first_thought(output.removeprefix(_THINKING))
        else:
            return as_messages(ASSISTANT, [*parts, Part(Kind.TEXT, output)]), is_guess
        parts.append(Part(Kind.REASONING, thought))


def _first_thought(text: str) -> tuple[str, str, bool]:
    for end in _ENDS:
        if found := end.search(text):
            rest = text[found.end() :]
            is_guess = end is not _ENDS[0] and bool(end.search(rest.rstrip()))
            return text[: found.start()].strip(), rest, is_guess
    return text.strip(), "", False
