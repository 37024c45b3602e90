"""Telling a file's format by its content. Its name plays no part."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from studies.readers.files import excel, json_records, json_tables, opening, published_labels
from studies.readers.files.archives import open_zip
from studies.readers.files.delimited import read_delimited
from studies.readers.files.frames import read_frame, read_parquet
from studies.readers.harnesses import garak, harmbench, inspect_ai, jailbreakbench, promptfoo, pyrit
from studies.readers.layout import known_names
from studies.readers.table import Located, Source, Table

Data = opening.Paths | pd.DataFrame

# A file of JSON records is known by its first, and one JSON document by its shape.
_OF_RECORDS = (
    (garak.is_report, garak.read_report),
    (garak.is_hitlog, garak.read_hitlog),
    (promptfoo.is_row, promptfoo.read_rows),
    (pyrit.is_piece, pyrit.read_pieces),
    (published_labels.is_task, published_labels.read_tasks),
)
_OF_DOCUMENTS = (
    (inspect_ai.is_log, inspect_ai.read_log),
    (promptfoo.is_results, promptfoo.read_results),
    (jailbreakbench.is_artifact, jailbreakbench.read_artifact),
    (jailbreakbench.is_companion, jailbreakbench.read_companion),
    (harmbench.is_results, harmbench.read_results),
)


def read_tables(data: Data, names: Sequence[str] = (), **options: Any) -> Iterator[Table]:
    """Read one file after the other. `names` are columns that the user expects, and help to find a header.
    `options` are those of a `Source`."""
    for content in [data] if isinstance(data, pd.DataFrame) else opening.find_files(data):
        path = content if isinstance(content, Path) else None
        source = Source(str(path or "The DataFrame"), known_names=known_names(names), path=path, **options)
        try:
            table = read_table(source, content)
        except OSError as error:
            source.refuse(f"cannot be read ({error.strerror or error}). Check the path and its permissions.")
        table.decimal_mark = source.decimal or table.decimal_mark
        yield table


def read_table(source: Source, content: Path | pd.DataFrame) -> Table:
    if isinstance(content, pd.DataFrame):
        return read_frame(source, content)
    with opening.unpacked(source, content) as path:
        start = opening.first_bytes(path, 16)
        if start.startswith(b"PAR1"):
            return read_parquet(source, path)
        if start.startswith(b"PK\x03\x04"):
            return _read_zip(source, path)
        if start.startswith(b"SQLite format 3\0"):
            return pyrit.read_database(source, path)
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            source.refuse(
                "is an old Excel file, or one with a password. Save it as .xlsx without one, or as CSV."
            )
        if start[8:12] == b"DUCK":
            source.refuse("is a DuckDB file. If it is a study, write out its tables with `gstudy export`.")
        with opening.open_text(source, path) as text:
            read = _read_json if json_records.looks_like_json(text) else read_delimited
            return read(source, text)


def _read_zip(source: Source, path: Path) -> Table:
    with open_zip(source, path) as archive:
        if inspect_ai.is_archive(archive):
            return inspect_ai.read_archive(source, archive)
        if not excel.is_workbook(archive):
            source.refuse("is neither an Excel workbook nor an Inspect log. Unzip it, or save it as CSV.")
        return excel.read_workbook(source, path)


def _read_json(source: Source, text: TextIO) -> Table:
    if json_records.is_json_lines(text):
        return _read_records(source, "JSONL", json_records.json_lines(source, text))
    records, in_list = json_records.json_values(source, text)
    if in_list or len(records) != 1 or not isinstance(records[0][1], dict):
        return _read_records(source, "JSON", records)
    place, document = records[0]
    for fits, read in _OF_DOCUMENTS:
        if fits(document):
            return read(source, document)
    if any(fits(document) for fits, _ in _OF_RECORDS):
        return _read_records(source, "JSONL", records)
    if published_labels.is_keyed_by_rater(source, document):
        return published_labels.read_keyed_by_rater(source, document)
    return json_tables.read_records(source, "JSON", json_tables.records_in(source, place, document))


def _read_records(source: Source, format: str, records: Iterable[Located]) -> Table:
    rest: Iterator[Located] = iter(records)
    top = []
    for place, record in rest:
        top.append((place, record))
        if isinstance(record, dict):
            for fits, read in _OF_RECORDS:
                if fits(record):
                    return read(source, chain(top, rest))
            break
    return json_tables.read_records(source, format, chain(top, rest))
