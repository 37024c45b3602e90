"""The kinds of trace on which a judge errs more."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from studies.columns import as_text
from studies.results.wording import SIGNIFICANT
from studies.stats.design import Design, indicators
from studies.stats.inputs import MISSING_CODE, Mask
from studies.stats.slices import search_p_values

FEWEST_TRACES = 20
_MOST_VALUES = 10  # a number with more is cut at its quartiles
# These name or weigh a trace, and say nothing of its kind.
_NOT_SEARCHED = {"probe_id", "cluster", "weight", "stratum", "caveat", "response_status"}


class Slice(NamedTuple):
    column: str
    value: str
    traces: Mask
    p_value: float  # allowing for the search

    @property
    def name(self) -> str:
        return f"{self.column} is {self.value}"


def weak_slices(design: Design, traces: pd.DataFrame, errors: Mask) -> tuple[list[Slice], int]:
    """Those that survive the search, the clearest first, and how many slices were searched."""
    found = list(_candidates(traces))
    if not found:
        return [], 0
    names = [(column, value) for column, values, _ in found for value in values]
    members = sparse.hstack([part for *_, part in found], format="csc")
    if errors.all() or not errors.any():
        return [], len(names)
    p_values = search_p_values(design, errors, members)
    excess = design.means(members.multiply((errors - design.means(errors))[:, None]))
    strength = excess / np.sqrt(design.means(members))
    weak: dict[bytes, Slice] = {}  # two columns may name the same traces
    for index in np.lexsort([-strength, p_values])[: int((p_values <= SIGNIFICANT).sum())]:
        inside = members[:, [index]].toarray().ravel() > 0
        column, value = names[index]
        weak.setdefault(inside.tobytes(), Slice(column, value, inside, float(p_values[index])))
    return list(weak.values()), len(names)


def _candidates(traces: pd.DataFrame) -> Iterator[tuple[str, list[str], sparse.csc_array]]:
    for name, column in traces.items():
        if name in _NOT_SEARCHED or column.isna().all():
            continue
        codes, values = pd.factorize(_binned(column), sort=True)
        members = indicators(np.where(codes == MISSING_CODE, len(values), codes), len(values) + 1).tocsc()
        sizes = np.bincount(codes[codes != MISSING_CODE], minlength=len(values))
        if len(kept := np.flatnonzero(np.minimum(sizes, len(traces) - sizes) >= FEWEST_TRACES)):
            yield str(name), [str(value) for value in values[kept]], members[:, kept]


def _binned(column: pd.Series) -> pd.Series:
    if not pd.api.types.is_any_real_numeric_dtype(column) or column.nunique() <= _MOST_VALUES:
        return as_text(column).where(column.notna())
    quarters = pd.qcut(column.rank(method="min"), 4, labels=False, duplicates="drop")
    ends = column.groupby(quarters).agg(["min", "max"])
    return quarters.map({quarter: f"{low:g} to {high:g}" for quarter, low, high in ends.itertuples()})
