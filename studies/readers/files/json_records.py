"""JSON and JSON Lines, told apart by content."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from graders.errors import InputError
from studies.readers import limits
from studies.readers.files import opening
from studies.readers.json_text import DECODER, check_value, parse_json, parsed, syntax_error
from studies.readers.table import Located, Source

_REMARK = r"(?:```|//|#)[^\n]*"  # a comment, or the fence of a Markdown block
_BETWEEN = re.compile(rf"(?:[\s,\ufeff]|{_REMARK})*+")
_START = re.compile(rf"{_BETWEEN.pattern}(\[{_BETWEEN.pattern}[\[{{\]]|\{{)")


def looks_like_json(text: TextIO) -> bool:
    start = text.read(4096)
    text.seek(0)
    return _START.match(start) is not None


def is_json_lines(text: TextIO) -> bool:
    """Whether a whole object stands on one of several lines. The first of them may be damaged."""
    read = iter(lambda: text.readline(limits.RECORD_CHARACTERS), "")
    top = list(islice((line for line in read if not _BETWEEN.fullmatch(line)), 5))
    text.seek(0)
    if len(top) < 2 or not top[0].lstrip().startswith("{"):
        return False
    return isinstance(parsed(top[0]), dict) or (top[1].startswith("{") and isinstance(parsed(top[1]), dict))


def json_lines(source: Source, text: TextIO) -> Iterator[Located]:
    """Each line's value. A line that is not JSON gives its fault as a ValueError, for the caller to judge."""
    for number, line in enumerate(opening.lines(source, text), 1):
        if (start := _skip(line, 0)) < len(line):
            try:
                yield f"line {number}", parse_json(line[start:])
            except ValueError as fault:
                yield f"line {number}", fault


def json_values(source: Source, text: TextIO) -> tuple[list[Located], bool]:
    """The items of a file that is one list, or else each value at its top; and whether it is one list."""
    whole = text.read()
    at = _skip(whole, 0)
    in_list = whole.startswith("[", at)
    at += in_list
    values: list[Located] = []
    line, counted = 1, 0
    while (at := _skip(whole, at)) < len(whole) and not (in_list and whole[at] == "]"):
        line, counted = line + whole.count("\n", counted, at), at
        try:
            value, at = DECODER.raw_decode(whole, at)
            check_value(value, whole[counted:at])
        except json.JSONDecodeError as fault:
            raise _damaged(source, fault.lineno, syntax_error(fault)) from None
        except RecursionError:
            raise _damaged(source, line, limits.TOO_DEEP) from None
        except ValueError as fault:
            raise _damaged(source, line, str(fault)) from None
        values.append((f"line {line}, record {len(values) + 1}" if in_list else f"line {line}", value))
    if in_list and (at == len(whole) or _skip(whole, at + 1) < len(whole)):
        raise _damaged(source, whole.count("\n", 0, at) + 1, "the list does not end where the file does")
    return values, in_list


def _skip(text: str, at: int) -> int:
    found = _BETWEEN.match(text, at)
    return found.end() if found else at


def _damaged(source: Source, line: int, why: str) -> InputError:
    return InputError(f"{source.name}, line {line}: {why}. Correct it, or write the file again.")
