"""Excel workbooks (.xlsx)."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile

from graders.errors import InputError, listing
from studies.cells import as_text
from studies.readers import limits
from studies.readers.files.grid import HEADER_WITHIN, Row, find_header, grid_table
from studies.readers.table import Source, Table, name_key
from studies.readers.values import decimal_mark

# openpyxl has no error of its own for a damaged part.
_DAMAGE = (ParseError, ValueError, TypeError, LookupError, AttributeError, SyntaxError)
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def is_workbook(archive: ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def read_workbook(source: Source, path: Path) -> Table:
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles that it drops
            with closing(_load(file, results=False)) as book:
                title = _chosen_sheet(source, book)
                rows = list(_cells(book[title]))
                merged = _merged_ranges(book[title])
            if any(isinstance(cell, str) and cell.startswith("=") for row in rows for cell in row):
                with closing(_load(file, results=True)) as book:
                    rows = list(map(_with_results, rows, _result_cells(book[title])))
            _fill_down(rows, merged)
    except InputError:
        raise
    except _DAMAGE as error:
        source.refuse_damaged("workbook", error, "Open it, and save it again.")
    # Numbers that were entered as text show the decimal mark, and the true numbers are spelled to match.
    mark = source.decimal or decimal_mark(cell for row in rows for cell in row if isinstance(cell, str))
    table = grid_table(source, "Excel", _as_text(rows, mark))
    table.decimal_mark = mark
    return table


def _load(file: BinaryIO, *, results: bool) -> Any:
    from openpyxl import load_workbook

    return load_workbook(file, read_only=True, data_only=results, keep_links=False)


def _cells(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for row in islice(sheet.iter_rows(values_only=True), limits.SHEET_ROWS):
        end = len(row)
        while end and row[end - 1] is None:
            end -= 1
        yield [getattr(cell, "text", cell) for cell in row[:end]]  # an array formula is an object


def _result_cells(sheet: Any) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()
    return islice(sheet.iter_rows(), limits.SHEET_ROWS)


def _with_results(typed: list[Any], results: Sequence[Any]) -> list[Any]:
    """A formula gives its stored result, which may be empty text. One that has none keeps its own text."""
    return [
        cell if result.value is None and result.data_type == "n" else result.value
        for cell, result in zip(typed, results, strict=False)
    ]


def _merged_ranges(sheet: Any) -> list[Any]:
    """Each as (left, top, right, bottom). openpyxl lists them only where it builds every cell of a sheet."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as part:
        return [range_boundaries(ref.decode()) for ref in _MERGED.findall(part.read())]


def _fill_down(rows: list[list[Any]], merged: list[Any]) -> None:
    """A cell that is merged down a column holds for each of its rows. A title merged across stays one."""
    filled_to: dict[int, int] = {}
    for left, top, _, bottom in sorted(merged):
        if top > len(rows) or left > len(rows[top - 1]) or top <= filled_to.get(left, 0):
            continue
        filled_to[left] = bottom
        for row in filter(None, rows[top:bottom]):
            row += [None] * (left - len(row))
            row[left - 1] = rows[top - 1][left - 1]


def _as_text(rows: Iterable[list[Any]], mark: str = "") -> list[Row]:
    from openpyxl.utils.escape import unescape

    def spelled(cell: Any) -> str:
        text = as_text(unescape(cell) if isinstance(cell, str) else cell) or ""
        return text.replace(".", mark) if mark and isinstance(cell, float) else text

    texts = [list(map(spelled, row)) for row in rows]
    width = max(map(len, texts), default=0)
    return [(f"row {number}", row + [""] * (width - len(row))) for number, row in enumerate(texts, 1) if row]


def _chosen_sheet(source: Source, book: Any) -> str:
    titles: list[str] = [sheet.title for sheet in book.worksheets]
    if source.sheet is not None:
        fitting = [title for title in titles if name_key(title) == name_key(source.sheet)]
        if not fitting:
            source.refuse(f'has no sheet "{source.sheet}". Choose among its sheets: {listing(titles)}.')
        return fitting[0]
    known = {}
    for sheet in book.worksheets:
        top = [row for _, row in _as_text(islice(_cells(sheet), HEADER_WITHIN))]
        if top and sheet.sheet_state == "visible":
            known[sheet.title] = find_header(source, top)[1]
    if not known:
        source.refuse("has no visible sheet with anything on it. Name a hidden one with sheet=.")
    likely = [title for title in known if known[title] >= min(2, max(known.values()))]
    if len(likely) > 1:
        source.refuse(
            f"has {len(likely)} sheets that could be meant: {listing(likely)}. "
            f'Import each in turn with sheet="{likely[0]}" (or --sheet).'
        )
    if len(known) > 1:
        source.notes.append(f'Read the sheet "{likely[0]}", and not {listing(set(known) - set(likely))}.')
    return str(likely[0])
