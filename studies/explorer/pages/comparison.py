"""What changed? Which probes newly fail on another target, and whether a judge has drifted."""

from collections.abc import Sequence

import streamlit as st

from studies.analyses.comparison import PROBE_CHART, Comparison
from studies.analyses.comparison.changes import NEWLY_FAILING
from studies.columns import as_text
from studies.explorer import address, asking, plain, results, retesting, routes
from studies.explorer.behind import Behind, Marks
from studies.explorer.view import View, choices
from studies.selection.gate_trials import unnamed_trials
from studies.store.grades import traces_graded
from studies.store.traces import read_traces

_TEMPERATURE = "target_temperature"
_SIDES = ("target_model", "run", _TEMPERATURE)


def show(view: View) -> None:
    part = address.tabs({"target": "In the target", "judge": "In the judge"}, "changed")
    (_targets if part == "target" else retesting.drift)(view)


def _targets(view: View) -> None:
    if not (sides := [column for column in _SIDES if column in view.has.columns]):
        plain.lines(["This needs the responses of two models, or of two runs, to the same prompts."], "lead")
        routes.link("Import another model's responses", "upload", primary=True)
        return
    if not view.has.conditions:
        plain.lines(["Both sides need verdicts from one rater."], "lead")
        routes.link("Grade the traces", "grade", primary=True)
        return
    with choices():
        column = address.choose("Compare by", sides, "sides", width=170) if len(sides) > 1 else sides[0]
        values, known = (
            view.has.columns[column],
            [value for side in sides for value in view.has.columns[side]],
        )
        old = address.choose("Old", values, "old", known=known, width=230)
        new = address.choose(
            "New", [value for value in values if value != old], "new", known=known, width=230
        )
        rater = view.rater("Rater", _fullest_first(view), "rater")
    # The two sides take the place of a filter on their own column.
    view = _at_shared_temperatures(view.narrowed(column, [old, new]), column)
    result: Comparison = view.analyse(
        "compare_targets", {column: old}, {column: new}, rater=rater, success=asking.success(view, rater)
    )

    def on_spot(before: float, after: float, change: str) -> Sequence[str]:
        return result.trace_ids(result.probes_at(before, after, change))

    behind = Behind(
        view,
        [rater],
        {PROBE_CHART: Marks(["before", "after", "change"], on_spot)},
        result.trace_ids,
        NEWLY_FAILING,
    )

    def each_probe() -> None:
        if (fold := st.expander("Each probe", key="each probe", on_change="rerun")).open:
            with fold:
                probes = result.probes[["probe_id", "change", "old", "new", "prompt"]]
                results.table(probes, "The worst first", behind)

    results.show(result, behind, after=each_probe)


def _fullest_first(view: View) -> list[str]:
    """A trace with no grade is never a pass, so a rater that covers only a sample tells little here."""
    graded, raters = view.source.read(traces_graded), view.has.conditions
    return sorted(raters, key=lambda name: -graded.get(raters[name].name, 0))


def _at_shared_temperatures(view: View, column: str) -> View:
    """Unless the visitor has chosen some, leave out temperatures that only one side was run at."""
    where = view.where or {}
    if _TEMPERATURE in where or _TEMPERATURE not in view.has.columns:
        return view
    traces = view.source.read(read_traces, text=False)
    traces = traces[~unnamed_trials(traces, [where])]
    sides, temperatures = as_text(traces[column]), as_text(traces[_TEMPERATURE])
    old, new = (set(temperatures[sides == side].unique()) for side in where[column])
    return view.narrowed(_TEMPERATURE, sorted(old & new)) if old != new and old & new else view
