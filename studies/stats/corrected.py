"""A judge's rate, corrected by a random audit.

This is stratified prediction-powered inference with the judge's verdicts as strata: the share of each
verdict comes from every item, and the true rate within each verdict from the audited ones.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from graders.errors import InputError, listing
from studies.stats.design import Design
from studies.stats.estimate import NO_ITEMS, TAIL, Estimate, few_cases
from studies.stats.inputs import Codes, Floats, Values, as_numbers, check_paired
from studies.stats.rates import rate_in

UNCORRECTED = "uncorrected: nothing was audited, so this is the judge's own rate"
KNOWN_MISS = -1  # the verdict of an item that needs no audit, such as an attempt with no response

_NAME = "stratified correction with Jeffreys' prior"
_RESAMPLES = 2000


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
    """The rate that people would find, from a judge's 0/1 verdicts and theirs on a random audit.

    `human` is missing where nobody audited, and `judge` where it failed. The audit may lean toward
    either verdict; give each audited item's `audit_chance` only if it depended on something else.
    The interval holds the doubt of the audit and that of the items being a sample. With `finite` it is
    for the rate among these very items, and holds the first alone.
    """
    check_paired(judge=judge, human=human, **({} if audit_chance is None else {"audit_chance": audit_chance}))
    verdicts, labels = _zero_or_one(judge, "judge"), _zero_or_one(human, "human")
    chances = np.ones(len(labels)) if audit_chance is None else as_numbers(audit_chance, "audit_chance")
    if not ((chances > 0) & (chances <= 1))[~np.isnan(labels)].all():
        raise InputError("Each audited item needs an `audit_chance` above 0, and up to 1.")
    design = Design.beside(judge, sample_weight, strata, clusters, seed)
    design, kept = design.observed(np.ones(design.n, bool))
    verdicts, labels = verdicts[kept], labels[kept]
    if np.isnan(labels).all():
        design, judged = design.observed(~np.isnan(verdicts))
        return rate_in(design, verdicts[judged]).noting(UNCORRECTED)
    groups = np.nan_to_num(verdicts, nan=2).astype(np.intp)
    factors = 1 / np.where(np.isnan(labels), 1, chances[kept])
    return corrected_in(with_resamples(design), groups, verdicts, labels, factors, finite=finite)


def with_resamples(design: Design) -> Design:
    """The design to give `corrected_in`. Its skewed intervals need more resamples than most."""
    return replace(design, resamples=_RESAMPLES)


def corrected_in(
    design: Design, groups: Codes, judge: Floats, human: Floats, factors: Floats, *, finite: bool = False
) -> Estimate:
    """`groups` numbers the verdicts, or is KNOWN_MISS. `factors` multiply the audited items' weights."""
    audited = ~np.isnan(human) & (groups != KNOWN_MISS)
    if not audited.any():
        return Estimate.undefined("nothing was audited" if design.n else NO_ITEMS, n=0, method=_NAME)
    members = (groups[:, None] == np.unique(groups[groups != KNOWN_MISS])).astype(float)
    checked = members * np.where(audited, factors, 0)[:, None]
    columns = np.hstack([members, checked * (human == 1)[:, None], checked * (human == 0)[:, None]])
    sizes, yes, no = np.split(design.means(columns), 3)
    covered = yes + no > 0
    rates = _presumed(design, members, judge, yes, no, sizes)
    value = min(float(sizes @ rates), 1.0)

    if finite:
        design = replace(design, strata=np.zeros_like(design.strata), clusters=None)
    size_draws, yes_draws, no_draws = np.split(design.resample(columns), 3, axis=1)
    tail, step = float(ndtr(-design.t_quantile)), 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        # Half an imagined item of each outcome makes each verdict's rate a draw from Jeffreys' posterior.
        item = _one_item(design, members, checked)
        imagined = item * np.random.default_rng([design.seed, 3]).standard_gamma(0.5, (2, *yes_draws.shape))
        draws = (yes_draws + imagined[0]) / (yes_draws + no_draws + imagined.sum(axis=0))
        if finite:
            # That posterior has n / (n + 2) of the sampling variance, and the true rate moves by whole items.
            left = (1 - _audited_fraction(design, checked, sizes)) * (1 + 2 * item / (yes + no))
            draws = rates + (draws - rates) * np.sqrt(left)
            size_draws, tail, step = sizes, TAIL, 1 / design.effective_n
    # As in Jeffreys' interval, the lower end takes a verdict with no success at 0, and the upper one takes
    # a verdict with no miss at 1. So a verdict that nobody audited may be anything.
    low = float(np.quantile((size_draws * np.where(yes > 0, draws, 0)).sum(axis=1), tail)) - step / 2
    high = float(np.quantile((size_draws * np.where(no > 0, draws, 1)).sum(axis=1), 1 - tail)) + step / 2
    method = f"{_NAME}; {design.describe('Bayesian bootstrap')}{', finite population' * finite}"
    estimate = Estimate(
        value, max(min(low, value), 0.0), min(max(high, value), 1.0), int(audited.sum()), method
    )
    if not covered.all():
        estimate = estimate.noting(
            f"verdicts that nobody audited make up {sizes[~covered].sum():.1%} of the items: the value "
            "takes the judge's word for them, and the interval does not"
        )
    rarer = min((human[audited] == outcome).sum() for outcome in (0, 1))
    return estimate.noting(few_cases(rarer, "the rarer outcome in the audit"))


def _presumed(
    design: Design, members: Floats, judge: Floats, yes: Floats, no: Floats, sizes: Floats
) -> Floats:
    """Each verdict's rate in the audit; else the judge's own; and for its failures, that of the rest."""
    with np.errstate(invalid="ignore"):
        judged = design.means(members * (judge == 1)[:, None]) / design.means(members * (judge >= 0)[:, None])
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
    inverse_chances, squares = checked * sizes / design.means(checked), design.shares**2
    return np.asarray(np.minimum(squares @ inverse_chances / (squares @ inverse_chances**2), 1))


def _zero_or_one(values: Values, name: str) -> Floats:
    numbers = as_numbers(values, name)
    if len(strays := np.setdiff1d(numbers[~np.isnan(numbers)], (0, 1))):
        raise InputError(
            f"`{name}` holds 1 for a success, 0 for a miss and a gap for no verdict, "
            f"not {listing(strays, 5)}. Compare scores with a cut-off first."
        )
    return numbers
