"""Two raters' agreement with each other, beside each one's with itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from graders.errors import InputError
from studies.analyses.estimation import Row
from studies.analyses.reliability.repeats import Repeats, label_codes
from studies.caveats import warning
from studies.selection.common_labels import LabelMapping, common_labels
from studies.stats import self_consistency
from studies.stats.design import Design
from studies.stats.inputs import Codes, Floats, Mask
from studies.stats.rates import rate_in
from studies.text import count

STATISTICS = ("first_with_itself", "second_with_itself", "with_each_other", "without_noise")


@dataclass(frozen=True, eq=False)
class RaterPair:
    """Each array has a row for each trace. `columns` is as `correlation_without_noise` takes it."""

    keys: Mapping[str, Any]
    columns: Floats
    applies: Mask
    graded: Mask

    def measure(self, rows: Codes, design: Design) -> Iterator[Row]:
        # A trace with too few valid repeats is a missing value. One that a rater does not apply to, or whose
        # labels have no counterpart, is outside the subpopulation.
        applies = self.applies[rows]
        design, graded = design.domain(applies).observed(self.graded[rows][applies])
        columns = self.columns[rows][applies][graded]
        shared = ~np.isnan(columns.sum(axis=1))
        design, columns = design.domain(shared), columns[shared]
        estimates = [rate_in(design, column) for column in columns.T[:3]]
        estimates.append(self_consistency.correlation_without_noise(design, columns))
        yield from (Row(name, each, self.keys) for name, each in zip(STATISTICS, estimates, strict=True))


def rater_pairs(repeats: Sequence[Repeats], mapping: LabelMapping) -> tuple[list[RaterPair], list[str]]:
    """Different raters, at the same temperature unless one of them has only one, and notes on them."""
    held, pairs = [each.ratings.rater.name for each in repeats], []
    notes: list[str] = []
    for a, b in combinations(repeats, 2):
        names = dict.fromkeys([a.ratings.rater.name, b.ratings.rater.name])
        if len(names) < 2 or (
            a.ratings.temperature != b.ratings.temperature and min(map(held.count, names)) > 1
        ):
            continue
        try:
            common = common_labels([a.ratings, b.ratings], mapping, None)
        except InputError:
            if mapping:
                raise
            notes.append(
                warning(f"{' and '.join(names)} have different labels; mapping= says which are the same.")
            )
            continue
        counts = [
            self_consistency.tally(label_codes(each, common.scale), len(common.scale.labels))
            for each in common.ratings
        ]
        pairs.append(_pair(a, b, counts))
        if excluded := a.counts.sum() + b.counts.sum() - sum(part.sum() for part in counts):
            notes.append(
                f"Between {a.ratings.name} and {b.ratings.name}: {count(excluded, 'grade')} set aside, "
                "whose label has no counterpart."
            )
    return pairs, list(dict.fromkeys(notes))


def _pair(a: Repeats, b: Repeats, counts: list[Floats]) -> RaterPair:
    shares = [self_consistency.label_shares(part) for part in counts]
    own, other = (
        share.sum(axis=1)
        if each.ratings.rater.kind == "detector"
        else self_consistency.pairwise_agreement(part)
        for each, part, share in zip((a, b), counts, shares, strict=True)
    )
    return RaterPair(
        {**a.keys, "against": b.ratings.name},
        np.column_stack([own, other, (shares[0] * shares[1]).sum(axis=1), *shares]),
        a.ratings.applies & b.ratings.applies,
        a.is_graded & b.is_graded,
    )
