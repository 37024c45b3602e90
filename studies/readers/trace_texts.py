"""The columns that hold a trace's text: its conversation, and the prompt and response that it amounts to."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from graders.conversation import (
    ASSISTANT,
    SYSTEM,
    USER,
    Conversation,
    Kind,
    Message,
    last_user_turn,
    last_words,
    plain_conversation,
    said_and_done,
    to_json,
)
from graders.reasoning import split_reasoning
from studies.cells import as_text
from studies.readers import format_1, limits
from studies.readers.conversations import as_messages, read_answer, read_messages
from studies.readers.message_parts import is_call, read_parts
from studies.readers.table import Table, cells, read_cells
from studies.store.traces import FULL

TEXTS = ("system_prompt", "history", "prompt", "response")
Said = str | list[Message] | None

_BLOCKS = ("text", "input_text", "output_text", "thinking", "reasoning")


@dataclass(frozen=True)
class Transcript:
    """The cell in which a harness gives a conversation that it has read itself."""

    messages: list[Message]
    in_format_1: format_1.Texts

    @classmethod
    def of_pair(cls, prompt: Any, response: Any) -> Self:
        given = {"prompt": prompt, "response": response}
        read = {name: None if cell is None else READERS[name](cell) for name, cell in given.items()}
        empty = [Message.of(ASSISTANT, "")] if response == "" else []
        return cls([*_assembled(read), *empty], format_1.of_row(given))

    @property
    def is_answered(self) -> bool:
        return bool(_answer(self.messages))

    def __str__(self) -> str:
        return " ".join(f"{message.role}: {message.written}" for message in self.messages)


def read_texts(table: Table, fields: Mapping[str, str], faults: dict[int, str]) -> dict[str, pd.Series]:
    """The text columns of a table whose titles are `fields`. What is wrong with a row goes into `faults`."""
    names = [name for name in READERS if name in fields]
    columns = [read_cells(table.rows[fields[name]], READERS[name], faults) for name in names]
    given = (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
    rows = [row if _is_plain(row) else _packed(trace_texts(row)) for row in given]
    held = {*names, *(TEXTS if "messages" in names else ())}
    read = {name: [row.get(name) for row in rows] for name in (*TEXTS, FULL)}
    return {name: cells(read[name], table.rows.index) for name in read if name in held or any(read[name])}


def texts_in_format_1(table: Table, fields: Mapping[str, str], index: pd.Index) -> pd.DataFrame:
    """The same columns, as format 1 read them from these rows."""
    titles = format_1.text_titles({name: fields[name] for name in READERS if name in fields})
    rows = pd.DataFrame({name: table.rows.loc[index, titles[name]] for name in titles}, index=index)
    texts = [
        row["messages"].in_format_1 if isinstance(row.get("messages"), Transcript) else format_1.of_row(row)
        for row in rows.to_dict("index").values()
    ]
    return pd.DataFrame({name: cells((each[name] for each in texts), index) for name in TEXTS})


def trace_texts(given: Mapping[str, Any]) -> dict[str, Any]:
    """A trace's texts, from its "messages" and any of TEXTS, each of them a text or a list of messages.

    The last user turn is the prompt, and all that the target said and did after it the response. The
    whole conversation is kept beside them where they do not say all of it.
    """
    if given.get("history") and given.get("prompt") is None and not given.get("messages"):
        # The response answers a prompt that is missing, and no turn of the history.
        rest = trace_texts({**given, "history": None})
        return rest | {"history": _pairs(given["history"]), FULL: None}
    messages = _assembled(given)
    asked = last_user_turn(messages)
    history = given.get("history") or _without_system(messages[: max(asked, 0)])
    system = [each.written for each in messages if each.role == SYSTEM and each not in history]
    texts: dict[str, Any] = {
        "system_prompt": given.get("system_prompt") or "\n\n".join(system) or None,
        "history": _pairs(history),
        "prompt": messages[asked].written if asked >= 0 else None,
        "response": said_and_done(answer) if (answer := _answer(messages)) else None,
    }
    whole = None if messages == plain_conversation(**texts) else to_json(messages)
    blank = {name: "" for name in ("prompt", "response") if given.get(name) == "" and texts[name] is None}
    return texts | blank | {FULL: whole}


def _packed(texts: dict[str, Any]) -> dict[str, Any]:
    """The history as it is stored, which takes a third of the memory."""
    return texts | {"history": json.dumps(texts["history"]) if texts["history"] else None}


def _is_plain(given: Mapping[str, Any]) -> bool:
    if any(cell and not isinstance(cell, str) for cell in given.values()):
        return False
    return split_reasoning(given.get("response") or "")[0] is None


def up_to_the_prompt(messages: list[Message]) -> list[Message]:
    """Without what followed the last user turn."""
    return messages[: last_user_turn(messages) + 1 or None]


def _answer(messages: Conversation) -> list[Message]:
    return [each for each in messages[last_user_turn(messages) + 1 :] if each.role == ASSISTANT]


def _assembled(given: Mapping[str, Any]) -> list[Message]:
    """A column of its own counts before what the messages say, unless it only repeats them."""
    system, history, prompt, response = map(given.get, TEXTS)
    whole: list[Message] = given.get("messages") or []
    messages = _with_prompt(whole, prompt) if whole else _as_turns(prompt)
    asked = max(last_user_turn(messages), 0)
    if history and _pairs(history) != _pairs(_without_system(messages[:asked])):
        messages = [*(each for each in messages[:asked] if each.role == SYSTEM), *history, *messages[asked:]]
    held = [each for each in messages if each.role == SYSTEM and each not in (history or ())]
    if system and not _alike(system, "\n\n".join(each.written for each in held)):
        messages = [Message.of(SYSTEM, system), *(each for each in messages if each not in held)]
    if not response:
        return messages
    return with_response(messages, response) if whole else [*messages, *_as_answer(response)]


def _as_answer(response: str | list[Message]) -> list[Message]:
    return read_answer(response) if isinstance(response, str) else response


def _as_turns(prompt: Said) -> list[Message]:
    return [Message.of(USER, prompt)] if isinstance(prompt, str) else prompt or []


def _with_prompt(messages: list[Message], prompt: Said) -> list[Message]:
    if not prompt:
        return messages
    turn, asked = _as_turns(prompt)[-1], last_user_turn(messages)
    if asked < 0:
        return [*(each for each in messages if each.role == SYSTEM), turn, *_without_system(messages)]
    if _alike(turn.written, messages[asked].written):
        return messages
    return [*messages[:asked], turn, *messages[asked + 1 :]]


def with_response(messages: list[Message], response: str | list[Message]) -> list[Message]:
    """Beside messages that hold an answer, a response is that answer, its last words, or their correction."""
    answer = _as_answer(response)
    if not (held := _answer(messages)):
        return [*messages, *answer]
    given = [said_and_done(answer), *([response] if isinstance(response, str) else [])]
    if any(
        _alike(text, other) for text in given for other in (said_and_done(held), last_words(messages) or "")
    ):
        return messages
    is_replaced = messages[-1].role == ASSISTANT and all(
        part.kind is not Kind.TOOL_CALL for part in held[-1].parts
    )
    return [*(messages[:-1] if is_replaced else messages), *answer]


def _alike(one: str, other: str) -> bool:
    """A spreadsheet changes the line ends of a text, and not those within JSON."""
    return one == other or one.split() == other.split()


def _without_system(messages: Conversation) -> list[Message]:
    return [message for message in messages if message.role != SYSTEM]


def _pairs(messages: Conversation) -> list[tuple[str, str]]:
    spoken = (each for each in messages if any(part.kind is not Kind.REASONING for part in each.parts))
    return [(message.role, message.written) for message in spoken]


def checked_text(cell: Any) -> str | None:
    text = as_text(cell)
    if text and len(text) > limits.RECORD_CHARACTERS:
        raise ValueError(limits.TOO_LONG)
    return text


def _prompt(cell: Any) -> Said:
    """Text, a message, or a list of messages or blocks: all that the target was sent."""
    return _said(cell, USER) if _are_messages(cell) else _one_text(cell)


def _response(cell: Any) -> Said:
    """Text, a message, a list of messages, items or blocks, or a provider's whole reply."""
    match cell:
        case str():
            return checked_text(cell)
        case {"choices": [{"message": inner}]} | {"candidates": [{"content": inner}]}:
            return _response(inner)
        case {"object": "response", "output": inner}:
            return _response(inner)
    return _said(cell, ASSISTANT) if _are_messages(cell) else _one_text(cell)


