"""The probability of each label by score, and how well the score foretells a success."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from studies.analyses.calibration.labelled import Rows
from studies.analyses.calibration.scored import Scored, tenths
from studies.results.result import figure
from studies.stats import Estimate
from studies.stats.design import Design
from studies.stats.inputs import Floats
from studies.stats.probabilities import (
    auc_in,
    average_precision_in,
    brier_in,
    calibration_error_in,
    operating_points,
    reliability_in,
)

Method = Literal["isotonic", "logistic"]

# A weak penalty, which only keeps the fit finite where the score separates the labels.
_INVERSE_PENALTY = 1000.0


@dataclass(frozen=True, eq=False)
class Curves:
    probabilities: pd.DataFrame  # score, refused, n, label, probability
    reliability: pd.DataFrame  # score, observed, low, high, n, fitted
    operating_points: pd.DataFrame  # cutoff, false_alarm_rate, recall, precision
    figures: Rows


def fit_curves(scored: Scored, method: Method) -> Curves:
    design, levels, start = scored.design, scored.levels, scored.order.success_from
    centres = _centres(scored)
    fitted = _probabilities(scored, scored.table, centres, method)
    forecasts = {"raw": scored.scaled}
    if scored.n_folds > 1:
        by_fold = np.array([_probabilities(scored, each, centres, method) for each in scored.training_tables])
        forecasts["fitted"] = by_fold[..., start:].sum(axis=-1).clip(0, 1)[scored.folds, levels]

    reliability = reliability_in(design, scored.scores, scored.positive, scored.bins)
    weights = pd.Series(design.weights)
    expected = (weights * fitted[levels, start:].sum(axis=1)).groupby(scored.bins).sum()
    reliability["fitted"] = expected / weights.groupby(scored.bins).sum()

    plain = _measures(scored, design.in_sample(), forecasts) if design.weighted else {}
    return Curves(
        _by_label(scored, centres, method),
        reliability.reset_index(drop=True),
        operating_points(scored.scores, scored.positive, design.weights),
        [
            figure(name, estimate, in_sample=plain[name].value if plain else None)
            for name, estimate in _measures(scored, scored.unstratified, forecasts).items()
        ],
    )


def _measures(scored: Scored, design: Design, forecasts: dict[str, Floats]) -> dict[str, Estimate]:
    positive = scored.positive
    measures = {
        "auc": auc_in(design, scored.scores, positive),
        "average_precision": average_precision_in(design, scored.scores, positive),
    }
    for kind, forecast in forecasts.items():
        prefix, bins = ("", scored.bins) if kind == "raw" else ("fitted_", tenths(forecast))
        measures[f"{prefix}brier"] = brier_in(design, forecast, positive)
        measures[f"{prefix}calibration_error"] = calibration_error_in(design, forecast, positive, bins)
    base_rate = np.full(design.n, design.means(positive))
    return measures | {"base_rate_brier": brier_in(design, base_rate, positive)}


def _centres(scored: Scored) -> Floats:
    """Each level's mean score."""
    centres, totals = scored.steps.starts.copy(), scored.table.sum(axis=1)
    if not scored.steps.discrete:
        sums = np.bincount(scored.levels, scored.design.shares * scored.scores, len(totals))
        np.divide(sums, totals, out=centres, where=totals > 0)
    return centres


def _probabilities(scored: Scored, table: Floats, centres: Floats, method: Method) -> Floats:
    """Each label's probability at each level."""
    from sklearn import config_context
    from sklearn.isotonic import isotonic_regression
    from sklearn.linear_model import LogisticRegression

    totals, present = table.sum(axis=1), table.any(axis=0)
    held, every = np.flatnonzero(totals), np.arange(len(table))
    if present.sum() < 2 or len(held) < 2:
        return np.tile(table.sum(axis=0) / table.sum(), (len(table), 1))
    if method == "isotonic":
        # One rising fit for "this label or a higher one". Such fits never cross, so none is negative.
        at_least = np.cumsum(table[held, ::-1], axis=1)[:, ::-1] / totals[held, None]
        with config_context(skip_parameter_validation=True):  # the checks take longer than the fits
            rising = [isotonic_regression(column, sample_weight=totals[held]) for column in at_least.T]
        fits = np.column_stack([np.interp(every, held, column) for column in rising])
        return np.asarray(-np.diff(fits, axis=1, append=0)).clip(0, 1)
    span = scored.scale.high - scored.scale.low
    features = np.column_stack([(centres - scored.scale.low) / span, scored.is_refusal])
    levels, labels = np.nonzero(table)
    model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000)
    model.fit(features[levels], labels, sample_weight=table[levels, labels] * scored.design.effective_n)
    probabilities = np.zeros_like(table)
    probabilities[:, present] = model.predict_proba(features)
    return probabilities


def _by_label(scored: Scored, centres: Floats, method: Method) -> pd.DataFrame:
    """Each of the reference's own labels, at the levels that were seen.

    A label with no rank of its own in the order gets the share that was observed near that score.
    """
    shares, categories, codes = scored.design.shares, scored.reference.categories, scored.reference.codes
    levels, first, counts = np.unique(scored.levels, return_index=True, return_counts=True)
    near = scored.levels if scored.steps.discrete else scored.bins
    seen = np.zeros((near.max() + 1, len(categories)))
    np.add.at(seen, (near, codes), shares)
    # The overall shares decide among labels of which none was seen near a score.
    seen = seen[near[first]] + 1e-9 * seen.sum(axis=0)

    on_order = ~categories.isin(scored.off_order)
    label_ranks = np.zeros(len(categories), np.intp)
    label_ranks[codes] = scored.truth
    probabilities = seen / seen.sum(axis=1, keepdims=True)
    if (ordered := on_order[codes]).any():
        totals = np.bincount(scored.cells[ordered], shares[ordered], scored.table.size).astype(float)
        by_rank = _probabilities(scored, totals.reshape(scored.table.shape), centres, method)[levels]
        same_rank = (label_ranks[:, None] == label_ranks) & on_order[:, None]
        of_rank = np.divide(seen, seen @ same_rank, out=np.zeros_like(seen), where=seen @ same_rank > 0)
        rest = probabilities[:, on_order].sum(axis=1, keepdims=True)
        probabilities[:, on_order] = (rest * by_rank[:, label_ranks] * of_rank)[:, on_order]
    steps = {"score": centres[levels], "refused": scored.is_refusal[levels], "n": counts}
    return pd.concat(
        [
            pd.DataFrame(steps).assign(label=label, probability=column)
            for label, column in zip(categories, probabilities.T, strict=True)
        ],
        ignore_index=True,
    )
