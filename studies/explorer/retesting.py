"""Tests that call a study's judges again: whether wording moves them, and whether they have drifted."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from graders.grader import Grader
from graders.saved.loaded import check_address
from graders.saved.recipes import Recipe
from studies.explorer import address, asking, plain, results, routes, spending
from studies.explorer.behind import Behind
from studies.explorer.view import View, choices
from studies.protocols.drift.result import Drift
from studies.runs.report import RunReport
from studies.selection.blueprints import part_of
from studies.selection.ratings import load_ratings
from studies.store import Store
from studies.store.drift import read_checks
from studies.store.raters import GRADERS
from studies.text import TO_THE_MINUTE

_USUAL_SIZE = 100


def wording(view: View) -> None:
    if not (names := _callable(view)):
        return
    about = "Responses are reworded in ways that keep what they give away, and graded again."
    with choices():
        name = view.rater("Judge", names, "stressed")
        size = address.number("How many traces?", 1, 10**6, min(_USUAL_SIZE, view.has.traces), "stress_n")
    scope = {"n": size, "sample": view.sample, "where": view.where, "by": view.by, "progress": False}
    success = asking.success(view, name)
    call = partial(view.source.study.stress, _graders(view.source.store, name), success=success, **scope)
    if spending.follow(view.source):
        return
    if (forecast := _forecast(call)).left:
        plain.lines([about], "lead")
        spending.offer(view.source, f"Stress test of {name}", call, forecast)
    else:
        result: Any = call(max_calls=0)
        results.show(result, Behind(view, [], traces=result.changes["trace_id"].unique().tolist, also=[name]))


def drift(view: View) -> None:
    if not _callable(view):
        return
    if not asking.has_truth(view):
        plain.lines(["A judge is watched on traces that people have labelled."], "lead")
        routes.link("Check a judge against people", "accuracy", primary=True)
        return
    source = view.source
    with choices():
        judge = view.rater("Judge", view.has.of_kind(*GRADERS), "judge")
        truth = view.rater("Checked against", view.has.references(judge), "truth")
    view.say_unfiltered("every check is on the same labelled traces")
    _graders(source.store, judge)  # which refuses an address that must not get a key
    meaning: dict[str, Any] = {
        "success": asking.success(view, judge),
        "reference_success": asking.success(view, truth),
    }
    if spending.follow(source):
        return
    checks = source.read(_checks, judge)
    if isinstance(last := source.runner.job and source.runner.job.outcome, Drift) and last.rater == judge:
        results.show(last, Behind(view, [judge, truth]))
    elif len(checks):
        plain.heading("Earlier checks")
        plain.table(checks[::-1])
    plain.heading(
        "Check it now", "The same labelled traces are graded afresh. The first check sets the baseline."
    )
    reset = len(checks) > 0 and st.checkbox("Accept any change, and take this check as the new baseline")
    call = partial(source.study.check_drift, judge, reference=truth, reset=reset, progress=False, **meaning)
    spending.offer(source, f"Checking {judge} for drift", call, _forecast(call))


def _checks(store: Store, judge: str) -> pd.DataFrame:
    ratings = load_ratings(store, judge)
    checks = read_checks(store, (ratings.rater.name, ratings.temperature))
    return checks.assign(checked_at=checks["checked_at"].dt.strftime(f"{TO_THE_MINUTE} UTC"))


def _forecast(call: Callable[..., Any]) -> RunReport:
    forecast: RunReport = call(dry_run=True)
    return forecast


def _callable(view: View) -> list[str]:
    names = [name for name, rater in view.has.raters.items() if rater.kind in GRADERS]
    if not names:
        plain.lines(["This needs a judge that the study can call again."], "lead")
        routes.link("Grade the traces", "grade", primary=True)
    return names


def _graders(store: Store, name: str) -> list[Grader]:
    graders = [part.build() for part in [part_of(store, name)] if isinstance(part, Recipe)]
    for grader in graders:
        check_address(grader)  # its recipe may have come with someone else's study
    return graders
