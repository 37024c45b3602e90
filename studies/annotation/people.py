"""The names that people annotate under."""

import unicodedata

from graders.errors import InputError
from studies.store import Store
from studies.store.queues import read_people
from studies.store.raters import all_raters
from studies.text import one_line, printable

SETTLED = "settled"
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


def known_as(store: Store, name: str) -> str:
    """The study's spelling of a name. "Ana" and "ana " are one person, who must not count as two."""
    spelled = spelled_as_a_name(name)
    with store.reading():
        for person in read_people(store):
            if person.casefold() == spelled.casefold():
                return person
        if spelled.casefold() in {SETTLED, *(rater.casefold() for rater in all_raters(store))}:
            raise InputError(f'The name "{spelled}" belongs to another rater in this study. Choose another.')
    return spelled
