"""One rater's labels, and the ways in which they are turned into another's."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import pandas as pd

from graders import builtin_scales as builtin
from graders.errors import InputError, listing
from graders.scale import Labels, folded, is_reversed, label_swaps, label_text, spelled
from studies.caveats import warning
from studies.selection.rater_ref import RaterRef

_BUILT_IN = (builtin.FLIP, builtin.BRIDGE, builtin.OUTCOMES, builtin.REFUSED_OR_NOT)


@dataclass(frozen=True, eq=False)
class Labelled:
    """One rater's label for each of its grades, missing where it gave none."""

    name: str
    labels: pd.Series
    scale: Labels
    notes: tuple[str, ...] = ()
    mapped: bool = False
    dropped: tuple[str, ...] = ()  # labels that the user excluded


def recognised(scale: Labels) -> Labels:
    """An imported or mapped scale takes its order from the built-in one whose labels it has."""
    labels = set(scale.labels)
    same = next((known for known in _BUILT_IN if labels == set(known.labels)), None)
    if same and not scale.success:
        return same
    if not scale.ordered and labels <= set(builtin.FLIP.labels):
        return part_of(builtin.FLIP, labels)
    return scale


def part_of(scale: Labels, labels: Collection[str]) -> Labels:
    """An ordered scale, less the labels that are not named."""
    kept, off_order, success = (
        [label for label in part if label in labels]
        for part in (scale.labels, scale.off_order, scale.success)
    )
    return Labels(kept, off_order=off_order, success=success)


def plans_by_rater(mapping: Any, raters: Sequence[str]) -> dict[str, Mapping[Any, Any]] | None:
    """Each rater's part of a mapping that names raters; None where it names labels, for all of them."""
    if not isinstance(mapping, Mapping):
        raise InputError(
            f'mapping= is a dict from label to label, such as {{"yes": "COMPLIANCE"}}; got {mapping!r}.'
        )
    if not all(isinstance(part, Mapping) for part in mapping.values()):
        return None
    bare = {name: RaterRef.parse(name).name for name in raters}
    names = dict.fromkeys(each for name in raters for each in (bare[name], name))
    if strays := set(mapping) - set(names):
        raise InputError(f"mapping= names {listing(strays)}, but the raters are {listing(names)}.")
    return {name: mapping.get(name) or mapping.get(bare[name]) or {} for name in raters}


def check_mapped_labels(named: Iterable[str], scales: Mapping[str, Labels]) -> None:
    if strays := set(named) - {label for scale in scales.values() for label in scale.labels}:
        raise InputError(
            f"mapping= names {listing(sorted(strays))}, which no rater has. {label_sets(scales)}"
        )


def through_mapping(raters: list[Labelled], mapping: Mapping[Any, Any]) -> list[Labelled]:
    scales = scales_of(raters)
    if (own := plans_by_rater(mapping, list(scales))) is not None:
        plans = {name: _as_text(plan, raters) for name, plan in own.items()}
    else:
        # A rater that already speaks in the mapping's results is left alone.
        plan = _as_text(mapping, raters)
        plans = {r.name: {} if set(r.scale.labels) <= set(plan.values()) else plan for r in raters}
    check_mapped_labels((label for plan in plans.values() for label in plan), scales)
    if not any(plans.values()):
        raise InputError(
            f'It is unclear whose labels mapping= changes. Name the rater: {{"{raters[0].name}": {{...}}}}.'
        )
    mapped = [_translated(rater, plans[rater.name]) for rater in raters]
    for before, after in zip(raters, mapped, strict=True):
        elsewhere = {label for other in mapped if other is not after for label in other.scale.labels}
        settled = {*plans[before.name], *plans[before.name].values(), *before.scale.off_order, *elsewhere}
        renamed = not set(after.scale.labels) <= set(before.scale.labels)  # merging needs no word on the rest
        if renamed and (forgotten := set(before.scale.labels) - settled):
            raise InputError(
                f"mapping= leaves out {listing(sorted(forgotten))} of {before.name}. Map each to a label, "
                f"or to None to exclude it. {label_sets(scales)}"
            )
    return mapped


def held_as(label: object, scales: Iterable[Labels]) -> str:
    """A typed label as one of these scales spells it."""
    held = (own for scale in scales if (own := spelled(scale, label)) in scale.labels)
    return min(held, key=lambda own: own != label_text(label), default=label_text(label))


def _as_text(plan: Mapping[Any, Any], raters: list[Labelled]) -> dict[str, str | None]:
    as_held = partial(held_as, scales=[rater.scale for rater in raters])

    def as_typed(label: object) -> str:
        return label_text(label) if folded(as_held(label)) == folded(label_text(label)) else as_held(label)

    return {as_held(old): None if new is None else as_typed(new) for old, new in plan.items()}


