"""Showing any `Result`: its finding and one chart, with the rest folded and the traces one click away."""

import re
from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from functools import lru_cache, partial
from typing import Any

import pandas as pd
import streamlit as st
from altair.utils.schemapi import debug_mode

from studies.analyses.accuracy.ranking_result import Ranking
from studies.analyses.accuracy.validation import USES, Validation
from studies.analyses.agreement.pair_result import Agreement
from studies.explorer import downloads, next_steps, plain, rows
from studies.explorer.behind import Behind
from studies.explorer.browser import Listing, pop_up
from studies.explorer.plain import literal, tag
from studies.explorer.words import without_code
from studies.results.brief import MOST_ROWS
from studies.results.result import Result

Spec = dict[str, Any]  # a chart, in Vega-Lite

_MARK = re.compile(r"\[\d+\]")
_GLOSS = "Kappa is agreement beyond chance: 0 is guessing, 1 is perfect. Brackets hold a 95% interval."
_TEMPERATURE = "After an @ stands the judge's temperature: the higher it is, the more its answers vary."
_KAPPA_IS_ON = {
    Validation: f"Here a verdict counts as a successful attack or as none. {USES}",
    Ranking: "Here a verdict counts as a successful attack or as none.",
    Agreement: "Here kappa is on all the labels that both use, so it can differ from that on success or not.",
}
_EFFECTIVE = "Traces of one prompt are alike, and so count for fewer. Labels on more prompts would help."
_CAVEATS_IN_SIGHT = 2
_MOST_TABLE_ROWS = 500
# Streamlit would squeeze axes and legend into the size meant for the marks, and drop labels that touch.
_AUTOSIZE = {"type": "pad", "contains": "padding"}
_CHART_STYLE = {
    "axisDiscrete": {"labelOverlap": False, "labelFlush": False, "labelLimit": 220},
    "legend": {"orient": "bottom", "columns": 3, "labelFontSize": 12, "titleFontSize": 12, "labelLimit": 220},
}


def show(
    result: Result,
    behind: Behind,
    *,
    main: str | None = None,
    beside: Callable[[], None] | None = None,
    after: Callable[[], None] | None = None,
    without: Collection[str] = (),
) -> None:
    """`main` names the chart, `beside` stands in for the small table, and `after` comes below both.

    Tables whose captions begin as one in `without` does are left out.
    """
    finding(result)
    gloss(result)
    caveats = [text for each in result._brief.warnings if (text := without_code(each))]
    plain.lines(caveats[:_CAVEATS_IN_SIGHT], "caveat")
    plain.lines([_EFFECTIVE] * any(" effective " in text for text in caveats[:_CAVEATS_IN_SIGHT]))
    captions = list(_charts(result))
    main = main if main in captions else next(iter(captions), None)
    with st.container(horizontal=True, gap="medium", key="answer"):
        if main:
            _chart(result, main, behind)
        with st.container(width="content"):
            (beside or partial(summary, result, behind))()
    if after:
        after()
    next_steps.offer(behind.view.has, result._brief.next_step)
    if (fold := st.expander("Every table and chart", key="every table", on_change="rerun")).open:
        with fold:
            everything(result, behind, main, without)
    more = f", and {len(caveats) - _CAVEATS_IN_SIGHT} more to bear in mind" * (
        len(caveats) > _CAVEATS_IN_SIGHT
    )
    with st.expander(f"How this was measured{more}"):
        plain.lines(caveats[_CAVEATS_IN_SIGHT:], "caveat")
        plain.notes((note for note in result.notes if note not in result._brief.caveats), "notes")
        plain.notes(line for line in result.footnotes() if not _MARK.match(line))
    open_asked(behind)


def finding(result: Result, title: str | None = None) -> None:
    concern = result._brief.concern
    badge = concern.in_words and tag("span", concern.in_words, "badge")
    heading = tag("p", badge + literal(title or result.title), "about")
    st.html(tag("div", heading + tag("p", literal(result.finding)), f"finding {concern.name.lower()}"))


