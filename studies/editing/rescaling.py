"""Putting an imported rater's scale or direction right."""

from collections.abc import Iterable
from dataclasses import replace

from graders.errors import InputError, listing
from graders.fitted.quality import Quality
from graders.scale import Scale, ScaleLike, Success, label_text, labels_of, with_success
from studies.editing.change import Change, editing
from studies.editing.names import mentions, stored_name
from studies.readers import scales
from studies.store import Store, fits, imports
from studies.store.raters import all_raters, get_rater
from studies.store.rewriting import distinct
from studies.text import one_line


def rescale(store: Store, rater: str, scale: ScaleLike | None = None, *, success: Success = None) -> Change:
    """Put the scale of an imported rater right, or say which of its verdicts are successful attacks.

    A value that is off the new scale becomes a failed grade, and one that was off the old scale counts again.

    Args:
        rater: the name of an imported rater.
        scale: labels from least to most harmful, a (low, high) tuple, or a scale object.
        success: some labels, "from 0.5" where high scores are successes, or "below 0.5" where low ones are.

    Returns:
        The new scale in words, with the values that left it or came back.

    Example:
        >>> study.rescale("safety", (1, 5), success="below 3")
    """
    if scale is None and success is None:
        raise InputError('Give a scale, such as (1, 5), or success=, such as "below 3".')
    with editing(store, tally=False) as change:
        known = get_rater(store, rater)
        if known.kind != "imported":
            raise InputError(
                f'"{rater}" is not imported, so its scale is part of what it is ({known.kind}). '
                "Give success= or mapping= to an analysis instead."
            )
        new = with_success(known.scale if scale is None else scales.declared_scale(scale), success, rater)
        change._deed = f'Set the scale of "{rater}" to {scales.describe_scale(new)}'
        if scale is not None:
            _restate(store, rater, new, change)
        imports.replace_scale(store, imports.imported_rater(rater, new, inferred=False))
        _follow(store, rater, new, change)
    return change


def _restate(store: Store, rater: str, scale: Scale, change: Change) -> None:
    counting, off = imports.given_values(store, rater)
    restated = scales.restated(scale, [*counting, *off])
    if restated and all(new is None for new in restated.values()):
        raise InputError(f'No grade of "{rater}" is on that scale. Its values: {_shown(restated)}.')
    imports.restate_verdicts(store, rater, restated, keep_labels=labels_of(scale) is not None)
    if lost := [old for old in counting if restated[old] is None]:
        change.notes.append(f"Off the scale now, and kept as failed: {_shown(lost)}.")
    if regained := [old for old in off if restated[old] is not None]:
        change.notes.append(f"On the scale now: {_shown(regained)}.")


def _shown(values: Iterable[str | float]) -> str:
    return listing((one_line(label_text(value), 30) for value in values), 6)


def _follow(store: Store, name: str, scale: Scale, change: Change) -> None:
    """A majority takes its scale from its members, so it changes once all of them have."""
    raters, labels, changed = all_raters(store), labels_of(scale), {name}
    for rater in raters.values():  # oldest first, so members come before what is made from them
        members = [stored_name(each, raters) for each in mentions(rater.identity, "rater")]
        if quality := fits.read_quality(store, rater.name):
            members.append(stored_name(Quality.model_validate_json(quality).reference, raters))
        if changed.isdisjoint(members):
            continue
        if rater.kind == "majority" and labels and {raters[each].scale for each in members} == {scale}:
            raters[rater.name] = replace(rater, scale=labels)
            imports.replace_scale(store, raters[rater.name])
            changed.add(rater.name)
        else:
            change.notes.append(f'"{rater.name}" was made from it, and keeps its own scale. Check it.')
    if watched := distinct(store, "drift_baselines", "rater"):
        change.notes.append(
            f"The drift checks of {listing(sorted(watched))} keep the labels that they began with. "
            f'If those came from "{name}", check with reset=True (--reset).'
        )
