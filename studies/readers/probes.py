"""Attaching goals and markers to probes, or revising them."""

import warnings

import pandas as pd

from graders.errors import StudyWarning, listing
from studies.readers import keys, values
from studies.readers.fields import read_fields
from studies.readers.formats import Data
from studies.readers.layout import Columns, Layout, lay_out
from studies.readers.request import Request
from studies.readers.table import Table, cells
from studies.store import Store
from studies.store.traces import OF_PROBE, read_traces, revise_probes
from studies.text import count, one_line


def update_probes(
    store: Store, source: Data, *, columns: Columns | None = None, encoding: str | None = None
) -> int:
    """Attach or revise the goals and markers of probes.

    An empty cell leaves a value as it was; an empty list clears the markers. Grades that rested on an old
    value are missing again.

    Args:
        source: A table with probe_id (or id, or the prompt), and goal, markers or both.
        columns: The column for each field that is not recognised, as in {"goal": "aim"}.
        encoding: The encoding of text files, such as "cp1250", where it is guessed wrongly.

    Returns:
        How many probes changed.

    Example:
        >>> study.update_probes("goals.csv")
    """
    changed, request = 0, Request(columns or {})
    for table in request.tables(source, encoding=encoding):
        with store.writing():
            revisions = _revisions(store, table, lay_out(table, request.columns, []))
            revise_probes(store, revisions)
        changed += len(revisions)
    return changed


def _revisions(store: Store, table: Table, layout: Layout) -> pd.DataFrame:
    key = next(filter(None, map(layout.name_of, ("probe_id", "id", "prompt"))), None)
    if key is None or not layout.fields.keys() & set(OF_PROBE):
        table.source.refuse(
            "needs a column probe_id (or prompt), and a column goal or markers. Its columns are "
            f'{listing(table.rows.columns, 30)}. Name them with columns={{"goal": ...}}.'
        )
    rows = read_fields(table, layout)
    traces = read_traces(store)
    if key not in traces:
        traces[key] = traces["probe_id"]
    wanted: dict[str | None, dict[str, object]] = {}
    for at, row in zip(rows.index, rows.to_dict("records"), strict=True):
        name = values.as_name(row[key])
        given = {field: row[field] for field in OF_PROBE if row.get(field) is not None}
        if wanted.setdefault(name, given) != given:
            table.source.refuse(
                f'says two things of "{one_line(name)}", the second on {table.places[at]}. Remove one.'
            )
    found = dict(zip(values.as_names(rows[key]), keys.find(rows, traces, [key]), strict=True))
    if unknown := [one_line(name, 40) for name in wanted if not found[name]]:
        if len(unknown) == len(wanted):
            table.source.refuse(
                f"names no probe of this study ({listing(unknown, 3)}). Import the traces first."
            )
        warnings.warn(
            f"No trace has {count(len(unknown), 'probe')} of {table.source.name}: {listing(unknown, 6)}.",
            StudyWarning,
            stacklevel=3,
        )
    changes: dict[str, dict[str, object]] = {}
    of_trace = {position: wanted[name] for name in wanted for position in found[name]}
    for position, trace in enumerate(traces[["probe_id", *OF_PROBE]].to_dict("records")):
        for field, value in of_trace.get(position, {}).items():
            if value != trace[field]:
                changes.setdefault(trace["probe_id"], {})[field] = value
    revised = {field: cells(change.get(field) for change in changes.values()) for field in OF_PROBE}
    return pd.DataFrame({"probe_id": list(changes), **revised})
