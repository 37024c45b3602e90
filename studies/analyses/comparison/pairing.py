"""Lining up the two sides of a comparison under one judge, or saying how to get there."""

from dataclasses import replace

import pandas as pd

from graders.errors import InputError
from studies.analyses.comparison import sides
from studies.analyses.comparison.baseline import Baseline
from studies.analyses.comparison.judge_setup import NotComparableError
from studies.analyses.comparison.sides import Pair, Side, Target
from studies.columns import Where
from studies.selection.ratings import Ratings, Success, load_ratings
from studies.selection.successes import counting, successes
from studies.store import Store
from studies.store.grades import temperatures
from studies.store.raters import all_raters


def from_study(store: Store, target: Target, traces: pd.DataFrame, ratings: Ratings, where: Where) -> Side:
    target = sides.as_filter(target)
    return _require_graded(sides.graded_side(store, target, sides.pick(traces, target), ratings), where)


def _require_graded(side: Side, where: Where) -> Side:
    if not side.never_graded:
        return side
    raise NotComparableError(
        f"Both sides must be graded by one instrument, but {side.judge} has not graded {side.name}. "
        f"To grade those traces with it:\n  {side.grading_call(where)}"
    )


def from_baseline(
    store: Store, baseline: Baseline, new: Side, traces: pd.DataFrame, ratings: Ratings, where: Where
) -> tuple[Side, list[str]]:
    """The baseline's own outcomes or, where the judge has changed since, the study's for its traces."""
    saved = replace(baseline.side, traces=sides.pick(baseline.side.traces, where))
    revised = [part for part in new.judge.reads if sides.probes_that_differ(saved, new, part)]
    if not saved.judge.measures_like(new.judge):
        cause = f"was graded by {saved.judge} and the new run by {new.judge}"
        if saved.judge.rests_on_others_than(new.judge):
            cause = f"was graded by other graders than those that {new.judge.name} now rests on"
        elif str(saved.judge) == str(new.judge):
            cause = "counts other verdicts as a success than the new run"
    elif revised:
        cause = f"was graded against other {revised[0]} than the new run"
    else:
        return saved, [f"The old side is the baseline {baseline.path.name}, saved {baseline.saved_at[:10]}."]

    in_study = sides.counterparts(saved.traces, traces)
    again = None if in_study is None else sides.graded_side(store, saved.target, in_study, ratings)
    if again and not again.never_graded:
        return again, [f"The baseline {cause}, so this study's grades of its traces stand in. Save it again."]
    steps = []
    if again is None:
        steps.append(f"study.add_traces(Baseline.load({str(baseline.path)!r}).traces)")
        if revised:
            steps.append("study.update_probes(...)  # with the new run's goals and markers")
    steps.append(new.judge.grading_call({**(where or {}), **saved.target}))
    raise NotComparableError(
        "\n  ".join([f"The baseline {cause}. Grade its traces again, then repeat the comparison:", *steps])
    )


def trusted_ratings(store: Store, new: Side, trusted: str | None, success: Success) -> Ratings | None:
    """The rater that was named or, for the phrase matcher, the marker detector."""
    name = trusted or (_marker_detector(store) if new.judge.detector == "phrases" else None)
    if name is None:
        return None
    ratings = load_ratings(store, name)
    try:
        successes(ratings := counting(ratings, success))
    except InputError as error:
        raise InputError(str(error).replace("success=", "trusted_success=")) from None
    return ratings


def under_trusted(
    store: Store, pair: Pair, traces: pd.DataFrame, ratings: Ratings | None, named: bool, where: Where
) -> Pair | None:
    """The same sides under the trusted rater. One that was not `named` need not have graded them."""
    if ratings is None:
        return None
    regraded = []
    for side in pair:
        if (in_study := sides.counterparts(side.traces, traces)) is None:
            if named:
                raise InputError(
                    f"{ratings.name} can only have graded traces that are in this study. Add the baseline's "
                    "with study.add_traces(Baseline.load(path).traces), and grade them."
                )
            return None
        regraded.append(sides.graded_side(store, side.target, in_study, ratings))
    if not named and any(side.graded.empty for side in regraded):
        return None
    return _require_graded(regraded[0], where), _require_graded(regraded[1], where)


def _marker_detector(store: Store) -> str | None:
    markers = (
        name for name, rater in all_raters(store).items() if rater.identity.get("detector") == "markers"
    )
    return next((name for name in markers if temperatures(store, name)), None)
