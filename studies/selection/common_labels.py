"""Bringing raters onto one set of labels, through a bridge, thresholds or a mapping."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from graders import builtin_scales as builtin
from graders.errors import InputError, listing
from graders.scale import Labels, Scores, is_reversed, labels_of
from studies.caveats import warning
from studies.columns import positions
from studies.selection.ratings import Ratings
from studies.selection.relabelling import (
    Labelled,
    in_common_direction,
    in_common_spelling,
    label_sets,
    on_coarsest_built_in,
    part_of,
    recognised,
    scales_of,
    through_mapping,
)
from studies.selection.thresholds import Thresholds
from studies.stats.inputs import MISSING_CODE, Codes, Mask
from studies.text import count

LabelMapping: TypeAlias = Mapping[Any, Any] | None
ThresholdsLike: TypeAlias = Thresholds | str | os.PathLike[str] | float | Sequence[float] | None


@dataclass(frozen=True, eq=False)
class CommonLabels:
    """`ratings` are the raters with every grade's label mapped. A label that is not on `scale` is excluded.

    Of those, the user's mapping names the `dropped` ones; the others have no counterpart.
    """

    ratings: tuple[Ratings, ...]
    scale: Labels
    excluded: tuple[str, ...]
    dropped: tuple[str, ...]
    notes: list[str]

    @cached_property
    def labels(self) -> pd.DataFrame:
        """The first repeats, with a row for each trace and a column for each rater."""
        return pd.concat({each.name: each.first["label"] for each in self.ratings}, axis=1)

    @cached_property
    def _codes(self) -> Codes:
        known = pd.Index([*self.scale.labels, *self.excluded])
        return np.column_stack([positions(column, known) for _, column in self.labels.items()])

    def codes(self, trace_ids: pd.Index, among: Sequence[str]) -> Codes:
        """Each label's index in `among`, or -1; a row for each trace and a column for each rater."""
        index = {label: code for code, label in enumerate(among)}
        recoded = [index.get(label, MISSING_CODE) for label in (*self.scale.labels, *self.excluded)]
        known = self.labels.index
        # pandas keeps its hash table, which suits many small groups; Arrow is quicker for a large one.
        rows = (
            positions(trace_ids, known) if 8 * len(trace_ids) > len(known) else known.get_indexer(trace_ids)
        )
        return np.asarray(np.array([*recoded, MISSING_CODE])[self._codes[rows]])

    def holding(self, trace_ids: pd.Index, labels: Sequence[str]) -> Mask:
        """Whether any rater gave each trace one of these labels."""
        return np.asarray((self.codes(trace_ids, labels) != MISSING_CODE).any(axis=1))

    def notes_on(self, trace_ids: pd.Index) -> list[str]:
        """How the labels were mapped, and how many of these traces that excluded."""
        if not (traces := int(self.holding(trace_ids, self.excluded).sum())):
            return self.notes
        return [*self.notes, warning(f"{count(traces, 'trace')} set aside as {listing(self.excluded)}.")]


def have_labels(ratings: Sequence[Ratings], thresholds: ThresholdsLike) -> bool:
    return thresholds is not None or all(labels_of(each.scale) for each in ratings)


def labels_unless_all_scores(
    ratings: Sequence[Ratings], mapping: LabelMapping, thresholds: ThresholdsLike
) -> CommonLabels | None:
    if all(isinstance(each.scale, Scores) for each in ratings) and thresholds is None and mapping is None:
        return None
    return common_labels(ratings, mapping, thresholds)


def common_labels(
    ratings: Sequence[Ratings], mapping: LabelMapping, thresholds: ThresholdsLike
) -> CommonLabels:
    """Put every grade of these raters on one scale, or say what is missing for that."""
    if thresholds is not None and all(isinstance(each.scale, Labels) for each in ratings):
        raise InputError("thresholds= turns scores into labels, but none of these raters gives scores.")
    raters = [_labelled(each, ratings, thresholds) for each in ratings]
    if mapping:
        raters = through_mapping(raters, mapping)
    raters = on_coarsest_built_in(raters)
    if mapping != {}:
        raters = in_common_direction(in_common_spelling(raters))

    known = [set(rater.scale.labels) for rater in raters]
    off_order = [label for rater in raters for label in rater.scale.off_order]
    unmatched = [label for label in off_order if not all(label in own for own in known)]
    dropped = tuple(label for rater in raters for label in rater.dropped)
    aside = tuple(dict.fromkeys([*unmatched, *dropped]))
    sets = [own - set(aside) for own in known]
    if mapping != {} and not max(sets, key=len) >= set.union(*sets):
        raise _no_mapping(raters, mapping)
    notes = [note for rater in raters for note in rater.notes]
    for rater, own in zip(raters, sets, strict=True):
        if lacking := set.union(*sets) - own:
            notes.append(f"{rater.name} has no label {listing(sorted(lacking))}; mapping= can merge labels.")
    relabelled = tuple(
        replace(each, grades=each.grades.assign(label=rater.labels.astype("str")))
        for each, rater in zip(ratings, raters, strict=True)
    )
    return CommonLabels(relabelled, _joint_scale(raters, aside), aside, dropped, notes)


