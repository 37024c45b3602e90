"""The names that people annotate under."""

import unicodedata
from collections.abc import Container, Iterable

from graders.errors import InputError
from studies.store import Store
from studies.store.people_grades import labellers
from studies.store.queues import StoredQueue, all_queues, read_people
from studies.store.raters import SETTLED, Rater, all_raters
from studies.text import one_line, printable

_LONGEST_NAME = 60


def spelled_as_a_name(name: str) -> str:
    spelled = unicodedata.normalize("NFC", " ".join(name.split())) if isinstance(name, str) else ""
    if "@" in spelled:
        plain = one_line(spelled.partition("@")[0], _LONGEST_NAME) or "ana"
        raise InputError(
            'A name cannot hold "@", which in a study marks a judge\'s temperature. '
            f'In place of an e-mail address, type a name such as "{plain}".'
        )
    if not 0 < len(spelled) <= _LONGEST_NAME or printable(spelled) != spelled:
        raise InputError(f'A person\'s name is up to {_LONGEST_NAME} ordinary characters, without "@".')
    return spelled


def spelling_among(names: Iterable[str], name: str) -> str | None:
    """Letter case does not tell people apart: "Ana" and "ana" must not count as two."""
    return next((each for each in names if each.casefold() == name.casefold()), None)


def known_as(store: Store, name: str) -> str:
    """The study's spelling of a name, which a newcomer may not share with a rater."""
    spelled = spelled_as_a_name(name)
    with store.reading():
        person = spelling_among(read_people(store), spelled)
        if person is None and spelling_among(taken_names(store), spelled):
            raise InputError(f'The name "{spelled}" belongs to another rater in this study. Choose another.')
    return person or spelled


def rater_of(person: str, queue: StoredQueue) -> Rater:
    """A person, or SETTLED, is one rater for each question that queues ask."""
    return Rater(person + queue.suffix, "settled" if person == SETTLED else "annotator", queue.scale)


def taken_names(store: Store, people: Container[str] = ()) -> set[str]:
    """The names of raters, but for those that hold these people's own labels."""
    known = all_queues(store)
    own = {rater_of(person, known[queue]).name for person, queue in labellers(store) if person in people}
    return {SETTLED, *all_raters(store)} - own


def check_may_label(store: Store, person: str, queue: StoredQueue) -> None:
    if (name := rater_of(person, queue).name) in taken_names(store, [person]):
        raise InputError(
            f'{person} cannot label in this queue: "{name}" belongs to another rater. Rename one of the two.'
        )
