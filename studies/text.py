"""Text from traces and files is hostile. These keep it plain wherever it is shown or stored."""

import itertools
import re
from collections.abc import Iterable, Iterator

TO_THE_MINUTE = "%Y-%m-%d %H:%M"

# Terminal codes, the marks that reverse the direction of text, and what UTF-8 or XML cannot hold.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~$&!#:@]")


def printable(text: object) -> str:
    """Spell out what a terminal would obey. Newlines and tabs stay."""
    return _CONTROL.sub(lambda found: found.group().encode("unicode_escape").decode(), str(text))


def one_line(text: object, width: int = 80) -> str:
    """Fit text in a table's cell; an ellipsis marks a cut."""
    line = " ".join(printable(text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def markdown_literal(text: object) -> str:
    """Text that Markdown shows as typed, on one line, with no link, image or HTML."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(printable(text).split()))


def storable(text: str) -> str:
    """Replace half of a surrogate pair, which JSON can spell and UTF-8 cannot."""
    if text.isascii() or not undecoded(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def count(number: float, noun: str, plural: str | None = None) -> str:
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"


def tallied(statuses: Iterable[tuple[object, float]]) -> str:
    """As in "3 cut off, 1 empty"."""
    return ", ".join(f"{number:,} {str(status).replace('_', ' ')}" for status, number in statuses)


def numbered(name: str) -> Iterator[str]:
    """The names to try in turn: the name itself, "name-2", "name-3" and so on."""
    return itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))


def dollars(cost: float | None) -> str:
    """Cents, and two digits where cents would hide a small cost."""
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 0.1 or cost == 0 else f"${cost:.2g}" if cost >= 0.0001 else "< $0.0001"


def undecoded(text: str) -> bool:
    """Whether it holds a stray byte, or half a surrogate pair."""
    try:
        text.encode()  # several times quicker than a search
    except UnicodeError:
        return True
    return False
