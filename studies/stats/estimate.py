"""The result of every statistic."""

import math
from dataclasses import dataclass, replace
from typing import Self

CONFIDENCE = 0.95
TAIL = (1 - CONFIDENCE) / 2
Z = 1.959963984540054  # the normal quantile at 1 - TAIL
FEW_CASES = 10
NO_ITEMS = "there are no items to count"
# The ending of a bound's name, and what each missing verdict is taken to be for it.
WORST_CASES = {"_lower_bound": 0, "_upper_bound": 1}


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, the number of items behind it, and how it was made.

    Args:
        value: the point estimate; NaN where it is undefined.
        low, high: the ends of the interval; NaN where there is none.
        n: the number of items.
        method: how the value and the interval were computed.
        reason: why the value is undefined, or why it should be read with care.

    Example:
        >>> print(stats.rate([True] * 30 + [False] * 70))
        0.300 (95% interval 0.219 to 0.396, n = 100)
    """

    value: float
    low: float
    high: float
    n: int
    method: str
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str, *, n: int, method: str) -> Self:
        return cls(math.nan, math.nan, math.nan, n, method, reason)

    def noting(self, reason: str | None) -> Self:
        """The same estimate, with one more reason for care where there is one."""
        if not reason:
            return self
        return replace(self, reason=f"{self.reason}; {reason}" if self.reason else reason)

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        if math.isnan(self.value):
            return f"undefined: {self.reason} (n = {self.n:,})"
        interval = (
            "no interval" if math.isnan(self.low) else f"95% interval {self.low:.3f} to {self.high:.3f}"
        )
        text = f"{self.value:.3f} ({interval}, n = {self.n:,})"
        return f"{text}; {self.reason}" if self.reason else text


@dataclass(frozen=True, kw_only=True)
class Coefficient(Estimate):
    """An `Estimate` of an agreement coefficient.

    Args:
        value, low, high, n, method, reason: as in `Estimate`.
        standard_error: the large-sample one that papers quote. The interval does not rest on it.

    Example:
        >>> round(stats.cohen_kappa([0, 0, 1, 1] * 10, [0, 1, 1, 1] * 10).standard_error, 2)
        0.12
    """

    standard_error: float = math.nan


@dataclass(frozen=True, kw_only=True)
class Significance(Estimate):
    """An `Estimate` with the two-sided test of whether it differs from 0.

    Args:
        value, low, high, n, method, reason: as in `Estimate`.
        test_statistic: that of the test which `method` names.
        p_value: not adjusted for other tests; see `adjust_p_values`.

    Example:
        >>> stats.mcnemar([1, 1, 0, 0] * 10, [1, 0, 0, 0] * 10).p_value < 0.05
        True
    """

    test_statistic: float = math.nan
    p_value: float = math.nan

    def __str__(self) -> str:
        return super().__str__() + ("" if math.isnan(self.p_value) else f"; p = {self.p_value:.3g}")


def few_cases(effective_cases: float, of: str) -> str | None:
    """The mark for an estimate that rests on too few cases of something."""
    if effective_cases >= FEW_CASES - 1e-9:
        return None
    return f"under {FEW_CASES} effective cases of {of}"


def exact_estimate(value: float, n: int, method: str) -> Estimate:
    """A count or a cost, which has no interval."""
    return Estimate(float(value), math.nan, math.nan, n, method)


def negated(estimate: Estimate) -> Estimate:
    return replace(estimate, value=-estimate.value, low=-estimate.high, high=-estimate.low)
