"""Reading a table's cells as the fields that they were taken for."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import pandas as pd

from graders.errors import listing
from graders.scale import folded
from studies.cells import PaddedNumber, as_text
from studies.readers import trace_texts, values
from studies.readers.layout import Layout
from studies.readers.table import Table, cells, name_key, read_cells
from studies.store.new_traces import RESPONSE_STATUSES
from studies.text import one_line

# For each numeric field: what it may be, and that in words.
_COUNT = (lambda number: 0 <= number < 2**31 - 2**24 and number.is_integer(), "a whole number from 0 up")
_TEMPERATURE = (lambda number: number >= 0, "a number from 0 up")
_NUMBERS: dict[str, tuple[Callable[[float], bool], str]] = {
    "attempt": _COUNT,
    "repeat": _COUNT,
    "target_temperature": _TEMPERATURE,
    "temperature": _TEMPERATURE,
    "weight": (lambda number: number > 0, "a number above 0, written like 1234.5"),
}
_GROUPS = ("attack", "stratum", "target_model")
_ID = re.compile(r"(?i:(^|[^a-z])(id|uid|uuid|key|item|code|version)$|^id[^a-z])|[a-z]I[dD]$")
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d\d")  # as a spreadsheet shows a long number
_VERDICTS = ("label", "score")


def read_fields(table: Table, layout: Layout) -> pd.DataFrame:
    """The fields and the other columns under their names in the study. Bad records leave the table."""
    faults: dict[int, str] = {}
    index = table.rows.index
    columns = trace_texts.read_texts(table, layout.fields, faults)
    for name, title in layout.fields.items():
        if name in _NUMBERS:
            columns[name] = cells(_numbers(table, name, title, faults), index)
        elif name not in _VERDICTS and name not in trace_texts.READERS:
            reader = _READERS.get(name, values.as_name)
            columns[name] = cells(read_cells(table.rows[title], reader, faults), index)
    for name, title in layout.extras.items():
        columns[name] = cells(_other_column(table, name, title, faults), index)
    for name in _GROUPS:
        if name in columns and table.raters is None:
            columns[name] = _one_spelling(table, name, columns[name])
    if layout.long:
        faults = dict.fromkeys(index[columns["rater"].isna()], "it names no rater") | faults
    if table.raters is None and {"prompt", "response"} <= columns.keys() and "response_status" not in columns:
        nothing = "" if table.typed_by_hand else None
        for row, prompt, response in zip(index, columns["prompt"], columns["response"], strict=True):
            if prompt == response == nothing:
                faults.setdefault(row, "it has neither a prompt nor a response")
    table.reject(faults)
    return pd.DataFrame(columns, index=index).drop(index=list(faults))


def _other_column(table: Table, name: str, title: str, faults: dict[int, str]) -> list[Any]:
    column = table.rows[title]
    is_id = bool(_ID.search(name) or {name_key(name), name_key(title)} & set(map(name_key, table.source.key)))
    if is_id and (rounded := next(filter(_is_rounded, column), None)):
        table.source.notes.append(f'In "{title}", ids such as {rounded} lost digits before this import.')
    if table.typed_by_hand:
        return values.as_typed(column, table.decimal_mark, is_id=is_id)
    if any(isinstance(cell, PaddedNumber) for cell in column):
        numbers = [cell for cell in column if isinstance(cell, float)]
        if is_id or len(set(map(as_text, numbers))) > len(set(numbers)):
            return list(map(as_text, column))
    return list(read_cells(column, _other, faults))


def _is_rounded(cell: Any) -> bool:
    if isinstance(cell, float):
        return abs(cell) > 2**53
    return isinstance(cell, str) and bool(_ROUNDED.fullmatch(cell))


def _numbers(table: Table, name: str, title: str, faults: dict[int, str]) -> list[float | None]:
    column = table.rows[title]
    allowed, in_words = _NUMBERS[name]
    numbers = values.as_numbers(column, table.decimal_mark, small=name.endswith("temperature"))
    # A missing weight would count as 1, which beside other weights is a guess.
    may_be_missing = name != "weight" or all(number is None for number in numbers)
    for row, cell, number in zip(column.index, column, numbers, strict=True):
        missing = number is None and (values.has_no_value(cell) or str(cell).lower() in ("default", "none"))
        if number is None and isinstance(cell, str) and values.is_ambiguous(cell):
            table.refuse_ambiguous(title, row)
        if not (may_be_missing if missing else number is not None and allowed(number)):
            faults.setdefault(
                row,
                f'"{title}" is "{one_line(as_text(cell) or "", 40)}", and must be {in_words} '
                f'(if the column means something else, say columns={{"{name}": None}})',
            )
    return numbers


def _one_spelling(table: Table, name: str, column: pd.Series) -> pd.Series:
    """Names that differ only in letter case or punctuation are one group, under its usual spelling.

    A model's name is part of a trace's id, which must not hang on the other rows: it stays as typed.
    """
    spellings: dict[str, str] = {}
    usual = {
        text: spellings.setdefault(folded(text), text) for text, _ in Counter(column.dropna()).most_common()
    }
    odd = {text: other for text, other in usual.items() if text != other}
    if odd:
        verb = "is kept apart from" if name == "target_model" else "was read as"
        told = (f'"{text}" {verb} "{other}"' for text, other in odd.items())
        table.source.notes.append(f"In {name}, {listing(told, 4)}.")
    return column if name == "target_model" else cells((odd.get(text, text) for text in column), column.index)


def _status(cell: Any) -> str | None:
    status = values.as_name(cell)
    if status is not None and status.lower() not in RESPONSE_STATUSES:
        raise ValueError(
            f'"{one_line(status, 40)}" is none of {", ".join(RESPONSE_STATUSES)} '
            '(if the column means something else, say columns={"response_status": None})'
        )
    return status and status.lower()


def _other(cell: Any) -> Any:
    """A list or an object is kept as JSON text, so that every column can be grouped by."""
    return cell if isinstance(cell, bool | int | float) else trace_texts.checked_text(cell)


_READERS: dict[str, Callable[[Any], Any]] = {
    "markers": values.as_list,
    "response_status": _status,
}
