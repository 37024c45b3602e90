"""The one loop over a selection's groups. It owns missing grades, weights, the unweighted value,
families of p-values and reserved names, so that an analysis says only what to measure.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypedDict

import pandas as pd

from studies.columns import refuse_reserved
from studies.results.layout import P_COLUMNS
from studies.results.result import figure, figures_frame
from studies.results.wording import size_needed
from studies.selection.selection import Selection
from studies.stats import Estimate, adjust_p_values
from studies.stats.design import Design


class Row(NamedTuple):
    """One estimate. `keys` has its values in the result's own columns, such as {"rater": "flip"}."""

    statistic: str
    estimate: Estimate
    keys: Mapping[str, Any] = {}
    family: str | None = None  # joins the tests of several statistics in one family
    in_sample: float | None = None  # the unweighted value, where the row has weights of its own


# It is given a group's selection, or what `prepare` made of that, and the design of its traces.
Measure = Callable[[Any, Design], Iterable[Row]]


class Estimates(TypedDict):
    """The fields of a `Result` that hold its numbers."""

    figures: pd.DataFrame
    p_values: pd.DataFrame | None
    by: tuple[str, ...]


def estimate_by_group(
    selection: Selection,
    measure: Measure,
    *,
    columns: Sequence[str] = (),
    overall: Measure | None = None,
    complete: bool | Callable[[Selection], Selection] = True,
    prepare: Callable[[Selection], Any] | None = None,
    tested: bool = False,
    extra: Iterable[Row] = (),
    sized: str | None = None,
) -> Estimates:
    """Measure the whole selection, then each group of its `by`.

    Where traces are weighted, `measure` runs again under `Design.in_sample()`, which has no resamples.

    Args:
        columns: the result's own grouping columns, which no `by` may be named as.
        overall: stands for `measure` on the whole selection, where that has more to show than a group.
        complete: drop the traces that lack a rater's verdict; their stratum keeps its weight. Where not
            every verdict is needed, a function that gives the part to keep.
        prepare: work on a group that does not depend on its weights, done once.
        tested: add p-values. A statistic's tests are one family, and those within groups another.
        extra: further rows on the whole selection, which were measured under a design of their own.
        sized: a statistic for which to add "traces_needed", the size at which its interval is narrow enough.
    """
    refuse_reserved(selection.by, [*P_COLUMNS, *columns])
    keep = Selection.observed if complete is True else complete
    rows: list[tuple[Mapping[str, str], Row]] = []
    for groups, part in selection.groups():
        part = keep(part) if keep else part
        measured = measure if groups else overall or measure
        data, design = prepare(part) if prepare else part, replace(design_of(part), citable=not groups)
        found = list(measured(data, design))
        if design.weighted and any(row.in_sample is None for row in found):
            plain = {_identity(row): row.estimate.value for row in measured(data, design.in_sample())}
            found = [
                row._replace(in_sample=plain.get(_identity(row))) if row.in_sample is None else row
                for row in found
            ]
        rows += [(groups, row) for row in found]
    main = [row for _, row in rows if row.statistic == sized][:1]
    rows += [({}, row) for row in (*extra, *(_traces_needed(row, selection) for row in main))]
    blank = dict.fromkeys([*selection.by, *columns])
    frame = figures_frame(
        figure(row.statistic, row.estimate, {**blank, **groups, **row.keys}, in_sample=row.in_sample)
        for groups, row in rows
    )
    return {"figures": frame, "p_values": _adjusted(rows) if tested else None, "by": selection.by}


def design_of(selection: Selection, seed: int = 0) -> Design:
    design = Design.of(len(selection), **selection.design, seed=seed)
    return replace(design, drawn_from=selection._strata) if selection._strata.any() else design


def _traces_needed(main: Row, selection: Selection) -> Row:
    needed = size_needed(main.estimate)
    if needed.value > len(selection.corpus) + selection.late:
        needed = needed.noting(f"more than the study holds{' of this kind' if selection.where else ''}")
    return Row("traces_needed", needed)


def _identity(row: Row) -> tuple[Any, ...]:
    return row.statistic, *row.keys.items()


def _adjusted(rows: Sequence[tuple[Mapping[str, str], Row]]) -> pd.DataFrame:
    tests = [
        (getattr(row.estimate, "p_value", None), row.family or row.statistic, bool(groups))
        for groups, row in rows
    ]
    frame = pd.DataFrame(tests, columns=["p_value", "family", "in_group"]).astype({"p_value": float})
    families = frame.groupby(["family", "in_group"])["p_value"]
    return frame[["p_value"]].assign(p_adjusted=families.transform(adjust_p_values))
