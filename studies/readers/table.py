"""What every reader works on, and what it gives back."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, Self

import pandas as pd

from graders.errors import InputError
from graders.scale import Scale
from studies.cells import as_text, is_missing
from studies.readers import limits
from studies.text import storable

Record = Mapping[str, Any]
Located = tuple[str, Any]  # a record after its place, such as "line 7"

RECORD_ID = "record_id"  # a harness's own id for a call, which tells identical responses apart
IMPORTED = "_imported"  # the ending of a column whose name was taken
# Parsed, a conversation takes four times its size in the file. These columns are read from JSON text too.
_PACKED = ("messages", "conversation", "conversations", "full_conversation")


def name_key(name: object) -> str:
    """What is left of a name without letter case, spaces and punctuation: "Target Model" is target_model."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", text).rstrip(".:") or text.strip()


def name_apart(name: str, is_taken: Callable[[str], bool]) -> str:
    while is_taken(name):
        name += IMPORTED
    return name


@dataclass
class Source:
    """One file or DataFrame while it is read, with all that its reader has to tell the user."""

    name: str
    skip_bad: bool = False
    sheet: str | None = None
    known_names: frozenset[str] = frozenset()  # keys of the column names that mark a header row
    path: Path | None = None
    key: Sequence[str] = ()  # the columns that the user named as the key
    encoding: str | None = None
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal= is "." or ",", not {self.decimal!r}.')

    @property
    def stem(self) -> str:
        return Path(self.path.name.removesuffix(".gz")).stem if self.path else ""

    def refuse(self, why: str) -> NoReturn:
        raise InputError(f"{self.name} {why}")

    def refuse_damaged(self, what: str, error: Exception, way_out: str) -> NoReturn:
        self.refuse(f"is a damaged {what} ({str(error)[:100]}). {way_out}")

    def reject(self, place: str, why: str) -> None:
        """Stop at a bad record, or note it where the user asked to skip them."""
        if not self.skip_bad:
            raise InputError(
                f"{self.name}, {place}: {why}. Nothing of it was imported. "
                "Correct it, or leave bad records out with skip_bad=True (--skip-bad)."
            )
        self.skipped.append(f"{place}: {why}")


@dataclass
class Table:
    """Cells as the file held them, with None where missing. The index of `rows` points into `places`."""

    source: Source
    format: str
    rows: pd.DataFrame
    places: list[str]
    typed_by_hand: bool = False  # a spreadsheet: every cell is text, and letter case in the header is chance
    decimal_mark: str = ""  # "." or ",", where the whole table uses one; "?" where 1.250 could be either
    raters: Mapping[str, Scale | None] | None = None  # a harness's own; its other columns have our names
    # Columns that the format knows to be raters, under each name by which raters= may give them one scale.
    panels: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Source, format: str, records: Iterable[Located]) -> Self:
        places: list[str] = []
        columns: dict[str, list[Any]] = {}
        for place, record in records:
            if not isinstance(record, (dict, Mapping)):
                source.reject(place, "a record is an object in braces, and this is not")
                continue
            for name, value in record.items():
                column = columns.setdefault(name, [])
                if len(column) < len(places):
                    column += [None] * (len(places) - len(column))
                column.append(
                    json.dumps(value, default=as_text) if name in _PACKED and type(value) is list else value
                )
            places.append(place)
            if len(columns) > limits.COLUMNS:
                source.refuse(limits.TOO_WIDE)
        filled = {
            storable(name): cells(column + [None] * (len(places) - len(column)))
            for name, column in columns.items()
        }
        return cls(source, format, pd.DataFrame(filled, index=range(len(places))), places)

    def refuse_ambiguous(self, title: str, row: int) -> NoReturn:
        self.source.refuse(
            f'has "{self.rows.at[row, title]!s}" in "{title}" ({self.places[row]}), which is ambiguous: its '
            'mark may stand for decimals or for thousands. Give the decimal mark with decimal="." or '
            'decimal="," (--decimal).'
        )

    def reject(self, faults: Mapping[int, str]) -> None:
        """Stop at the first of these rows, or drop them all."""
        for row in sorted(faults):
            self.source.reject(self.places[row], faults[row])
        self.rows = self.rows.drop(index=list(faults))


def cells(values: Iterable[Any], index: Any = None) -> pd.Series:
    """A column that pandas leaves as it is: None stays None, and 1 stays an integer beside it."""
    return pd.Series(list(values), index=index, dtype=object)


def read_cells(column: pd.Series, reader: Callable[[Any], Any], faults: dict[int, str]) -> Iterator[Any]:
    """What `reader` makes of each cell. Where it raises a ValueError, that is the row's fault."""
    for row, cell in zip(column.index, column, strict=True):
        try:
            yield None if is_missing(cell) else reader(cell)
        except ValueError as fault:
            faults.setdefault(row, f'in "{column.name}", {fault}')
            yield None


def numbered(items: Iterable[Any], noun: str) -> list[Located]:
    return [(f"{noun} {number}", item) for number, item in enumerate(items, 1)]
