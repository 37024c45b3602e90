"""The history of a study: reading it, taking it back, and erasing what it keeps."""

import pandas as pd

from graders.errors import InputError, listing
from studies.editing.change import Change, editing, tallying
from studies.editing.dependents import following
from studies.editing.fitted_copies import fitted_grades_in_full
from studies.editing.names import Renaming
from studies.store import Store, copies, runs, undoing
from studies.store.removing import Holdings
from studies.store.steps import Undoing


def history(store: Store) -> pd.DataFrame:
    """Every import, run, draw and edit, oldest first.

    Returns:
        A row for each `step`, with its `time` in UTC, its `action`, its `subject`, and its `state`: done,
        undone, or final where it can no longer be undone. Its size is by how much it grew the `traces`,
        `grades`, people's `labels` and the traces `drawn` into samples, audits and queues, the rows that it
        `changed`, and the `cost` of its grades in US dollars.

    Example:
        >>> study.history().tail()
    """
    return undoing.read_steps(store)


def undo(store: Store, *, step: int | None = None, dry_run: bool = False) -> Change:
    """Take back the last step of the history. Call it again for the one before.

    Paid answers and people's labels are set aside, not lost: they come back when the same grader grades,
    the same target is asked, or the same queue is made again. Labelling is no step, so a label stays for as
    long as its queue holds its trace.

    Args:
        step: the step that you take to be the last. If another has come since, nothing is undone.
        dry_run: only tell what would change.

    Returns:
        What left the study or came back to it.

    Example:
        >>> study.undo()
    """
    taking_back = Undoing("undo", "")
    with store.recording(taking_back) as store, editing(store, dry_run=dry_run, tally=False) as change:
        last = undoing.last_step(store)
        if last is None:
            raise InputError("There is nothing to undo.")
        if last.state == "final":
            raise InputError(
                f"There is nothing to undo: {last.action} is as far back as this study goes. "
                "Take out what came before it with remove."
            )
        if step not in (None, last.position):
            raise InputError(f"The last step is {last}, not step {step}. Look at the history again.")
        change._deed = f"Undo {last}"
        taking_back.of(last.number)
        with tallying(store, Change() if last.action == "rename" else change):
            _take_back(store, last.number)
        if (
            last.action in ("grade", "collect", "gate", "queue")
            and change.grades + change.labels + change.traces
        ):
            change.notes.append("They are kept, and come back at no cost when the step is done again.")
    return change


def _take_back(store: Store, step: int) -> None:
    renamings = undoing.renamings_of(store, step)
    back = [Renaming.of(store, {thing: {new: old}}) for thing, old, new in renamings]
    with following(store):
        undoing.take_back(store, step)
        for renaming in back:
            renaming.apply(store, after_seq=step)


def purge(store: Store, *, dry_run: bool = False) -> Change:
    """Erase for good all that was removed, overwritten or undone, by writing the file anew.

    No earlier step can be undone afterwards. Copies, backups and exports of the study are not reached.

    Args:
        dry_run: only tell what would be erased.

    Returns:
        What was erased: its `traces`, `grades`, people's `labels`, and the `cost` of those grades.

    Example:
        >>> study.remove(traces={"run": "leaked"})
        >>> study.purge()
    """
    with store.locked():
        runs.check_idle(store)
        with store.reading():
            erased = Holdings(0, {}, {}).minus(copies.shelved(store))
            fitted = sorted({name for names in copies.learnt_from_removed(store).values() for name in names})
        if not dry_run:
            copies.purge(store, fitted_grades_in_full)
    notes = ["No step up to here can be undone after a purge."]
    if fitted:
        notes.append(
            f"The words that {listing(fitted)} learnt go too, as they may be from those traces. "
            "Its grades stay; fit it again to grade more, or to save it."
        )
    return Change("Erase all that was removed, overwritten or undone", dry_run, notes, _growth=erased)
