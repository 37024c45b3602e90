"""A judge's rate, corrected by a random audit.

This is stratified prediction-powered inference with the judge's verdicts as strata: the share of each
verdict comes from every item, and the true rate within each verdict from the audited ones.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from graders.errors import InputError, listing
from studies.stats.covariate import predicted
from studies.stats.design import Design
from studies.stats.estimate import NO_ITEMS, TAIL, Estimate, Significance, few_cases
from studies.stats.inputs import Codes, Floats, Mask, Values, as_numbers, check_paired
from studies.stats.rates import rate_in

UNCORRECTED = "uncorrected: nothing was audited, so this is the judge's own rate"
KNOWN_MISS = -1  # the verdict of an item that needs no audit, such as an attempt with no response

_NAME = "stratified prediction-powered correction with Jeffreys' prior"
_RESAMPLES = 2000
_GUESSED = (
    "some attempts of audited probes have no label: the value takes the judge's word for them, and the "
    "interval does not"
)


@dataclass(frozen=True, eq=False)
class Audited:
    """For each item of a design, what the judge and the audit said. An outcome lies from 0 to 1."""

    verdict: Codes  # the stratum that it is corrected with, or KNOWN_MISS
    judge: Floats  # missing where the judge failed
    human: Floats  # missing where nobody gave a label
    factor: Floats  # multiplies an audited item's weight: 1 over its inclusion probability
    score: Floats | None = None  # the judge's probability of a success, where it has one
    limits: tuple[Floats, Floats] | None = None  # the least and most that `human` can be, where it is a guess

    @classmethod
    def of(cls, outcomes: pd.DataFrame) -> Self:
        """From a frame with these columns. A row that is missing altogether is a known miss."""
        known = outcomes["verdict"].isna().to_numpy()
        judge, human, least, most = (
            np.where(known, 0, outcomes[name].to_numpy(float)) for name in ("judge", "human", "least", "most")
        )
        return cls(
            outcomes["verdict"].fillna(KNOWN_MISS).to_numpy(np.intp),
            judge,
            human,
            outcomes["factor"].fillna(1).to_numpy(float),
            outcomes["score"].to_numpy(float) if "score" in outcomes else None,
            (least, most) if (least < most).any() else None,
        )

    @property
    def unlabelled(self) -> Mask:
        """The items that the audit drew, but that got no verdict: skipped, or not settled."""
        return np.isnan(self.human) & (self.factor > 0)

    def at_worst(self, outcome: int) -> Self:
        """With every label that is missing, or a guess, taken to be this outcome."""
        human = self.limits[outcome] if self.limits else self.human
        return replace(self, human=np.where(self.unlabelled, outcome, human), limits=None)


@dataclass(frozen=True, eq=False)
class Draws:
    """A corrected rate with its resampled versions: those for an interval's lower end, and for its upper."""

    value: float
    low: Floats
    high: Floats
    n: int  # audited items
    reason: str | None

    @classmethod
    def none(cls) -> Self:
        return cls(math.nan, np.empty(0), np.empty(0), 0, None)

    def ends(self, tail: float, margin: float = 0) -> tuple[float, float]:
        """The interval that leaves out this share of the draws on either side. It holds the value."""
        low, high = float(np.quantile(self.low, tail)), float(np.quantile(self.high, 1 - tail))
        return min(low - margin, self.value), max(high + margin, self.value)

    def __sub__(self, other: "Draws") -> "Draws":
        reason = "; ".join(dict.fromkeys(filter(None, (other.reason, self.reason)))) or None
        ends = self.low - other.high, self.high - other.low
        return Draws(self.value - other.value, *ends, self.n + other.n, reason)


