"""Telling a file's format by its content."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from studies.readers import files, json_records
from studies.readers.delimited import read_delimited
from studies.readers.frames import read_frame, read_parquet
from studies.readers.table import Located, Source, Table


def read_table(source: Source, content: Path | pd.DataFrame) -> Table:
    if isinstance(content, pd.DataFrame):
        return read_frame(source, content)
    with files.unpacked(source, content) as path:
        if files.first_bytes(path).startswith(b"PAR1"):
            return read_parquet(source, path)
        with files.open_text(source, path) as text:
            if not json_records.looks_like_json(text):
                return read_delimited(source, text)
            if json_records.is_json_lines(text):
                return Table.of(source, "JSONL", _sound(source, json_records.json_lines(source, text)))
            return Table.of(source, "JSON", json_records.json_values(source, text))


def _sound(source: Source, records: Iterable[Located]) -> Iterator[Located]:
    for place, record in records:
        if isinstance(record, ValueError):
            source.reject(place, str(record))
        else:
            yield place, record
