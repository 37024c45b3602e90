"""Giving a rater, an annotator, a sample, a queue or a column another name."""

from typing import Literal, get_args

from graders.errors import InputError, listing
from graders.grader import check_rater_name
from studies.annotation.people import spelled_as_a_name, spelling_among, taken_names
from studies.editing.change import Change, editing
from studies.editing.dependents import following, raters_of_people
from studies.editing.names import Renaming
from studies.store import Store, batches, columns, merging, people_grades, queues, removing, samples, undoing
from studies.store.catalogue import Thing
from studies.store.new_traces import RESERVED
from studies.store.raters import GRADERS, SETTLED, all_raters
from studies.store.regrouping import regrouping
from studies.store.splits import SPLIT, read_split
from studies.text import count, printable

Kind = Literal["rater", "annotator", "sample", "queue", "column"]


def rename(store: Store, old: str, new: str, *, kind: Kind | None = None) -> Change:
    """Rename a rater, an annotator, a sample or audit, a queue or a column, wherever the study names it.

    An annotator who is given another's name is joined with them, and counts once: where both spellings
    labelled a trace, the later label counts. So is an imported rater, unless the two differ on a trace.

    Args:
        old: the name as it is.
        new: the name to be. A column can also become, or cease to be, the attack, cluster or stratum.
        kind: which is meant, where several things have the old name.

    Returns:
        What was renamed or joined.

    Example:
        >>> study.rename("Anna", "ana")
    """
    if not isinstance(new, str) or not new.strip() or printable(new) != new or new == old:
        raise InputError(
            f"{new!r} cannot be the new name. Give some ordinary text that differs from the old."
        )
    with editing(store, tally=False) as change:
        kind = _kind_of(store, old, kind)
        change._deed = f'Rename the {kind} "{old}" to "{new}"'
        with following(store):
            if kind == "annotator":
                _annotator(store, old, spelled_as_a_name(new), change)
            elif kind == "rater":
                _rater(store, old, check_rater_name(new), change)
            elif kind == "column":
                _column(store, old, new, change)
            else:
                _check_free(kind, new, {*removing.names_of(store, kind), *[samples.ALL] * (kind == "sample")})
                _apply(store, kind, old, new)
    return change


def _kind_of(store: Store, name: str, kind: Kind | None) -> Kind:
    known: dict[Kind, set[str]] = {
        "rater": all_raters(store).keys() - raters_of_people(store).keys(),
        "annotator": removing.names_of(store, "person"),
        "sample": removing.names_of(store, "sample"),
        "queue": removing.names_of(store, "queue"),
        "column": set(columns.open_columns(store)),
    }
    if kind not in (None, *known):
        raise InputError(f"kind is one of {listing(get_args(Kind))}, not {kind!r}.")
    kinds = [each for each in known if kind in (None, each)]
    fitting = [each for each in kinds if name in known[each]]
    if len(fitting) > 1:
        raise InputError(
            f'"{name}" is a {" and a ".join(fitting)}. Say which with kind="{fitting[0]}" (--kind).'
        )
    if fitting:
        return fitting[0]
    if name in raters_of_people(store):
        raise InputError(f'"{name}" is named after what people did in a queue. Rename the annotator.')
    if name in RESERVED - {*columns.MOVABLE}:
        raise InputError(f'"{name}" is a column that every study has. If it was misread, undo the import.')
    has = " ".join(f"Its {each}s: {listing(sorted(known[each]))}." for each in kinds if known[each])
    raise InputError(
        f'This study has no {kind or "rater, annotator, sample, queue or column"} "{name}". {has}'
    )


def _apply(store: Store, thing: Thing, old: str, new: str, *, joins: bool = False) -> None:
    Renaming.of(store, {thing: {old: new}}).apply(store)
    if not joins:
        undoing.record_renaming(store, undoing.Renamed(thing, old, new))


def _check_free(kind: str, name: str, taken: set[str]) -> None:
    if name in taken:
        raise InputError(f'"{name}" is taken by another {kind}. Choose another name, or remove that one.')


def _annotator(store: Store, old: str, new: str, change: Change) -> None:
    other = spelling_among(removing.names_of(store, "person") - {old}, new)
    new, joins = other or new, other is not None
    taken = {name.casefold() for name in taken_names(store, [old, other or old])}
    for suffix in {"", *(queue.suffix for queue in queues.all_queues(store).values())}:
        _check_free("rater", (new + suffix).casefold(), taken)
    if joins:
        change._deed = f'Join "{old}" with the annotator "{new}"'
        if doubles := people_grades.count_doubles(store, old, new):
            change.notes.append(f"Both labelled {count(doubles, 'trace')}; there the later label counts.")
    _apply(store, "person", old, new, joins=joins)


def _rater(store: Store, old: str, new: str, change: Change) -> None:
    raters = all_raters(store)
    if batches.open_batches(store, old):
        raise InputError(
            f'A batch of "{old}" is at work, and its answers are known by that name. '
            "Collect them first, by grading with batch=True (--batch)."
        )
    _check_free("annotator", new, {SETTLED, *removing.names_of(store, "person")})
    joins = new in raters and raters[old].kind == raters[new].kind == "imported"
    if not joins:
        _check_free("rater", new, set(raters))
    elif differing := merging.count_differences(store, old, new):
        raise InputError(
            f'"{new}" is another rater, and differs from "{old}" on {count(differing, "grade")}. '
            "Choose another name, or remove one of them."
        )
    elif raters[old].scale != raters[new].scale:
        raise InputError(
            f'"{old}" and "{new}" have different scales. Give both one with rescale, to join them.'
        )
    else:
        change._deed = f'Join "{old}" with the rater "{new}"'
    _apply(store, "rater", old, new, joins=joins)
    if raters[old].kind in GRADERS:
        change.notes.append(f'Give its grader name="{new}" from now on, or it grades afresh.')


def _column(store: Store, old: str, new: str, change: Change) -> None:
    own = {*RESERVED - {*columns.MOVABLE}, *([SPLIT] if read_split(store) else [])}
    _check_free("column", new, {*columns.open_columns(store), *own})
    with regrouping(store, change.notes):
        columns.move(store, old, new)
        _apply(store, "column", old, new)
