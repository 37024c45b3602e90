"""Home: what the study found, worst news first, and what to do next."""

import streamlit as st

from studies.explorer import next_steps, plain, queue_status, results, routes, spending
from studies.explorer.behind import Behind
from studies.explorer.catalogue import catalogue
from studies.explorer.jobs import Job
from studies.explorer.pages import upload
from studies.explorer.source import Source
from studies.explorer.view import View, filter_keys, header
from studies.explorer.visitor import SIGN_IN_OFF, ignores_invitations
from studies.report.findings import usual_answers
from studies.results.result import Result

_PATIENCE_SECONDS = 1.0
_EARLIER = "The study has changed. Its findings are being worked out anew…"
_WHOLE_STUDY = "These findings are about the whole study. Your filters apply on the other pages."


def show(source: Source) -> None:
    view = View(source, source.read(catalogue))
    top = st.container()
    plain.news()
    plain.lines([SIGN_IN_OFF] * ignores_invitations(source), "caveat")
    if not view.has.traces:
        top.title("Start a study", anchor=False)
        upload.form(source)
        return
    job = _renewed(source)
    waiting, (state, known) = not job.ended.is_set(), source.findings.known
    new = list(source.findings.arrived) if waiting else known
    with top:
        header(source, "What the study found", None if waiting else state)
    running = spending.follow(source)
    if job.error:
        plain.problem(job.error)
        return
    answers = {question.why: (question, result) for question, result in [*known, *new]}.values()
    overview = next((result for question, result in new if question.method == "overview"), None)
    findings = [(question, result) for question, result in answers if question.method != "overview"]
    if waiting:
        _await(source, job, len(new), _EARLIER if known else "Working out the findings…")
    elif overview is not None:
        _standing(view, overview, running)
    plain.lines([_WHOLE_STUDY] * bool(filter_keys() - {"by"}))
    for question, result in sorted(findings, key=lambda answer: -answer[1]._brief.concern):
        is_old = all(result is not each for _, each in new)
        with st.container(horizontal=True, vertical_alignment="center"):
            results.finding(result, question.why + " (before the latest change)" * is_old)
            next_steps.link(view.has, question, "See why", unfiltered=True)
    results.gloss(*(result for _, result in findings))
    if overview is not None and not waiting:
        fold = st.expander("What the study holds", key="holdings", on_change="rerun")
        if fold.open:
            with fold:
                results.everything(overview, Behind(view, []))
    results.open_asked(Behind(view, []))


def _renewed(source: Source) -> Job:
    """Six analyses of a large study take seconds, so the page does not wait long for them."""
    # While people label, the study never holds still: an answer that was waited for is shown as it is.
    job: Job | None = st.session_state.pop("awaited", None)
    if job is None:
        job = source.findings.renew(source.state, usual_answers(source.store, source.ask))
        job.ended.wait(_PATIENCE_SECONDS)
    return job


@st.fragment(run_every=_PATIENCE_SECONDS)
def _await(source: Source, job: Job, drawn: int, meanwhile: str) -> None:
    plain.lines([meanwhile], "caveat")
    if job.ended.is_set() or len(source.findings.arrived) > drawn:
        st.session_state["awaited"] = job
        st.rerun()


def _standing(view: View, overview: Result, running: bool) -> None:
    plain.lines([overview.finding], "lead")
    if not (running or queue_status.unfinished_audits(view.source)):
        with st.container(horizontal=True, vertical_alignment="center"):
            next_steps.offer(view.has, overview._brief.next_step)
            if view.has.raters and not view.has.of_kind("judge"):
                routes.link("Grade with a judge", "grade", primary=not overview._brief.next_step)
            if view.has.of_kind("settled"):
                routes.link("Choose a judge to ship", "ship")
