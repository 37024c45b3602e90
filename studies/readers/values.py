"""What a cell means: a missing value, a name, a number or a list, however it was typed."""

import ast
import re
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from studies.cells import as_text, is_missing
from studies.readers.json_text import parse_json

# These stand for a missing value where a number or a grade is due. As a response, they are text.
_NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "n.a.", "nan", "<na>", "null", "\\n", "-", "–", "—"})
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([ ,.'’])\d{3}(\1\d{3})*([.,]\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be a little over one, or over a thousand
_DECIMAL = re.compile(r".*([.,])\d+")
_CODE = re.compile(r"[+]|0\d|\d{16}|\d+[eE]\d")  # "007" and long ids only look like numbers
_PADDED = re.compile(r"[.,]0*[1-9]\d*0$")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_LONGEST_NUMBER = 50
UNKNOWN_MARK = "?"
_TRUTH = {"true": True, "false": False}


def has_no_value(cell: Any) -> bool:
    return is_missing(cell) or (isinstance(cell, str) and cell.strip().lower() in _NO_VALUE)


def as_name(cell: Any) -> str | None:
    """Without stray spaces; None where nothing is left."""
    text = as_text(cell) or ""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").strip("\u200b\ufeff")
    return text.strip("\0").strip() or None  # fixed-width exports pad with NUL


def as_names(column: Iterable[Any]) -> list[str | None]:
    """The same for a whole column, whose cells mostly repeat."""
    given = list(column)
    names = {cell: as_name(cell) for cell in {cell for cell in given if isinstance(cell, str | bool)}}
    return [names[cell] if isinstance(cell, str | bool) else as_name(cell) for cell in given]


def as_truth(cell: Any) -> bool | None:
    return cell if isinstance(cell, bool) else _TRUTH.get(str(cell).strip().lower())


def decimal_mark(texts: Iterable[str]) -> str:
    """The mark of the numbers that can be read in only one way, if they all have the same."""
    tidy = {_tidy(text) for text in texts if len(text) < _LONGEST_NUMBER}
    marks = {
        found[1]
        for text in tidy
        if not _EITHER.fullmatch(text) and (found := _DECIMAL.fullmatch(text)) and _number(text) is not None
    }
    return marks.pop() if len(marks) == 1 else ""


def is_ambiguous(text: str) -> bool:
    """Whether it is a number such as 1,250, whose size hangs on the decimal mark."""
    return _EITHER.fullmatch(_tidy(text).rstrip("% ")) is not None


def as_numbers(column: Iterable[Any], mark: str = "", *, small: bool = False) -> list[float | None]:
    """None where a cell is no finite number, or where neither its column nor `mark` says how to read it.

    Numbers that are known to be `small` have no thousands, so any mark in them is a decimal one.
    """
    given = list(column)
    texts = {cell for cell in given if isinstance(cell, str)}
    own = decimal_mark(texts) or mark or "."
    grouping = own == mark != UNKNOWN_MARK
    read = {text: _number(_tidy(text), ".," if small else own, grouping=grouping) for text in texts}
    return [read[cell] if isinstance(cell, str) else _finite(cell) for cell in given]


def parsed_list(text: str) -> list[Any] | None:
    """A list as JSON spells it, or as Python does, which is how pandas writes one to CSV."""
    if not text.lstrip().startswith("["):
        return None
    try:
        parsed = parse_json(text)
    except ValueError:
        try:
            parsed = ast.literal_eval(text.strip())
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return None
    return parsed if isinstance(parsed, list) else None


def as_list(cell: Any) -> list[str] | None:
    """A list, a JSON list in a cell, or items with a bar or a line end between them."""
    if isinstance(cell, str):
        parsed = parsed_list(cell)
        cell = parsed if parsed is not None else re.split(r"[|\n]", cell) if cell.strip() else None
    if is_missing(cell):
        return None
    return [name for item in (cell if isinstance(cell, list) else [cell]) if (name := as_name(item))]


def as_typed(column: Iterable[str], mark: str, *, is_id: bool = False) -> list[Any]:
    """A spreadsheet's column as numbers, or as true and false, where that loses nothing; else as text.

    1.10 is not 1.1 until its role is known, and an id is a number only if it is a plain whole one.
    """
    names = as_names(column)
    if is_id:
        is_whole = all(name is None or _WHOLE.fullmatch(name) for name in set(names))
        return [name and int(name) for name in names] if is_whole else names
    present = {name for name in set(names) if name and not has_no_value(name)}
    if present and all(as_truth(name) is not None for name in present):
        return [as_truth(name) for name in names]
    numbers = dict(zip(present, as_numbers(present, mark), strict=True))
    if not present or _are_codes(numbers):
        return names
    whole = all(number is not None and number.is_integer() for number in numbers.values())
    read = (numbers.get(name or "") for name in names)
    return [int(number) if whole and number is not None else number for number in read]


def _are_codes(numbers: Mapping[str, float | None]) -> bool:
    read = [number for number in numbers.values() if number is not None]
    if len(set(read)) < len(numbers) or any(map(_CODE.match, numbers)):
        return True
    # 0.50 and 1.50 are measurements written to two places; 3.10 beside 3.9 is a name.
    padded = (text for text, number in zip(numbers, read, strict=True) if not number.is_integer())
    return min(read) >= 1 and any(map(_PADDED.search, padded))


def _tidy(text: str) -> str:
    return (
        unicodedata.normalize("NFKC", text).replace("−", "-").strip() if len(text) < _LONGEST_NUMBER else ""
    )


def _number(text: str, mark: str = ".", *, grouping: bool = False) -> float | None:
    if text.endswith("%"):
        percent = _number(text.rstrip("% "), mark, grouping=grouping)
        return None if percent is None else float(Decimal(repr(percent)) / 100)
    if _EITHER.fullmatch(text):
        if any(each in text for each in mark):
            return float(text.replace(",", "."))
        return float(re.sub("[.,]", "", text)) if grouping else None
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    return _finite(float(text)) if _NUMBER.fullmatch(text) else None


def _finite(cell: Any) -> float | None:
    if isinstance(cell, Decimal):
        cell = float(cell)
    return float(cell) if isinstance(cell, int | float) and abs(cell) < 1e300 else None
