"""Thresholds as CSV: a row for each cut-off, with the rest of the file repeated in dotted columns."""

import csv
import io
import json
from collections.abc import Iterator, Mapping
from typing import Any

from studies.cells import guard

_CUTOFF_COLUMNS = ("label", "at_least", "low", "high")
_JSON_COLUMNS = ("format", "rule.labels", "rule.success", "mix.groups", "notes")


def write(content: Mapping[str, Any]) -> str:
    shared = dict(_flattened(content))
    cutoffs = shared.pop("rule.cutoffs")
    rows = [{**cutoff, **shared} for cutoff in cutoffs]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows({name: _cell(name, value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def parse(text: str) -> dict[str, Any]:
    """What `write` was given, with numbers still as text. Raises ValueError for any other table."""
    try:
        rows = list(csv.DictReader(io.StringIO(text, newline="")))
        content: dict[str, Any] = {}
        for column, cell in rows[0].items():
            *parents, name = column.split(".")
            part = content
            for parent in parents:
                part = part.setdefault(parent, {})
            part[name] = _value(column, cell)
        cutoffs = [{name: _value(name, row[name]) for name in _CUTOFF_COLUMNS} for row in rows]
        content["rule"]["cutoffs"] = cutoffs
    except (csv.Error, LookupError, AttributeError, TypeError):
        raise ValueError("it lacks the rows or the columns of one") from None
    return content


def _flattened(part: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in part.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _cell(column: str, value: Any) -> Any:
    if column in _JSON_COLUMNS:
        return json.dumps(value)
    if not isinstance(value, str):
        return value
    # Unlike in other tables, reading drops any first apostrophe, and the label -1 has one.
    return f"'{value}" if value.startswith(("'", "-")) else guard(value)


def _value(column: str, cell: str) -> Any:
    if column in _JSON_COLUMNS:
        return json.loads(cell)
    return cell.removeprefix("'") if cell else None
