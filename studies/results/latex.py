"""A result's tables for a paper: booktabs, with each estimate and its interval in one cell."""

from collections.abc import Iterable, Sequence

import pandas as pd

from studies.results import tables
from studies.results.layout import INTERVAL
from studies.text import one_line

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\\": r"\textbackslash{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"≥": r"$\geq$", "≤": r"$\leq$", "→": r"$\to$", "×": r"$\times$", "±": r"$\pm$"}
)
# So that the file also compiles in a document that does not load booktabs.
_PLAIN_RULES = "".join(rf"\providecommand{{\{side}rule}}{{\hline}}" for side in ("top", "mid", "bottom"))


def latex(title: str, notes: Sequence[str], shown: tables.Tables, footnotes: Sequence[str]) -> str:
    """A float for each table. The first has the finding in its caption, and the other notes below it."""
    finding, *others = notes
    floats = []
    for number, (caption, table) in enumerate(shown.items() or [("", pd.DataFrame())]):
        heading = ": ".join(filter(None, [title, caption])) + "."
        below = [*(others if number == 0 else ()), *(footnotes if number == len(shown) - 1 else ())]
        lines = [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{_literal(f'{heading} {finding}' if number == 0 else heading)}}}",
            *_tabular(_with_intervals_joined(table)),
        ]
        if below:
            lines.append(rf"\par\smallskip{{\footnotesize\raggedright {_literal(' '.join(below))}\par}}")
        floats.append("\n".join([*lines, r"\end{table}"]))
    return "\n\n".join([f"% Needs \\usepackage{{booktabs}} for its rules.\n{_PLAIN_RULES}", *floats]) + "\n"


def _with_intervals_joined(table: pd.DataFrame) -> pd.DataFrame:
    """An interval stands in the column after its estimate."""
    if INTERVAL not in table.columns[1:]:
        return table
    name = table.columns[list(table.columns).index(INTERVAL) - 1]
    pairs = zip(table[name].map(tables.cell), table[INTERVAL], strict=True)
    joined = table.assign(**{name: [f"{value} ({ends})" if ends else value for value, ends in pairs]})
    return joined.drop(columns=INTERVAL).rename(columns={name: f"{name} ({INTERVAL})"})


def _tabular(table: pd.DataFrame) -> list[str]:
    if table.empty:
        return []
    rows, sides = tables.cells(table)
    return [
        rf"\begin{{tabular}}{{{''.join(side[0] for side in sides)}}}",
        *(r"\toprule", _row(map(tables.cell, table.columns)), r"\midrule"),
        *map(_row, rows),
        *(r"\bottomrule", r"\end{tabular}"),
    ]


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(_literal, cells)) + r" \\"


def _literal(line: str) -> str:
    return one_line(line, len(line) * 6).translate(_ESCAPES)
