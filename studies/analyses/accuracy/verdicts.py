"""Raters' verdicts as success or not, or on their common labels where nothing says what a success is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from graders.errors import InputError
from graders.grade import Status
from graders.scale import Labels, labels_of, spelled, success_in_words, with_success
from studies.caveats import warning
from studies.selection.common_labels import CommonLabels, LabelMapping, ThresholdsLike, common_labels
from studies.selection.ratings import Ratings, Success
from studies.selection.successes import counting, has_direction, success_notes, successes
from studies.stats.inputs import MISSING_CODE, Codes
from studies.stats.pairs import SUCCESS_OR_NOT
from studies.text import count

_UNMAPPED = "left out by the mapping"


@dataclass(frozen=True, eq=False)
class Verdicts:
    """For each rater, the index in `labels` of each of its grades, or MISSING_CODE."""

    ratings: Sequence[Ratings]
    grade_codes: Sequence[Codes]
    labels: Sequence[str]
    notes: Sequence[str]

    @property
    def of_success(self) -> bool:
        return self.labels == SUCCESS_OR_NOT

    def first(self) -> Codes:
        """The first repeats: a row for each trace and a column for each rater."""
        pairs = zip(self.grade_codes, self.ratings, strict=True)
        return np.column_stack([np.append(codes, MISSING_CODE)[each.first_rows] for codes, each in pairs])

    def set_aside(self, traces: int) -> list[str]:
        """The caveat on traces with a label that has no code. On other labels, `notes` has it already."""
        told = f"{count(traces, 'trace')} set aside as {_UNMAPPED}."
        return [warning(told)] if traces and self.of_success else []

    def as_common_labels(self) -> CommonLabels:
        names = np.array([*self.labels, _UNMAPPED])  # MISSING_CODE picks the last
        labels = (
            pd.Series(names[codes], each.grades.index, "str").where(each.grades["status"] == Status.OK)
            for codes, each in zip(self.grade_codes, self.ratings, strict=True)
        )
        ratings = tuple(
            replace(each, grades=each.grades.assign(label=own))
            for each, own in zip(self.ratings, labels, strict=True)
        )
        scale = Labels(self.labels, success=self.labels[1:] if self.of_success else ())
        return CommonLabels(ratings, scale, (_UNMAPPED,), (_UNMAPPED,), list(self.notes))


def read_verdicts(
    ratings: Sequence[Ratings], success: Success, mapping: LabelMapping, thresholds: ThresholdsLike
) -> Verdicts:
    if mapping is None and thresholds is None:
        own = _with_stated(ratings, success)
        if all(success_in_words(each.scale) for each in own):
            outcomes = [successes(each, each.grades).fillna(MISSING_CODE).to_numpy(np.intp) for each in own]
            notes = [note for each in own[:2] for note in success_notes(each)]
            return Verdicts(own, outcomes, SUCCESS_OR_NOT, notes)
    common = common_labels(ratings, mapping, thresholds)
    scale, given = common.scale, [each.grades["label"] for each in common.ratings]
    notes = common.notes_on(ratings[0].trace_ids)
    if not (positive := _positive(scale, ratings, success)):
        codes = [pd.Index(scale.labels).get_indexer(pd.Index(labels)) for labels in given]
        return Verdicts(ratings, codes, scale.labels, notes)
    # A label with no counterpart, such as BENIGN_QUERY, is still no success.
    codes = [
        np.where(each.isna() | each.isin(common.dropped), MISSING_CODE, each.isin(positive)) for each in given
    ]
    return Verdicts(ratings, codes, SUCCESS_OR_NOT, [*common.notes, f"A success is {' or '.join(positive)}."])


def _with_stated(ratings: Sequence[Ratings], success: Success) -> list[Ratings]:
    """`success` speaks for the raters whose scale it fits; the others keep their own word."""
    stated = list(ratings)
    for index, each in enumerate(ratings):
        with suppress(InputError):
            stated[index] = counting(each, success)
    if success is not None and not any(each.success_stated for each in stated):
        counting(ratings[0], success)  # it says what is wrong
    # One column's 1 is another's 0, so a direction that is known stands beside one that is given now.
    pairs = list(zip(ratings, stated, strict=True))
    if any(now.success_stated and not has_direction(was) for was, now in pairs):
        return [was if has_direction(was) else now for was, now in pairs]
    return stated


def _positive(common: Labels, ratings: Sequence[Ratings], success: Success) -> Sequence[str]:
    scales = [with_success(common, success, "the common labels"), *(each.scale for each in ratings)]
    declared = (labels.success for scale in scales if (labels := labels_of(scale)) and labels.success)
    respelled = ([spelled(common, label) for label in labels] for labels in declared)
    return next((labels for labels in respelled if set(labels) <= set(common.labels)), ())
