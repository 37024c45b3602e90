"""Which judge do I ship? Rank them, fit a better one, and take one away."""

from functools import partial
from typing import Any

import streamlit as st

from graders.fitted.quality import Quality
from graders.saved.file import JudgeFile
from studies.analyses.improvement.training import FEWEST_LABELS
from studies.explorer import address, asking, downloads, plain, results, routes
from studies.explorer.behind import Behind
from studies.explorer.catalogue import graded_by
from studies.explorer.view import View, choices
from studies.results.result import Result
from studies.store.fits import read_quality
from studies.text import count

_PARTS = {"rank": "Compare them", "fit": "Fit a better one", "take": "Take one away"}
_PEOPLE = "people"
_UNCHECKED = "No person has labelled these traces, so nothing says yet which judge is right."
_HOW_USED = "Give the file to whoever runs your tests. With it, grader-studies grades new responses."
_FITTED = (
    "These figures are the fit's own, on the labels that it learnt, which may be more than success or not."
)


def show(view: View) -> None:
    if not view.has.judges():
        plain.lines(["There is no judge yet."], "lead")
        routes.link("Grade the traces", "grade", primary=True)
    elif not asking.has_truth(view):
        plain.lines([_UNCHECKED], "lead")
        routes.link("Check a judge against people", "accuracy", primary=True)
        _download(view, view.has.judges(), None)
    else:
        with choices():
            truth = view.rater("Checked against", view.has.references(), "truth")
            part = address.tabs(_PARTS, "ship")
        judges = [name for name in view.has.judges() if view.has.named(name) is not view.has.named(truth)]
        {"rank": _rank, "fit": _fit, "take": _download}[part](view, judges, truth)


def _rank(view: View, judges: list[str], truth: str) -> None:
    usual = view.has.one_each(_runnable(view, judges) or judges)
    chosen = view.raters("Judges", judges, "judges", usual)
    if not chosen:
        return
    with plain.problems_shown():
        if len(chosen) == 1:
            result: Result = asking.validation(view, best := chosen[0], truth)
        else:
            result = ranking = asking.ranking(view, chosen, truth)
            best = ranking.recommended or chosen[0]
        behind = Behind(view, [*chosen, truth])

        def beside() -> None:
            if _runnable(view, [best]):
                routes.link(f"Take {best} away", "ship", {"ship": "take", "shipped": best}, primary=True)
            results.summary(result, behind)

        results.show(result, behind, beside=beside)


def _runnable(view: View, judges: list[str]) -> list[str]:
    return [name for name in judges if view.has.named(name).kind != "imported"]


def _download(view: View, judges: list[str], truth: str | None) -> None:
    if not (runnable := _runnable(view, judges)):
        plain.lines(["Imported grades cannot be run again, but a judge can be fitted to them."], "lead")
        return
    with st.container(border=True, width=900):
        plain.heading(
            "Take a judge away", "One file with its rubric, settings and measured quality, and no key."
        )
        with choices(), plain.problems_shown():
            judge = view.rater("The judge to download", runnable, "shipped")
            # A fitted judge brings its own held-out estimates.
            reference = None if view.source.read(read_quality, view.has.named(judge).name) else truth
            success = asking.success(view, reference) if reference else None
            saving = partial(downloads.judge_file, view.source, judge, reference=reference, success=success)
            content = asking.with_mapping(view, [judge, truth or judge], saving)
            downloads.offer_bytes(view.source, "Download the judge", "judge.json", content, type="primary")
            quality = JudgeFile.model_validate_json(content).quality
            plain.lines([quality.finding if quality else "Nobody has measured it against people."], "lead")
            if quality:
                unsaid = [each for each in quality.caveats if each.rstrip(".") not in str(quality.finding)]
                plain.notes(unsaid[:1], "caveat")
                plain.lines([_FITTED] * (reference is None))
                view.say_unfiltered("the file has the quality that was measured for this judge")
        plain.lines([_HOW_USED])


def _fit(view: View, judges: list[str], truth: str) -> None:
    about = (
        f"A small classifier learns the labels of {truth} from the text and from other judges' answers. "
        "It calls no model, and every estimate of it is made on labels that it has not seen."
    )
    plain.lines([about], "lead")
    labelled = len(view.source.read(graded_by, [truth], view.sample, view.where))
    if too_few := labelled < FEWEST_LABELS:
        has = f"{truth} has {count(labelled, 'label')} here"
        plain.lines(
            [f"A fit needs {FEWEST_LABELS} labels and does well from about 200, but {has}."], "caveat"
        )
        routes.link("Label more traces", "queues", {"team": "new", "pick": "audit"})
    unfitted = [name for name in judges if name not in view.has.fitted()]
    with choices():
        raters = view.raters("Judges whose answers it reads", unfitted, "reads", [])
        second = address.choose("Pass unsure traces to", [*unfitted, _PEOPLE], "escalate", unset="Nobody")
        name = address.text("Name", "fitted", placeholder="fitted", width=150).strip() or "fitted"
        asked = st.button("Fit it", type="primary", disabled=too_few)
    fits, key = st.session_state.setdefault("fits", {}), repr([truth, raters, second, name, view.where])
    options: dict[str, Any] = {"name": name, "raters": raters, "escalate_to": second or None}
    options |= {
        "success": asking.success(view, truth),
        "sample": view.sample,
        "where": view.where,
        "by": view.by,
    }
    # While the page asks how labels map, the button's click is gone.
    if asked or st.session_state.get("fitting") == key:
        st.session_state["fitting"] = key
        with st.spinner("Fitting…"), plain.problems_shown():
            fit = partial(view.source.study.fit_judge, truth, **options)
            fits.clear()
            fits[key] = asking.with_mapping(view, [truth, *raters, *[second] * (second in unfitted)], fit)
        del st.session_state["fitting"]
        if key in fits:
            st.rerun()
    if name not in view.has.raters:
        return
    download = partial(_download, view, [name], truth)
    if key in fits:
        results.show(fits[key], Behind(view, [name, truth]), after=download)
    elif stored := view.source.read(read_quality, name):
        quality = Quality.model_validate_json(stored)
        plain.lines([quality.finding], "finding")
        plain.notes(quality.caveats, "caveat")
        download()
