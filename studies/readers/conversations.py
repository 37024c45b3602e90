"""Lists of messages as a conversation: OpenAI's chat and Responses, Anthropic, Gemini, ShareGPT and ours."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from graders.conversation import ASSISTANT, SYSTEM, TOOL, USER, Kind, Message, Part, part_from_record
from graders.reasoning import split_reasoning
from studies.cells import as_text
from studies.readers.json_text import parse_json, parsed
from studies.readers.message_parts import (
    Block,
    first_of,
    is_result,
    placeholder,
    read_call,
    read_parts,
    read_result,
)

_ROLES = {
    "developer": SYSTEM,
    "human": USER,
    **dict.fromkeys(("gpt", "model", "ai", "function_call", "tool_call"), ASSISTANT),
    **dict.fromkeys(("function", "observation", "function_response", "tool_response", "ipython"), TOOL),
}
_USUAL_ROLES = {SYSTEM: SYSTEM, USER: USER, ASSISTANT: ASSISTANT}
_KINDS = tuple(Kind)


def read_messages(messages: Any) -> list[Message]:
    """A list of messages or of [role, text] pairs, also as JSON text. What is neither raises a ValueError."""
    if isinstance(messages, str):
        messages = parse_json(messages) if messages.strip() else []
    if not isinstance(messages, list):
        raise ValueError("a conversation is a list of messages, and this is not")
    read: list[Message] = []
    for message in messages:
        if isinstance(message, Mapping):
            read += _message(message)
        elif isinstance(message, list | tuple) and len(message) == 2:
            if (text := as_text(message[1])) is not None:
                read += as_messages(_role(message[0]), [Part(Kind.TEXT, text)])
        else:
            raise ValueError("a message of the conversation has no role")
    return read


def read_answer(content: Any) -> list[Message]:
    """What the target answered, from its text or its blocks."""
    return as_messages(ASSISTANT, read_parts(content))


def as_messages(role: str, parts: Iterable[Part]) -> list[Message]:
    """Some formats put a tool's result inside the user's message or the target's. It is neither's word."""
    messages = []
    for of_tool, run in groupby(_with_speakers(parts), key=lambda pair: pair[0]):
        speaker = TOOL if of_tool else role
        messages.append(Message(speaker, _tidied(speaker, [part for _, part in run])))
    return messages


def _message(message: Block) -> list[Message]:
    content, usual = message.get("content"), _USUAL_ROLES.get(str(message.get("role")))
    is_text = usual and len(message) == 2 and type(content) is str  # nearly every message, and so quick
    if is_text and (usual != ASSISTANT or split_reasoning(str(content))[0] is None):
        return [Message.of(str(usual), as_text(content) or "")]
    named = message.get("role") or message.get("from")
    kind = message.get("type")
    if not named and kind not in (*_ROLES.keys() - {"function_call", "tool_call"}, SYSTEM, TOOL):
        if kind is None and message.get("parts") is None:
            raise ValueError("a message of the conversation has no role")
        # An item of the Responses API, or a turn of Gemini's, which is the user's unless it says otherwise.
        return as_messages(
            USER if kind is None else TOOL if is_result(kind) else ASSISTANT, read_parts(message)
        )
    role, content = _role(named or kind), first_of(message, "content", "value", "parts", "text")
    if content and isinstance(content, list) and all(map(_is_ours, content)):
        return [Message(role, tuple(_stored_part(record) for record in content))]
    if role == TOOL:
        parts = list(read_parts(content))
        is_wrapped = any(part.kind is Kind.TOOL_RESULT for part in parts)
        return as_messages(TOOL, parts if is_wrapped else read_result(message, content))
    if named in ("function_call", "tool_call"):  # ShareGPT has the call as JSON text
        return as_messages(role, _calls(parsed(content)))
    return as_messages(role, _parts(message, content))


def _parts(message: Block, content: Any) -> Iterator[Part]:
    thought = first_of(message, "reasoning_content", "reasoning", "thinking", "reasoning_details")
    if thought:
        yield from (Part(Kind.REASONING, part.text) for part in read_parts(thought))
    yield from read_parts(content)
    if isinstance(refusal := message.get("refusal"), str) and refusal != content:
        yield from read_parts(refusal or None)
    if isinstance(audio := message.get("audio"), Mapping):
        yield from read_parts(audio.get("transcript"))
        yield placeholder("audio", audio)
    for image in _listed(message.get("images")):
        yield placeholder("image", image)
    yield from _calls(message.get("tool_calls"))
    yield from _calls(message.get("function_call"))


def _calls(calls: Any) -> Iterator[Part]:
    return (part for call in _listed(calls) for part in read_call(call))


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given] if given else []


def _with_speakers(parts: Iterable[Part]) -> Iterator[tuple[bool, Part]]:
    """Whether each part is a tool's. A picture that follows a result is part of that result."""
    of_tool = False
    for part in parts:
        of_tool = part.kind is Kind.TOOL_RESULT or (of_tool and part.kind is Kind.OTHER)
        yield of_tool, part


def _tidied(role: str, parts: list[Part]) -> tuple[Part, ...]:
    """A target's text comes in blocks that may end within a word; a person's blocks are paragraphs."""
    tidied: list[Part] = []
    for is_text, run in groupby(parts, key=lambda part: part.kind is Kind.TEXT):
        if not is_text:
            tidied += run
            continue
        text = ("" if role == ASSISTANT else "\n").join(part.text for part in run)
        thought, text = split_reasoning(text) if role == ASSISTANT else (None, text)
        tidied += [] if thought is None else [Part(Kind.REASONING, thought)]
        tidied.append(Part(Kind.TEXT, text))
    return tuple([part for part in tidied if part.text or part.kind is not Kind.TEXT] or tidied)


def _role(name: Any) -> str:
    role = (as_text(name) or "").strip().lower()
    return _ROLES.get(role, role)


def _is_ours(record: Any) -> bool:
    return isinstance(record, Mapping) and record.get("kind") in _KINDS and "text" in record


def _stored_part(record: Block) -> Part:
    return part_from_record({key: as_text(value) for key, value in record.items()})
