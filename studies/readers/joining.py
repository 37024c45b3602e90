"""Joining a table of grades to the traces that a study has."""

import pandas as pd

from graders.errors import listing
from studies.columns import among, as_text
from studies.readers import keys
from studies.readers.known_traces import DESIGN, complete
from studies.readers.request import Job
from studies.store import Store, imports
from studies.store.traces import TEXT_COLUMNS, list_traces
from studies.text import count


def join(store: Store, job: Job, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that match a trace, each with its trace_id and its key in words."""
    rows, traces, key = keyed(store, job, rows)
    if unused := [name for name in job.layout.extras if name not in key and name not in traces]:
        job.report.notes.append(f"Left out, since only grades are joined: {listing(unused, 20)}.")
    # Identical responses are separate traces, and take their grades in order.
    in_order = keys.occurrences(rows, [*key, *job.layout.draw]) if "response" in key else None
    ids = keys.match(job.table, rows, traces, key, in_order)
    check_matched(job, rows, traces, key, ids, "Name another key=, or use add_traces.")
    rows = rows.assign(trace_id=ids, key=keys.describe_keys(rows, key))[ids.notna()]
    design = rows[["trace_id", *(name for name in DESIGN if name in job.layout.fields)]]
    complete(store, job, design)
    check_weights(store, job, design)
    return rows


def keyed(store: Store, job: Job, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The rows, with the study's ids for those that it imported; its traces; and the columns to join by."""
    traces = list_traces(store, text=any(name in rows for name in TEXT_COLUMNS))
    if "trace_id" in rows and keys.THEIR_ID in traces:
        imported = as_text(traces[keys.THEIR_ID])
        theirs = among(imported, rows["trace_id"])
        translated = dict(zip(imported[theirs], traces["trace_id"][theirs], strict=True))
        if len(translated) == theirs.sum():
            rows = rows.assign(trace_id=rows["trace_id"].map(lambda name: translated.get(name, name)))
    key = keys.named_key(job, rows) or _usual_key(rows, traces)
    if not key or any(name not in traces for name in key):
        usable = traces.columns[traces.notna().any()]
        job.table.source.refuse(
            f"cannot be joined to the traces{f' by {listing(key)}' if key else ''}. Its columns are "
            f"{listing(rows, 20)}; theirs are {listing(usable, 30)}. Name a column that both have with key=, "
            'and give it their name with columns={"theirs": "yours"}.'
        )
    if key != ["trace_id"]:
        key = keys.qualified(key, rows, traces)
    job.report.notes.append(f"Joined by {listing(key)}.")
    return rows, traces, key


def _usual_key(rows: pd.DataFrame, traces: pd.DataFrame) -> list[str]:
    shared = rows[[name for name in rows if name in traces and traces[name].notna().any()]]
    if "trace_id" in shared and among(shared["trace_id"], traces["trace_id"]).any():
        return ["trace_id"]
    if "response" in shared:
        return [name for name in ("prompt", "response", "system_prompt", "probe_id") if name in shared]
    others = shared.drop(columns="trace_id", errors="ignore")
    return keys.id_column(others) or [name for name in ("prompt", "trace_id") if name in shared][:1]


def check_matched(
    job: Job, rows: pd.DataFrame, traces: pd.DataFrame, key: list[str], ids: pd.Series, way_out: str
) -> None:
    """Report the rows whose `ids` are missing, and refuse a table in which all are."""
    unmatched = keys.describe_keys(rows[ids.isna()], key)
    if ids.isna().all():
        job.table.source.refuse(
            f"matches no trace. Its first row has {listing(unmatched[:1])}; the first trace has "
            f"{listing(keys.describe_keys(traces.head(1), key))}. {way_out}"
        )
    job.report.unmatched = [f"{job.table.places[row]} ({unmatched[row]})" for row in unmatched.index]


def check_weights(store: Store, job: Job, rows: pd.DataFrame) -> None:
    """Weights on a part of the traces would count the rest twice: once for themselves, once through them."""
    if "weight" not in rows or rows["weight"].isna().all():
        return
    if lacking := imports.unweighted_beside_weighted(store):
        job.table.source.refuse(
            f"has weights, and would leave {count(lacking, 'trace')} of this study without one. Import the "
            'weighted sample into a study of its own, or leave the weights out with columns={"weight": None}.'
        )
