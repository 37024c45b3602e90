"""The columns of traces that are no part of their ids, and so can be set or renamed later."""

import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from graders.scale import label_text
from studies.store import audits, history
from studies.store.database import Store

AMENDABLE = ("weight", "stratum", "cluster", "attack")
MOVABLE = ("attack", "cluster", "stratum")


def imported_columns(store: Store) -> list[str]:
    """The names in `extra`."""
    return store.column("SELECT DISTINCT unnest(json_keys(extra)) FROM traces ORDER BY 1")


def open_columns(store: Store) -> list[str]:
    """The imported columns, and those of MOVABLE that hold a value."""
    (filled,) = store.rows(f"SELECT {', '.join(f'count({name})' for name in MOVABLE)} FROM traces")
    return [*(name for name, values in zip(MOVABLE, filled, strict=True) if values), *imported_columns(store)]


def amend(store: Store, changes: Mapping[str, Mapping[str, Any]]) -> None:
    """Set AMENDABLE or imported columns, by trace_id. Call it inside `store.writing()`."""
    extras = dict(store.rows("SELECT trace_id, coalesce(extra, '{}') FROM traces"))
    rows = []
    for trace_id, change in changes.items():
        imported = {name: value for name, value in change.items() if name not in AMENDABLE}
        extra = json.dumps(json.loads(extras[trace_id]) | imported)
        rows.append({"trace_id": trace_id, **{name: change.get(name) for name in AMENDABLE}, "extra": extra})
    filled = ", ".join(f"coalesce(amended.{name}, traces.{name}) AS {name}" for name in (*AMENDABLE, "extra"))
    with store.writing_from("amended", pa.Table.from_pylist(rows)):
        both = "traces JOIN amended USING (trace_id)"
        audits.reweigh(store, f"SELECT trace_id, traces.weight AS was, amended.weight AS now FROM {both}")
        history.update(store, "traces", f"SELECT seq, {filled} FROM {both}")


def move(store: Store, old: str, new: str) -> None:
    rows = []
    for seq, extra, *own in store.rows(
        f"SELECT seq, coalesce(extra, '{{}}'), {', '.join(MOVABLE)} FROM traces"
    ):
        values = dict(zip(MOVABLE, own, strict=True)) | json.loads(extra)
        if old not in values:
            continue
        values = {(new if name == old else name): value for name, value in values.items() if name != new}
        row = {
            name: None if (value := values.pop(name, None)) is None else label_text(value) for name in MOVABLE
        }
        rows.append({"seq": seq, **row, "extra": json.dumps(values)})
    shape = pa.schema({"seq": pa.int64()} | dict.fromkeys((*MOVABLE, "extra"), pa.string()))
    with store.writing_from("moved", pa.Table.from_pylist(rows, shape)):
        history.update(store, "traces", "FROM moved")
