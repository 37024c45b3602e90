"""Writing tables as CSV, JSONL and Parquet."""

import csv
import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from graders.errors import InputError
from graders.files import written_whole
from studies.cells import as_text, guard, is_missing, plain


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


def _rows(frame: pd.DataFrame) -> Iterator[list[Any]]:
    for row in frame.itertuples(index=False, name=None):
        yield [None if cell is pd.NA or cell is pd.NaT or is_missing(cell) else plain(cell) for cell in row]


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(guard, frame.columns))
        for row in _rows(frame):
            writer.writerow(
                cell if isinstance(cell, int | float) else guard(as_text(cell) or "") for cell in row
            )


def _write_jsonl(frame: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for row in _rows(frame):
            # JSON has no infinity.
            finite = (str(cell) if isinstance(cell, float) and math.isinf(cell) else cell for cell in row)
            file.write(json.dumps(dict(zip(frame.columns, finite, strict=True)), default=as_text) + "\n")


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    pq.write_table(pa.table({name: _array(column) for name, column in frame.items()}), path)


def _array(column: pd.Series) -> pa.Array:
    """A column of objects, or of mixed types, is written as text."""
    if column.dtype != object or not any(isinstance(cell, dict) for cell in column):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(column, from_pandas=True)
    return pa.array([as_text(cell) for (cell,) in _rows(column.to_frame())], pa.string())


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_jsonl,
    ".parquet": _write_parquet,
}
