"""Merging another study into this one. Its names are first brought into line with ours, in a private copy."""

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path

from graders.errors import InputError, listing
from studies.annotation.people import spelling_among
from studies.editing.change import Change, editing
from studies.editing.dependents import following, raters_of_people
from studies.editing.names import Renaming
from studies.readers import scales
from studies.readers.known_traces import unweighted
from studies.store import Store, audits, batches, imports, merged_traces, merging, queues, removing, samples
from studies.store.catalogue import Thing
from studies.store.columns import imported_columns, move
from studies.store.fits import read_recipe
from studies.store.raters import SETTLED, Rater, all_raters, differences_between
from studies.store.regrouping import regrouping
from studies.store.rewriting import Rewrite
from studies.store.splits import SOURCE_SPLIT, SPLIT, read_split
from studies.text import count, numbered


def merge(store: Store, path: str | os.PathLike[str], *, dry_run: bool = False) -> Change:
    """Add what another study has and this one lacks. The other is left as it is, whatever its format.

    The same trace is one trace, and the same rater's cell is one cell. Where both studies answered a cell,
    this one's answer goes on counting unless it failed, and the second is kept. A sample, audit or queue
    whose name is taken by a different one comes under another name, such as "main-2".

    Args:
        path: the other study's database.
        dry_run: only tell what would come.

    Returns:
        What came: its `traces`, `grades`, people's `labels`, and the `cost` of those grades.

    Example:
        >>> study.merge("colleague.duckdb")
    """
    if Path(path).expanduser().resolve() == store.path:
        raise InputError(f"{path} is this study itself. Give the path of the other one.")
    other = Store(path, create=False, snapshot=True)
    if other.is_cut:
        raise InputError(f"{other.path} was cut short, so nothing was merged. Get a whole copy of it.")
    with editing(store, dry_run=dry_run) as change:
        change._deed = f"Merge {other.path.name} into {store.path.name}"
        with other.writing():
            _align_traces(store, other)
            _align_split(store, other)
            _align_people(store, other, change)
            _align_draws(store, other, change)
            _align_queues(store, other, change)
            _check_raters(store, other)
            people = raters_of_people(other)
            change.notes += _left_behind(store, other)
        with following(store), regrouping(store, change.notes, other):
            merged = merging.bring_in(store, other, people)
        change.notes[:0] = _told(merged)
        change.notes += unweighted(store)
    return change


def _left_behind(store: Store, other: Store) -> Iterator[str]:
    raters = all_raters(other)
    if waiting := [name for name in raters if batches.open_batches(other, name)]:
        yield f"Batches of {listing(waiting)} are at work there. Collect, and merge again."
    if judges := [name for name in raters if read_recipe(other, name) and not read_recipe(store, name)]:
        yield (
            f"Left behind: the rubric and address of {listing(judges)}. To store yours, give the judge to "
            "study.grade once, which makes no call for the grades that it has."
        )
    ours, theirs = read_split(store), read_split(other)
    if theirs and not (ours and (ours.test, ours.seed) == (theirs.test, theirs.seed)):
        yield (
            f"Left behind: their split(test={theirs.test:g}, seed={theirs.seed}). "
            "Under any other split, test may hold traces that they saw as dev."
        )


def _told(merged: merging.Merged) -> list[str]:
    notes = [
        merged.traces_in_both and f"In both studies: {count(merged.traces_in_both, 'trace')}.",
        merged.traces_filled and f"Filled in the missing values of {count(merged.traces_filled, 'trace')}.",
        merged.columns_differing
        and f"Traces in both differ in {listing(merged.columns_differing)}; this study's values stay.",
        merged.spare_grades and f"Kept but not counted: {count(merged.spare_grades, 'second answer')}.",
        merged.stale_grades
        and f"Kept but not counted: {count(merged.stale_grades, 'grade')} that read other goals, markers "
        "or text than this study has. They count once update_probes, or an import, gives it those.",
        merged.probes_reworded
        and f"{count(merged.probes_reworded, 'probe id')} stand for different prompts in the two studies, "
        "yet will be paired and clustered as one. If they are unrelated, undo this.",
    ]
    return [str(note) for note in notes if note]


def _rename(other: Store, thing: Thing, names: dict[str, str]) -> dict[str, str]:
    if changed := {old: new for old, new in names.items() if old != new}:
        Renaming.of(other, {thing: changed}).apply(other)
    return changed


def _free_name(name: str, theirs: Collection[str], fits: Callable[[str], bool]) -> str:
    """The name itself, else "name-2" and so on: the first that is free here, or stands for the same."""
    return next(each for each in numbered(name) if (each == name or each not in theirs) and fits(each))


def _align_traces(store: Store, other: Store) -> None:
    if ids := merged_traces.aliases(store, other):
        counting = merged_traces.counting_grades(other, list(ids))
        _rename(other, "trace", ids)
        merged_traces.hash_as_ours(store, other, list(ids.values()), counting)