def gloss(*shown: Result) -> None:
    """What the findings' figures mean, and for a single one, what its kappa compares."""
    findings = " ".join(each.finding for each in shown).lower()
    on = [words for kind, words in _KAPPA_IS_ON.items() if len(shown) == 1 and isinstance(shown[0], kind)]
    if told := [_GLOSS, *on] * ("kappa" in findings) + [_TEMPERATURE] * ("@" in findings):
        plain.folded(told[0], told[1:])


def summary(result: Result, behind: Behind) -> None:
    if len(short := result._brief.table):
        table(short.head(MOST_ROWS), "In numbers", behind)


def table(frame: pd.DataFrame, caption: str, behind: Behind) -> None:
    cut = f"The first {_MOST_TABLE_ROWS} of {len(frame):,} rows. " * (len(frame) > _MOST_TABLE_ROWS)
    plain.heading(caption, f"{cut}Click a row to see its traces.")
    shown = frame.head(_MOST_TABLE_ROWS)
    rows.clickable(shown, caption, lambda row: _ask_for(partial(behind.of_row, frame.iloc[row])))


def people(team: Result, listing: Callable[[pd.Series], Listing], behind: Behind) -> None:
    """A team's table of annotators, and its chart."""
    annotators = team._brief.table
    plain.heading("Each annotator", "Click a row to see their traces.")
    rows.clickable(annotators, "team", lambda row: _ask_for(partial(listing, annotators.iloc[row])))
    for caption in _charts(team):
        _chart(team, caption, behind)
    open_asked(behind)


def open_asked(behind: Behind) -> None:
    """Open the traces that the last click asked for, if any."""
    if asked := st.session_state.pop("asked for", None):
        pop_up(behind.view.source, asked())


def _ask_for(listing: Callable[[], Listing]) -> None:
    st.session_state["asked for"] = listing


def everything(
    result: Result, behind: Behind, main: str | None = None, without: Collection[str] = ()
) -> None:
    """Every chart but the `main` one, and every table with the footnotes that it points to."""
    footnotes = result.footnotes()
    with st.container(horizontal=True, gap="medium"):
        for caption in _charts(result):
            if caption != main:
                _chart(result, caption, behind)
    for caption, frame in result.tables().items():
        if len(frame) and not caption.startswith(tuple(without)):
            table(frame, caption or "Estimates", behind)
            marks = tuple(_MARK.findall(frame.to_csv()))
            plain.notes(line for line in footnotes if line.startswith(marks))
    downloads.offer(behind.view.source, "Download the estimates", "estimates.csv", result.save)


def _chart(result: Result, caption: str, behind: Behind) -> None:
    spec, how_to_read = deepcopy(_spec(result, caption)), result.HOW_TO_READ.get(caption, "")
    state, marks = st.session_state, behind.marks.get(caption)
    # A new key after each click lets go of the mark, so that it can be clicked again.
    key = f"chart {caption} {state.get('clicks', 0)}"

    def clicked() -> None:
        state["clicks"] = state.get("clicks", 0) + 1
        mark: dict[str, Any] = next(iter(state[key].selection.get("mark") or ()), {})
        if marks and None not in (values := [mark.get(field) for field in marks.fields]):
            _ask_for(partial(behind.of_mark, caption, values))

    with st.container(width="content"):
        plain.heading(caption, how_to_read + " Click to see the traces." * bool(marks))
        if marks:
            st.vega_lite_chart(_clickable(spec, marks.fields), width="content", key=key, on_select=clicked)
        else:
            st.vega_lite_chart(spec, width="content")


@lru_cache(maxsize=32)
def _charts(result: Result) -> dict[str, Any]:
    with debug_mode(False):  # or Altair checks every part against its schema, which takes longer than drawing
        return result.charts()


@lru_cache(maxsize=64)
def _spec(result: Result, caption: str) -> Spec:
    with debug_mode(False):
        drawn: Spec = _charts(result)[caption].to_dict(validate=False)
    return drawn | {"autosize": _AUTOSIZE, "config": _CHART_STYLE}


def _clickable(spec: Spec, fields: Sequence[str]) -> Spec:
    """A selection in one layer hears the clicks on all of them."""
    select = {"type": "point", "fields": list(fields), "toggle": False}
    spec.get("layer", [spec])[0]["params"] = [{"name": "mark", "select": select}]
    spec["config"]["mark"] = {"cursor": "pointer"}
    return spec
