"""What a result says first: its finding, one small table, the caveats that matter, and the next step."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from studies.caveats import Caveat
from studies.results import tables
from studies.results.steps import Step
from studies.results.tables import WIDTH, html_text
from studies.results.wording import Concern
from studies.text import count, one_line, printable

MOST_WORDS = 80
MOST_LINES = 35
MOST_ROWS = 10
_LONGEST_CAVEAT = 4 * WIDTH - 40
_LONGEST_CALL = 6  # lines


def finding_of(conclusion: str | Iterable[str], caveats: Sequence[Caveat]) -> str:
    """The conclusion's first sentence, every caveat that voids it, and its other sentences while they fit."""
    first, *rest = filter(None, [conclusion] if isinstance(conclusion, str) else conclusion)
    voids = list(dict.fromkeys(caveat.voids for caveat in caveats if caveat.voids))
    while len(words := printable(" ".join([first, *rest, *voids])).split()) > MOST_WORDS and rest:
        rest.pop()
    if len(words) > MOST_WORDS:  # names of many words; what voids the result must not be what is cut
        kept = " ".join(voids).split()[: MOST_WORDS // 2]
        words = [*words[: MOST_WORDS - len(kept) - 1], "…", *kept]
    return " ".join(words)


@dataclass(frozen=True, eq=False)
class Brief:
    """`table` is ready to print, and may be longer than the rows that are shown."""

    title: str
    finding: str
    table: pd.DataFrame
    caveats: Sequence[Caveat]
    next_step: Step | None
    concern: Concern

    @property
    def warnings(self) -> list[str]:
        """The caveats that say more than the finding does."""
        return [caveat for caveat in self.caveats if caveat not in self.finding]

    def text(self, command: Sequence[str] | None = None) -> str:
        """At most MOST_LINES of WIDTH. A terminal gives the next step's `command`, to stand for its call."""
        head = [one_line(self.title, WIDTH), *_wrapped(self.finding), ""]
        if len(self.table):
            head += [*tables.fitted(self.table.head(MOST_ROWS), WIDTH), *self._rows_left_out(), ""]
        step = self._step_lines(command)
        room = MOST_LINES - len(head) - len(step) - 1
        shown: list[str] = []
        left = self.warnings
        while left and len(lines := _wrapped(f"! {one_line(left[0], _LONGEST_CAVEAT)}", "  ")) <= room:
            shown, room, left = [*shown, *lines], room - len(lines), left[1:]
        rest = f"{count(len(left), 'more caveat')}, every table" if left else "Every table"
        details = ".details()" if command is None else "--details"
        return "\n".join([*head, *shown, *step, f"{rest} and the method: {details}"])

    def html(self) -> str:
        parts = [f"<p><strong>{html_text(self.title)}</strong><br>{html_text(self.finding)}</p>"]
        if len(self.table):
            parts += [tables.html_grid(self.table.head(MOST_ROWS)), *map(html_text, self._rows_left_out())]
        parts += [f"<p>⚠ {html_text(caveat)}</p>" for caveat in self.warnings]
        if step := self.next_step:
            call = f" <code>{html_text(' '.join(step.python()))}</code>" if step.method else ""
            parts.append(f"<p>Next: {html_text(step.why)}{call}</p>")
        parts.append("<p><small>Every table and the method: <code>.details()</code></small></p>")
        return tables.html_block("".join(parts))

    def _rows_left_out(self) -> list[str]:
        left = len(self.table) - MOST_ROWS
        return [f"… and {count(left, 'more row')}"] if left > 0 else []

    def _step_lines(self, command: Sequence[str] | None) -> list[str]:
        if self.next_step is None:
            return []
        lines: list[str] = []
        for part in map(printable, self.next_step.python() if command is None else command):
            if lines and len(lines[-1]) + len(part) + 3 <= WIDTH:
                lines[-1] += f" {part}"
            else:
                lines.append(" " * (4 if lines else 2) + part)
        if command is not None:
            lines = [f"{line} \\" for line in lines[:-1]] + lines[-1:]
        # Half a call would not run, so one that is too long is left out.
        call = lines if len(lines) <= _LONGEST_CALL else []
        return [*_wrapped(f"Next: {one_line(self.next_step.why, 2 * WIDTH - 30)}", "  "), *call]


class Details(str):
    """Text that shows itself as it prints, and as tables in a notebook."""

    html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False)
