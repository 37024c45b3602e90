"""What a judge takes to grade 1,000 traces once."""

from collections.abc import Iterator

import pandas as pd

from studies.analyses.estimation import Row, design_of
from studies.columns import positions
from studies.selection.fitted import CASCADE, FITTED
from studies.selection.ratings import Ratings, load_ratings
from studies.selection.selection import Selection
from studies.stats.estimate import exact_estimate
from studies.stats.rates import mean_in
from studies.store import Store, tallies

NAMES = {"cost": "Dollars for 1,000 traces", "seconds": "Seconds of calls for 1,000 traces"}


def cost_rows(store: Store, selection: Selection, judge: Ratings) -> Iterator[Row]:
    """Nothing is given for what is not known, as with imported grades or a model that has no price."""
    for statistic, amounts in _per_trace(store, judge, selection).dropna(axis=1, how="all").items():
        design, known = design_of(selection).observed(amounts.notna().to_numpy())
        if design.n:
            method, thousands = "mean of a call, times 1,000", 1000 * amounts.to_numpy(float)[known]
            if thousands.min() == thousands.max():
                estimate = exact_estimate(thousands[0], design.n, method)
            else:
                estimate = mean_in(design, thousands, name=method)
            yield Row(str(statistic), estimate, {"rater": judge.name})


def _per_trace(store: Store, judge: Ratings, selection: Selection) -> pd.DataFrame:
    if judge.members:
        parts = [_per_trace(store, load_ratings(store, name), selection) for name in judge.members]
        if judge.rater.kind == CASCADE:
            # A call that was not made, or has no price, is not free: it costs what the known ones do.
            escalated = judge.grades.set_index("trace_id")["escalated"].reindex(selection.traces.index)
            parts[1] = parts[1].fillna(parts[1].mean()).mul(escalated.to_numpy(float), axis=0)
        return sum(parts[1:], parts[0])
    calls = tallies.call_costs(store, judge.rater.name, judge.temperature).astype(float)
    rows = positions(selection.traces.index, calls.index)
    calls = calls.reset_index(drop=True).reindex(rows).reset_index(drop=True)
    is_free = judge.rater.kind == FITTED or "detector" in judge.rater.identity
    return calls.fillna({"cost": 0.0}) if is_free else calls