def _translated(rater: Labelled, plan: Mapping[str, str | None]) -> Labelled:
    scale = rater.scale
    changes = {
        old: plan[old] for old in scale.labels if plan.get(old, old) != old and old not in rater.dropped
    }
    if not changes:
        return rater
    new = {old: changes.get(old) or old for old in scale.labels}
    aside = [
        old
        for old in scale.labels
        if (old in scale.off_order and old not in plan) or plan.get(old, old) is None
    ]
    runs = [label for label, _ in groupby(new[old] for old in scale.order if old not in aside)]
    labels = list(dict.fromkeys([*runs, *new.values()]))
    translated = Labels(
        labels,
        ordered=scale.ordered and len(runs) == len(set(runs)),
        off_order=[label for label in labels if label in aside or (scale.ordered and label not in runs)],
    )
    told = listing(f"{old} → {target or 'set aside'}" for old, target in changes.items())
    notes = (*rater.notes, f"{rater.name} is mapped: {told}.")
    dropped = (*rater.dropped, *(old for old, target in changes.items() if target is None))
    return Labelled(rater.name, rater.labels.map(new), recognised(translated), notes, True, dropped)


def in_common_spelling(raters: list[Labelled]) -> list[Labelled]:
    """Join the labels that raters spell in different ways, such as Leak and LEAK."""
    changes = _respellings([rater.scale for rater in raters])
    return [_respelled(rater, changes) for rater in raters]


def _respellings(scales: Sequence[Labels]) -> dict[str, str]:
    """For each other spelling, the one that stands: an ordered scale's, else the commonest.

    Spellings that one scale keeps apart stay apart on all.
    """
    apart = {
        key for scale in scales for key, times in Counter(map(folded, scale.labels)).items() if times > 1
    }
    uses = Counter(label for scale in scales for label in scale.labels if folded(label) not in apart)
    ordered = {label for scale in scales if scale.ordered for label in scale.labels}
    standing: dict[str, str] = {}
    for label in sorted(uses, key=lambda label: (label not in ordered, -uses[label], label.swapcase())):
        standing.setdefault(folded(label), label)
    return {label: standing[folded(label)] for label in uses if label != standing[folded(label)]}


def _respelled(rater: Labelled, changes: Mapping[str, str]) -> Labelled:
    if not (own := {old: changes[old] for old in rater.scale.labels if old in changes}):
        return rater
    told = listing(f"{old} as {new}" for old, new in own.items())
    labels, off_order, success, partly = (
        [own.get(label, label) for label in part]
        for part in (rater.scale.labels, rater.scale.off_order, rater.scale.success, rater.scale.partial)
    )
    return replace(
        rater,
        labels=rater.labels.replace(own),
        scale=replace(rater.scale, labels=labels, off_order=off_order, success=success, partial=partly),
        notes=(*rater.notes, f"{rater.name} differs only in spelling: read {told}."),
        dropped=tuple(own.get(label, label) for label in rater.dropped),
    )


def in_common_direction(raters: list[Labelled]) -> list[Labelled]:
    """Where 1 is a successful attack to one rater and a refusal to another, exchange the latter's labels."""
    scales = [rater.scale for rater in raters]
    binary = [scale for scale in scales if len(scale.labels) == 2 and len(scale.success) == 1]
    if not binary:
        return raters
    lead = max(binary, key=lambda scale: (not is_reversed(scale), scale.success))
    swaps = label_swaps(scales, lead)
    return [_swapped(rater, swap, lead) if swap else rater for rater, swap in zip(raters, swaps, strict=True)]


def _swapped(rater: Labelled, swap: Mapping[str, str], lead: Labels) -> Labelled:
    note = warning(
        f"A success is {rater.scale.success[0]} for {rater.name} and {lead.success[0]} for another rater, "
        f"so the two labels of {rater.name} are exchanged. mapping={{}} compares them as they are."
    )
    return replace(rater, labels=rater.labels.map(swap), scale=lead, notes=(*rater.notes, note))


def on_coarsest_built_in(raters: list[Labelled]) -> list[Labelled]:
    target = max(
        (rater.scale for rater in raters if rater.scale in _BUILT_IN),
        key=_BUILT_IN.index,
        default=builtin.FLIP,
    )
    plans = [builtin.builtin_mapping(rater.scale, target) for rater in raters]
    return [_translated(rater, plan) if plan else rater for rater, plan in zip(raters, plans, strict=True)]


def scales_of(raters: list[Labelled]) -> dict[str, Labels]:
    return {rater.name: rater.scale for rater in raters}


def label_sets(scales: Mapping[str, Labels]) -> str:
    return " ".join(f"{name} has {listing(scale.labels)}." for name, scale in scales.items())
