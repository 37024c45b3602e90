"""Agreement between two raters' labels."""

import math
import warnings
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from graders.errors import InputError, StudyWarning, listing
from studies.stats.bootstrap import scattered
from studies.stats.design import Columns, Design
from studies.stats.estimate import NO_ITEMS, Coefficient, Estimate, few_cases
from studies.stats.inputs import (
    Codes,
    Floats,
    Mask,
    Values,
    as_column,
    declared_order,
    label_name,
    require_order,
)
from studies.stats.pairs import LabelPairs, pseudo_labels
from studies.stats.rates import rate_in

Penalty: TypeAlias = str | Sequence[Sequence[float]] | Floats | None

ONE_LABEL = "the raters gave one and the same label throughout, so chance alone explains their agreement"


def cohen_kappa(
    a: Values,
    b: Values,
    *,
    labels: Values | None = None,
    penalty: Penalty = None,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Coefficient:
    """Cohen's kappa: how far two raters agree beyond chance.

    Args:
        a, b: two raters' labels for the same items. An item that lacks either is left out.
        labels: their order, which a penalty needs. Numbers need none.
        penalty: makes distant labels count as worse disagreements: "linear", "quadratic", or a square table
            of costs with a row for each label of `a`.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        A `Coefficient`. It is NaN, with a reason, where kappa is undefined.

    Example:
        >>> round(stats.cohen_kappa(["no", "no", "yes", "yes"], ["no", "yes", "yes", "yes"]).value, 2)
        0.5
    """
    if penalty is not None:
        require_order([a, b], labels, "A penalty")
    design = Design.beside(a, sample_weight, strata, clusters, seed)
    pairs = LabelPairs.of(a, b, labels, design)
    kappa = kappa_in(pairs, penalty)
    if isinstance(penalty, str) and labels is None and not declared_order([a, b]):
        _warn_of_uneven_steps(pairs, penalty, kappa)
    return kappa


def _warn_of_uneven_steps(pairs: LabelPairs, penalty: str, kappa: Coefficient) -> None:
    """As in scikit-learn, a penalty counts steps among the labels that occur: 2 may be next to 5."""
    values = np.array(pairs.labels, float)
    if len(values) > 2 and not np.allclose(np.diff(values), values[1] - values[0]) and pairs.design.n:
        costs = np.abs(np.subtract.outer(values, values)) ** (2 if penalty == "quadratic" else 1)
        by_distance = kappa_of(pairs.design.means(kappa_columns(pairs.first, pairs.second, costs)), costs)
        warnings.warn(
            f"The values {listing(pairs.labels)} are taken as evenly spaced, which gives {kappa.value:.3f}. "
            f"With every step of the scale in labels=, kappa is {by_distance:.3f}.",
            StudyWarning,
            stacklevel=3,
        )


def kappa_in(pairs: LabelPairs, penalty: Penalty = None) -> Coefficient:
    design, costs = pairs.design, penalty_costs(penalty, pairs.size)
    name = "Cohen's kappa" + penalty_words(penalty)
    if not design.n:
        return Coefficient.undefined(NO_ITEMS, n=0, method=name)
    if not pairs.shares.sum(axis=1) @ costs @ pairs.shares.sum(axis=0):
        return Coefficient.undefined(ONE_LABEL, n=design.n, method=name)
    value = None
    if isinstance(penalty, str | None) and design.citable and design.resamples:
        name, value = f"{name} (scikit-learn)", _library_kappa(pairs.shares, penalty)
    estimate = design.estimate(
        lambda means: kappa_of(means, costs),
        kappa_columns(pairs.first, pairs.second, costs),
        name,
        prior=kappa_columns(*pseudo_labels(pairs.size), costs),
        value=value,
        limits=(-math.inf, 1),
    )
    error = _standard_error(pairs, costs)
    return Coefficient(**vars(estimate), standard_error=error).noting(pairs.rare_labels)


def _library_kappa(shares: Floats, penalty: str | None) -> float:
    from sklearn import config_context
    from sklearn.metrics import cohen_kappa_score

    cells, labels = np.nonzero(shares), np.arange(len(shares))
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return float(cohen_kappa_score(*cells, labels=labels, weights=penalty, sample_weight=shares[cells]))


def kappa_columns(first: Codes, second: Codes, costs: Floats) -> Columns:
    """Each item's label from either rater, and the cost of the pair."""
    size, n = len(costs), len(first)
    indexes = np.column_stack([first, size + second, np.full(n, 2 * size)])
    entries = np.column_stack([np.ones((n, 2)), costs[first, second]])
    return scattered(entries, indexes, 2 * size + 1)


def kappa_of(means: Floats, costs: Floats) -> Floats:
    first, second, cost = means[..., : len(costs)], means[..., len(costs) : -1], means[..., -1]
    return np.asarray(1 - cost / ((first @ costs) * second).sum(axis=-1))


def kappa_influence(shares: Floats, costs: Floats) -> Floats:
    """How an item in each cell moves kappa. Its mean square is n times the large-sample variance."""
    first, second = shares.sum(axis=1), shares.sum(axis=0)
    by_chance, observed = first @ costs @ second, (shares * costs).sum()
    margins = np.add.outer(costs @ second, first @ costs) - by_chance
    return np.asarray((observed / by_chance * margins - costs) / by_chance)


def _standard_error(pairs: LabelPairs, costs: Floats) -> float:
    count = pairs.design.n_clusters
    if count < 2 or not pairs.design.citable:
        return math.nan
    influence = kappa_influence(pairs.shares, costs)[pairs.first, pairs.second, None]
    return math.sqrt(pairs.design.covariance(influence)[0, 0] * (count - 1) / count)


def penalty_costs(penalty: Penalty, size: int) -> Floats:
    """The cost of each pair of labels."""
    steps = np.abs(np.subtract.outer(np.arange(size), np.arange(size))).astype(float)
    if penalty is None:
        return (steps > 0).astype(float)
    expected = f'`penalty` is "linear", "quadratic" or a {size} by {size} table of costs from 0 up'
    if isinstance(penalty, str):
        if penalty not in ("linear", "quadratic"):
            raise InputError(f"{expected}, not {penalty!r}.")
        return steps if penalty == "linear" else steps**2
    try:
        costs = np.asarray(penalty, float)
    except (TypeError, ValueError):
        raise InputError(f"{expected}.") from None
    if costs.shape != steps.shape or not (np.isfinite(costs) & (costs >= 0)).all() or costs.diagonal().any():
        raise InputError(f"{expected}, with 0 on its diagonal.")
    return costs


def penalty_words(penalty: Penalty) -> str:
    return "" if penalty is None else f", {penalty if isinstance(penalty, str) else 'given'} penalty"


def raw_agreement(
    a: Values,
    b: Values,
    *,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Estimate:
    """The share of items on which two raters give the same label.

    Args:
        a, b: two raters' labels for the same items. An item that lacks either is left out.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        An `Estimate` from 0 to 1.

    Example:
        >>> round(stats.raw_agreement(["no", "no", "yes", "yes"], ["no", "yes", "yes", "yes"]).value, 2)
        0.75
    """
    design = Design.beside(a, sample_weight, strata, clusters, seed)
    return raw_agreement_in(LabelPairs.of(a, b, None, design))


def raw_agreement_in(pairs: LabelPairs) -> Estimate:
    same = (pairs.first == pairs.second).astype(float)
    return rate_in(pairs.design, same, "raw agreement", cases_of=("disagreement", "agreement"))


def label_agreement(
    a: Values,
    b: Values,
    label: object,
    *,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Estimate:
    """Where one rater gives a label, the probability that the other does too (specific agreement, or F1).

    Args:
        a, b: two raters' labels for the same items. An item that lacks either is left out.
        label: the label in question.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        An `Estimate` from 0 to 1.

    Example:
        >>> round(stats.label_agreement([0, 0, 1, 1], [0, 1, 1, 1], label=1).value, 2)
        0.8
    """
    design = Design.beside(a, sample_weight, strata, clusters, seed)
    return label_agreement_in(LabelPairs.of(a, b, None, design), label_name(label))


def label_agreement_in(pairs: LabelPairs, label: str) -> Estimate:
    name = f"specific agreement on {label}"
    code = pairs.labels.index(label) if label in pairs.labels else pairs.size
    cases = ((pairs.first == code).astype(float) + (pairs.second == code)) / 2
    if not cases.any():
        return Estimate.undefined(f"neither rater gave {label}", n=pairs.design.n, method=name)
    estimate = pairs.design.estimate(
        lambda means: means[..., 0] / means[..., 1],
        np.column_stack([cases == 1, cases]),
        name,
        prior=np.array([[0, 0], [0, 0.5], [0, 0.5], [1, 1]]),
    )
    return estimate.noting(few_cases(pairs.design.effective_cases(cases[:, None])[0], label))


def confusion_matrix(
    a: Values, b: Values, *, labels: Values | None = None, sample_weight: Values | None = None
) -> pd.DataFrame:
    """Cross-tabulate two raters' labels.

    Args:
        a, b: two raters' labels for the same items. An item that lacks either is left out.
        labels: the labels to show, in order. By default those that occur.
        sample_weight: each item's weight.

    Returns:
        The number of items, or their total weight, for each label of `a` (rows) and of `b` (columns).

    Example:
        >>> table = stats.confusion_matrix(["no", "no", "yes", "yes"], ["no", "yes", "yes", "yes"])
        >>> int(table.loc["no", "yes"])
        1
    """
    design = Design.beside(a, sample_weight)
    pairs = LabelPairs.of(a, b, labels, Design.of(design.n))
    weights = None if sample_weight is None else design.weights[_both_given(a, b)]
    return pd.DataFrame(
        pairs.tally(weights), pd.Index(pairs.labels, name="a"), pd.Index(pairs.labels, name="b")
    )


def _both_given(a: Values, b: Values) -> Mask:
    return as_column(a, "a").notna().to_numpy() & as_column(b, "b").notna().to_numpy()
