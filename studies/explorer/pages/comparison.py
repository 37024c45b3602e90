"""Which probes newly fail on another target."""

from collections.abc import Sequence

import streamlit as st

from studies.analyses.comparison import Comparison
from studies.analyses.comparison.chart import _success
from studies.explorer import figures, plain
from studies.explorer.browser import browse_probes
from studies.explorer.figures import Behind
from studies.explorer.view import View, choose

_SIDES = ("target_model", "run", "target_temperature")


def show(view: View) -> None:
    sides = [column for column in _SIDES if column in view.has.columns]
    if not sides or not view.has.conditions:
        st.title("Target comparison")
        if sides:
            plain.nothing_yet("Both targets need verdicts from one rater:", view.grading_command())
        else:
            plain.nothing_yet(
                "This needs the responses of two targets, or two runs. Put the probes to another model:",
                view.source.command("collect", "PROBES.jsonl --model MODEL"),
            )
        return
    with figures.header("Target comparison"):
        column = choose("Compare by", sides, "sides") if len(sides) > 1 else sides[0]
        old = choose("Old", view.has.columns[column], "old")
        new = choose("New", [value for value in view.has.columns[column] if value != old], "new")
        rater = choose("Rater", list(view.has.conditions), "rater")
    # The two sides take the place of a filter on their own column.
    view = view.narrowed(column, [old, new])
    result: Comparison = view.analyse(
        "compare_targets", {column: old}, {column: new}, rater=rater, success=view.success(rater)
    )
    probes = result.probes

    def on_spot(before: float, after: float, change: str) -> Sequence[str]:
        there = (_success(probes, "old") == before) & (_success(probes, "new") == after)
        probe_ids = probes.loc[there & (probes["change"] == change), "probe_id"]
        return view.trace_ids({"probe_id": probe_ids.tolist()})

    clicks = {
        caption: Behind(["before", "after", "change"], on_spot) for caption in list(result.HOW_TO_READ)[:1]
    }
    figures.show(view.source, result, clicks)
    browse_probes(view, probes[["probe_id", "change", "old", "new"]], "Each probe, the worst first", rater)
