"""Finding the traces that rows of a table speak of."""

from collections.abc import Sequence

import pandas as pd

from graders.errors import listing
from studies.readers import values
from studies.readers.layout import Layout
from studies.readers.table import Table, name_key
from studies.text import one_line

Key = str | Sequence[str] | None

# Where both sides have them, these tell apart traces whose ids repeat across models or runs.
QUALIFIERS = ("target_model", "run", "target_temperature", "attempt")
_IDS = ("trace_id", "trace_id_imported", "id", "item", "item_id", "sample_id", "row_id", "uuid")


def named_key(table: Table, layout: Layout, rows: pd.DataFrame, key: Key) -> list[str]:
    """The user's key, under the study's names for its columns."""
    names = []
    for given in [key] if isinstance(key, str) else key or ():
        name = layout.name_of(given) or given
        if name not in rows:
            table.source.refuse(f'has no column "{given}" to be the key. Choose among: {listing(rows, 30)}.')
        names.append(name)
    return names


def id_column(rows: pd.DataFrame) -> list[str]:
    """The column that looks most like a key, if one does."""
    names = {name_key(name): name for name in rows}
    return [str(names[key]) for key in map(name_key, (*_IDS, "probe_id")) if key in names][:1]


def qualified(key: list[str], *sides: pd.DataFrame) -> list[str]:
    shared = [name for name in QUALIFIERS if all(name in side and side[name].notna().any() for side in sides)]
    return list(dict.fromkeys([*key, *shared]))


def key_values(rows: pd.DataFrame, key: list[str]) -> pd.Series:
    """Each row's key as a tuple of texts, in which 7, 7.0 and " 7" are one."""
    parts = [map(values.as_name, rows[name].astype(object).where(rows[name].notna(), None)) for name in key]
    return pd.Series(list(zip(*parts, strict=True)), index=rows.index, dtype=object)


def describe_keys(rows: pd.DataFrame, key: list[str]) -> pd.Series:
    described = [
        ", ".join(
            f"{name} = {one_line((part or '(none)')[:80], 40)}" for name, part in zip(key, parts, strict=True)
        )
        for parts in key_values(rows, key)
    ]
    return pd.Series(described, index=rows.index, dtype=object)


def match(table: Table, rows: pd.DataFrame, traces: pd.DataFrame, key: list[str]) -> pd.Series:
    """The trace_id for each row, or None. A key that several traces share is an error."""
    found: dict[tuple[str | None, ...], list[str]] = {}
    for parts, trace_id in zip(key_values(traces, key), traces["trace_id"], strict=True):
        if parts[0] is not None:
            found.setdefault(parts, []).append(trace_id)
    matches = [found.get(parts, []) for parts in key_values(rows, key)]
    for row, ids in zip(rows.index, matches, strict=True):
        if len(ids) > 1:
            alike = traces[traces["trace_id"].isin(ids)]
            differing = [name for name in (*QUALIFIERS, "source") if alike[name].nunique(dropna=False) > 1]
            table.source.refuse(
                f"has a key that {len(ids):,} traces share: {describe_keys(rows.loc[[row]], key)[row]} "
                f"({table.places[row]}). They differ in {listing([*differing, 'trace_id'])}. "
                "Add such a column to the table and to key=, or give target_model= or run=."
            )
    return pd.Series([ids[0] if ids else None for ids in matches], index=rows.index, dtype=object)