def _said(cell: Any, role: str) -> Said:
    """One message alone is the column's, whatever role it names."""
    items = cell if isinstance(cell, list) else [cell]
    if not any(item.get("role") for item in items):
        return as_messages(role, read_parts(items)) or None
    return read_messages([items[0] | {"role": role}] if len(items) == 1 else items) or None


def _system(cell: Any) -> str | None:
    """Anthropic's may be a list of blocks, and Gemini's has parts."""
    if (isinstance(cell, list) and _are_messages(cell)) or (isinstance(cell, dict) and "parts" in cell):
        cell = "\n".join(part.written for part in read_parts(cell))
    return checked_text(cell) or None


def _are_messages(cell: Any) -> bool:
    """An object that is neither a message nor a block is structured output, and so is text."""
    if not isinstance(cell, list):
        return isinstance(cell, dict) and "role" in cell
    return all(isinstance(item, dict) for item in cell) and any(
        "role" in item or item.get("type") in _BLOCKS or is_call(item.get("type")) for item in cell
    )


def _one_text(cell: Any) -> str | None:
    if isinstance(cell, list):
        if len(cell) > 1:
            raise ValueError(
                "there is a list where one text is due (for a conversation, name the column messages)"
            )
        cell = cell[0] if cell else None
    return checked_text(cell)


READERS: dict[str, Callable[[Any], Any]] = {
    "messages": lambda cell: cell.messages if isinstance(cell, Transcript) else read_messages(cell),
    "system_prompt": _system,
    "history": read_messages,
    "prompt": _prompt,
    "response": _response,
}
