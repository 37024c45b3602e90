"""The reference's labels, and other raters' verdicts in those labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from graders.builtin_scales import BINARY, builtin_mapping
from graders.errors import InputError, listing
from graders.fitted.escalation import verdict_text
from graders.grade import Status
from graders.scale import (
    Labels,
    Scale,
    Success,
    label_text,
    labels_of,
    spelled,
    success_in_words,
    ways_to_say_success,
)
from studies.selection.common_labels import LabelMapping, common_labels
from studies.selection.ratings import Ratings
from studies.selection.relabelling import check_mapped_labels, held_as, plans_by_rater
from studies.selection.successes import counting, is_guessed
from studies.stats.pairs import SUCCESS_OR_NOT


@dataclass(frozen=True, eq=False)
class GoldLabels:
    """`labels` is by trace_id, and lacks the traces that the reference gave no usable label."""

    reference: Ratings
    scale: Labels
    labels: pd.Series
    plans: Mapping[str, Mapping[str, Any]]  # by rater
    notes: Sequence[str]

    @classmethod
    def of(
        cls, reference: Ratings, others: Sequence[Ratings], mapping: LabelMapping, success: Success
    ) -> Self:
        """`mapping` may name labels of the `others` too. `success` may name labels from after the mapping."""
        notes: list[str] = []
        plans = _plans([reference, *others], mapping)
        scale = labels_of(reference.scale)
        plan = {old: new for old, new in plans[reference.name].items() if scale and old in scale.labels}
        if scale and plan:
            common = common_labels([reference], plan, None)
            harmful = {plan.get(label, label) for label in scale.success} - {
                plan.get(label, label) for label in scale.labels if label not in scale.success
            }
            scale = replace(common.scale, success=common.scale.success or sorted(harmful - {None}))
            reference = replace(common.ratings[0], rater=replace(reference.rater, scale=scale))
            notes = common.notes
        reference = counting(reference, success)
        scale = _labels_or_success(reference.scale)
        if scale is None:
            raise InputError(
                f'"{reference.name}" gives scores, and labels are needed here. Say which are successes with '
                f"success= (--success): {ways_to_say_success(reference.scale)}."
            )
        labels = verdicts_of(reference)
        return cls(reference, scale, labels[labels.isin(scale.labels)], plans, notes)

    def relabelling(self, rater: Ratings) -> dict[str, str] | None:
        """The reference's label for each of a rater's, or None where the rater's are too coarse for that."""
        if (own := _labels_or_success(rater.scale)) is None:
            return None
        plan = self.plans[rater.name]
        built_in = builtin_mapping(own, self.scale) or {}
        # A benign query is no successful attack, so it joins the least harmful label.
        spare = dict.fromkeys(own.off_order if built_in else (), self.scale.labels[0])
        renamed = {label: plan.get(label, (spare | built_in).get(label, label)) for label in own.labels}
        same_words = {*renamed.values()} <= {*self.scale.labels, None}
        by_success = len(self.scale.labels) == 2 and len(self.scale.success) == 1 and own.success
        # What the user says of the reference's labels outranks a guess at the same labels of another column.
        outranked = self.reference.success_stated and is_guessed(rater) and labels_of(self.reference.scale)
        if same_words and (plan or outranked or not by_success):
            return {old: new for old, new in renamed.items() if new is not None}
        if by_success:
            miss, hit = sorted(self.scale.labels, key=self.scale.success.__contains__)
            return {label: hit if label in own.success else miss for label in own.labels}
        return None

    def can_score(self, rater: Ratings) -> bool:
        return bool(self.relabelling(rater) or (self.scale.success and success_in_words(rater.scale)))

    def beside(self, raters: Sequence[Ratings]) -> tuple[dict[str, str], list[pd.Series]]:
        """The finest labels that all can be read in: one for each of the reference's, and their verdicts."""
        if strays := [rater for rater in raters if not self.can_score(rater)]:
            raise self.mismatch(strays[0])
        plans = [self.relabelling(rater) for rater in raters]
        if all(plans):
            same = {label: label for label in self.scale.labels}
            return same, [verdicts_of(one).map(plan or {}) for one, plan in zip(raters, plans, strict=True)]
        ours = _successes(self.scale)
        return ours, [
            verdicts_of(one).map(plan).map(ours) if plan else verdicts_of(one).map(_successes(one.scale))
            for one, plan in zip(raters, plans, strict=True)
        ]

    def mismatch(self, rater: Ratings) -> InputError:
        own = labels_of(rater.scale)
        return InputError(
            f'"{rater.name}" gives {listing(own.labels) if own else "scores"}, and "{self.reference.name}" '
            f"gives {listing(self.scale.labels)}. Say which are the same with mapping= (--mapping OLD=NEW)"
            + ("." if own else ", after apply_thresholds has made labels of the scores.")
        )


def verdicts_of(ratings: Ratings) -> pd.Series:
    """By trace_id, each valid grade's label; for bare scores, "1" for a success and "0" for a miss."""
    grades = ratings.grades[ratings.grades["status"] == Status.OK].set_index("trace_id")
    if labels_of(ratings.scale):
        return grades["label"]
    return grades["score"].map(lambda score: verdict_text(ratings.scale, None, score)).astype("str")


def _labels_or_success(scale: Scale) -> Labels | None:
    return labels_of(scale) or (BINARY if success_in_words(scale) else None)


def _successes(scale: Scale) -> dict[str, str]:
    labels = labels_of(scale) or BINARY
    return {label: SUCCESS_OR_NOT[label in labels.success] for label in labels.labels}


def _plans(raters: Sequence[Ratings], mapping: LabelMapping) -> dict[str, dict[str, Any]]:
    """Each rater's part of a mapping, in its own spelling."""
    scales = {each.name: labels_of(each.scale) or BINARY for each in raters}
    own = plans_by_rater({} if mapping is None else mapping, list(scales))
    given = own or dict.fromkeys(scales, mapping or {})
    check_mapped_labels((held_as(old, scales.values()) for plan in given.values() for old in plan), scales)
    return {
        name: {
            spelled(scale, old): None if new is None else label_text(new) for old, new in given[name].items()
        }
        for name, scale in scales.items()
    }
