"""Which probes newly fail on another target."""

from collections.abc import Sequence

import streamlit as st

from studies.analyses.comparison import PROBE_CHART, Comparison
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

    def on_spot(before: float, after: float, change: str) -> Sequence[str]:
        return view.trace_ids({"probe_id": result.probes_at(before, after, change)})

    figures.show(view.source, result, {PROBE_CHART: Behind(["before", "after", "change"], on_spot)})
    probes = result.probes[["probe_id", "change", "old", "new"]]
    browse_probes(view, probes, "Each probe, the worst first", rater)
