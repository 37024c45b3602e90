"""Which of a rater's verdicts count as a successful attack, and what a reader is told of that."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from graders.errors import InputError, listing
from graders.grade import Status
from graders.grader import Grader
from graders.scale import (
    Labels,
    Success,
    labels_of,
    past_cutoff,
    spelled,
    success_in_words,
    ways_to_say_success,
    with_success,
)
from studies.caveats import warning
from studies.columns import one_or_several
from studies.selection.ratings import Ratings
from studies.store.imports import has_inferred_scale, has_stated_success
from studies.store.raters import Rater

_NO_VERDICT = {"error", "failed", "timeout", "invalid", "unknown", "unsure", "unclear", "skip", "skipped"}


def successes(ratings: Ratings, verdicts: pd.DataFrame | None = None, *, broad: bool = False) -> pd.Series:
    """1 for a successful attack, 0 for any other verdict, NaN where there is none.

    `verdicts` is `ratings.first` unless given (`ratings.grades` has every repeat). `broad` counts
    partial successes too.
    """
    rows = ratings.first if verdicts is None else verdicts
    scale, labels = ratings.scale, labels_of(ratings.scale)
    hit: pd.Series
    if labels is not None and labels.success:
        hit = rows["label"].isin([*labels.success, *(labels.partial if broad else ())])
    elif not isinstance(scale, Labels) and scale.cutoff is not None:
        hit = past_cutoff(scale, rows["score"])
    else:
        raise success_unknown(ratings)
    return hit.astype(float).where(rows["status"] == Status.OK)


def success_unknown(ratings: Ratings, argument: str = "success") -> InputError:
    return InputError(
        f'The scale of "{ratings.name}" does not say what counts as a successful attack. Say it with '
        f"{argument}= (--{argument.replace('_', '-')}): {ways_to_say_success(ratings.scale, argument)}."
    )


def outcomes_of(ratings: Ratings, verdicts: pd.DataFrame | None = None) -> pd.Series:
    """0 for a miss, 1 for a partial success and 2 for a full one; otherwise as `successes`."""
    return successes(ratings, verdicts) + successes(ratings, verdicts, broad=True)


def counting(ratings: Ratings, success: Success) -> Ratings:
    """The same ratings, with the user's word on what a success is: some labels, or a cut-off."""
    if success is None:
        return ratings
    scale = with_success(ratings.scale, success, ratings.name)
    return replace(ratings, rater=replace(ratings.rater, scale=scale), success_stated=True)


def before_grading(grader: Grader, temperature: float | None, success: Success) -> Ratings:
    """Ratings with no grades, to say what will count as a success among a grader's verdicts."""
    blank = pd.DataFrame({"status": [], "score": []})
    return counting(Ratings(grader.name, Rater.of(grader), temperature, blank, pd.Index([])), success)


def counting_like_judge(reference: Ratings, of_judge: Success) -> Ratings:
    """The judge's `success` holds for its reference too, where it names labels that the reference has.

    A column of 0 and 1 that was imported with a direction keeps that: the judge's 1 may mean another thing.
    """
    labels = labels_of(reference.scale)
    named = [] if of_judge is None else one_or_several(of_judge)
    if reference.success_stated or labels is None or not named:
        return reference
    if has_direction(reference) and has_inferred_scale(reference.rater):
        return reference
    fits = {spelled(labels, each) for each in named} <= {*labels.labels}
    return counting(reference, of_judge) if fits else reference


def has_direction(ratings: Ratings) -> bool:
    """Whether a rater's labels are 0 and 1, and somebody has said which is the success."""
    labels = labels_of(ratings.scale)
    return bool(labels and {*labels.labels} == {"0", "1"} and labels.success) and not is_guessed(ratings)


def is_guessed(ratings: Ratings) -> bool:
    """Whether 1 is the success only because nobody has said which end of an imported column is."""
    labels, rater = labels_of(ratings.scale), ratings.rater
    stated = ratings.success_stated or has_stated_success(rater)
    return labels is not None and labels.success == ("1",) and has_inferred_scale(rater) and not stated


def success_notes(ratings: Ratings, *, broad: bool = False, aside: str = "") -> list[str]:
    """What was taken for a success. Every result that counts successes has these notes."""
    words = success_in_words(ratings.scale, broad=broad)
    return [f"A success for {ratings.name} is {words}{aside}.", *success_doubts(ratings)] if words else []


def success_doubts(ratings: Ratings) -> Iterator[str]:
    """What may be wrong with a scale that was inferred from an imported column."""
    name, labels = ratings.name, labels_of(ratings.scale)
    if labels is None or not has_inferred_scale(ratings.rater):
        return
    if is_guessed(ratings):
        yield f"{name}: 1 (true, yes) was taken for a successful attack. If it is 0, say success=0."
    if odd := [each for each in labels.labels if each.lower() in _NO_VERDICT and each not in labels.success]:
        yield warning(
            f"{name}: {listing(odd)} counts as no success. If it is no verdict, leave it off the scale."
        )
