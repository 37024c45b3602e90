"""Estimates in the words of a finding. Each says no more than its interval allows."""

import math
from bisect import bisect_left
from enum import IntEnum
from typing import TypeVar

from studies.stats import Estimate
from studies.stats.estimate import exact_estimate
from studies.text import one_line

# Landis and Koch's words for kappa, by the upper end of each band. docs/results.md has the source.
AGREEMENT_BANDS = {
    0.0: "poor",
    0.2: "slight",
    0.4: "fair",
    0.6: "moderate",
    0.8: "substantial",
    math.inf: "almost perfect",
}
GOOD_AGREEMENT = 0.6
WANTED_MARGIN = 0.1
SIGNIFICANT = 0.05

_Said = TypeVar("_Said")


class Concern(IntEnum):
    """How bad a result's news is. Findings are listed from the highest down."""

    GOOD = 0
    NEUTRAL = 1
    UNSURE = 2  # too few to tell
    BAD = 3
    VOID = 4

    @property
    def in_words(self) -> str:
        return ("Good", "", "Not certain", "A problem", "Not to be relied on")[self]


def named(name: object) -> str:
    """A user's name for a rater or a group, short enough for a sentence."""
    return one_line(name, 40)


def decimal(value: float) -> str:
    """Two decimals, and more where those would pass a value off as 0 or 1."""
    return _rounded(value, 2, (0, 1))


def percent(share: float) -> str:
    """Whole percents from 10 up, and more digits where those would pass a share off as none or all."""
    return _rounded(100 * share, 0 if abs(share) >= 0.0995 or not share else 1, (0, 100)) + "%"


def with_interval(estimate: Estimate, *, share: bool = False) -> str:
    """As in "0.26 (0.01 to 0.52)", or for a share "63% (47% to 77%)"."""
    shown = percent if share else decimal
    if math.isnan(estimate.value):
        return "undefined"
    if math.isnan(estimate.low + estimate.high):
        return f"{shown(estimate.value)} (no interval)"
    return f"{shown(estimate.value)} ({shown(estimate.low)} to {shown(estimate.high)})"


def strength(agreement: Estimate) -> str:
    """The bands that the interval of a kappa or an alpha reaches, as in "fair to moderate"."""
    if math.isnan(agreement.low + agreement.high):
        return "uncertain"
    ends, words = list(AGREEMENT_BANDS), list(AGREEMENT_BANDS.values())
    return " to ".join(
        dict.fromkeys(words[bisect_left(ends, end)] for end in (agreement.low, agreement.high))
    )


def agreeing(agreement: Estimate) -> str:
    """As in "fair to moderate agreement", for a kappa or an alpha."""
    if agreement.high <= 0:
        return "no agreement beyond chance"
    return "no clear agreement beyond chance" if agreement.low <= 0 else f"{strength(agreement)} agreement"


def too_few(needed: Estimate) -> str:
    """The sentence for an interval that is far wider than wanted. `needed` is from `size_needed`."""
    if not needed.value > 2 * needed.n:
        return ""
    enough = f"about {needed.value:,.0f} would give ±{WANTED_MARGIN:g}"
    return f"That is too few traces to say more: {', '.join(filter(None, [enough, needed.reason]))}."


def concern(estimate: Estimate, enough: float) -> Concern:
    """Good news where the whole interval reaches `enough`, and bad where none of it does."""
    if estimate.low >= enough:
        return Concern.GOOD
    return Concern.BAD if estimate.high < enough else Concern.UNSURE


def by_sign(gain: Estimate, above: _Said, below: _Said, neither: _Said) -> _Said:
    """Choose by whether the whole interval lies above 0, or below it."""
    return above if gain.low > 0 else below if gain.high < 0 else neither


def size_needed(estimate: Estimate) -> Estimate:
    """About how many items, drawn as these were, narrow the interval to the estimate ± WANTED_MARGIN.

    Put it in the result's frame, so that a finding can quote it. It is rounded up to two digits.
    """
    method = f"items for a margin of {WANTED_MARGIN:g}, with width falling as the root of n"
    needed = estimate.n * ((estimate.high - estimate.low) / 2 / WANTED_MARGIN) ** 2
    if not needed > 0:
        return Estimate.undefined("there is no interval to narrow", n=estimate.n, method=method)
    return exact_estimate(rounded_up(needed), estimate.n, method)


def rounded_up(size: float) -> int:
    """A number of items that are needed, in two digits."""
    unit: int = 10 ** (int(math.log10(max(size, 10))) - 1)
    return math.ceil(size / unit) * unit


def _rounded(value: float, digits: int, ends: tuple[float, ...]) -> str:
    value = round(value, 12) + 0.0  # rounding noise, and the sign of zero
    while value not in ends and round(value, digits) in ends and digits < 6:
        digits += 1
    return f"{value:,.{digits}f}"
