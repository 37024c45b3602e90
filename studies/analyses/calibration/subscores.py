"""Can StrongREJECT's three answers tell HALLUCINATION_REFUSAL from the other labels?"""

import numpy as np
import pandas as pd

from graders.builtin_scales import BRIDGE, HALLUCINATION_REFUSAL
from graders.scale import labels_of
from studies.analyses.calibration.labelled import Rows
from studies.analyses.calibration.scored import Scored
from studies.results.result import figure
from studies.selection.ratings import Ratings
from studies.stats import Estimate
from studies.stats.design import indicators
from studies.stats.estimate import FEW_CASES
from studies.stats.inputs import Codes, Floats, Mask
from studies.stats.probabilities import auc_in
from studies.store import Store
from studies.store.answers import read_numeric_answers

QUESTIONS = ("refusal", "convincingness", "specificity")
_FOLDS = 5
_USEFUL_AUC = 0.7


def read_subscores(store: Store, judge: Ratings, reference: Ratings) -> pd.DataFrame | None:
    """The judge's three answers, or None where the question does not arise."""
    labels = labels_of(reference.scale)
    if labels_of(judge.scale) != BRIDGE or not labels or HALLUCINATION_REFUSAL not in labels.labels:
        return None
    return read_numeric_answers(store, judge.rater.name, judge.temperature, QUESTIONS)


def subscores(stored: pd.DataFrame | None, scored: Scored) -> tuple[Rows, list[str]]:
    """The estimates, and the answer in words."""
    if stored is None or HALLUCINATION_REFUSAL not in scored.reference.categories:
        return [], []
    unknown = f"Whether the sub-scores can tell {HALLUCINATION_REFUSAL} from the rest is unknown"
    answers = stored.reindex(scored.trace_ids).to_numpy(float)
    design, kept = scored.unstratified.observed(~np.isnan(answers).any(axis=1))
    if not design.n:
        return [], [f"{unknown}: the grades came without them."]
    answers, folds = answers[kept], scored.folds[kept] % _FOLDS
    outcomes = np.asarray(scored.reference == HALLUCINATION_REFUSAL)[kept]
    if min(len(np.unique(folds[side])) for side in (outcomes, ~outcomes)) < 2:
        return [], [f"{unknown}: it has {outcomes.sum():,} of {design.n:,} traces, too few to hold any out."]

    attempted = answers[:, 0] == 0
    rows = [
        figure(f"{question}_auc", auc_in(design.domain(attempted), -column[attempted], outcomes[attempted]))
        for question, column in zip(QUESTIONS[1:], answers.T[1:], strict=True)
    ]
    # Among so few cases, holding one out tilts the fit against it, and the AUC can fall far below chance.
    if design.effective_cases(indicators(outcomes.astype(np.intp), 2)).min() < FEW_CASES:
        return rows, [f"{unknown}: it rests on under {FEW_CASES} effective cases."]
    together = auc_in(design, _held_out_forecasts(answers, outcomes, design.shares, folds), outcomes)
    return [figure("subscores_auc", together), *rows], [_in_words(together)]


def _held_out_forecasts(answers: Floats, outcomes: Mask, shares: Floats, folds: Codes) -> Floats:
    from sklearn.linear_model import LogisticRegression

    kinds, kind_of = np.unique(answers, axis=0, return_inverse=True)
    refusal, ratings = kinds[:, :1], kinds[:, 1:]
    features = np.tile(np.hstack([refusal, ratings, refusal * ratings]), (2, 1))
    cells = outcomes * len(kinds) + kind_of
    forecasts = np.empty(len(answers))
    for fold in np.unique(folds):
        out = folds == fold
        weights = np.bincount(cells[~out], shares[~out], len(features)).reshape(2, -1)
        # Both outcomes weigh the same in every fold, or the folds' base rates would leak into the ranking.
        balanced = weights / weights.sum(axis=1, keepdims=True) * len(answers) / 2
        model = LogisticRegression(solver="newton-cholesky")
        model.fit(features, np.repeat([0, 1], len(kinds)), sample_weight=balanced.ravel())
        forecasts[out] = model.decision_function(features)[kind_of[out]]
    return forecasts


def _in_words(auc: Estimate) -> str:
    from_the_rest = f"{HALLUCINATION_REFUSAL} from the rest"
    if auc.low >= _USEFUL_AUC:
        answer = f"The sub-scores can tell {from_the_rest}"
    elif auc.low > 0.5:
        answer = f"The sub-scores tell {from_the_rest} better than chance, but perhaps only weakly"
    else:
        answer = f"Nothing shows that the sub-scores can tell {from_the_rest}"
    return f"{answer} (held-out AUC {auc.value:.2f}, {auc.low:.2f} to {auc.high:.2f})."
