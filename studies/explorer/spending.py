"""Any call that costs money: its forecast, a cap, starting it, and following it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from studies.explorer import plain
from studies.explorer.jobs import Job
from studies.explorer.source import Source
from studies.explorer.view import choices
from studies.explorer.visitor import identify, leave_unless_owner
from studies.runs.report import RunReport
from studies.text import count, dollars

_SECONDS_BETWEEN_LOOKS = 1
_ROOM = 1.5  # the suggested cap, as a multiple of the forecast


def offer(source: Source, title: str, call: Callable[..., Any], forecast: RunReport) -> None:
    """Show what `call` would cost, and a button that starts it. It takes `max_cost` and `max_calls`."""
    cost = (
        "Its price is not known." if forecast.cost is None else f"That costs about {dollars(forecast.cost)}."
    )
    calls = f", in {count(forecast.calls, 'call')} to a model. {cost}" if forecast.calls else ", at no cost."
    plain.lines([f"{count(forecast.left, forecast.noun)} to make{calls}"], "forecast")
    plain.notes(forecast.notes)
    with choices():
        cap = _cap(forecast)
        if st.button("Start", type="primary", icon=":material/play_arrow:", disabled=source.runner.busy):
            _start(source, title, partial(call, **cap))


def follow(source: Source) -> bool:
    """Show the study's latest run, whoever started it, and say whether it is still under way."""
    if (job := source.runner.job) is None:
        return False
    under_way = not job.ended.is_set()
    with st.container(border=True, key="run", width=900):
        (_under_way if under_way else _ended)(source, job)
    return under_way


def _cap(forecast: RunReport) -> dict[str, Any]:
    if not forecast.calls:
        return {}
    if forecast.cost is None:
        label = "Stop after so many calls"
        return {"max_calls": st.number_input(label, 1, None, int(_ROOM * forecast.calls) + 1, width=220)}
    suggested = round(_ROOM * forecast.cost + 0.01, 2)
    return {
        "max_cost": st.number_input("Stop at this cost, in dollars", 0.01, None, suggested, 1.0, width=220)
    }


def _start(source: Source, title: str, call: Callable[[], Any]) -> None:
    identify(source, needs="owner")
    source.runner.start(title, call)
    source.runner.form = dict(st.session_state.get("form", source.runner.form))
    st.rerun()


@st.fragment(run_every=_SECONDS_BETWEEN_LOOKS)
def _under_way(source: Source, job: Job) -> None:
    leave_unless_owner(source)
    if job.ended.is_set():
        st.rerun()
    watch = job.watch
    facts = [f"{watch.done:,} of {watch.total:,} done" if watch.total else "Getting ready"]
    facts += [f"{watch.failed:,} failed"] * bool(watch.failed)
    facts += [f"{dollars(watch.pace.cost)} spent"] * bool(watch.pace.cost)
    plain.heading(job.title, "It goes on if you close this tab.")
    st.progress(min(watch.done / max(watch.total, 1), 1.0))
    plain.lines([", ".join(facts)], "lead")
    plain.notes([watch.told])
    if st.button("Stopping…" if watch.stopping else "Stop", disabled=watch.stopping):
        watch.stop()


def _ended(source: Source, job: Job) -> None:
    report, pace = getattr(job.outcome, "run", job.outcome), job.watch.pace
    unfinished = bool(job.error or pace.stop_reason or report.left)
    told = f"{job.title}: {'not finished' if unfinished else 'finished'}."
    if report:
        told += f" {report._headline}." + f" {report.left:,} still to make." * bool(report.left)
    with st.container(horizontal=True, vertical_alignment="center"):
        plain.lines([told], "held")
        again = ", up to the same cap again" * bool(pace.max_cost or pace.max_calls)
        if unfinished and st.button(f"Resume{again}", type="primary"):
            _start(source, job.title, job.call)
        if st.button("Dismiss", type="tertiary") and source.runner.job is job:
            source.runner.job = None
            st.rerun()
    if job.error:
        plain.problem(job.error)
        return
    if pace.stop_reason:
        plain.lines([f"It ended early, since {pace.stop_reason}. All that had arrived is stored."], "caveat")
    plain.lines(report._failures, "caveat")
    plain.notes(report.notes)
