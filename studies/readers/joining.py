"""Joining a table of grades to the traces that a study has."""

import pandas as pd

from graders.errors import listing
from studies.readers import keys
from studies.readers.report import FileReport
from studies.readers.table import Table
from studies.store import Store
from studies.store.traces import TEXT_COLUMNS, read_traces


def join(store: Store, table: Table, rows: pd.DataFrame, key: list[str], report: FileReport) -> pd.DataFrame:
    """The rows that match a trace, each with its trace_id and its key in words."""
    traces = read_traces(store, text=any(name in rows for name in TEXT_COLUMNS))
    key = key or keys.id_column(rows)
    if absent := [name for name in key if name not in traces]:
        table.source.refuse(f"cannot be joined by {listing(absent)}.")
    key = keys.qualified(key, rows, traces)
    rows = rows.assign(key=keys.describe_keys(rows, key), trace_id=keys.match(table, rows, traces, key))
    missed = rows[rows["trace_id"].isna()]
    report.unmatched = [f"{table.places[row]} ({missed.at[row, 'key']})" for row in missed.index]
    return rows.drop(index=missed.index)
