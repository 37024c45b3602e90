"""Telling the names of groups from free text, and standing in for the text that a design rests on."""

import re
from collections.abc import Collection, Iterable

import pandas as pd

from studies.columns import MISSING, as_text

_LONGEST, _MOST_WORDS, _MOST_PHRASES, _FEW = 60, 6, 50, 12
_FILES = "[ct]sv|txt|md|jsonl?|ya?ml|toml|parquet|xlsx?|eval|log|db|sqlite|duckdb|gz|zip|gguf|py|png|jpg|pdf"
_NO_NAME = re.compile(
    rf"""
    [\n\\{{}}\[\]"] | [.?!]$           # a sentence, or JSON
    | ^(?:/|~|\.+/|[a-z]:/) | // | \.(?:{_FILES})$  # a path or a link
    | \S@\S+\.[a-z]                    # an e-mail address
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TITLES_OF_TEXT = re.compile(
    r"note|comment|remark|reason|rational|expla|justif|feedback|descri|summary|message|text$|content$|prompt$"
    r"|response$|completion|output$|input$|goal|marker|secret|path|file|folder|url|mail|annotator|author|user$",
    re.IGNORECASE,
)
_TITLES_OF_IDS = re.compile(r"(?:^|[\W_])(?:id|uuid|id_imported)$", re.IGNORECASE)


def is_name(text: str) -> bool:
    """A few words, and neither a sentence, a path nor an address."""
    return len(text) <= _LONGEST and len(text.split()) <= _MOST_WORDS and not _NO_NAME.search(text)


def is_id(text: str) -> bool:
    return is_name(text) and len(text.split()) == 1


def holds_free_text(title: str, column: pd.Series) -> bool:
    """Whether an imported column holds more than numbers, ids, or names that many traces share."""
    values = column.dropna()
    words = values[[isinstance(value, str) for value in values]]
    texts = as_text(words).unique()
    if not len(texts):
        return False
    if _TITLES_OF_IDS.search(title):
        return not all(map(is_id, texts))
    if _TITLES_OF_TEXT.search(title) or not all(map(is_name, texts)):
        return True
    if all(map(is_id, texts)):
        return len(texts) > len(words) / 2 and (len(texts) > _FEW or len(texts) == len(words))
    return len(texts) > min(len(words) / 2, _MOST_PHRASES)


class Codes:
    """Stand-ins such as "cluster 07", which keep the groups and their order but not their words.

    A value that no trace has, as in an old design, is coded too unless it is a name in a column that is kept.
    """

    def __init__(self, title: str, hidden: Iterable[str] = (), shown: Collection[str] | None = ()) -> None:
        """`shown` are kept whatever they say. With None, nothing is."""
        ordered = sorted(hidden)
        self._title, self._shown = title, shown
        self._codes = {text: f"{title} {at:0{len(str(len(ordered)))}}" for at, text in enumerate(ordered, 1)}

    def shape(self, text: str, form: str) -> None:
        """Where a text has a code, put it in place of the {} of `form`."""
        if text in self._codes:
            self._codes[text] = form.format(self._codes[text])

    def __bool__(self) -> bool:
        return bool(self._codes)

    def __call__(self, text: str) -> str:
        if text in self._codes:
            return self._codes[text]
        if text == MISSING or (self._shown is not None and (text in self._shown or is_name(text))):
            return text
        return self._codes.setdefault(text, f"{self._title} {len(self._codes) + 1}")
