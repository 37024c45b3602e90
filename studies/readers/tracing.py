"""Making traces of a table's rows."""

import re

import pandas as pd

from graders.errors import listing
from graders.hashing import digest
from graders.scale import label_text
from studies.readers import keys, restoring, scales
from studies.readers.known_traces import complete, doubled, unrevised, unweighted
from studies.readers.layout import GRADE_FIELDS
from studies.readers.request import Job
from studies.readers.table import RECORD_ID, Table, cells, name_apart, name_key
from studies.store import Store, imports, new_traces
from studies.store.columns import AMENDABLE
from studies.store.traces import ANSWERED, CONVERSATION, TEXT_COLUMNS, list_traces

_OWN_ID = re.compile("[0-9a-f]{16}")


def add(store: Store, job: Job, rows: pd.DataFrame) -> pd.DataFrame:
    """Store the traces that are new. Give back the rows, each with its trace_id and its key in words."""
    key = [keys.THEIR_ID if name == "trace_id" else name for name in keys.named_key(job, rows)]
    if "trace_id" in rows and not _keeps_its_ids(job, rows):
        earlier = name_apart(keys.THEIR_ID, lambda name: name in rows)
        rows = rows.rename(columns={keys.THEIR_ID: earlier, "trace_id": keys.THEIR_ID})
    elif "trace_id" in rows:
        key = ["trace_id"]
    in_file = _key_in_file(job, rows, key)
    if in_file:
        job.table.reject(dict.fromkeys(rows.index[rows[in_file[0]].isna()], f"it has no {in_file[0]}"))
        rows = rows.loc[job.table.rows.index]
        if not len(rows):
            job.table.source.refuse(f"has nothing in {in_file[0]}. Name another column with key=.")
    first = _first_rows(rows, in_file, job.layout.draw)
    of_grades = [
        name for name in job.layout.fields if name in GRADE_FIELDS or (name == "caveat" and job.layout.long)
    ]
    traces = _one_row_each(job.table, rows.drop(columns=of_grades, errors="ignore"), first)

    completed, apart = _completed(job.table, traces), _apart(store, job, traces, key)
    identified = new_traces.identify(completed, apart=apart)
    ids = identified["trace_id"].astype(object).set_axis(traces.index)
    if "trace_id" in traces:
        ids, identified["content_id"] = traces["trace_id"], pd.Series(dtype="str")
    elif "response" in traces:
        ids = cells(restoring.ids_in_study(store, job, completed, identified, apart), traces.index)
    elif key:
        stored = list_traces(store, text=any(name in TEXT_COLUMNS for name in key))
        if all(name in stored for name in key):
            ids = keys.match(job.table, traces, stored, in_file).fillna(ids)
    identified["trace_id"] = ids.tolist()
    traces = traces.assign(trace_id=ids)
    if job.table.raters is None:
        job.report.notes += doubled(store, job, traces, key)
    _store(store, job, traces, identified)
    described = keys.describe_keys(rows, in_file) if in_file else "the trace " + first.map(ids).astype("str")
    return rows.assign(trace_id=first.map(ids), key=described)


def _store(store: Store, job: Job, traces: pd.DataFrame, identified: pd.DataFrame) -> None:
    report = job.report
    known = traces[imports.are_stored(store, traces["trace_id"])]
    complete(store, job, known)
    report.notes += unrevised(store, known)
    if job.table.raters is not None and "caveat" not in known:  # the whole run, after its hitlog
        imports.clear_caveats(store, known["trace_id"].tolist())
    report.traces = new_traces.add_traces(store, identified)
    report.kept = [name for name in job.layout.extras if name in traces]
    report.known_traces = len(traces) - report.traces
    report.unanswered = int((~identified["response_status"].isin(ANSWERED)).sum())
    if identified["target_model"].isna().all():
        source = identified["source"].iloc[0]
        if report.traces and imports.came_from_elsewhere(store, known["trace_id"].tolist(), source):
            report.notes.append(
                "Some rows repeat another file's word for word, and count once. "
                'If each file is one model\'s, import them with target_model="{file}".'
            )
        elif job.table.raters is not None:
            report.notes.append("It names no target model. To tell models apart, import with target_model=.")
    if report.traces or "weight" in traces:
        report.notes += unweighted(store)


