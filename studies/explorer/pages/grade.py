"""From traces to grades: draw a sample, choose judges, see the cost, and run."""

from functools import partial
from itertools import chain, count
from typing import Any

import streamlit as st

from graders.judge import Judge
from studies.explorer import address, judge_form, plain, routes, spending
from studies.explorer.catalogue import Catalogue, catalogue
from studies.explorer.judge_form import field
from studies.explorer.source import Source
from studies.explorer.view import choices
from studies.store.fits import read_recipe
from studies.store.samples import ALL

_USUAL_SIZE = 300
_TEMPERATURES = [0.0, 0.3, 0.5, 0.7, 1.0, None]


def show(source: Source) -> None:
    st.title("Grade", anchor=False)
    plain.news()
    if spending.follow(source):
        return
    has = source.read(catalogue)
    if not has.traces:
        plain.lines(["There are no traces to grade yet."], "lead")
        routes.link("Import a file", "upload", primary=True)
        return
    if source.runner.job and has.raters:
        routes.link("See what the study found", "overview", primary=True)
    with st.container(width=900):
        plain.heading("1. Which traces?")
        sample = _sample(source, has)
        plain.heading("2. Which judges?")
        graders, draws = judge_form.graders(source), _draws(source)
        plain.heading("3. What it costs")
        if not graders:
            plain.lines(["Choose a judge and name its model, and the cost appears here."], "lead")
            return
        call = partial(source.study.grade, graders, sample=sample, progress=False, **draws)
        names = ", ".join(grader.name for grader in graders)
        if (forecast := call(dry_run=True)).left:
            spending.offer(source, f"Grading with {names}", call, forecast)
        else:
            plain.lines([f"These traces already have all those grades from {names}."], "lead")
            unknown = [
                each
                for each in graders
                if isinstance(each, Judge) and not read_recipe(source.store, each.name)
            ]
            if unknown and st.button("Store their rubrics, so that they can be downloaded", type="primary"):
                call(max_calls=0)
                plain.done("The rubrics are stored. No model was called.")


def _sample(source: Source, has: Catalogue) -> str:
    def named(sample: str) -> str:
        return f"All {has.traces:,} traces" if sample == ALL else f'The sample "{sample}"'

    with choices():
        offered = sorted(has.samples, key=lambda name: name in has.audits)
        looks: dict[str, Any] = {"format_func": named, "label_visibility": "collapsed", "width": 280}
        sample = address.choose("Traces to grade", offered, "to_grade", **looks)
        with st.popover("Draw a random sample"), st.form("sample", border=False):
            plain.lines(["A sample costs less, and its estimates still speak for all the traces."])
            size = st.number_input("How many traces?", 1, has.traces, min(_USUAL_SIZE, has.traces))
            by = st.multiselect("Take equally from each", list(has.columns), placeholder="Optional")
            numbered = (f"sample-{number}" for number in count(len(has.samples)))
            free = next(name for name in chain(["main"], numbered) if name not in has.samples)
            name = st.text_input("Name", free)
            if st.form_submit_button("Draw", type="primary"):
                with plain.problems_shown():
                    drawn = source.study.sample(size, by=by, name=name.strip())
                    address.put({"to_grade": drawn.name})
                    plain.done(drawn)
    return sample


def _draws(source: Source) -> dict[str, Any]:
    repeating = "repeats" in st.query_params
    with st.expander("Ask more than once, to test consistency", expanded=repeating):
        with choices():
            repeats = address.number("Repeats", 1, 100, 1, "repeats")
            looks = {"options": _TEMPERATURES, "format_func": _temperature, "width": 380}
            usual = [0.0, 1.0] if repeating else [0.0]
            temperatures = field(source, st.multiselect, "Temperatures", f"heat {repeating}", usual, **looks)
        retry = field(source, st.checkbox, "Ask again where a reply could not be used", "retry", False)
    return {"repeats": repeats, "temperatures": temperatures or [0.0], "retry": retry}


def _temperature(value: float | None) -> str:
    return "the provider's default" if value is None else f"{value:g}"
