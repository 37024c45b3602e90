"""From rows of cells, as a spreadsheet has them, to a table: find the header, and drop what is no record."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice

import pandas as pd

from studies.readers import limits
from studies.readers.table import Source, Table, cells, name_key

Row = tuple[str, list[str]]  # its place, and its cells

HEADER_WITHIN = 40  # rows


def find_header(source: Source, rows: Sequence[list[str]]) -> tuple[int, int]:
    """The header's position among the first rows, and how many known column names it has."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    known = [
        len({name_key(cell) for cell in row if len(cell) < 200} & source.known_names)
        if 2 * count > min(max(filled), 4)  # a line such as "Model: small" is a title
        else 0
        for row, count in zip(rows, filled, strict=True)
    ]
    if any(known):
        return known.index(max(known)), max(known)
    return next((at for at, count in enumerate(filled) if 2 * count > max(filled)), 0), 0


def grid_table(source: Source, format: str, rows: Iterable[Row], *, decimal_comma: bool = False) -> Table:
    filled = (row for row in rows if any(cell.strip() for cell in row[1]))
    top = list(islice(filled, HEADER_WITHIN))
    if not top:
        source.refuse("is empty. A table has a row of column names, and a row for each trace.")
    at, _ = find_header(source, [row for _, row in top])
    header_place, header = top[at]
    if len(header) > limits.COLUMNS:
        source.refuse(f"has more than the limit of {limits.COLUMNS:,} columns. Remove some.")
    if at:
        source.notes.append(f"The header is on {header_place}; what stands above it was left out.")
    places, records = [], []
    for place, row in chain(top[at + 1 :], filled):
        if any(cell.strip() for cell in row[len(header) :]):
            source.reject(place, f"it has {len(row)} cells, and the header has {len(header)}")
        elif row != header:  # files that were joined repeat it
            places.append(place)
            records.append(row + [""] * (len(header) - len(row)))
    columns = {}
    for position, title in enumerate(header):
        values = [record[position] for record in records]
        if name := " ".join(title.split()) or (any(map(str.strip, values)) and f"column_{position + 1}"):
            if name in columns:
                source.refuse(f'has two columns named "{name}" ({header_place}). Rename or remove one.')
            columns[name] = cells(values)
    return Table(
        source, format, pd.DataFrame(columns), places, typed_by_hand=True, decimal_comma=decimal_comma
    )
