"""Laying out a result as plain text, HTML or Markdown. Every cell and note is escaped."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from html import escape
from numbers import Integral, Real

import pandas as pd
from tabulate import tabulate

from studies.text import markdown_literal, one_line, printable

Tables = Mapping[str, pd.DataFrame]

WIDTH = 100  # of a printed line
_CELL_WIDTH = 400
_TERMINAL_CELL_WIDTH = 60
_LONGEST_ESTIMATE = len("-0.000 (-0.000 to -0.000)")


def number(value: float, whole: bool = False) -> str:
    """Three decimals, and more where those would pass a small value off as 0. A `whole` one is a count."""
    if math.isnan(value):
        return "undefined"
    value = round(value, 12) + 0.0  # rounding noise, and the sign of zero
    if 0 < abs(value) < 0.0005:
        return f"{value:.1e}"
    return f"{value:,.0f}" if whole or abs(value) >= 1000 else f"{value:.3f}"


def interval(low: float, high: float, whole: bool = False) -> str:
    return "" if pd.isna(low) or pd.isna(high) else f"{number(low, whole)} to {number(high, whole)}"


def cell(value: object, width: int = _CELL_WIDTH) -> str:
    if value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{int(value):,}" if isinstance(value, Integral) else f"{float(value):.4g}"
    return one_line(value, width)


def text(title: str, notes: Sequence[str], tables: Tables, footnotes: Sequence[str]) -> str:
    def wrapped(lines: Sequence[str]) -> str:
        return "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="  ") for line in lines)

    bodies = [
        f"{caption}\n{_grid(table, 'simple', str, _TERMINAL_CELL_WIDTH)}".lstrip("\n")
        for caption, table in tables.items()
    ]
    return printable("\n\n".join(filter(None, [wrapped([title, *notes]), *bodies, wrapped(footnotes)])))


def fitted(table: pd.DataFrame, width: int) -> list[str]:
    """The lines of a table within a width. Long text is cut first, and then the last columns go."""
    for columns in range(len(table.columns), 0, -1):
        for cell_width in (_TERMINAL_CELL_WIDTH, 40, 30, _LONGEST_ESTIMATE):
            lines = _grid(table.iloc[:, :columns], "simple", str, cell_width).splitlines()
            if max(map(len, lines)) <= width:
                return lines
    return []


def html(title: str, notes: Sequence[str], tables: Tables, footnotes: Sequence[str]) -> str:
    def lines(some: Sequence[str]) -> str:
        return "<br>".join(map(html_text, some))

    bodies = "".join(
        (f"<p><em>{lines([caption])}</em></p>" if caption else "") + html_grid(table)
        for caption, table in tables.items()
    )
    return html_block(
        f"<p><strong>{lines([title])}</strong><br>{lines(notes)}</p>"
        f"{bodies}<p><small>{lines(footnotes)}</small></p>"
    )


def html_text(text: str) -> str:
    return escape(printable(text))


def html_grid(table: pd.DataFrame) -> str:
    return _grid(table, "unsafehtml", escape)


def html_block(inner: str) -> str:
    # The classes stop a notebook from reading dollar signs as mathematics.
    return f'<div class="result tex2jax_ignore mathjax_ignore">{inner}</div>'


def markdown(title: str, notes: Sequence[str], tables: Tables, footnotes: Sequence[str]) -> str:
    parts = [f"**{markdown_literal(title)}**", *map(markdown_literal, notes)]
    for caption, table in tables.items():
        parts += [markdown_literal(caption), _grid(table, "pipe", markdown_literal)]
    return "\n\n".join(filter(None, [*parts, *map(markdown_literal, footnotes)])) + "\n"


def cells(table: pd.DataFrame, width: int = _CELL_WIDTH) -> tuple[list[list[str]], list[str]]:
    """The rows as text, and the side on which each column is aligned."""
    rows = [[cell(value, width) for value in row] for row in table.itertuples(index=False)]
    return rows, ["right" if all(map(is_numeric, column)) else "left" for column in zip(*rows, strict=True)]


def _grid(table: pd.DataFrame, layout: str, literal: Callable[[str], str], width: int = _CELL_WIDTH) -> str:
    rows, sides = cells(table, width)
    return tabulate(
        [[literal(value) for value in row] for row in rows],
        [literal(cell(name, width)) for name in table.columns],
        tablefmt=layout,
        disable_numparse=True,
        colalign=sides or None,
    )


def is_numeric(shown: str) -> bool:
    return shown == "undefined" or not shown.replace(" to ", "").strip("0123456789.,-+%e")
