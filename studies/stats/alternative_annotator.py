"""The alternative-annotator test (Calderon, Reichart and Dror, 2025): may a judge stand in for a person?"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtr

from graders.errors import InputError
from studies.stats.design import Design
from studies.stats.inputs import Floats, Values, as_numbers, check_indexes, encode, with_nan

FEWEST_ITEMS = 30
_FALSE_DISCOVERIES = 0.05


@dataclass(frozen=True, eq=False)
class AltTest:
    """`annotators` has a row for each that was tested: n, advantage, p_value, p_adjusted and replaceable."""

    annotators: pd.DataFrame

    @property
    def winning_rate(self) -> float:
        """The share of annotators that the judge can replace."""
        return float(self.annotators["replaceable"].mean())

    @property
    def advantage(self) -> float:
        """How often the judge does at least as well as the annotator who is left out."""
        return float(self.annotators["advantage"].mean())

    @property
    def passed(self) -> bool:
        return self.winning_rate >= 0.5

    def __repr__(self) -> str:
        return (
            f"{'Passed' if self.passed else 'Not passed'}: winning rate {self.winning_rate:.2f} over "
            f"{len(self.annotators)} annotators, advantage {self.advantage:.3f}"
        )


def alt_test(
    judge: Values,
    humans: Values,
    *,
    epsilon: float,
    scoring: Literal["accuracy", "rmse"] = "accuracy",
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
) -> AltTest:
    """Test whether a judge matches the other annotators about as well as each annotator does.

    Where one label is rare, a judge that never gives it can pass. `Study.validate` checks for that.

    Args:
        judge: its label or score for each item.
        humans: a row for each item and a column for each annotator, missing where one gave no label.
            An annotator counts from 30 items that the judge and another annotator have labelled too.
        epsilon: how much more often an annotator may win, since a judge is cheaper. Its authors use 0.1
            for crowd workers, 0.15 for trained annotators and 0.2 for experts.
        scoring: "accuracy" for labels, or "rmse" for scores.
        sample_weight, strata, clusters: the design, which each annotator's t-test follows.

    Returns:
        A result with `.winning_rate`, `.advantage`, `.passed` and a table of `.annotators`.

    Example:
        >>> truth = [0, 1, 1] * 20
        >>> stats.alt_test(truth, {"ana": truth, "ben": truth, "cy": [1] * 60}, epsilon=0.1).passed
        True
    """
    if scoring not in ("accuracy", "rmse"):
        raise InputError(f'`scoring` is "accuracy" or "rmse", not {scoring!r}.')
    check_indexes(judge=judge, humans=humans)
    table = pd.DataFrame(humans)
    if len(table) != len(judge) or table.shape[1] < 2:
        raise InputError(
            f"`humans` needs a row for each of the judge's {len(judge):,} items and a column for each of two "
            f"annotators or more, but is {len(table):,} by {table.shape[1]:,}."
        )
    columns = [judge, *(column for _, column in table.items())]
    if scoring == "rmse":
        verdicts = np.column_stack([as_numbers(column, "judge and humans") for column in columns])
    else:
        verdicts = with_nan(np.column_stack(encode(columns, None)[0]))
    design = Design.beside(judge, sample_weight, strata, clusters)
    test = alt_test_in(
        design, verdicts[:, 0], pd.DataFrame(verdicts[:, 1:], columns=table.columns), epsilon, scoring
    )
    if test is None:
        raise InputError(
            f"No annotator has {FEWEST_ITEMS} items that the judge and another annotator labelled too. "
            "Label more items twice."
        )
    return test


def alt_test_in(
    design: Design, judge: Floats, humans: pd.DataFrame, epsilon: float, scoring: str = "accuracy"
) -> AltTest | None:
    """On numbers, with NaN where missing. None where no annotator has enough items."""
    from scipy.stats import false_discovery_control  # slow to import

    if not 0 <= epsilon < 1:
        raise InputError(f"`epsilon` lies from 0 to below 1, such as 0.1; got {epsilon!r}.")
    labels, rows = humans.to_numpy(float), {}
    usable = ~np.isnan(judge) & ((~np.isnan(labels)).sum(axis=1) > 1) & (design.weights > 0)
    for column, name in enumerate(humans.columns):
        items = usable & ~np.isnan(labels[:, column])
        own = design.domain(items)
        if own.n < FEWEST_ITEMS or own.n_clusters < 2:
            continue
        others = np.delete(labels[items], column, axis=1)
        ours, theirs = (_loss(given, others, scoring) for given in (judge[items], labels[items, column]))
        wins, losses = (ours <= theirs).astype(float), (theirs <= ours).astype(float)
        rows[name] = (own.n, float(own.means(wins)), _p_value_below(own, losses - wins, epsilon))
    if not rows:
        return None
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["n", "advantage", "p_value"])
    adjusted = false_discovery_control(table["p_value"], method="by")
    return AltTest(table.assign(p_adjusted=adjusted, replaceable=adjusted <= _FALSE_DISCOVERIES))


def _loss(given: Floats, others: Floats, scoring: str) -> Floats:
    """Both sides meet the same others, so a sum orders them as the mean or its root would."""
    squares = np.nan_to_num(others - given[:, None]) ** 2
    return np.asarray((squares if scoring == "rmse" else squares > 0).sum(axis=1).round(12))


def _p_value_below(design: Design, values: Floats, bound: float) -> float:
    """A one-sided t-test that the mean is below the bound."""
    excess, error = float(design.means(values)) - bound, math.sqrt(design.covariance(values[:, None])[0, 0])
    return float(stdtr(design.degrees_of_freedom, excess / error)) if error > 1e-12 else float(excess >= 0)