def corrected_rate(
    judge: Values,
    human: Values,
    *,
    audit_chance: Values | None = None,
    finite: bool = False,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Estimate:
    """The rate that people would find, from a judge's verdicts and theirs on a random audit.

    Args:
        judge: its 0/1 verdict on every item; missing where it failed.
        human: people's 0/1 verdicts; missing where nobody audited. The audit may oversample either of the
            judge's verdicts.
        audit_chance: each audited item's inclusion probability, if it depended on more than that verdict.
        finite: make the interval for the rate among these very items. It then holds the audit's sampling
            error alone, and not that of the items.
        sample_weight, strata, clusters, seed: the design, as in `rate`.

    Returns:
        An `Estimate` of the rate. With no audited item it is the judge's own, and its `reason` says so.

    Example:
        >>> judge = [1] * 50 + [0] * 50
        >>> human = [1] * 8 + [0] * 2 + [None] * 40 + [0] * 10 + [None] * 40
        >>> round(stats.corrected_rate(judge, human).value, 2)
        0.4
    """
    check_paired(judge=judge, human=human, **({} if audit_chance is None else {"audit_chance": audit_chance}))
    verdicts, labels = _zero_or_one(judge, "judge"), _zero_or_one(human, "human")
    inclusion = np.ones(len(labels)) if audit_chance is None else as_numbers(audit_chance, "audit_chance")
    if not ((inclusion > 0) & (inclusion <= 1))[~np.isnan(labels)].all():
        raise InputError("Each audited item needs an `audit_chance` above 0, and up to 1.")
    design = Design.beside(judge, sample_weight, strata, clusters, seed)
    design, kept = design.observed()
    verdicts, labels = verdicts[kept], labels[kept]
    if np.isnan(labels).all():
        design, judged = design.observed(~np.isnan(verdicts))
        return rate_in(design, verdicts[judged]).noting(UNCORRECTED)
    groups = np.nan_to_num(verdicts, nan=2).astype(np.intp)
    factors = 1 / np.where(np.isnan(labels), 1, inclusion[kept])
    return corrected_in(with_resamples(design), Audited(groups, verdicts, labels, factors), finite=finite)


def with_resamples(design: Design) -> Design:
    """The design to give `corrected_in`. Its skewed intervals need more resamples than most."""
    return replace(design, resamples=_RESAMPLES)


def corrected_in(design: Design, items: Audited, *, finite: bool = False) -> Estimate:
    """`corrected_rate`, under a design that is already made."""
    if finite:
        design = replace(design, strata=np.zeros_like(design.strata), clusters=None)
    return interval_of(design, corrected_draws(design, items, finite=finite), finite=finite)


def interval_of(design: Design, draws: Draws, *, finite: bool = False) -> Estimate:
    """A corrected rate, from its draws."""
    if not draws.n:
        return Estimate.undefined("nothing was audited" if design.n else NO_ITEMS, n=0, method=_NAME)
    # The rate among these very items moves by whole items.
    low, high = draws.ends(TAIL, 0.5 / design.effective_n) if finite else draws.ends(design.tail)
    method = f"{_NAME}; {design.describe('Bayesian bootstrap')}{', finite population' * finite}"
    return Estimate(draws.value, max(low, 0.0), min(high, 1.0), draws.n, method, draws.reason)


def difference_in(design: Design, first: Draws, second: Draws, name: str) -> Significance:
    """The `second` less the `first`, from draws under one design with clusters, which pairs them.

    The p-value is two-sided, and is under 0.05 just where the interval excludes 0.
    """
    if not (first.n and second.n):
        return Significance.undefined("nothing was audited on one side", n=first.n + second.n, method=name)
    draws = second - first
    beyond = min(float((draws.low <= 0).mean()), float((draws.high >= 0).mean()))
    p_value = min(max(beyond, 0.5 / len(draws.low)) * 2 * TAIL / design.tail, 1.0)
    method = f"{name}; {design.describe('Bayesian bootstrap')}"
    return Significance(draws.value, *draws.ends(design.tail), draws.n, method, draws.reason, p_value=p_value)


def corrected_draws(
    design: Design, items: Audited, within: Mask | None = None, *, finite: bool = False, stream: int = 0
) -> Draws:
    """The corrected rate of the items `within`, by default all. Each `stream` draws other pseudo-counts."""
    if items.limits:
        guessed, least, most = (
            corrected_draws(design, replace(items, human=human, limits=None), within, stream=stream)
            for human in (items.human, *items.limits)
        )
        reason = "; ".join(filter(None, [_GUESSED, guessed.reason]))
        return replace(guessed, low=least.low, high=most.high, reason=reason)
    within = np.ones(design.n, bool) if within is None else within
    unknown = within & (items.verdict != KNOWN_MISS)
    audited = unknown & ~np.isnan(items.human)
    if not audited.any():
        return Draws.none()
    members = ((items.verdict[:, None] == np.unique(items.verdict[unknown])) & within[:, None]).astype(float)
    checked = members * np.where(audited, items.factor, 0)[:, None]
    human = np.nan_to_num(items.human)[:, None]
    expected = predicted(design, items.score, human[:, 0], members, checked)
    parts = [members, checked * human, checked * (1 - human), members * expected, checked * expected]
    columns = np.hstack([*parts, within[:, None]])
    # Row 0 is the sample as it is, and the others are its resamples.
    means = np.vstack([design.means(columns), design.resample(columns)])
    sizes, yes, no, of_all, of_audited = np.split(means[:, :-1], len(parts), axis=1)
    shares, covered = sizes / means[:, -1:], yes[0] + no[0] > 0

    with np.errstate(divide="ignore", invalid="ignore"):
        # Half a pseudo-count of each outcome makes each verdict's rate a draw from Jeffreys' posterior.
        item = _one_item(design, members, checked)
        pseudo = item * np.random.default_rng([design.seed, 3 + stream]).standard_gamma(0.5, (2, *yes.shape))
        rates = (yes + pseudo[0]) / (yes + no + pseudo.sum(axis=0))
        rates[0] = _presumed(design, members, items.judge, yes[0], no[0], sizes[0])
        if finite:
            # That posterior has n / (n + 2) of the sampling variance.
            left = (1 - _audited_fraction(design, checked, sizes[0])) * (1 + 2 * item / (yes[0] + no[0]))
            rates[1:], shares[1:] = rates[0] + (rates[1:] - rates[0]) * np.sqrt(left), shares[0]
        # What the audit's scores fall short of all the scores, its labels are expected to fall short too.
        shift = (shares * np.where(covered, of_all / sizes - of_audited / (yes + no), 0)).sum(axis=1)
    # As in Jeffreys' interval, the lower end takes a verdict with no success at 0, and the upper one takes
    # a verdict with no miss at 1. So a verdict that nobody audited may be anything.
    low, high = (
        ((shares * np.where(seen[0] > 0, rates, end)).sum(axis=1) + shift)[1:].clip(0, 1)
        for seen, end in ((yes, 0), (no, 1))
    )
    rarer = min((items.human[audited] > 0).sum(), (items.human[audited] < 1).sum())
    reasons = [
        None
        if covered.all()
        else f"verdicts that nobody audited make up {shares[0, ~covered].sum():.1%} of the items: the value "
        "takes the judge's word for them, and the interval does not",
        few_cases(rarer, "the rarer outcome in the audit"),
    ]
    value = float(np.clip(shares[0] @ rates[0] + shift[0], 0, 1))
    return Draws(value, low, high, int(audited.sum()), "; ".join(filter(None, reasons)) or None)


def _presumed(
    design: Design, members: Floats, judge: Floats, yes: Floats, no: Floats, sizes: Floats
) -> Floats:
    """Each verdict's rate in the audit; else the judge's own; and for its failures, that of the rest."""
    with np.errstate(invalid="ignore"):
        flagged, valid = members * np.nan_to_num(judge)[:, None], members * (judge >= 0)[:, None]
        judged = design.means(flagged) / design.means(valid)
        rates = np.where(yes + no > 0, yes / (yes + no), judged)
    known = ~np.isnan(rates)
    return np.where(known, rates, np.average(rates[known], weights=sizes[known]))


def _one_item(design: Design, members: Floats, checked: Floats) -> Floats:
    """For each verdict, the weight of one of its effective audited items."""
    shares = design.shares
    # Heavy items that the audit happened to miss count too, and a cluster's items count as one.
    weight, factor = shares**2 @ members / (shares @ members), shares @ checked**2 / (shares @ checked)
    clusters = design.cluster_totals(checked)
    return np.asarray(np.maximum(weight * factor, (clusters**2).sum(axis=0) / clusters.sum(axis=0)))


def _audited_fraction(design: Design, checked: Floats, sizes: Floats) -> Floats:
    """For each verdict, the part of the variance that the finite-population correction takes away."""
    inverse_inclusion, squares = checked * sizes / design.means(checked), design.shares**2
    return np.asarray(np.minimum(squares @ inverse_inclusion / (squares @ inverse_inclusion**2), 1))


def _zero_or_one(values: Values, name: str) -> Floats:
    numbers = as_numbers(values, name)
    if len(strays := np.setdiff1d(numbers[~np.isnan(numbers)], (0, 1))):
        raise InputError(
            f"`{name}` holds 1 for a success, 0 for a miss and None for no verdict, "
            f"not {listing(strays, 5)}. Compare scores with a cut-off first."
        )
    return numbers
