"""The paired totals of a comparison, and how much of their change is the judge's."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from studies.analyses.comparison.correction import Correction
from studies.analyses.comparison.sides import (
    BROAD,
    COMPLIED,
    PARTIAL,
    SAMPLING_FACTOR,
    Pair,
    Side,
    weights_of,
)
from studies.analyses.estimation import Estimates, Row, estimate_by_group
from studies.selection.selection import Selection
from studies.stats import Estimate
from studies.stats.design import Design
from studies.stats.rates import mean_in, rate_in

_RATES = ("old_rate", "new_rate")


def probes_of(sides: Pair, by: tuple[str, ...]) -> Selection:
    """The new side's probes, as the items of a selection. Both sides give a probe the same weight.

    A sample pairs a probe only if it drew a trace on each side, so the two sampling factors multiply.
    """
    probes = sides[1].traces.groupby("probe_id")[list(dict.fromkeys(["cluster", *by]))].first()
    old, new = (
        side.traces.reindex(columns=["weight", SAMPLING_FACTOR])
        .astype(float)
        .groupby(side.traces["probe_id"])
        .mean()
        .reindex(probes.index)
        for side in sides
    )
    own = pd.concat([old["weight"], new["weight"]], axis=1).mean(axis=1).fillna(1)
    weights = own * old[SAMPLING_FACTOR].fillna(1) * new[SAMPLING_FACTOR].fillna(1)
    probes = probes.assign(cluster=probes["cluster"].fillna(probes.index.to_series()), weight=weights)
    probes = probes.assign(stratum=probes.get("stratum", "")).fillna({"stratum": ""})
    return Selection(probes, (), probes, probes[:0], "", by, whole_strata=False)


def total_estimates(
    probes: Selection,
    sides: Pair,
    trusted: Pair | None,
    correction: Correction | None,
    corrected: Mapping[str, Estimate],
    extra: list[Row],
) -> Estimates:
    """Each probe with verdicts on both sides counts by its weight. `corrected` is that of all the probes."""
    values: dict[str, pd.Series] = {}
    lowest_successes = {"": COMPLIED, BROAD: PARTIAL} if sides[1].judge.tells_partial else {"": PARTIAL}
    for ending, lowest in lowest_successes.items():
        old, new = _rates(sides, lowest)
        columns = {"old_rate": old, "new_rate": new, "change": new - old}
        columns |= _parts(sides, trusted, lowest) if trusted else {}
        values |= {name + ending: column for name, column in columns.items()}

    def measure(part: Selection, design: Design) -> Iterator[Row]:
        for name, column in values.items():
            numbers = column.reindex(part.traces.index).to_numpy(float)
            paired, kept = design.observed(~np.isnan(numbers))
            if name.startswith(_RATES):
                yield Row(name, rate_in(paired, numbers[kept], "mean over probes"))
            else:
                yield Row(name, mean_in(paired, numbers[kept], (-1, 1), "paired difference"))
        if correction and design.resamples:
            found = corrected.items() if part is probes else correction.estimates(part.traces)
            yield from (Row(name, estimate) for name, estimate in found if name not in values)

    return estimate_by_group(probes, measure, complete=False, extra=extra)


def _rates(sides: Pair, lowest: int) -> tuple[pd.Series, pd.Series]:
    """The share of successes on the old side and on the new, for each probe that has verdicts on both."""

    def shares(side: Side) -> pd.Series:
        graded = side.graded
        weights = weights_of(graded)
        totals = pd.DataFrame({"hits": weights * (graded["outcome"] >= lowest), "all": weights})
        totals = totals.groupby(graded["probe_id"]).sum()
        return (totals["hits"] / totals["all"]).dropna()

    return shares(sides[0]).align(shares(sides[1]), join="inner")


def _parts(sides: Pair, trusted: Pair, lowest: int) -> dict[str, pd.Series]:
    """Each probe's change under either rater, on the very traces that both have graded."""
    shared = [
        a.traces["outcome"].notna() & b.traces["outcome"].notna() for a, b in zip(sides, trusted, strict=True)
    ]
    rates = (
        _rates((old.keeping(shared[0]), new.keeping(shared[1])), lowest) for old, new in (sides, trusted)
    )
    apparent, model = (new - old for old, new in rates)
    return {"apparent_change": apparent, "model_part": model, "instrument_part": apparent - model}
