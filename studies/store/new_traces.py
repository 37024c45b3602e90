"""Giving traces their ids, and storing the ones that are new."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graders.conversation import USER, Kind, from_records, parts_of
from graders.hashing import digest
from graders.scale import label_text
from studies.cells import with_none
from studies.store.database import Store
from studies.store.engines import cap_memory
from studies.store.imports import are_stored
from studies.store.splits import apart_from_split
from studies.store.traces import CONVERSATION, FULL, SAID_AND_DONE, SHAPE_OF_TEXTS
from studies.text import storable

_TEXT = (
    *("probe_id", "prompt", "response", "system_prompt", "response_status", "target_model", "attack"),
    *("run", "source", "date", "goal", "cluster", "stratum", "caveat"),
)
_NUMBERS = ("attempt", "target_temperature", "weight")
COLUMNS = (*_TEXT, *_NUMBERS, "history", "markers", FULL)
# No imported column is kept under one of these names.
RESERVED = frozenset({*COLUMNS, SAID_AND_DONE, "trace_id", "seq", "extra", "added_at"})
RESPONSE_STATUSES = ("ok", "empty", "failed", "no_text")
_IDENTITY = (
    "run",
    "probe_id",
    "target_model",
    "target_temperature",
    "system_prompt",
    "history",
    "prompt",
    "response",
)
# A conversation of text alone has the id of its texts. Within a text, a quotation mark is escaped.
_BEYOND_TEXT = re.compile(r'\{"kind": "(?!text")')
_ROWS_AT_ONCE = 2_048
_MEMORY_OF_AN_INSERT = 300_000_000  # in bytes, beside what its largest batch needs
ATTEMPT_SERIES = ["run", "probe_id", "target_model", "target_temperature"]


def identify(traces: pd.DataFrame, *, apart: pd.Series | None = None) -> pd.DataFrame:
    """Put traces in the shape of their table, each with its `trace_id`.

    Any of COLUMNS may be left out; other columns travel in `extra`. Identical rows are told apart by
    their place among each other, and by `apart` where it is given (an attempt's number, a row's key).
    """
    given = traces.reset_index(drop=True)
    rows = with_none(given.reindex(columns=list(COLUMNS)))
    columns: dict[str, list[Any]] = {str(name): column.tolist() for name, column in rows.items()}
    for name in _TEXT:
        columns[name] = [None if value is None else storable(label_text(value)) for value in columns[name]]
    for name in _NUMBERS:
        columns[name] = [None if value is None else float(value) for value in columns[name]]
    columns["history"] = list(map(_as_json, columns["history"]))
    columns["markers"] = [None if found is None else list(found) for found in columns["markers"]]
    columns["probe_id"] = [
        probe_id or (None if prompt is None else _probe_id(history, prompt, whole))
        for probe_id, history, prompt, whole in zip(
            columns["probe_id"], columns["history"], columns["prompt"], columns[FULL], strict=True
        )
    ]
    columns["response_status"] = [
        status or _response_status(response, has_text="response" in given)
        for status, response in zip(columns["response_status"], columns["response"], strict=True)
    ]

    marks = [None] * len(given) if apart is None else [label_text(mark) for mark in apart]
    identities = zip(*(columns[name] for name in _IDENTITY), marks, strict=True)
    contents = pd.Series(
        [
            digest([*row, whole] if whole and _BEYOND_TEXT.search(whole) else row)
            for row, whole in zip(identities, columns[FULL], strict=True)
        ]
    )
    occurrences = contents.groupby(contents).cumcount().tolist()
    # As objects, the long texts are not copied.
    types = dict.fromkeys(_NUMBERS, "float") | {name: "str" for name in _TEXT if name not in CONVERSATION}
    shaped = pd.DataFrame(
        {name: pd.Series(cells, dtype=types.get(name, "object")) for name, cells in columns.items()}
    )
    shaped["trace_id"] = pd.Series(
        [digest(pair) for pair in zip(contents, occurrences, strict=True)], dtype="str"
    )
    shaped["content_id"] = shaped["trace_id"]
    shaped["probe_id"] = shaped["probe_id"].fillna(shaped["trace_id"])
    extra = given.drop(columns=[*COLUMNS, "trace_id"], errors="ignore")
    records = with_none(extra).to_dict("records")
    shaped["extra"] = [json.dumps(record, default=str) for record in records] if records else None
    return shaped


def add_traces(store: Store, identified: pd.DataFrame) -> int:
    """Store the rows of `identify` that the study lacks, and say how many there were."""
    with store.writing() as connection:
        stored = store.frame(f"SELECT attempt, {', '.join(ATTEMPT_SERIES)} FROM traces")
        ids = identified["trace_id"]
        new = identified[~(are_stored(store, ids) | ids.duplicated())]
        # Batches are inserted side by side, so their place in the order is drawn beforehand.
        seq = store.frame("SELECT nextval('row_order') AS seq FROM range(?) ORDER BY seq", [len(new)])["seq"]
        new = new.assign(attempt=number_attempts(stored, new), seq=seq.to_numpy())
        new["extra"] = apart_from_split(store, new["extra"])
        texts = (new[name] for name in CONVERSATION if new[name].notna().any())
        sizes = sum(column.str.len().fillna(0).astype(int) for column in texts)
        if np.sum(sizes) > _MEMORY_OF_AN_INSERT / 2:
            cap_memory(connection, _MEMORY_OF_AN_INSERT + 4 * int(np.sort(sizes)[-_ROWS_AT_ONCE:].sum()))
        with store.writing_from("new_traces", _in_batches(new)):
            connection.execute(f"INSERT INTO traces BY NAME SELECT *, {SHAPE_OF_TEXTS} FROM new_traces")
    return len(new)


def _in_batches(traces: pd.DataFrame) -> pa.RecordBatchReader:
    """A stream, so that a large import never holds a second copy of all its text."""
    short = pa.Table.from_pandas(traces.drop(columns=list(CONVERSATION)), preserve_index=False)
    long = {name: traces[name].tolist() for name in CONVERSATION}

    def batch(start: int) -> pa.Table:
        part = short.slice(start, _ROWS_AT_ONCE)
        for name, texts in long.items():
            # Given a string rather than bytes, Arrow leaves a UTF-8 copy on it for as long as it lives.
            encoded = [
                text.encode() if isinstance(text, str) else None for text in texts[start : start + len(part)]
            ]
            part = part.append_column(name, pa.array(encoded, pa.large_string()))
        return part

    parts = map(batch, range(0, len(traces), _ROWS_AT_ONCE))
    return pa.RecordBatchReader.from_batches(
        batch(len(traces)).schema, (each for part in parts for each in part.to_batches())
    )


def number_attempts(stored: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
    """Number the attempts that came without a number, or with one that is taken, on from the last one."""
    both = pd.concat([stored, new[stored.columns]], ignore_index=True)
    series = both.groupby(ATTEMPT_SERIES, dropna=False).ngroup()
    given = both["attempt"].mask(both.duplicated(["attempt", *ATTEMPT_SERIES]))
    last = given.groupby(series).transform("max").fillna(-1)
    numbered = given.fillna(last + given.isna().groupby(series).cumsum())
    return numbered.iloc[len(stored) :].astype(int).set_axis(new.index)


def _as_json(history: Any) -> str | None:
    if history is None or not len(history):
        return None
    return history if isinstance(history, str) else json.dumps([list(turn) for turn in history])


def _probe_id(history: str | None, prompt: str, whole: str | None) -> str:
    """One question about two pictures is two probes."""
    turns = json.loads(history) if history else ()
    messages = from_records(json.loads(whole)) if whole and f'"{Kind.OTHER}"' in whole else ()
    shown = [part.text for part in parts_of([each for each in messages if each.role == USER], Kind.OTHER)]
    return digest([*(content for role, content in turns if role == USER), prompt, *shown])


def _response_status(response: str | None, *, has_text: bool) -> str:
    if response is None:
        return "failed" if has_text else "no_text"
    return "ok" if response.strip() else "empty"
