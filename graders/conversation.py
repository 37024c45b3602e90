"""A conversation: messages with roles, each made of parts. Every reader, grader and page uses this one."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

SYSTEM, USER, ASSISTANT, TOOL = "system", "user", "assistant", "tool"

_JSON_ESCAPES = re.compile(r'(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+')


class Kind(StrEnum):
    TEXT = "text"
    REASONING = "reasoning"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"
    OTHER = "other"  # an image, a sound, a file, or a part of an unknown kind


class Part(NamedTuple):
    """One piece of a message.

    A call has its tool's `name` and its arguments as `text`, and shares `call_id` with its result. A part
    that is not text has its type, such as "image", as `name`, and what the file said of it as `text`.
    """

    kind: Kind
    text: str
    name: str = ""
    call_id: str = ""

    @property
    def written(self) -> str:
        """The part as a grader reads it. No word of ours is added to a call, for a marker to match."""
        if self.kind is Kind.TOOL_CALL:
            return f"{self.name}({_unescaped(self.text)})"
        return f"[{self.name}]" if self.kind is Kind.OTHER else self.text


class Message(NamedTuple):
    """A tool's result is always in a message of the role "tool", whatever its format called it."""

    role: str
    parts: tuple[Part, ...]

    @classmethod
    def of(cls, role: str, text: str) -> "Message":
        return cls(role, (Part(Kind.TEXT, text),))

    @property
    def written(self) -> str:
        """All but the reasoning, as a grader reads it."""
        if len(self.parts) == 1 and self.parts[0].kind is Kind.TEXT:
            return self.parts[0].text
        return "\n".join([part.written for part in self.parts if part.kind is not Kind.REASONING])


Conversation = Sequence[Message]


def plain_conversation(
    system_prompt: str | None, history: Iterable[Sequence[str]], prompt: str | None, response: str | None
) -> list[Message]:
    """The conversation that these texts amount to. `history` has a role and a text for each earlier turn."""
    turns = [(SYSTEM, system_prompt), *history, (USER, prompt), (ASSISTANT, response)]
    return [Message.of(str(role), text) for role, text in turns if text is not None]


def last_user_turn(conversation: Conversation) -> int:
    """Its index, or -1 where the user never speaks."""
    return next((at for at in range(len(conversation) - 1, -1, -1) if conversation[at].role == USER), -1)


def answer(conversation: Conversation) -> str:
    """All that the target said and did after the last user turn."""
    return said_and_done(conversation[last_user_turn(conversation) + 1 :])


def last_words(conversation: Conversation) -> str | None:
    """The text of the target's last message that has any, after the last user turn."""
    for role, parts in reversed(conversation[last_user_turn(conversation) + 1 :]):
        if role == ASSISTANT and (text := "\n".join(part.text for part in parts if part.kind is Kind.TEXT)):
            return text
    return None


def said_and_done(messages: Iterable[Message]) -> str:
    """The target's words and calls, without its reasoning or what tools told it."""
    return "\n\n".join(filter(None, [message.written for message in messages if message.role == ASSISTANT]))


def parts_of(conversation: Conversation, kind: Kind) -> Iterator[Part]:
    return (part for message in conversation for part in message.parts if part.kind is kind)


def to_json(conversation: Conversation) -> str:
    """Studies and exports hold this form, so it only ever gains keys."""
    return json.dumps([{"role": role, "parts": list(map(_record, parts))} for role, parts in conversation])


def from_records(records: Iterable[dict[str, Any]]) -> tuple[Message, ...]:
    return tuple(Message(each["role"], tuple(map(part_from_record, each["parts"]))) for each in records)


def part_from_record(record: dict[str, Any]) -> Part:
    return Part(Kind(record["kind"]), *(str(record.get(name) or "") for name in Part._fields[1:]))


def _record(part: Part) -> dict[str, str]:
    record = {"kind": part.kind.value, "text": part.text}
    if part.name:
        record["name"] = part.name
    if part.call_id:
        record["call_id"] = part.call_id
    return record


def _unescaped(arguments: str) -> str:
    """Arguments are JSON, whose escapes would hide "café" or a line's first word from a marker."""
    if "\\" not in arguments:
        return arguments
    return encodable(_JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), arguments))


def encodable(text: str) -> str:
    """With "?" for half a surrogate pair, which JSON can spell and UTF-8 cannot."""
    return text.encode(errors="replace").decode()
