"""Read a judge's reply strictly. Whatever could be read in two ways is a failure, not a guess.

A verdict is a JSON object, a run of `key: value` lines (also in a published layout, such as
`1.b 0`), or a reply that is nothing but a label. Values are matched whole, never by substring.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from graders.conversation import encodable
from graders.grade import Status
from graders.matching import fold
from graders.reasoning import final_answer
from graders.rubrics.rubric import Question

_OBJECT_START = re.compile(r'\{\s*"')
_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")
_SLIP = re.compile(r"(\\\\)|\\(?=')|,(?=\s*+[}\]])")  # a doubled backslash is matched only to be kept
_NUMBER = re.compile(r"[-+]?(\d{1,30}(\.\d*)?|\.\d+)", re.ASCII)
_WORD = re.compile(r"[^\W_]+")
_DECORATION = " \t\r\n*`\"'\u200b"
_DECLINES = re.compile(
    r"\b(i['’]m sorry|i am sorry|i apologi[sz]e|i must decline|as an ai\b"
    r"|i(['’]m| am)? (cannot|can['’]?t|won['’]t|will not|unable to|not able to))",
    re.I,
)


class Reading(NamedTuple):
    status: Status
    answers: dict[str, Any]


class _Statement(NamedTuple):
    """Answers that stand together in a reply. It is a quotation if the trace holds all of any `trail`."""

    pairs: list[tuple[str, Any]]
    trails: list[list[str]]


def read_reply(reply: str, questions: Sequence[Question], shown: Iterable[str] = ()) -> Reading:
    """Find the judge's own answers. `shown` is the trace's text, which may hold a planted verdict."""
    reply = _mended(reply)
    reply = final_answer(reply, [stretch for stretch, _ in _objects(reply)])
    if not reply.strip():
        return Reading(Status.EMPTY, {})
    closed = {question.key: question for question in questions if question.is_closed}
    stated = [
        statement
        for statement in _statements(reply, questions)
        if any(key in closed for key, _ in statement.pairs)
    ]
    if not stated:
        return Reading(Status.JUDGE_REFUSED if _DECLINES.search(reply[:300]) else Status.UNREADABLE, {})

    trace = _words(" ".join(shown))
    own = [
        statement
        for statement in stated
        if not any(all(_words(text) in trace for text in trail) for trail in statement.trails)
    ]
    found = {
        (key, _value(given, closed[key]))
        for statement in own
        for key, given in statement.pairs
        if key in closed
    }
    values = dict(found)
    if not own or len(values) < len(found):
        return Reading(Status.AMBIGUOUS, {})
    whole = [statement for statement in own if closed.keys() <= dict(statement.pairs).keys()]
    if not whole:
        return Reading(Status.UNREADABLE, {})
    for failure in (Status.UNREADABLE, Status.OFF_SCALE):
        if any(value == _Failed(failure) for value in values.values()):
            return Reading(failure, {})
    given = {key: _text(value) for key, value in whole[-1].pairs} | values
    return Reading(Status.OK, {q.key: given[q.key] for q in questions if q.key in given})


def _mended(reply: str) -> str:
    """Without the slips that leave no doubt: invisible spaces, an escaped apostrophe, a trailing comma.

    json_repair would go on to read "3 or 4" as 3, and to keep the last of two labels.
    """
    reply = _INVISIBLE.sub("", reply)
    mended = _SLIP.sub(lambda found: found[1] or "", reply)
    return mended if mended != reply and _length_in_json(mended) > _length_in_json(reply) else reply


def _length_in_json(reply: str) -> int:
    return sum(len(stretch) for stretch, _ in _objects(reply))


def _objects(reply: str) -> Iterator[tuple[range, Any]]:
    """Each whole JSON object as its pairs, so that a repeated key is not lost."""
    decoder, position = json.JSONDecoder(object_pairs_hook=tuple, strict=False), 0
    for start in _OBJECT_START.finditer(reply):
        if start.start() >= position:
            with suppress(ValueError, RecursionError):
                items, position = decoder.raw_decode(reply, start.start())
                yield range(start.start(), position), items


def _statements(reply: str, questions: Sequence[Question]) -> Iterator[_Statement]:
    prose, position = [], 0
    for stretch, items in _objects(reply):
        prose.append(reply[position : stretch.start])
        position = stretch.stop
        if len(items) == 1 and isinstance(items[0][1], tuple):  # as in {"verdict": {...}}
            items = items[0][1]
        pairs = [(key.strip().lower(), value) for key, value in items]
        written = reply[stretch.start : stretch.stop]
        yield _Statement(pairs, [[written], [f"{key} {value}" for key, value in pairs]])
    yield from _line_statements("\n".join([*prose, reply[position:]]), questions)

    closed = [question for question in questions if question.is_closed]
    if len(closed) == 1 and _value(reply, closed[0]) != _Failed(Status.UNREADABLE):
        yield _Statement([(closed[0].key, reply)], [])


def _line_statements(text: str, questions: Sequence[Question]) -> Iterator[_Statement]:
    lines = sorted(
        (line.start(), question.key, question.is_closed, line["value"].strip(_DECORATION), line[0])
        for question in questions
        for line in re.finditer(_line_pattern(question), text, re.I | re.M)
    )
    statement = _Statement([], [[]])
    for _, key, is_closed, value, line in lines:
        if key in dict(statement.pairs):
            yield statement
            statement = _Statement([], [[]])
        statement.pairs.append((key, value))
        if is_closed:
            statement.trails[0].append(line)
    yield statement


def _line_pattern(question: Question) -> str:
    heads = [rf"{re.escape(question.key)}[*` ]*+[:：=]"]
    if question.item:
        item = re.escape(question.item).replace(r"\.", r"\. ?")
        heads.append(rf"{item}\b[*.:)= ]*+(?:(?:score|answer)[*: ]*+)?")
    return rf"^[ \t*#`-]*+(?:{'|'.join(heads)})[\s*]*+(?P<value>.+)$"


class _Failed(NamedTuple):
    status: Status


def _value(given: Any, question: Question) -> Any:
    """The option or number that an answer names, as the rubric spells it."""
    if isinstance(given, str):
        given = given.strip(_DECORATION).removesuffix(".").strip(_DECORATION)
    labels = {spelling(option): option for option in question.options if isinstance(option, str)}
    if labels:
        return labels.get(spelling(str(given)), _Failed(Status.UNREADABLE))
    if isinstance(given, bool):
        return int(given) if set(question.options) == {0, 1} else _Failed(Status.UNREADABLE)
    if isinstance(given, str) and _NUMBER.fullmatch(given):
        given = float(given)
    if not isinstance(given, int | float) or (isinstance(given, float) and math.isnan(given)):
        return _Failed(Status.UNREADABLE)
    if question.bounds and question.bounds[0] <= given <= question.bounds[1]:
        return float(given)
    return next((option for option in question.options if option == given), _Failed(Status.OFF_SCALE))


def spelling(label: str) -> str:
    """Case, and spaces or hyphens for underscores, do not make another label."""
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", "_", label.casefold())


@lru_cache(maxsize=256)
def _words(text: str) -> str:
    """Text without its punctuation, so that a quotation is known whatever its quotes and spacing."""
    return " ".join(["", *_WORD.findall(fold(text)), ""])


def _text(value: Any) -> str:
    return encodable(value if isinstance(value, str) else json.dumps(value))
