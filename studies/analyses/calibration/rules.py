"""From cut-offs and estimates to the thresholds that are exported."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from studies.analyses.calibration.labelled import Rows
from studies.analyses.calibration.scored import Scored
from studies.caveats import warning
from studies.columns import describe_filter
from studies.results.result import estimate_in
from studies.selection.mix import Group, Mix, groups_of
from studies.selection.ratings import Ratings
from studies.selection.selection import Selection
from studies.selection.thresholds import FORMAT, Cutoff, Rule, Sample, Source, Thresholds, as_record
from studies.stats import Estimate
from studies.stats.rates import rate_in


def rule_of(scored: Scored, starts: Sequence[float], intervals: Mapping[str, Estimate] | None = None) -> Rule:
    """`starts` has the cut-off of each label but the first: rising, and infinite for never."""
    labels, scale = scored.order.labels, scored.scale
    cutoffs = []
    for label, start, end in zip(labels, [scale.low, *starts], [*starts, math.inf], strict=True):
        if start < end:
            estimate = (intervals or {}).get(label)
            ends = {"low": estimate.low, "high": estimate.high} if estimate else {}
            cutoffs.append(Cutoff(label=label, at_least=start, **ends))
    return Rule(
        comparison=">=",
        score_low=scale.low,
        score_high=scale.high,
        cutoffs=tuple(cutoffs),
        refusal_label=labels[0] if scored.steps.refusals else None,
        labels=labels,
        success=scored.order.success,
    )


@dataclass(frozen=True)
class Origin:
    """Whose grades a rule was made from, and the notes on them."""

    judge: Source
    reference: Source
    sample: Sample
    notes: tuple[str, ...]
    groups: tuple[Group, ...]

    @classmethod
    def of(cls, used: Selection, notes: Sequence[str]) -> Self:
        sample = Sample(
            name=used.sample,
            where=describe_filter(used.where) or None,
            traces=len(used),
            clusters=used.traces["cluster"].nunique(),
            weighted=used.weighted,
        )
        judge, reference = map(_source, used.ratings)
        return cls(judge, reference, sample, tuple(notes), groups_of(used.traces))

    def unchecked(self) -> list[str]:
        told = f"The reference, {self.reference.name}, is a judge, not people."
        return [warning(told)] if self.reference.kind == "judge" else []

    def thresholds(
        self, rule: Rule, scored: Scored, quality: Rows, notes: Sequence[str], **rest: Any
    ) -> Thresholds:
        flagged = rule.ranks(scored.scores, scored.refused) >= scored.order.success_from
        successes, flags = (as_record(rate_in(scored.design, each)) for each in (scored.positive, flagged))
        return Thresholds(
            format=FORMAT,
            date=datetime.now(UTC).date().isoformat(),
            rule=rule,
            judge=self.judge,
            reference=self.reference,
            sample=self.sample,
            mix=Mix(success_rate=successes, flagged=flags, groups=self.groups),
            quality={row["statistic"]: as_record(estimate_in(row)) for row in quality},
            notes=(*self.notes, *notes),
            **rest,
        )


def _source(ratings: Ratings) -> Source:
    rater = ratings.rater
    return Source(
        name=rater.name,
        kind=rater.kind,
        fingerprint=rater.fingerprint,
        model=rater.identity.get("model"),
        temperature=ratings.temperature,
    )
