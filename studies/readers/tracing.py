"""Making traces of a table's rows."""

import re

import pandas as pd

from graders.hashing import digest
from studies.readers import keys, scales
from studies.readers.layout import GRADE_FIELDS, Layout
from studies.readers.report import FileReport
from studies.readers.table import Table
from studies.store import Store, imports, new_traces
from studies.store.traces import ANSWERED, read_traces

_OWN_ID = re.compile("[0-9a-f]{16}")
_DRAW = ("rater", "temperature", "repeat")


def add(
    store: Store,
    table: Table,
    layout: Layout,
    rows: pd.DataFrame,
    key: list[str],
    report: FileReport,
    *,
    keep_ids: bool,
) -> pd.DataFrame:
    """Store the traces that are new. Give back the rows, each with its trace_id and its key in words."""
    exported = _is_export(rows)
    if "trace_id" in rows and not exported:
        key = ["trace_id_imported" if name == "trace_id" else name for name in key]
        rows = rows.rename(columns={"trace_id": "trace_id_imported"})
    draw = [name for name in _DRAW if name in layout.fields]
    has_text = "response" in rows
    own_key = key or ([] if has_text or not draw else keys.id_column(rows))
    if own_key:
        own_key = keys.qualified(own_key, rows)
        table.reject(dict.fromkeys(rows.index[rows[own_key[0]].isna()], f"it has no {own_key[0]}"))
        rows = rows.loc[table.rows.index]
    elif draw and not has_text:
        table.source.refuse(
            "has a row for each grade, and no text. Say which column names the trace with key=."
        )

    first = _first_rows(rows, own_key, draw, has_text)
    traces = _one_row_each(
        rows.drop(columns=[name for name in GRADE_FIELDS if name in layout.fields], errors="ignore"), first
    )
    ids = pd.Series(None, index=traces.index, dtype=object)
    if key and not has_text:
        stored = read_traces(store, text=bool({"prompt", "goal"} & set(key)))
        if set(key) <= set(stored.columns):
            ids = keys.match(table, traces, stored, list(dict.fromkeys([*key, *keys.qualified([], rows)])))
    unknown = traces[ids.isna()]
    if has_text:
        apart = unknown.get("attempt")
    elif key:
        apart = keys.key_values(unknown, key).map(digest)
    else:
        apart = _places_in_file(store, table, layout, rows, report)[unknown.index]
    identified = new_traces.identify(_completed(table, unknown), apart=apart)
    if exported and keep_ids:
        identified["trace_id"] = unknown["trace_id"].tolist()
        identified = identified.set_axis(unknown.index)
    ids[unknown.index] = identified["trace_id"].tolist()

    report.traces = new_traces.add_traces(store, identified.drop_duplicates("trace_id"))
    report.known_traces = len(traces) - report.traces
    report.unanswered = int((~identified["response_status"].isin(ANSWERED)).sum())
    described = keys.describe_keys(rows, own_key) if own_key else "the trace " + first.map(ids).astype("str")
    return rows.assign(trace_id=first.map(ids), key=described)


def _is_export(rows: pd.DataFrame) -> bool:
    if "trace_id" not in rows or not ("response_status" in rows or "status" in rows):
        return False
    return all(_OWN_ID.fullmatch(trace_id or "") for trace_id in rows["trace_id"])


def _first_rows(rows: pd.DataFrame, key: list[str], draw: list[str], has_text: bool) -> pd.Series:
    """For each row, the first row of its trace. A table with a row for each grade has several."""
    own = pd.Series(rows.index, index=rows.index)
    if not draw and (has_text or not key):
        return own
    text = [name for name in ("prompt", "response", "system_prompt", "history", "probe_id") if name in rows]
    trace = keys.key_values(rows, keys.qualified([*key, *text], rows)).map(digest)
    if key:
        return own.groupby(trace).transform("first")
    # Identical responses are separate traces: a rater's second grade of a text belongs to the second one.
    place = own.groupby([trace, keys.key_values(rows, draw).map(digest)]).cumcount()
    return own.groupby([trace, place]).transform("first")


def _one_row_each(rows: pd.DataFrame, first: pd.Series) -> pd.DataFrame:
    """A column that differs among a trace's rows, such as the judge's reasoning, is not the trace's."""
    if first.is_unique:
        return rows
    varying = [
        name
        for name in rows
        if name not in new_traces.COLUMNS and rows[name].groupby(first).nunique().max() > 1
    ]
    return rows.drop(columns=varying).loc[first.unique()]


def _completed(table: Table, traces: pd.DataFrame) -> pd.DataFrame:
    if "response_status" in traces and "response" in traces:
        # A CSV file cannot tell no response from an empty one.
        absent = traces["response_status"].isin(["failed", "no_text"]) & (traces["response"] == "")
        traces = traces.assign(response=traces["response"].where(~absent, None))
    if table.source.path is None:
        return traces
    sources = traces["source"] if "source" in traces else pd.Series(None, index=traces.index, dtype=object)
    return traces.assign(source=sources.where(sources.notna(), table.source.path.name))


def _places_in_file(
    store: Store, table: Table, layout: Layout, rows: pd.DataFrame, report: FileReport
) -> pd.Series:
    """Rows with neither text nor key are known by their content, within the file that first held them."""
    content = (
        keys.key_values(rows, sorted(map(str, rows))).map(list) if len(rows.columns) else [[]] * len(rows)
    )
    titles = [title for name in ("score", "label") if (title := layout.fields.get(name))]
    titles += [title for name in sorted(layout.raters) for title in layout.raters[name]]
    grades = [
        [
            value and value.key
            for value in scales.read_values(table.rows[title], decimal_comma=table.decimal_comma)
        ]
        for title in titles
    ]
    marks = [digest(row) for row in zip(content, *grades, strict=True)]
    origin = imports.origin_of(store, marks, sorted(layout.raters))
    report.notes.append(
        "No text: these traces can be analysed, not judged. Another file joins them through key=."
    )
    return pd.Series([origin + mark for mark in marks], index=rows.index)
