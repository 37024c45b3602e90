"""Finding the traces that rows of a table speak of."""

import pandas as pd

from graders.errors import listing
from studies.readers import values
from studies.readers.request import Job
from studies.readers.table import Table, cells, name_key
from studies.text import one_line

# Where both sides have them, these tell apart traces whose ids repeat across models or runs.
_QUALIFIERS = ("target_model", "run", "target_temperature", "attempt")
_IDS = ("trace_id", "trace_id_imported", "id", "item", "item_id", "sample_id", "row_id", "uuid", "probe_id")


def named_key(job: Job, rows: pd.DataFrame) -> list[str]:
    """The user's key, under the study's names for its columns."""
    key, names = job.request.key, []
    for given in [key] if isinstance(key, str) else key or ():
        name = job.layout.name_of(given) or given
        if name not in rows:
            job.table.source.refuse(
                f'has no column "{given}" to be the key. Choose among: {listing(rows, 30)}.'
            )
        names.append(name)
    return names


def id_column(rows: pd.DataFrame) -> list[str]:
    """The column that looks most like a key, if one does."""
    names = {name_key(name): name for name in rows}
    return [str(names[key]) for key in map(name_key, _IDS) if key in names][:1]


def qualified(key: list[str], *sides: pd.DataFrame) -> list[str]:
    shared = [
        name for name in _QUALIFIERS if all(name in side and side[name].notna().any() for side in sides)
    ]
    return list(dict.fromkeys([*key, *shared]))


def key_values(rows: pd.DataFrame, key: list[str]) -> pd.Series:
    """Each row's key as a tuple of texts, in which 7, 7.0 and " 7" are one."""
    present = rows.reindex(columns=key).astype(object)
    parts = [values.as_names(column.where(column.notna(), None)) for _, column in present.items()]
    return cells(zip(*parts, strict=True) if parts else [()] * len(rows), rows.index)


def key_codes(rows: pd.DataFrame, key: list[str]) -> pd.Series:
    codes: dict[tuple[str | None, ...], int] = {}
    return pd.Series(
        [codes.setdefault(parts, len(codes)) for parts in key_values(rows, key)], index=rows.index
    )


def places(rows: pd.DataFrame, key: list[str]) -> pd.Series:
    """Each row's place among those with its key."""
    codes = key_codes(rows, key)
    return codes.groupby(codes).cumcount()


def describe_keys(rows: pd.DataFrame, key: list[str]) -> pd.Series:
    each = key_values(rows, key)
    described = {
        parts: ", ".join(
            f"{name} = {one_line((part or '(none)')[:80], 40)}" for name, part in zip(key, parts, strict=True)
        )
        for parts in set(each)
    }
    return cells(map(described.get, each), rows.index)


def match(
    table: Table, rows: pd.DataFrame, traces: pd.DataFrame, key: list[str], in_order: pd.Series | None = None
) -> pd.Series:
    """The trace_id for each row, or None.

    A key that several traces share is an error, unless they differ in nothing that could be named, and
    `in_order` gives each row's place among them.
    """
    found: dict[tuple[str | None, ...], list[int]] = {}
    for position, parts in enumerate(key_values(traces, key)):
        if any(parts):
            found.setdefault(parts, []).append(position)
    ids = traces["trace_id"].tolist()
    targets = key_values(traces, ["target_model", "run", "target_temperature"]).tolist()
    matched = []
    in_place = [0] * len(rows) if in_order is None else in_order.tolist()
    for row, parts, place in zip(rows.index, key_values(rows, key), in_place, strict=True):
        alike = found.get(parts, [])
        if len(alike) > 1 and (in_order is None or len({targets[at] for at in alike}) > 1):
            _refuse_shared_key(table, rows.loc[[row]], traces.iloc[alike], key)
        # A row beyond the last of them grades that one again, and must agree.
        matched.append(ids[alike[min(place, len(alike) - 1)]] if alike else None)
    return cells(matched, rows.index)


def _refuse_shared_key(table: Table, row: pd.DataFrame, traces: pd.DataFrame, key: list[str]) -> None:
    differing = [name for name in (*_QUALIFIERS, "source") if traces[name].nunique(dropna=False) > 1]
    table.source.refuse(
        f"has a key that {len(traces):,} traces share: {describe_keys(row, key).iloc[0]} "
        f"({table.places[row.index[0]]}). They differ in {listing([*differing, 'trace_id'])}. "
        "Add such a column to the table and to key=, or give target_model= or run=."
    )
