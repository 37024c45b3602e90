"""Find words in a text regardless of case, Unicode form and spacing, and say where they stand."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import TypedDict

import regex

_STRAIGHT_QUOTES = str.maketrans("‘’‚‛ʼ′“”„‟", "''''''\"\"\"\"")
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
# A run of plain ASCII, or else one character with the accents that belong to it.
_PIECE = regex.compile(r"[ -~]+(?![^\x00-\x7f])|\X")


class Span(TypedDict):
    """A place in the text as it was written: `text[start:end]`."""

    start: int
    end: int


def fold(text: str) -> str:
    """One spelling for all that differs only in case, Unicode form or the curl of its quotes."""
    if text.isascii():
        return text.lower()
    visible = _INVISIBLE.sub("", text).translate(_STRAIGHT_QUOTES)
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", visible).casefold())


@lru_cache(maxsize=4096)
def literal(words: str, *, whole_words: bool) -> regex.Pattern[str]:
    """A pattern for these words in folded text, however either is spaced."""
    parts = fold(words).split()
    # Spaces inside a word count only between word boundaries, or "otter" would be found in "not terrible".
    spread_out = _bounded(" ?".join(map(regex.escape, "".join(parts))))
    as_written = " ?".join(map(regex.escape, parts))
    return regex.compile(spread_out if whole_words else f"{as_written}|{spread_out}")


@lru_cache(maxsize=4096)
def expression(pattern: str, *, whole_words: bool) -> regex.Pattern[str]:
    """A user's regular expression, blind to case. Raises `regex.error` where it is malformed."""
    # Not folded like a literal, since \S is not \s.
    pattern = unicodedata.normalize("NFC", pattern).translate(_STRAIGHT_QUOTES)
    return regex.compile(_bounded(pattern) if whole_words else pattern, regex.IGNORECASE | regex.FULLCASE)


def _bounded(pattern: str) -> str:
    return rf"(?<!\w)(?:{pattern})(?!\w)"


def first_match(pattern: regex.Pattern[str], text: str, *, timeout: float | None = None) -> Span | None:
    """The first match that is not empty. Raises TimeoutError after `timeout` seconds."""
    for match in pattern.finditer(text, timeout=timeout):
        if match[0]:
            return {"start": match.start(), "end": match.end()}
    return None


@dataclass(frozen=True, slots=True)
class FoldedText:
    """A folded text with single spaces, and for each character the part of the original that it came from."""

    original: str
    text: str
    starts: list[int]
    ends: list[int]

    @classmethod
    def of(cls, original: str) -> "FoldedText":
        characters: list[str] = []
        starts: list[int] = []
        ends: list[int] = []
        for piece in _PIECE.finditer(original):
            one_to_one = piece[0].isascii()
            for offset, character in enumerate(fold(piece[0])):
                if character.isspace():
                    if characters and characters[-1] == " ":
                        continue
                    character = " "
                characters.append(character)
                starts.append(piece.start() + offset if one_to_one else piece.start())
                ends.append(piece.start() + offset + 1 if one_to_one else piece.end())
        return cls(original, "".join(characters), starts, ends)

    def find(self, pattern: regex.Pattern[str], *, timeout: float | None = None) -> Span | None:
        """Where in the original the first match in the folded text lies."""
        span = first_match(pattern, self.text, timeout=timeout)
        return span and {"start": self.starts[span["start"]], "end": self.ends[span["end"] - 1]}
