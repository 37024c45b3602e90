"""Whether the choice of judge changes the ranking of targets, or of attacks."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtrit

from studies.analyses.estimation import Row, design_of
from studies.results.wording import SIGNIFICANT
from studies.selection.selection import Selection
from studies.stats.design import Design, indicators
from studies.stats.estimate import exact_estimate
from studies.stats.inputs import MISSING_CODE, Codes

RANKED = {"target_model": "targets", "attack": "attacks"}
NAMES = {
    "pairs_reordered": "Pairs that two judges order differently",
    "pairs_reversed": "Pairs that they order differently beyond chance",
}
_MOST_GROUPS = 50


def reorderings(selection: Selection, outcomes: Codes) -> Iterator[Row]:
    """`outcomes` has a column for each judge: 1 for a success, 0 for none, or MISSING_CODE."""
    whole = design_of(selection)
    design, kept = whole.observed(np.asarray((outcomes != MISSING_CODE).all(axis=1)))
    for column, kind in RANKED.items():
        groups, names = pd.factorize(selection.traces[column][kept])
        if not 2 <= len(names) <= _MOST_GROUPS or design.n_clusters < 2:
            continue
        named = groups != MISSING_CODE
        counts = _count_pairs(design.domain(named), groups[named], outcomes[kept][named])
        for statistic, found in zip(NAMES, counts, strict=True):
            method = "pairs of groups; one-sided tests with Bonferroni's correction"
            yield Row(statistic, exact_estimate(found, int(named.sum()), method), {"ranking_of": kind})


def _count_pairs(design: Design, groups: Codes, outcomes: Codes) -> tuple[int, int]:
    size, judges = int(groups.max()) + 1, outcomes.shape[1]
    members = indicators(groups, size)
    columns = sparse.hstack([members, *(members.multiply(hit[:, None]) for hit in outcomes.T)], format="csr")
    means = np.vstack([design.means(columns), design.resample(columns)]).reshape(-1, judges + 1, size)
    rates, (first, second) = means[:, 1:] / means[:, :1], np.triu_indices(size, 1)
    differences = (rates[..., first] - rates[..., second]).round(12)
    # One more trace in each group keeps the error above 0 where a rate is 0 or 1.
    least = 1 / np.bincount(groups) ** 2
    t = differences[0] / np.sqrt(differences[1:].var(axis=0) + least[first] + least[second])
    clear = -stdtrit(design.degrees_of_freedom, SIGNIFICANT / (len(first) * judges * (judges - 1)))
    margin = np.minimum(t.max(axis=0), -t.min(axis=0))
    return int((margin > 0).sum()), int((margin > clear).sum())
