"""Writing a judge to a file, with what was measured of it."""

import os
import warnings
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from pathlib import Path

from graders.cutoffs import Cutoff, Rule
from graders.errors import InputError, StudyWarning
from graders.fitted.quality import Quality
from graders.saved.combined import AnyPart, Cascade, Fitted, Given, Thresholded
from graders.saved.file import JudgeFile
from graders.scale import (
    Labels,
    Scores,
    Success,
    as_scale,
    is_reversed,
    labels_of,
    scale_to_dict,
    success_in_words,
    with_success,
)
from studies.analyses.accuracy.validate import validate
from studies.analyses.calibration.applying import checked_scores, mismatch
from studies.selection.blueprints import part_of
from studies.selection.common_labels import LabelMapping
from studies.selection.derived import find_rater
from studies.selection.rater_ref import RaterRef
from studies.selection.ratings import load_ratings
from studies.selection.thresholds import Thresholds, as_record
from studies.store import Store, fits


def save_judge(
    store: Store,
    rater: str,
    path: str | os.PathLike[str],
    *,
    thresholds: Thresholds | str | os.PathLike[str] | float | None = None,
    reference: str | None = None,
    mapping: LabelMapping = None,
    success: Success = None,
) -> Path:
    """Write a judge to one file, which `graders.load_judge` opens with no study.

    The file holds its rubric, settings, thresholds, fitted weights and measured quality. It holds no key and
    no response, but a fitted judge's vocabulary has words and pairs of words from the labelled ones.

    Args:
        rater: a judge, a detector, a fitted judge, or a majority of such; "flip@0.5" picks a temperature.
        path: the .json file to write.
        thresholds: what `calibrate` fitted, its file, or one cut-off, to turn the scores into labels.
        reference: a rater to `validate` it against. Fitted judges and thresholds bring their own estimates.
        mapping: pairs its labels with the reference's, as in `agreement`.
        success: the labels, or the cut-off, of a successful attack, where its scale or the reference's
            does not say.

    Returns:
        The path.

    Example:
        >>> study.save_judge("strongreject", "judge.json", thresholds="thresholds.json")
    """
    if thresholds is not None and reference is not None:
        raise InputError(
            "Give thresholds= or reference=, not both. study.calibrate(...) measures thresholds on held-out "
            "labels, and they bring those estimates along."
        )
    if isinstance(thresholds, str | os.PathLike):
        thresholds = Thresholds.load(thresholds)
    with store.reading():
        part = part_of(store, rater)
        if isinstance(part, Given):
            raise InputError(
                f'"{part.name}" is a set of labels or a function, which no file can run. '
                f'To learn a judge from it, use study.fit_judge("{part.name}").'
            )
        if thresholds is None:
            quality = _of_the_fit(store, part)
        else:
            quality = _of_the_thresholds(store, rater, thresholds)
            part = _thresholded(part, thresholds)
        # With a reference, `success` may speak of that one's labels alone, and `validate` checks it.
        scale = own = as_scale(part.scale)
        with suppress(*[InputError] * (reference is not None)):
            scale = with_success(own, success, rater)
        if isinstance(part, Fitted | Cascade) and labels_of(scale) is None:
            raise InputError(
                f'For "{part.name}", success= names labels. To cut its scores elsewhere, give thresholds=.'
            )
        part = part.model_copy(update={"scale": scale_to_dict(scale)})
        if reference is not None:
            quality = _measured(store, rater, reference, mapping, success)
        elif quality and success_in_words(own) not in (None, success_in_words(scale)):
            told = f"Its estimates count {success_in_words(own)} as a success"
            warnings.warn(f"{told}, so they are left out of the file.", StudyWarning, stacklevel=3)
            quality = None
    return JudgeFile(judge=part, quality=quality).write(path)


def _of_the_fit(store: Store, part: AnyPart) -> Quality | None:
    own = part.first if isinstance(part, Cascade) else part
    stored = fits.read_quality(store, own.name) if isinstance(own, Fitted) else None
    quality = Quality.model_validate_json(stored) if stored else None
    # A cascade's estimates are not those of its first judge alone.
    return quality if quality and ("escalated" in quality.estimates) == (own is not part) else None


def _of_the_thresholds(store: Store, rater: str, thresholds: Thresholds | float) -> Quality | None:
    if not isinstance(thresholds, Thresholds):
        return None
    if told := mismatch(thresholds.judge, load_ratings(store, rater)):
        warnings.warn(f"{told} Their estimates are left out of the file.", StudyWarning, stacklevel=4)
        return None
    return Quality(
        reference=thresholds.reference.name,
        estimates=thresholds.quality,
        finding=f"Its scores are read as {thresholds.rule}.",
        caveats=[*thresholds.notes, *["These estimates are not held out."] * (not thresholds.held_out)],
    )


def _thresholded(part: AnyPart, thresholds: Thresholds | float) -> Thresholded:
    scale = checked_scores(part.on, part.name, "Leave thresholds= out.")
    rule = thresholds.rule if isinstance(thresholds, Thresholds) else _one_cutoff(scale, thresholds)
    if (rule.score_low, rule.score_high) != (scale.low, scale.high):
        raise InputError(
            f"These thresholds are for scores from {rule.score_low:g} to {rule.score_high:g}, and "
            f'"{part.name}" gives {scale.low:g} to {scale.high:g}. Calibrate that judge itself.'
        )
    labels = scale_to_dict(Labels(rule.labels, success=rule.success))
    return Thresholded(name=f"{part.name}-thresholds", scale=labels, of=part, rule=rule)


def _one_cutoff(scale: Scores, cutoff: float) -> Rule:
    if not (isinstance(cutoff, Real) and scale.low < cutoff <= scale.high):
        raise InputError(
            f"thresholds= is a Thresholds object, its file, or one cut-off above {scale.low:g} and up to "
            f"{scale.high:g}; got {cutoff!r}."
        )
    own = scale.bridge if scale.bridge and len(scale.bridge.labels) == 2 else Labels(["0", "1"])
    miss, hit = sorted(own.labels, key=own.success.__contains__)
    lower, upper = (hit, miss) if is_reversed(scale) else (miss, hit)
    return Rule(
        comparison=">=",
        score_low=scale.low,
        score_high=scale.high,
        cutoffs=(Cutoff(label=lower, at_least=scale.low), Cutoff(label=upper, at_least=cutoff)),
        labels=(miss, hit),
        success=(hit,),
    )


def _measured(store: Store, rater: str, reference: str, mapping: LabelMapping, success: Success) -> Quality:
    checked = validate(store, rater, reference=reference, success=success, mapping=mapping)
    estimates = {name: checked.estimate(name) for name in ("kappa", "recall", "precision")}
    errors = checked.estimate("error_rate")
    estimates["accuracy"] = replace(errors, value=1 - errors.value, low=1 - errors.high, high=1 - errors.low)
    return Quality(
        reference=find_rater(store, RaterRef.parse(reference)).name,
        estimates={name: as_record(estimate) for name, estimate in estimates.items()},
        finding=checked.finding,
        caveats=[*checked._unfitness(), *map(str, checked._brief.caveats)],
    )
