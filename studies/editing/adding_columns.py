"""Columns that come after the import: groups, clusters and weights."""

from graders.errors import listing
from studies.editing.change import Change
from studies.readers import joining, keys
from studies.readers.fields import read_fields
from studies.readers.formats import Data
from studies.readers.known_traces import complete
from studies.readers.layout import Columns, lay_out
from studies.readers.report import FileReport
from studies.readers.request import Job, Key, Request
from studies.readers.table import cells
from studies.store import Store
from studies.store.columns import AMENDABLE
from studies.text import count


def add_columns(
    store: Store,
    source: Data,
    *,
    key: Key = None,
    columns: Columns | None = None,
    revise: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Change:
    """Add a table's columns to the traces that its rows match, such as groups, clusters or weights.

    A row goes to every trace with its key, so a table of probes reaches all their attempts.

    Args:
        source: a path, a glob, a list of them, or a DataFrame.
        key: the columns to match by. By default trace_id, else the prompt and response, else one such as id.
        columns: a name for a column, as in {"cluster": "family"}.
        revise: let a value replace a different one that the study holds.
        sheet: the sheet of an Excel file, where several could be meant.
        encoding: the encoding of text files, such as "cp1250", where it is guessed wrongly.

    Returns:
        What was set, and on how many traces. Its `unmatched` lists the rows that match no trace.

    Example:
        >>> study.add_columns("categories.csv", key="probe_id")
    """
    request = Request(columns or {}, key=key, revise=revise)
    tables = list(request.tables(source, sheet=sheet, encoding=encoding))
    change, added = Change(), dict[str, None]()
    with store.writing():
        for table in tables:
            job = Job(request, table, lay_out(table, request.columns, []), FileReport.of(table))
            added |= dict.fromkeys(_add(store, job, change))
    change._deed = f"Add the {'column' if len(added) == 1 else 'columns'} {listing(added)} to the traces"
    return change


def _add(store: Store, job: Job, change: Change) -> list[str]:
    table = job.table
    rows, traces, key = joining.keyed(store, job, read_fields(table, job.layout))
    given = list(rows.columns)
    names = [name for name in given if name not in key and (name in AMENDABLE or name in job.layout.extras)]
    if fixed := [job.layout.fields.get(name, name) for name in given if name not in (*key, *names)]:
        job.report.notes.append(
            f"Left out, since a trace has its own: {listing(fixed)}. "
            f'To add one under another name, say columns={{"my_{fixed[0]}": "{fixed[0]}"}}.'
        )
    if not names:
        table.source.refuse(f"has no column to add beside its key, {listing(key)}. {job.report.notes[-1]}")
    trace_ids, found = traces["trace_id"].tolist(), keys.find(rows, traces, key)
    ids = cells(([trace_ids[at] for at in positions] or None for positions in found), rows.index)
    joining.check_matched(job, rows, traces, key, ids, "Name another key=.")
    matched = rows[names].assign(trace_id=ids)[ids.notna()].explode("trace_id", ignore_index=True)
    complete(store, job, matched)
    joining.check_weights(store, job, matched)
    if lacking := len(traces) - matched["trace_id"].nunique():
        job.report.notes.append(f"No row matches {count(lacking, 'trace')} of {len(traces):,}.")
    change.notes += dict.fromkeys(job.report.notes)
    change.unmatched += job.report.unmatched
    return names
