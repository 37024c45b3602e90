"""What must follow when part of a study changes: the rows that name it, and the grades of people."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import starmap

from studies.annotation.ledger import Ledger
from studies.annotation.people import rater_of
from studies.editing.names import mentions, stored_name
from studies.store import Store, drift, people_grades, queues, removing
from studies.store.catalogue import HOMES, TABLES, Thing, naming
from studies.store.raters import SETTLED, Rater, register_rater
from studies.store.rewriting import distinct

# An audit or a queue keeps its own list of traces, and so outlives the rater that it was picked by.
_OUTLIVE_RATERS = ("audits", "queues")


@contextmanager
def following(store: Store) -> Iterator[None]:
    """After the block, take out whatever rests on what has gone, and bring people's grades up to date."""
    before = {thing: removing.names_of(store, thing) for thing in HOMES}
    people = set(raters_of_people(store))
    yield
    raters = before["rater"]
    while _sweep(store, before, raters, ("trace", "probe", "sample", "queue")):
        pass
    removing.delete_unqueued(store)
    _publish(store, people)
    while _sweep(store, before, raters, ("rater", "batch")):
        pass


def raters_of_people(store: Store) -> dict[str, Rater]:
    """The raters whose grades follow from what people did in queues."""
    known = queues.all_queues(store)
    asked = [(SETTLED, queue) for queue in known.values()]
    asked += [(person, known[name]) for person, name in people_grades.labellers(store) if name in known]
    return {rater.name: rater for rater in starmap(rater_of, asked)}


def _sweep(store: Store, before: dict[Thing, set[str]], raters: set[str], things: tuple[Thing, ...]) -> bool:
    """Take out the rows that name a thing which has gone since `before`, and say whether any had."""
    now = {thing: removing.names_of(store, thing) for thing in things}
    gone = {thing: before[thing] - now[thing] for thing in things if before[thing] - now[thing]}
    if not gone:
        return False
    before.update(now)
    for thing, names in gone.items():
        for table, column in naming(thing):
            named = names
            if thing == "rater":
                named = {ref for ref in distinct(store, table, column) if stored_name(ref, raters) in names}
            removing.delete_among(store, table, column, named)
    # A derived judge is checked for drift through its members, so those grades are under their names.
    series = distinct(store, "side_grades", "series") if "rater" in gone else []
    checks = [each for each in series if stored_name(drift.judge_in(each), raters) in gone["rater"]]
    removing.delete_among(store, "side_grades", "series", checks)
    _delete_documents(store, gone, raters)
    return True


def _delete_documents(store: Store, gone: Mapping[Thing, set[str]], raters: set[str]) -> None:
    """Such as a majority of a removed rater, or an audit that was drawn from a removed sample."""

    def rests_on_gone(table: str, text: str) -> bool:
        return any(
            (stored_name(name, raters) if thing == "rater" else name) in names
            for thing, names in gone.items()
            if thing != "rater" or table not in _OUTLIVE_RATERS
            for name in mentions(json.loads(text), thing)
        )

    for table, declared in TABLES.items():
        for column in declared.documents.split():
            resting = [text for text in distinct(store, table, column) if rests_on_gone(table, text)]
            if table == "queues":
                known = queues.all_queues(store).items()
                sources = [json.loads(text) for text in resting]
                removing.hand_over_labels(store, [name for name, queue in known if queue.source in sources])
            removing.delete_among(store, table, column, resting)


def _publish(store: Store, earlier: set[str]) -> None:
    raters = raters_of_people(store)
    removing.delete_among(store, "raters", "name", earlier - raters.keys())
    people_grades.delete_twin_raters(store)
    for rater in raters.values():
        register_rater(store, rater)
    questions = {queue.suffix: queue for queue in queues.all_queues(store).values()}
    rows = [row for queue in questions.values() for row in Ledger(store, queue).grades()]
    people_grades.set_grades(store, earlier | raters.keys(), rows)
