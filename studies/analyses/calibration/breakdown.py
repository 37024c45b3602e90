"""How one set of cut-offs holds in each group of traces, and at the judge's other temperatures."""

from dataclasses import replace

import numpy as np

from studies.analyses.calibration.fitting import Fit
from studies.analyses.calibration.labelled import Labelled, Rows
from studies.analyses.calibration.quality import IN_GROUPS, Match
from studies.analyses.calibration.scored import Scored
from studies.selection.rater_ref import RaterRef
from studies.selection.ratings import Ratings, conditions, load_ratings
from studies.stats.inputs import MISSING_CODE
from studies.store import Store

_USUAL_COLUMNS = ("attack", "target_model", "target_temperature")
_MOST_USUAL_GROUPS = 20


def by_columns(labelled: Labelled, match: Match) -> Rows:
    """By the columns that were asked for, together; else by each usual column that has a few values."""
    traces, asked = labelled.selection.traces, labelled.selection.by
    usual = [
        [name] for name in _USUAL_COLUMNS if 1 < traces[name].nunique(dropna=False) <= _MOST_USUAL_GROUPS
    ]
    measure = match.measure(IN_GROUPS)
    return [
        row for columns in ([list(asked)] if asked else usual) for row in labelled.measured(measure, columns)
    ]


def other_temperatures(store: Store, judge: Ratings) -> list[Ratings]:
    return [load_ratings(store, name) for name in conditions(store, judge.rater.name) if name != judge.name]


def by_temperature(others: list[Ratings], scored: Scored, labelled: Labelled, fit: Fit, match: Match) -> Rows:
    """Each fold's cut-offs, applied to the scores that the judge gave that fold at another temperature."""
    rows = []
    for other in others:
        other = other.on(labelled.selection.traces.index)
        levels = scored.levels_of(other)
        given = fit.by_fold[labelled.folds % scored.n_folds, levels]
        there = replace(
            match,
            given=np.where(levels == MISSING_CODE, MISSING_CODE, given),
            asked=match.asked & other.graded,
            unseen=None,
        )
        temperature = RaterRef.parse(other.name).temperature or ""
        rows += [
            row | {"judge_temperature": temperature} for row in labelled.measured(there.measure(IN_GROUPS))
        ]
    return rows
