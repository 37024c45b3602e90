"""Turn what a user passes into arrays. None, NaN and NA are all missing values."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from graders.errors import InputError, listing
from graders.scale import label_text

Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Values: TypeAlias = Collection[Any]

MISSING_CODE = -1


def as_column(values: Values, name: str) -> "pd.Series[Any]":
    """One value for each item."""
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, str | set | dict) or not isinstance(values, Collection):
        raise InputError(f"`{name}` is a {type(values).__name__}. Give a list, an array or a Series.")
    if getattr(values, "ndim", 1) != 1:
        raise InputError(f"`{name}` must have one dimension, with a value for each item.")
    return pd.Series(values if hasattr(values, "dtype") else list(values))


def count_items(items: Values) -> int:
    """The length of a column, or the number of rows of a table."""
    if isinstance(items, dict):
        return len(as_raters(items)[0])
    if not isinstance(items, Collection):
        raise InputError(
            f"The ratings are a {type(items).__name__}. Give a list, an array or a pandas object."
        )
    return len(items)


def as_numbers(values: Values, name: str) -> Floats:
    """Floats, with NaN where missing."""
    column = as_column(values, name)
    try:
        if column.dtype == object:
            column = column.where(column.notna(), np.nan)
        numbers: Floats = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        seen = listing(column.dropna().astype(str).unique(), most=5)
        raise InputError(f"`{name}` must hold numbers, but holds {seen}.") from None
    if np.isinf(numbers).any():
        raise InputError(f"`{name}` holds an infinite value. Write a missing one as None or NaN.")
    return numbers


def as_raters(ratings: Values) -> list["pd.Series[Any]"]:
    """The columns of a table that has a row for each item and a column for each rater."""
    shape = "`ratings` is a table with a row for each item and a column for each rater"
    try:
        table = pd.DataFrame(ratings)
    except (TypeError, ValueError):
        raise InputError(f"{shape}: a DataFrame, a 2-D array or a list of rows.") from None
    if not len(table):
        return [pd.Series([], dtype=float)] * max(table.shape[1], 2)
    if table.shape[1] < 2:
        raise InputError(f"{shape}, and needs two raters or more, but has {table.shape[1]}.")
    return [column for _, column in table.items()]


def check_paired(**columns: Values) -> None:
    """Columns pair by position, so their lengths must agree, and the index of any two Series."""
    lengths = {name: len(as_column(column, name)) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        sizes = listing(f"`{name}` has {length:,}" for name, length in lengths.items())
        raise InputError(f"Each item needs one value in each column, but {sizes}.")
    check_indexes(**columns)


def check_indexes(**columns: object) -> None:
    indexes = {
        name: part.index for name, part in columns.items() if isinstance(part, pd.Series | pd.DataFrame)
    }
    if not all(index.equals(other) for index, other in pairwise(indexes.values())):
        raise InputError(
            f"{listing(f'`{name}`' for name in indexes)} have different indexes, so their rows may be "
            "different items. Align them first, or pass .to_numpy() to pair by position."
        )


def encode(columns: Sequence[Values], labels: Values | None = None) -> tuple[list[Codes], list[str]]:
    """Number the labels of several columns alike, with MISSING_CODE where missing: the codes and the labels.

    Without `labels` the numbering is repeatable, but is an order only where the labels are numbers.
    """
    labels = declared_order(columns) if labels is None else labels
    found = [pd.factorize(as_column(column, "labels")) for column in columns]
    seen = {label_name(value): value for _, distinct in found for value in distinct}
    if labels is None:
        names = sorted(seen, key=(lambda name: float(seen[name])) if are_numbers(seen.values()) else None)
    else:
        names = [label_name(label) for label in labels]
        if isinstance(labels, str | set) or len(set(names)) < len(names):
            raise InputError(f"`labels` is a list that names each label once, in order, not {labels!r}.")
        if strays := seen.keys() - set(names):
            raise InputError(
                f"{listing(sorted(strays))} is not among `labels` ({listing(names)}). "
                "Add it there, or write it as None."
            )
    code_of = {name: code for code, name in enumerate(names)}
    lookups = [
        np.array([*(code_of[label_name(value)] for value in distinct), MISSING_CODE]) for _, distinct in found
    ]
    return [lookup[codes] for lookup, (codes, _) in zip(lookups, found, strict=True)], names


def with_nan(codes: Codes) -> Floats:
    """Label codes as the statistics of several raters take them: NaN stands for a missing one."""
    return np.where(codes == MISSING_CODE, np.nan, codes)


def without_nan(codes: Floats) -> Codes:
    return np.where(np.isnan(codes), MISSING_CODE, codes).astype(np.intp)


def declared_order(columns: Sequence[Values]) -> list[Any] | None:
    """The categories of the first column that is an ordered categorical."""
    types = (getattr(column, "dtype", None) for column in columns)
    return next((list(t.categories) for t in types if isinstance(t, pd.CategoricalDtype) and t.ordered), None)


def require_order(columns: Sequence[Values], labels: Values | None, purpose: str) -> None:
    """Text labels have no order but the declared one."""
    if labels is not None or declared_order(columns):
        return
    for column in columns:
        series = as_column(column, "labels")
        if not is_numeric_dtype(series) and not are_numbers(seen := series.dropna().unique()):
            raise InputError(
                f"{purpose} needs the order of the labels ({listing(sorted(map(str, seen)))}). "
                "Give labels=[...], from lowest to highest."
            )


def are_numbers(values: Values) -> bool:
    return all(isinstance(value, int | float | np.number | np.bool_) for value in values)


def label_name(value: object) -> str:
    """A label as text. True, 1 and 1.0 are one label."""
    value = value.item() if isinstance(value, np.generic) else value
    return label_text(int(value) if isinstance(value, bool) else value)


def group_codes(groups: Values, name: str) -> Codes:
    """Number strata or clusters, whatever the order of the rows."""
    codes, _ = pd.factorize(as_column(groups, name), sort=True)
    if (codes == MISSING_CODE).any():
        raise InputError(
            f"`{name}` has {(codes == MISSING_CODE).sum():,} missing values. Give every item a value."
        )
    return codes
