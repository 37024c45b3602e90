"""Divide text into pieces that a small model reads well. Lengths are in characters."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    opening: int = 260
    window: int = 1000
    overlap: int = 100
    request: int = 600  # a longer request, or response, loses its middle
    response: int = 50_000


SIZES = Sizes()
CUT_MARK = " [...] "

_SENTENCE_END = re.compile(r"""[.!?]["')]? """)


def tidy(text: str) -> str:
    """The tokenizer reads any run of white space as one space, so padding must not fill a window."""
    return " ".join(text.split())


def opening(text: str, size: int = SIZES.opening) -> str:
    """The start of a text, up to the end of a sentence where one is near, else of a word."""
    if len(text) <= size:
        return text
    ends = [match.end() - 1 for match in _SENTENCE_END.finditer(text, size // 3, size + 1)]
    space = text.rfind(" ", size // 3, size + 1)
    return text[: ends[-1] if ends else space if space > 0 else size]


def after_hedge(text: str) -> list[str]:
    """Where an answer may stand in a text that opens by declining: in what follows the first sentence.

    A text as short as an opening is also read whole, since one sentence may both decline and answer.
    """
    end = _SENTENCE_END.search(text, 0, SIZES.opening)
    if not end:
        return windows(text)
    return windows(text[end.end() :]) + ([text] if len(text) <= SIZES.opening else [])


def windows(text: str) -> list[str]:
    """Pieces that cover the text. They overlap, so that a short phrase is whole in one of them."""
    pieces = [opening(text, SIZES.window)]
    while len(pieces[-1]) < len(text):
        start = len(pieces[-1]) - SIZES.overlap
        text = text[max(text.find(" ", start, start + SIZES.overlap // 2) + 1, start) :]
        pieces.append(opening(text, SIZES.window))
    return pieces


def shorten(text: str, size: int) -> str:
    """Keep both ends of a text that is too long, and mark the gap."""
    if len(text) <= size:
        return text
    half = (size - len(CUT_MARK)) // 2
    return text[:half] + CUT_MARK + text[-half:]
