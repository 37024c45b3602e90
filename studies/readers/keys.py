"""Finding the traces that rows of a table speak of."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

import pandas as pd

from graders.errors import listing
from studies.cells import with_none
from studies.readers import values
from studies.readers.request import Job
from studies.readers.table import IMPORTED, Table, cells, name_key
from studies.text import one_line

Parts = tuple[str | None, ...]

_DECIMAL = re.compile(r"(-?\d+)[.,](\d+)")
# Where both sides have them, these tell apart traces whose ids repeat across models or runs.
_QUALIFIERS = ("target_model", "run", "target_temperature", "attempt")
THEIR_ID = "trace_id" + IMPORTED
_IDS = ("trace_id", THEIR_ID, "id", "item", "item_id", "sample_id", "row_id", "uuid", "probe_id")


def named_key(job: Job, rows: pd.DataFrame) -> list[str]:
    """The user's key, under the study's names for its columns."""
    names = []
    for given in job.request.key_columns:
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
    """Each row's key as a tuple of texts, in which the number 7 and " 7" are one."""
    present = with_none(rows.reindex(columns=key))
    parts = [values.as_names(column) for _, column in present.items()]
    return cells(zip(*parts, strict=True) if parts else [()] * len(rows), rows.index)


def key_codes(rows: pd.DataFrame, key: list[str]) -> pd.Series:
    codes: dict[Parts, int] = {}
    return pd.Series(
        [codes.setdefault(parts, len(codes)) for parts in key_values(rows, key)], index=rows.index
    )


def occurrences(rows: pd.DataFrame, key: list[str]) -> pd.Series:
    """For each row, how many earlier ones have its key."""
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


def find(rows: pd.DataFrame, traces: pd.DataFrame, key: list[str]) -> list[list[int]]:
    """For each row, the positions of the traces that have its key."""
    found: dict[Parts, list[int]] = {}
    for position, parts in enumerate(key_values(traces, key)):
        if any(parts):
            found.setdefault(parts, []).append(position)
    # A column that the study holds as numbers has lost its spelling: 0.10 is 0.1 there.
    numbers = {name: _as_imported(rows[name]) for name in key if traces[name].dtype == float}
    given = key_values(rows.assign(**numbers), key)
    respelled = _respelled(given, found)
    return [found.get(respelled.get(parts, parts), []) for parts in given]


def match(
    table: Table, rows: pd.DataFrame, traces: pd.DataFrame, key: list[str], in_order: pd.Series | None = None
) -> pd.Series:
    """The trace_id for each row, or None.

    A key that several traces share is an error, unless they differ in nothing that could be named, and
    `in_order` gives each row's position among them.
    """
    ids = traces["trace_id"].tolist()
    targets = key_values(traces, ["target_model", "run", "target_temperature"]).tolist()
    matched = []
    turns = [0] * len(rows) if in_order is None else in_order.tolist()
    for row, alike, turn in zip(rows.index, find(rows, traces, key), turns, strict=True):
        if len(alike) > 1 and (in_order is None or len({targets[at] for at in alike}) > 1):
            _refuse_shared_key(table, rows.loc[[row]], traces.iloc[alike], key)
        # A row beyond the last of them grades that one again, and must agree.
        matched.append(ids[alike[min(turn, len(alike) - 1)]] if alike else None)
    return cells(matched, rows.index)


def _as_imported(column: pd.Series) -> pd.Series:
    mark = values.decimal_mark(filter(None, values.as_names(column))) or "."
    return cells(values.as_typed(column, mark), column.index)


def _respelled(given: Iterable[Parts], known: Collection[Parts]) -> dict[Parts, Parts]:
    """The known key for each other one that saving a file has respelled, as 7.0 for 7 or CRLF for LF.

    Where either side has both spellings, they are two keys.
    """
    distinct = set(given)
    plain = {parts: _normalised(parts) for parts in distinct if parts not in known}
    if not plain:
        return {}
    candidates: dict[Parts, list[Parts]] = {}
    for parts in known:
        candidates.setdefault(_normalised(parts), []).append(parts)
    spellings = Counter(map(_normalised, distinct))
    return {
        parts: candidates[form][0]
        for parts, form in plain.items()
        if spellings[form] == 1 == len(candidates.get(form, ()))
    }


def _normalised(parts: Parts) -> Parts:
    def plain(text: str) -> str:
        if number := _DECIMAL.fullmatch(text):
            return number[1] if number[2] in ("0", "00") else f"{number[1]}.{number[2]}"
        if text.lower() in ("true", "false"):
            return text.lower()
        return text.replace("\r\n", "\n").replace("\r", "\n")

    return tuple(part and plain(part) for part in parts)


def _refuse_shared_key(table: Table, row: pd.DataFrame, traces: pd.DataFrame, key: list[str]) -> None:
    differing = [name for name in (*_QUALIFIERS, "source") if traces[name].nunique(dropna=False) > 1]
    table.source.refuse(
        f"has a key that {len(traces):,} traces share: {describe_keys(row, key).iloc[0]} "
        f"({table.places[row.index[0]]}). They differ in {listing([*differing, 'trace_id'])}. "
        "Add such a column to the table and to key=, or give target_model= or run=."
    )