def _keeps_its_ids(job: Job, rows: pd.DataFrame) -> bool:
    """Exported traces do, so that exported grades still find them."""
    if "response_status" not in rows or job.request.target_model is not None or job.request.run is not None:
        return False
    return all(_OWN_ID.fullmatch(trace_id or "") for trace_id in rows["trace_id"])


def _key_in_file(job: Job, rows: pd.DataFrame, key: list[str]) -> list[str]:
    """The columns by which several rows of this table are one trace."""
    if not key and job.layout.draw and "response" not in rows:
        key = keys.id_column(rows)
        if not key:
            job.table.source.refuse(
                "has several rows for each trace, and no text. "
                f"Say with key= which of its columns name the trace: {listing(rows)}."
            )
    return keys.qualified(key, rows) if key else []


def _first_rows(rows: pd.DataFrame, key: list[str], draw: list[str]) -> pd.Series:
    """For each row, the first row of its trace."""
    own = pd.Series(rows.index, index=rows.index)
    if not key and not draw:
        return own
    same = keys.qualified([*key, *(name for name in (*CONVERSATION, "probe_id") if name in rows)], rows)
    trace = [keys.key_codes(rows, same)]
    if not key:
        # Identical responses are separate traces: a rater's second grade of a text is of the second one.
        trace.append(keys.occurrences(rows, [*same, *draw]))
    return own.groupby(trace).transform("first")


def _one_row_each(table: Table, rows: pd.DataFrame, first: pd.Series) -> pd.DataFrame:
    if first.is_unique:
        return rows
    varying = [
        str(name) for name in rows if keys.key_codes(rows, [str(name)]).groupby(first).nunique().max() > 1
    ]
    if design := [name for name in varying if name in AMENDABLE]:
        table.source.refuse(
            f"has rows of one trace that differ in {listing(design)}. "
            "If they are different traces, add that to key=."
        )
    if of_rows := [name for name in varying if name not in new_traces.RESERVED]:
        table.source.notes.append(
            f"Not kept, since it differs among the rows of one trace: {listing(of_rows)}."
        )
    return rows.drop(columns=of_rows)[~first.duplicated()]


def _completed(table: Table, traces: pd.DataFrame) -> pd.DataFrame:
    if "response_status" in traces and "response" in traces:
        # A CSV file cannot tell no text from empty text.
        for name, statuses in (("response", ["failed", "no_text"]), ("prompt", ["no_text"])):
            if name in traces:
                absent = traces["response_status"].isin(statuses) & (traces[name] == "")
                traces = traces.assign(**{name: traces[name].where(~absent, None)})
    if table.source.path is None or "trace_id" in traces:
        return traces
    sources = traces["source"] if "source" in traces else pd.Series(None, index=traces.index, dtype=object)
    return traces.assign(source=sources.where(sources.notna(), table.source.path.name))


def _apart(store: Store, job: Job, traces: pd.DataFrame, key: list[str]) -> pd.Series | None:
    """What tells traces apart beside their text."""
    if job.table.raters is not None:
        return keys.key_values(traces, [RECORD_ID, "attempt"]).map(digest)
    if "response" in traces or "trace_id" in traces:
        return traces.get("attempt")
    if key:
        return keys.key_values(traces, keys.qualified(key, traces)).map(digest)
    job.report.notes.append("No text: these traces can be analysed, not judged. Others join them by key=.")
    return _within_its_file(store, job.table)[traces.index]


def _within_its_file(store: Store, table: Table) -> pd.Series:
    """With neither text nor key, a row is known by all its cells, within the file that first held it."""
    titles = sorted(table.rows.columns, key=name_key)
    columns = (scales.read_values(table.rows[title], table.decimal_mark) for title in titles)
    rows = [digest([value and _hashed(value) for value in row]) for row in zip(*columns, strict=True)]
    origin = imports.origin_of(store, rows, [name_key(title) for title in titles])
    return cells((origin + row for row in rows), table.rows.index)


def _hashed(value: scales.Value) -> str:
    """Stored ids rest on this form, so it stays coarser than the one that tells labels apart."""
    return name_key(value.text) if value.number is None else label_text(value.number + 0.0)
