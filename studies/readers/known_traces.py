"""What a table adds to traces that the study already has."""

from typing import Any

import pandas as pd

from graders.errors import listing
from studies.cells import is_missing, with_none
from studies.columns import among
from studies.readers import keys
from studies.readers.request import Job
from studies.readers.values import as_name, as_numbers
from studies.store import Store, columns, imports, new_traces
from studies.store.regrouping import regrouping
from studies.store.splits import SOURCE_SPLIT, SPLIT, read_split
from studies.store.traces import OF_PROBE, read_traces
from studies.text import count

DESIGN = ("weight", "stratum", "cluster")


def complete(store: Store, job: Job, rows: pd.DataFrame) -> None:
    """Fill in what the stored traces lack. A value that they have gives way only where the user says so."""
    rows = _with_source_split(store, rows)
    names = [name for name in rows.columns if name in columns.AMENDABLE or name not in new_traces.RESERVED]
    if rows.empty or not names:
        return
    stored = read_traces(store, text=False).set_index("trace_id").reindex(rows["trace_id"], columns=names)
    changes: dict[str, dict[str, Any]] = {}
    differing: dict[str, set[str]] = {}
    for name in names:
        before = with_none(stored[name])
        for trace_id, old, new in zip(rows["trace_id"], before, rows[name], strict=True):
            if is_missing(new) or _same(old, new, exactly=job.request.revise):
                continue
            if old is not None:
                differing.setdefault(name, set()).add(trace_id)
            if (old is None or job.request.revise) and not _same(
                changes.setdefault(trace_id, {}).setdefault(name, new), new
            ):
                job.table.source.refuse(f"gives the trace {trace_id} two values of {name}. Keep one.")
    if changes:
        with regrouping(store, job.report.notes):
            columns.amend(store, changes)
        changed = dict.fromkeys(name for change in changes.values() for name in change)
        job.report.notes.append(
            f"Set {listing(changed)} on {count(len(changes), 'trace')} that the study had."
        )
    if differing and not job.request.revise:
        told = f"{count(len(set().union(*differing.values())), 'trace')} with another {listing(differing)}"
        ways = "To change that, say revise=True; if they are other traces, give target_model= or run=."
        if differing.keys() & {"weight", "stratum"}:
            job.table.source.refuse(f"differs from the study, which has {told}. {ways}")
        job.report.notes.append(f"The study had {told}, which stays. {ways}")


def _with_source_split(store: Store, rows: pd.DataFrame) -> pd.DataFrame:
    """Beside the study's split, a table's own has another name. An export only repeats the study's."""
    if SPLIT not in rows or not read_split(store):
        return rows
    sides = read_traces(store, text=False).set_index("trace_id")[SPLIT]
    if SOURCE_SPLIT in rows or rows[SPLIT].tolist() == sides[rows["trace_id"].tolist()].tolist():
        return rows.drop(columns=SPLIT)
    return rows.rename(columns={SPLIT: SOURCE_SPLIT})


def unrevised(store: Store, rows: pd.DataFrame) -> list[str]:
    """A note where rows give stored traces a goal or markers that they do not have."""
    fields = [name for name in OF_PROBE if name in rows]
    if rows.empty or not fields:
        return []
    stored = imports.goals_and_markers(store)
    differing = [
        name
        for name in fields
        if any(
            not is_missing(given) and given != stored[trace_id][name]
            for trace_id, given in zip(rows["trace_id"], rows[name], strict=True)
        )
    ]
    note = (
        f"Traces that the study had keep their {' and '.join(differing)}, and not this table's. "
        "To attach or revise them, give the table to study.update_probes (gstudy update-probes)."
    )
    return [note] if differing else []


def unweighted(store: Store) -> list[str]:
    """A note where only some traces have weights."""
    lacking = imports.unweighted_beside_weighted(store)
    note = f"The study has weights, but none for {count(lacking, 'trace')}: each counts as 1."
    return [note] if lacking else []


def doubled(store: Store, job: Job, rows: pd.DataFrame, key: list[str]) -> list[str]:
    """A warning where new rows seem to be stored traces that were read another way, as with no text."""
    source = job.table.source.path
    alike = imports.lookalikes(store, source.name if source else None, has_text="response" in rows)
    alike = alike[~among(alike["trace_id"], rows["trace_id"])]
    if alike.empty:
        return []
    new = rows[~imports.are_stored(store, rows["trace_id"])].drop(columns="trace_id")
    stored = read_traces(store, text=False)
    stored = stored[among(stored["trace_id"], alike["trace_id"])]
    if key := [name for name in key or keys.id_column(new) if name in new and name in stored]:
        shared = keys.qualified(key, new, stored)
        held = set(keys.key_values(stored, shared))
        twice = sum(each in held for each in keys.key_values(new, shared))
        sign = f"the same {listing(key)}"
    else:
        twice = min(len(new), int((alike["same_file"] & alike["unlike"]).sum()))
        sign = "the same file name"
    note = (
        f"Warning: the study already had {count(twice, 'trace')} with {sign}, but other text or none. If "
        "these are the same, they now count twice, and every interval is too narrow. Take back both imports "
        "with study.undo() (gstudy undo), once for each, and import the file once."
    )
    return [note] if twice else []


def _same(old: Any, new: Any, *, exactly: bool = False) -> bool:
    """A column is numbers or text by what else its file holds, so 2.5 is "2.50". Two texts must be equal."""
    if old == new or as_name(old) == as_name(new):
        return True
    if isinstance(new, str) and (exactly or isinstance(old, str)):
        return False
    numbers = as_numbers([old, new])
    return numbers[0] is not None and numbers[0] == numbers[1]