def _labelled(ratings: Ratings, everyone: Sequence[Ratings], thresholds: ThresholdsLike) -> Labelled:
    name, scale = ratings.name, ratings.scale
    if isinstance(scale, Labels):
        return Labelled(name, ratings.grades["label"], recognised(scale))
    if thresholds is None:
        if scale.bridge is None:
            raise InputError(
                f'"{name}" gives scores, and labels are needed here. Give thresholds=, as cut-offs such as '
                "[0.5] or as a file from study.calibrate(...).export(path)."
            )
        notes = (f"{name} is read through the published bridge.",) * (scale.bridge == builtin.BRIDGE)
        return Labelled(name, ratings.grades["label"], scale.bridge, notes)
    if isinstance(thresholds, str | os.PathLike):
        thresholds = Thresholds.load(thresholds)
    if not isinstance(thresholds, Thresholds):
        return _cut(ratings, scale, everyone, thresholds)
    scores, refused = ratings.grades["score"], ratings.grades["refused"]
    labels = thresholds.apply(scores, refused=refused, fingerprint=ratings.rater.fingerprint)
    notes = (
        f"{name} is read as {thresholds.rule}.",
        warning("Thresholds fitted on these traces flatter the agreement; calibrate gives held-out figures."),
    )
    scale = recognised(Labels(thresholds.rule.labels, success=thresholds.rule.success))
    return Labelled(name, pd.Series(labels, dtype="str"), scale, notes)


def _cut(ratings: Ratings, scale: Scores, everyone: Sequence[Ratings], given: object) -> Labelled:
    """Plain cut-offs, one fewer than the ordered labels of a categorical rater."""
    cuts: list[Any] = list(given) if isinstance(given, Sequence | np.ndarray) else [given]
    if not cuts or not all(isinstance(cut, Real) and scale.low < float(cut) <= scale.high for cut in cuts):
        raise InputError(
            f"thresholds= is a Thresholds object, its file, or cut-offs above {scale.low:g} and up to "
            f"{scale.high:g} for {ratings.name}; got {given!r}."
        )
    if sorted(set(cuts)) != cuts:
        raise InputError(f"The cut-offs must rise, but are {listing(cuts)}.")
    others = [recognised(each.scale) for each in everyone if isinstance(each.scale, Labels)]
    target = next((other for other in others if len(other.order) == len(cuts) + 1), None)
    if target is None:
        # With no such rater, the ranges are the labels, and a mapping may name them.
        target = Labels([f"below {cuts[0]:g}", *(f"from {cut:g}" for cut in cuts)])
    opposed = target in others and scale.cutoff is not None and is_reversed(scale) != is_reversed(target)
    rising = target.order[::-1] if opposed else target.order
    scores = ratings.grades["score"]
    labels = pd.Series(np.array(rising)[np.searchsorted(cuts, scores, side="right")], scores.index)
    steps = [f"{label} if score >= {cut:g}" for label, cut in zip(rising[1:], cuts, strict=True)]
    note = f"{ratings.name} is read as {'; else '.join([*steps[::-1], rising[0]])}."
    return Labelled(ratings.name, labels.where(scores.notna()), part_of(target, target.order), (note,))


def _joint_scale(raters: list[Labelled], aside: tuple[str, ...]) -> Labels:
    """The labels are ordered where one scale declares the order of all, and no other's differs."""
    scales = [rater.scale for rater in sorted(raters, key=lambda rater: rater.mapped)]
    every = dict.fromkeys(label for scale in scales for label in scale.labels if label not in aside)
    if not every:
        raise InputError(f"mapping= sets every label aside. {label_sets(scales_of(raters))}")
    whole = [scale for scale in scales if every.keys() <= set(scale.labels)]
    lead = next((scale for scale in whole if scale.ordered), None)
    orders = [[label for label in scale.order if lead and label in lead.order] for scale in scales]
    if lead is None or any(order != sorted(order, key=lead.order.index) for order in orders):
        return Labels(list(every), ordered=False)
    success = next((scale.success for scale in scales if scale.success), ())
    return part_of(replace(lead, success=[label for label in success if label in lead.labels]), every)


def _no_mapping(raters: list[Labelled], mapping: LabelMapping) -> InputError:
    widest = max(raters, key=lambda rater: len(rater.scale.labels)).scale.labels
    stray = next(label for rater in raters for label in rater.scale.labels if label not in widest)
    return InputError(
        f"The raters have different labels{' even after mapping' if mapping else ''}. "
        f"{label_sets(scales_of(raters))}\n"
        f'Say which are the same with mapping={{"{stray}": LABEL, ...}} (or --mapping OLD=NEW), '
        "or compare them as they are with mapping={}."
    )
