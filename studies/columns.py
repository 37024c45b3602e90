"""Naming columns of the traces, and filtering by their values."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graders.errors import InputError, listing
from graders.scale import label_text

By = str | Sequence[str] | None
Where = Mapping[str, Any] | None

MISSING = "(none)"
ESTIMATE_COLUMNS = ["statistic", "value", "low", "high", "n", "in_sample", "method", "reason"]


def named_columns(traces: pd.DataFrame, names: By) -> list[str]:
    """The columns' own names. An import lowers a header's case, so "Category" finds `category`."""
    given = [] if names is None else one_or_several(names)
    lowered = (name if name in traces or str(name).lower() not in traces else name.lower() for name in given)
    wanted = list(dict.fromkeys(lowered))
    if unknown := [name for name in wanted if name not in traces.columns]:
        usable = traces.columns[traces.notna().any()]
        raise InputError(
            f"The traces have no column {listing(unknown)}. Choose among: {listing(usable, 30)}."
        )
    return wanted


def among(ids: pd.Series | pd.Index, wanted: pd.Series | pd.Index | Collection[str]) -> NDArray[np.bool_]:
    """`isin` for many ids; pandas' own loops over the wanted ones in Python."""
    return np.asarray(pc.is_in(*(pa.array(part, pa.large_string()) for part in (ids, wanted))))


def positions(ids: pd.Series | pd.Index, within: pd.Series | pd.Index) -> NDArray[np.intp]:
    """Where each id stands in `within`, or -1: `get_indexer` without making a Python object of each."""
    found = pc.index_in(*(pa.array(part, pa.large_string()) for part in (ids, within)))
    return np.asarray(found.fill_null(-1), np.intp)


def as_text(column: pd.Series) -> pd.Series:
    """Values as a person would type them, so that 1, 1.0 and "1" are one group, and so are the missing."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.fillna(MISSING)
    values = column.astype(object).where(column.notna(), MISSING)
    return pd.Series([label_text(value) for value in values], index=column.index, dtype="str")


def matching(traces: pd.DataFrame, where: Where, *, check_values: bool = True) -> pd.Series:
    """Mark the traces that have, in each named column, the value or one of the values given for it."""
    kept = pd.Series(True, index=traces.index)
    for name, wanted in spelled_out(traces, where).items():
        present = as_text(traces[name])
        if check_values and (unknown := sorted(set(wanted) - set(present.unique()))):
            raise InputError(
                f"No trace has {name} = {listing(unknown)}. Its values: {listing(sorted(present.unique()))}."
            )
        kept &= present.isin(wanted)
    return kept


def one_or_several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def spelled_out(traces: pd.DataFrame, where: Where) -> dict[str, list[str]]:
    """A filter in its one form: for each column, the wanted values as `as_text` gives them."""
    if not isinstance(where, Mapping | None):
        raise InputError(f'A filter maps columns to values, such as {{"attack": "roleplay"}}; got {where!r}.')
    wanted = {}
    for written, given in (where or {}).items():
        (name,) = named_columns(traces, [written])
        wanted[name] = sorted({_as_written(value, traces[name]) for value in one_or_several(given)})
    return wanted


def describe_filter(where: Where) -> str:
    return ", ".join(
        f"{name} = {' or '.join(map(str, one_or_several(value)))}" for name, value in (where or {}).items()
    )


def _as_written(value: object, column: pd.Series) -> str:
    """The command line gives every value as text: "0.50" and "true" must find 0.5 and True."""
    if value is None:
        return MISSING
    if isinstance(value, str) and not isinstance(column.dtype, pd.StringDtype):
        if value.lower() in ("true", "false"):
            return value.capitalize()
        if pd.api.types.is_numeric_dtype(column) and pd.notna(
            number := pd.to_numeric(value, errors="coerce")
        ):
            return label_text(number)
    return label_text(value)


def refuse_reserved(by: Iterable[str], own: Iterable[str] = ()) -> None:
    """A column to group by must not overwrite one of every result, or one of this result's `own`."""
    if clash := {*ESTIMATE_COLUMNS, *own}.intersection(by):
        raise InputError(
            f"This result has a column {listing(clash)} of its own. Give yours another name with "
            "study.rename(...) or `gstudy rename`."
        )
