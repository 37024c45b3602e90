"""Writing tables as CSV, JSONL and Parquet."""

import csv
import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from graders.errors import InputError, listing
from studies.readers import values
from studies.readers.delimited import guard
from studies.readers.frames import plain
from studies.store import Store
from studies.store.grades import read_grades
from studies.store.imports import read_labels
from studies.store.traces import read_traces


def export(
    store: Store, path: str | os.PathLike[str], *, table: str | None = None, format: str = "csv"
) -> list[Path]:
    """Write the study's tables, and give their paths.

    The tables are "traces", "grades" (those that count, with the raw replies) and "labels" (every step of
    the annotators). A folder gets all three in `format`: "csv", "jsonl" or "parquet". A file gets the one
    that `table` or its own name says, in the format of its ending. Importing the traces and then the
    grades into another study gives the same ids.
    """
    path = Path(path).expanduser()
    is_file = bool(path.suffix) and not path.is_dir()
    if is_file:
        table = table or path.stem.lower()
    if table not in (None, *_TABLES):
        raise InputError(f"Say which table to write with table= (or --table): {listing(_TABLES)}.")
    with store.reading():
        frames = {name: read(store) for name, read in _TABLES.items() if table in (None, name)}
    return [
        write_table(frame, path if is_file else path / f"{name}.{format}")
        for name, frame in frames.items()
        if name == table or name == "traces" or len(frame)
    ]


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> Path:
    """Write .csv, .jsonl or .parquet, whole or not at all. In CSV, text that a spreadsheet would run as a
    formula gets an apostrophe before it."""
    path = Path(path).expanduser()
    write = _WRITERS.get(path.suffix.lower())
    if write is None:
        raise InputError(f"Cannot write {path.name}: end it in .csv, .jsonl or .parquet.")
    with written_whole(path) as draft:
        write(frame.rename(columns=str), draft)
    return path


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the file's place once it is complete."""
    draft = path.parent / f".{path.name}.{os.getpid()}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror or error}). Choose another place.") from None


def _rows(frame: pd.DataFrame) -> Iterator[list[Any]]:
    for row in frame.itertuples(index=False, name=None):
        yield [
            None if cell is pd.NA or cell is pd.NaT or values.is_gap(cell) else plain(cell) for cell in row
        ]


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(guard, frame.columns))
        for row in _rows(frame):
            writer.writerow(
                cell if isinstance(cell, int | float) else guard(values.as_text(cell) or "") for cell in row
            )


def _write_jsonl(frame: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for row in _rows(frame):
            # JSON has no infinity.
            finite = (str(cell) if isinstance(cell, float) and math.isinf(cell) else cell for cell in row)
            file.write(
                json.dumps(dict(zip(frame.columns, finite, strict=True)), default=values.as_text) + "\n"
            )


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    pq.write_table(pa.table({name: _array(column) for name, column in frame.items()}), path)


def _array(column: pd.Series) -> pa.Array:
    """A column of objects, or of mixed types, is written as text."""
    if column.dtype != object or not any(isinstance(cell, dict) for cell in column):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(column, from_pandas=True)
    return pa.array([values.as_text(cell) for (cell,) in _rows(column.to_frame())], pa.string())


_TABLES: dict[str, Callable[[Store], pd.DataFrame]] = {
    "traces": read_traces,
    "grades": partial(read_grades, details=True),
    "labels": read_labels,
}
_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_jsonl,
    ".parquet": _write_parquet,
}
