"""Statistics on arrays and frames. Each respects weights, strata and clusters, and gives an `Estimate`."""

from studies.stats.estimate import Estimate
from studies.stats.kappa import cohen_kappa
from studies.stats.rates import mean, rate

__all__ = ["Estimate", "cohen_kappa", "mean", "rate"]
