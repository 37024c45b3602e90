"""Whether fresh draws on some items differ from earlier draws on the same items."""

import numpy as np

from studies.stats.discrete import RiseTests
from studies.stats.inputs import Codes


def exact_tails(old_hits: Codes, old_draws: Codes, new_hits: Codes, new_draws: Codes) -> tuple[float, float]:
    """The probabilities of so few and of so many new hits, if each item's draws are exchangeable.

    This is the exact Cochran-Mantel-Haenszel test with a stratum for each item. With one draw on either
    side it is McNemar's exact test. Each item has its own rate, so no model of the noise is needed.
    """
    old, new = (
        np.column_stack([draws - hits, hits, np.zeros_like(hits)]).astype(np.int64)
        for hits, draws in ((old_hits, old_draws), (new_hits, new_draws))
    )
    tests = RiseTests(old, new)
    return tests.reversed().total_p_value, tests.total_p_value
