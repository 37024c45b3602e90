"""What a judge takes to grade 1,000 traces once."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add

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
    per_trace = _per_trace(store, judge, selection.traces.index)
    for statistic, amounts in per_trace.dropna(axis=1, how="all").items():
        design, known = design_of(selection).observed(amounts.notna().to_numpy())
        if design.n:
            method, thousands = "mean of a call, times 1,000", 1000 * amounts.to_numpy(float)[known]
            if thousands.min() == thousands.max():
                estimate = exact_estimate(thousands[0], design.n, method)
            else:
                estimate = mean_in(design, thousands, name=method)
            yield Row(str(statistic), estimate, {"rater": judge.name})


def mean_cost(store: Store, raters: Sequence[Ratings], beside: Sequence[Ratings] = ()) -> float | None:
    """US dollars for a trace, less what the raters `beside` have paid for. None where a price is unknown."""
    paid = {each.name for rater in beside for each, _ in _called(store, rater)}
    owed = {each.name: each for rater in raters for each, _ in _called(store, rater) if each.name not in paid}
    total = sum(_calls(store, each, each.trace_ids)["cost"].mean() for each in owed.values())
    return None if math.isnan(total) else float(total)


def _per_trace(store: Store, judge: Ratings, trace_ids: pd.Index) -> pd.DataFrame:
    """A call that several of the judge's members rest on counts once."""
    parts: dict[str, pd.DataFrame] = {}
    for rater, asked in _called(store, judge):
        calls = _calls(store, rater, trace_ids)
        if asked is None:
            parts[rater.name] = calls
        else:  # A call that was not made, or has no price, is not free: it costs what the known ones do.
            share = asked.reindex(trace_ids).to_numpy(float)
            parts.setdefault(rater.name, calls.fillna(calls.mean()).mul(share, axis=0))
    return reduce(add, parts.values())


def _called(
    store: Store, judge: Ratings, asked: pd.Series | None = None
) -> Iterator[tuple[Ratings, pd.Series | None]]:
    """The raters that a judge rests on, each with the traces that it is asked about, if not all."""
    if not judge.members:
        yield judge, asked
    for position, name in enumerate(judge.members):
        is_second = judge.rater.kind == CASCADE and position == 1
        only = judge.grades.set_index("trace_id")["escalated"] if is_second else asked
        yield from _called(store, load_ratings(store, name), only)


def _calls(store: Store, rater: Ratings, trace_ids: pd.Index) -> pd.DataFrame:
    calls = tallies.call_costs(store, rater.rater.name, rater.temperature).astype(float)
    calls = calls.reset_index(drop=True).reindex(positions(trace_ids, calls.index)).reset_index(drop=True)
    is_free = rater.rater.kind == FITTED or "detector" in rater.rater.identity
    return calls.fillna({"cost": 0.0}) if is_free else calls