def _align_split(store: Store, other: Store) -> None:
    """Beside our split, a column of theirs with its name gets another."""
    if read_split(store) and SPLIT in (theirs := imported_columns(other)):
        name = _free_name(SOURCE_SPLIT, theirs, lambda each: each not in theirs)
        move(other, SPLIT, name)
        _rename(other, "column", {SPLIT: name})


def _align_people(store: Store, other: Store, change: Change) -> None:
    """One person has one name in any letter case, or gave the very same label before they were renamed."""
    ours = queues.read_people(store)
    names = {name: same for name in queues.read_people(other) if (same := spelling_among(ours, name))}
    given = merging.moments(store)
    by_labels = {name: given[moment] for moment, name in merging.moments(other).items() if moment in given}
    _rename(other, "person", names | by_labels)
    if by_name := sorted(names[name] for name in names.keys() - by_labels.keys()):
        change.notes.append(
            f"Taken for the same person in both: {listing(by_name)}. If not, undo this, and rename yours."
        )


def _align_draws(store: Store, other: Store, change: Change) -> None:
    def draws(study: Store) -> dict[str, object]:
        frames = merging.frames(study)
        return {name: (design, frames.get(name)) for name, design in audits.all_designs(study).items()}

    def name_for(name: str, theirs: dict[str, object]) -> str:
        return _free_name(name, theirs, lambda each: ours.get(each, theirs[name]) == theirs[name])

    ours = draws(store)
    for kind, read in (("sample", samples.all_samples), ("audit", audits.all_audits)):  # audits name samples
        theirs = draws(other)
        names = {name: name_for(name, theirs) for name in read(other)}
        for old, new in _rename(other, "sample", names).items():
            change.notes.append(f'Their {kind} "{old}" is another draw than yours, and is "{new}" here.')


def _align_queues(store: Store, other: Store, change: Change) -> None:
    ours, theirs = queues.all_queues(store), queues.all_queues(other)
    our_orders, their_orders = queues.read_queue_traces(store), queues.read_queue_traces(other)

    def name_for(queue: queues.StoredQueue) -> str:
        def fits(name: str) -> bool:
            if name not in ours:
                return True
            pairs = zip(our_orders.get(name, []), their_orders.get(queue.name, []), strict=False)
            same = replace(
                queue, name=name, suffix=ours[name].suffix, caveat=ours[name].caveat, lease_minutes=0
            )
            return same == replace(ours[name], lease_minutes=0) and all(a == b for a, b in pairs)

        return _free_name(queue.name, theirs, fits)

    names = {name: name_for(queue) for name, queue in theirs.items()}
    for old, new in _rename(other, "queue", names).items():
        change.notes.append(f'Their queue "{old}" is another than yours, and is "{new}" here.')
    _align_questions(store, other)


def _align_questions(store: Store, other: Store) -> None:
    """Queues that ask one question share the suffix of their raters' names, and no others do."""

    def question(study: Store, queue: queues.StoredQueue) -> object:
        return (
            queue.scale,
            queue.definitions,
            queue.policy,
            queues.read_revision(study, queue.name).instructions,
        )

    ours, theirs = queues.all_queues(store), queues.all_queues(other)
    suffixes = {queue.suffix: ours[name].suffix for name, queue in theirs.items() if name in ours}
    used = {queue.suffix for queue in ours.values()}
    for name, queue in theirs.items():
        if queue.suffix not in suffixes:
            asking = [
                each.suffix for each in ours.values() if question(store, each) == question(other, queue)
            ]
            own = (suffix for suffix in (queue.suffix, f"-{name}", f"-{name}-merged") if suffix not in used)
            suffixes[queue.suffix] = next(each for each in (*asking, *own) if each not in suffixes.values())
    people = (SETTLED, *removing.names_of(other, "person"))
    names = {person + old: person + new for old, new in suffixes.items() for person in people}
    _rename(other, "rater", {name: names[name] for name in raters_of_people(other)})
    rewrite = Rewrite(other, "queues")
    rewrite.translate("suffix", suffixes.__getitem__)
    rewrite.apply()


def _check_raters(store: Store, other: Store) -> None:
    ours = all_raters(store)
    for name, theirs in all_raters(other).items():
        if name in ours and (differences := _differences(other, ours[name], theirs)):
            rescaling = ", or give it their scale with rescale" * (
                ours[name].kind == theirs.kind == "imported"
            )
            raise InputError(
                f'"{name}" is another rater in {other.path.name} (given) than here (stored):\n{differences}\n'
                f'Nothing was merged. Keep them apart with study.rename("{name}", "{name}-mine") (gstudy '
                f"rename){rescaling}, and merge again."
            )


def _differences(other: Store, ours: Rater, theirs: Rater) -> str:
    """An imported rater is known by its name and scale. One that was inferred yields to one that fits."""
    if not ours.kind == theirs.kind == "imported":
        return differences_between(ours, theirs)
    if imports.has_inferred_scale(theirs):
        verdicts, _ = imports.given_values(other, theirs.name)
        if set(scales.restated(ours.scale, verdicts).values()) == set(verdicts):
            return ""
    return differences_between(ours, replace(theirs, identity=ours.identity))
