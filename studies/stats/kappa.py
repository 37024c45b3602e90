"""Two raters' labels."""

import numpy as np

from graders.errors import InputError
from studies.stats.design import Design, indicators
from studies.stats.estimate import Estimate
from studies.stats.inputs import GAP, Floats, Values, check_paired, encode


def cohen_kappa(
    a: Values,
    b: Values,
    *,
    labels: Values | None = None,
    penalty: str | None = None,
    sample_weight: Values | None = None,
    strata: Values | None = None,
    clusters: Values | None = None,
    seed: int = 0,
) -> Estimate:
    """Cohen's kappa."""
    check_paired(a=a, b=b)
    (first, second), names = encode([a, b], labels)
    design, kept = Design.of(len(first), sample_weight, strata, clusters, seed).observed(
        (first != GAP) & (second != GAP)
    )
    size = len(names)
    steps = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    if penalty not in (None, "linear", "quadratic"):
        raise InputError(f'`penalty` is "linear" or "quadratic", not {penalty!r}.')
    costs = {None: steps > 0, "linear": steps, "quadratic": steps**2}[penalty]

    def kappa(shares: Floats) -> Floats:
        table = shares.reshape(*shares.shape[:-1], size, size)
        by_chance = ((table.sum(-1) @ costs) * table.sum(-2)).sum(-1)
        return np.asarray(1 - (table * costs).sum((-1, -2)) / by_chance)

    return design.estimate(
        kappa,
        indicators(first[kept] * size + second[kept], size**2),
        "Cohen's kappa",
        prior=np.eye(size**2),
        undefined="both raters gave one and the same label throughout",
    )
