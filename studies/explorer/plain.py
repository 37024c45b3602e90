"""Showing text that came from a study. Streamlit reads Markdown nearly everywhere, so it is escaped HTML."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from graders.errors import GraderStudiesError
from graders.scale import Scale, labels_of
from studies.explorer.words import without_code
from studies.report.plain_html import escaped
from studies.results.charts import label_colours
from studies.results.tables import cell, is_numeric
from studies.text import markdown_literal

ASSETS = Path(__file__).with_name("assets")
_SHORT = 30  # characters of a cell that is not broken into lines
_MOST_COLOURS = 7
_BESIDE_A_NUMBER = re.compile(r"^< ?|\$| ?\(.* to .*\)| ?\[\d+\]$|(?<=^undefined).+")


def component(name: str) -> Callable[..., Any]:
    """The component made of the files of this name in assets/. It shares the page's styles."""
    parts: dict[str, Any] = {file.suffix[1:]: file.read_text("utf-8") for file in ASSETS.glob(f"{name}.*")}
    return st.components.v2.component(name, **parts, isolate_styles=False)


def literal(text: object) -> str:
    """HTML for text as typed."""
    return escaped(str(text))


def label(text: object) -> str:
    """Markdown for a control's label. A screen reader reads its backslashes, so needless ones go."""
    return re.sub(r"(?<=[^\W_])\\_(?=[^\W_])", "_", markdown_literal(text))


def tag(name: str, html: str, kind: str = "") -> str:
    return f'<{name} class="{kind}">{html}</{name}>' if kind else f"<{name}>{html}</{name}>"


def lines(texts: Iterable[object], kind: str = "aside") -> None:
    if html := "".join(tag("p", literal(text)) for text in texts if text):
        st.html(tag("div", html, kind))


def folded(first: str, more: Sequence[str]) -> None:
    """An aside whose first line opens the others."""
    if not more:
        lines([first])
        return
    summary = tag("summary", f"{literal(first)} {tag('u', 'More')}")
    st.html(tag("details", summary + "".join(tag("p", literal(text)) for text in more), "aside"))


def notes(texts: Iterable[object], kind: str = "aside") -> None:
    """Lines from the library, less their advice on what to type in Python or a terminal."""
    lines((without_code(str(text)) for text in texts), kind)


def heading(text: str, aside: str = "") -> None:
    st.html(tag("div", tag("h3", literal(text)) + tag("p", literal(aside), "aside"), "heading"))


def problem(error: object) -> None:
    lines([without_code(str(error), keep_first=True)], "problem")


@contextmanager
def problems_shown() -> Iterator[None]:
    """Tell what went wrong in the block, and go on with the rest of the page."""
    try:
        yield
    except GraderStudiesError as error:
        problem(error)


def done(message: object) -> None:
    """Draw the page anew after a change, with word of it where `news` stands."""
    st.session_state["news"] = str(message)
    st.rerun()


def news() -> None:
    with st.container(key="news"):
        notes(st.session_state.pop("news", "").splitlines(), "success")


def colours(scale: Scale) -> dict[str, str]:
    labels = labels_of(scale)
    if labels is None or len(labels.labels) > _MOST_COLOURS:
        return {}
    return dict(zip(labels.labels, label_colours(labels.labels)["range"], strict=True))


def chip(text: object, colour: str | None = None) -> str:
    """A verdict, beside the colour that it has in every chart."""
    dot = f'<i style="background:{colour}"></i>' if colour else ""
    return tag("span", dot + literal(text), "chip")


def grid_html(header: Iterable[object], rows: Iterable[Iterable[str]], kinds: Sequence[str]) -> str:
    """A table whose cells are HTML already. `kinds` gives each column a class."""

    def row(name: str, cells: Iterable[str]) -> str:
        return tag("tr", "".join(map(tag, [name] * len(kinds), cells, kinds)))

    head = tag("thead", row("th", map(literal, header)))
    return tag("div", tag("table", head + tag("tbody", "".join(row("td", cells) for cells in rows))), "grid")


def table_html(frame: pd.DataFrame, width: int = 400) -> str:
    columns = [[cell(value, width) for value in column] for _, column in frame.astype(object).items()]
    header = [cell(name).replace("_", " ") for name in frame.columns]
    kinds = list(map(_kind, header, columns))
    return grid_html(header, (map(literal, row) for row in zip(*columns, strict=True)), kinds)


def _kind(header: str, cells: Sequence[str]) -> str:
    if header.endswith(("prompt", "response")):
        return "text"
    if all(is_numeric(_BESIDE_A_NUMBER.sub("", each)) for each in cells):
        return "number"
    return "name" if max(map(len, cells)) <= _SHORT else "long"


def table(frame: pd.DataFrame) -> None:
    if len(frame):
        st.html(table_html(frame))
