"""PyRIT's memory: its SQLite database, or a JSON list of message pieces."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from graders.conversation import ASSISTANT, SYSTEM, Kind, Message, Part
from studies.cells import as_text
from studies.readers import format_1
from studies.readers.conversations import as_messages
from studies.readers.harnesses.harness import Logged, as_items, dig, harness_table, others
from studies.readers.harnesses.pyrit_scores import Scorers, class_name
from studies.readers.json_text import parsed
from studies.readers.message_parts import placeholder, read_parts
from studies.readers.table import RECORD_ID, Located, Record, Source, Table
from studies.readers.trace_texts import Transcript
from studies.text import count

_PIECES = "PromptMemoryEntries"
_TABLES = (_PIECES, "ScoreEntries", "AttackResultEntries", "Conversations")
# The key that holds the value of each kind of piece, where the piece is not a JSON object.
_KINDS = {
    "reasoning": "text",
    "function_call": "arguments",
    "tool_call": "arguments",
    "function_call_output": "output",
}
_ROLES = {"simulated_assistant": ASSISTANT, "developer": SYSTEM}
_OF_A_PIECE = (
    "id role conversation_id sequence timestamp labels scores originator original_prompt_id original_value "
    "original_value_data_type original_value_sha256 converted_value converted_value_data_type "
    "converted_value_sha256 converter_identifiers prompt_target_identifier attack_identifier"
)
_OF_A_RESULT = (
    "id conversation_id objective objective_sha256 attack_identifier atomic_attack_identifier "
    "atomic_attack_identifier_hash last_response_id last_score_id pruned_conversation_ids "
    "adversarial_chat_conversation_ids timestamp labels"
)


def is_piece(first: Any) -> bool:
    return isinstance(first, dict) and first.keys() >= {"conversation_id", "sequence", "converted_value"}


def read_database(source: Source, path: Path) -> Table:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            present = {
                name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            }
            if _PIECES not in present:
                source.refuse("is an SQLite database, and not PyRIT's. Export its table as CSV or JSONL.")
            pieces, scores, results, conversations = (
                [dict(row) for row in database.execute(f"SELECT * FROM {name} ORDER BY rowid")]
                if name in present
                else []
                for name in _TABLES
            )
    except (sqlite3.Error, UnicodeError, IndexError) as error:
        source.refuse_damaged("SQLite database", error, "Copy it again, with its -wal file.")
    placed = [(f"row {number} of {_PIECES}", piece) for number, piece in enumerate(pieces, 1)]
    return read_pieces(source, placed, scores, results, conversations)


def read_pieces(
    source: Source,
    pieces: Iterable[Located],
    scores: Sequence[Record] = (),
    results: Sequence[Record] = (),
    conversations: Sequence[Record] = (),
) -> Table:
    """One trace for each conversation with the target."""
    talks: dict[str, tuple[str, list[Record]]] = {}
    for place, piece in pieces:
        if is_piece(piece) and isinstance(piece["sequence"], int):
            talks.setdefault(str(piece["conversation_id"]), (place, []))[1].append(piece)
        else:
            source.reject(place, str(piece) if isinstance(piece, ValueError) else "it is no message piece")
    scores_of: dict[Any, list[Record]] = {}
    for score in scores:
        scores_of.setdefault(score.get("prompt_request_response_id"), []).append(score)
    targets = {row.get("conversation_id"): row.get("target_identifier") for row in conversations}
    pruned = {name: result for result in results for name in _names(result, "pruned_conversation_ids")}
    attacks = pruned | {str(result.get("conversation_id")): result for result in results}
    attackers = {name for result in results for name in _names(result, "adversarial_chat_conversation_ids")}
    kept = {
        name: talk
        for name, talk in talks.items()
        if name in attacks or not (name in attackers or any(map(_is_internal, talk[1])))
    }
    if left_out := len(talks) - len(kept):
        source.notes.append(f"Left out {count(left_out, 'conversation')} of PyRIT's attacker or scorers.")

    ordered = {name: (place, _in_messages(talk)) for name, (place, talk) in kept.items()}
    scored = {name: _last_scores(messages, scores_of) for name, (_, messages) in ordered.items()}
    scorers = Scorers(scored.values())
    source.notes += scorers.notes()

    def traces_of(talk: Record) -> Iterator[Logged]:
        name = talk["id"]
        trace = _trace(talk["messages"], attacks.get(name, {}), targets.get(name), scored[name])
        trace.scores = dict(scorers.grades(scored[name]))
        trace.extras = {**trace.extras, **({"pruned": name in pruned} if pruned else {})}
        yield trace

    records = ((place, {"id": name, "messages": messages}) for name, (place, messages) in ordered.items())
    return harness_table(source, "PyRIT memory", records, traces_of)


def _in_messages(pieces: list[Record]) -> list[list[Record]]:
    sequence = itemgetter("sequence")
    return [list(message) for _, message in groupby(sorted(pieces, key=sequence), key=sequence)]


def _last_scores(messages: list[list[Record]], scores_of: Mapping[Any, list[Record]]) -> list[Any]:
    return [
        score
        for piece in messages[-1]
        for score in (
            *(piece["scores"] if isinstance(piece.get("scores"), list) else ()),
            *scores_of.get(str(piece.get("original_prompt_id") or piece.get("id")), ()),
        )
    ]


def _trace(messages: list[list[Record]], result: Record, target: Any, scores: list[Any]) -> Logged:
    pieces, last = [piece for message in messages for piece in message], messages[-1]
    target = parsed(target) or _first(pieces, "prompt_target_identifier")
    attack = parsed(result.get("atomic_attack_identifier") or result.get("attack_identifier"))
    while inner := dig(attack, "children", "attack_technique") or dig(attack, "children", "attack"):
        attack = inner
    objective = result.get("objective") or _first(scores, "objective", as_json=False)
    converters = as_items(_first(pieces, "converter_identifiers"), "converter_identifiers")
    fields = {
        "target_model": dig(target, "underlying_model_name")
        or dig(target, "model_name")
        or class_name(target),
        "target_temperature": dig(target, "temperature"),
        "attack": class_name(attack or _first(pieces, "attack_identifier")),
        "goal": objective,
        "cluster": objective,
        RECORD_ID: last[0]["conversation_id"],
        "date": last[0].get("timestamp"),
    }
    labels = parsed(result.get("labels")) or _first(pieces, "labels")
    extras = {
        **_others(last[-1], _OF_A_PIECE),
        **_others(result, _OF_A_RESULT),
        **(labels if isinstance(labels, dict) else {}),
        "converters": ", ".join(filter(None, map(class_name, converters))) or None,
    }
    said = [message for each in messages for message in _said(each)]
    return Logged(Transcript(said, format_1.of_pyrit(messages)), fields, extras=extras)


def _said(pieces: list[Record]) -> list[Message]:
    role = str(pieces[0].get("role"))
    return as_messages(_ROLES.get(role, role), (part for piece in pieces for part in _parts(piece)))


def _parts(piece: Record) -> Iterable[Part]:
    """Errors are stored as the assistant's words too, and calls and reasoning as the provider's JSON."""
    kind, value = str(piece.get("converted_value_data_type") or "text"), piece["converted_value"]
    error = piece.get("response_error") or "none"
    if error != "none" or kind == "error":
        return read_parts(
            "" if error == "empty" else dig(parsed(piece.get("prompt_metadata")), "partial_content")
        )
    if kind == "text":
        return [Part(Kind.TEXT, as_text(value) or "")]
    if kind not in _KINDS:
        return [placeholder(kind, value)]
    block = parsed(value)
    return read_parts(
        {"type": kind, **block} if isinstance(block, dict) else {"type": kind, _KINDS[kind]: value}
    )


def _others(row: Record, known: str) -> dict[str, Any]:
    """The database spells an empty value as JSON."""
    return {name: value for name, value in others(row, known).items() if value not in ("null", "[]", "{}")}


def _is_internal(piece: Record) -> bool:
    """PyRIT asks its scorers and its attacker for JSON, and older versions name the originator."""
    asks_for_json = dig(parsed(piece.get("prompt_metadata")), "response_format") == "json"
    return asks_for_json or piece.get("originator") in ("scorer", "converter")


def _names(result: Record, column: str) -> list[str]:
    names = parsed(result.get(column))
    return list(map(str, names)) if isinstance(names, list) else []


def _first(records: list[Any], key: str, *, as_json: bool = True) -> Any:
    found = (dig(record, key) for record in records)
    return next(filter(None, map(parsed, found) if as_json else found), None)
