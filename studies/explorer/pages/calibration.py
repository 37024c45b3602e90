"""Where is the cut-off? What a score means in another rater's labels, with cut-offs to move and download."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from graders.errors import InputError
from graders.hashing import digest
from studies.analyses.calibration.result import CONFUSION, RELIABILITY, Calibration
from studies.explorer import address, asking, downloads, plain, results, routes
from studies.explorer.behind import Behind, Marks
from studies.explorer.view import View, choices

_Cutoffs = dict[str, float | None]
_NEVER = "never"
_HELD_OUT = (
    "Until you move one, the matrix is held out: each trace is labelled by cut-offs that were fitted "
    "without it, and those may differ from these."
)


def show(view: View) -> None:
    if not view.has.scoring() or len(view.has.conditions) < 2:
        plain.lines(["This needs one rater that gives scores, and one to check it against."], "lead")
        routes.link("Grade with both judges", "grade", primary=True)
        return
    with choices():
        rater = view.rater("Score", view.has.scoring(), "score")
        reference = view.rater("Reference", view.has.references(rater), "reference")
    success = asking.success(view, reference)
    fitted: Calibration = view.analyse("calibrate", rater, reference=reference, success=success)
    # Cut-offs that were moved for one pair of raters say nothing of another.
    keys = {label: f"cutoff.{digest([rater, reference])[:4]}.{label}" for label in fitted.cutoffs}
    result, cutoffs = _moved(fitted, keys)
    pairs = result.pairs

    def in_cell(truth: str, given: str) -> Sequence[str]:
        return pairs.loc[(pairs["reference"] == truth) & (pairs["given"] == given), "trace_id"].tolist()

    marks = {
        CONFUSION: Marks(["reference", "given"], in_cell),
        RELIABILITY: Marks(["score"], result.trace_ids),
    }
    behind = Behind(view, [rater, reference], marks, pairs["trace_id"].tolist)

    def controls() -> None:
        with st.container(width=400):
            _sliders(fitted, cutoffs, keys)
            _downloads(view, rater, result)

    results.show(result, behind, main=CONFUSION, beside=controls, without=["Confusion"])


def _moved(fitted: Calibration, keys: dict[str, str]) -> tuple[Calibration, _Cutoffs]:
    """The calibration at the cut-offs in the address, and where the sliders stand."""
    asked = {label: st.query_params[key] for label, key in keys.items() if key in st.query_params}
    try:
        cutoffs = fitted.cutoffs | {label: None if at == _NEVER else float(at) for label, at in asked.items()}
        return (fitted if cutoffs == fitted.cutoffs else fitted.at(cutoffs)), cutoffs
    except (InputError, ValueError):
        for label, text in asked.items():
            address.misread(keys[label], f"the cut-off of {label}", [text])
        return fitted, fitted.cutoffs


def _sliders(fitted: Calibration, cutoffs: _Cutoffs, keys: dict[str, str]) -> None:
    in_use = (score for each in (fitted.cutoffs, cutoffs) for score in each.values() if score is not None)
    scores = sorted({*fitted.candidates, *in_use})

    def moved(label: str, to: Any) -> address.Values:
        new = cutoffs | {label: None} if to == _NEVER else _in_order(cutoffs, label, to, scores)
        return {keys[each]: _NEVER if score is None else score for each, score in new.items()}

    plain.heading("Cut-offs", "Each label is given from this score up. Move one to see what changes.")
    for label, score in cutoffs.items():
        st.select_slider(
            plain.label(label),
            [*scores, _NEVER],
            format_func=lambda option: option if option == _NEVER else f"{option:.6g}",
            key=address.bind(keys[label], _NEVER if score is None else score, partial(moved, label)),
        )
    if cutoffs != fitted.cutoffs:
        st.button("Back to the fitted cut-offs", on_click=address.put, args=(dict.fromkeys(keys.values()),))


def _in_order(cutoffs: _Cutoffs, moved: str, to: float, scores: list[float]) -> _Cutoffs:
    """A cut-off pushes its neighbours along. One that was "never" comes in below the next label's."""
    given = {label: score for label, score in (cutoffs | {moved: to}).items() if score is not None}
    labels = list(given)
    lower, higher = labels[: labels.index(moved)], labels[labels.index(moved) + 1 :]
    if cutoffs[moved] is None and higher:
        to = min(to, max((score for score in scores if score < given[higher[0]]), default=scores[0]))
    pushed = {label: min(given[label], to) for label in lower} | {
        label: max(given[label], to) for label in higher
    }
    return cutoffs | pushed | {moved: to}


def _downloads(view: View, rater: str, result: Calibration) -> None:
    if (thresholds := result.thresholds) is None:
        plain.notes([result.why_none], "caveat")
        return
    with st.container(horizontal=True):
        for kind in ("JSON", "CSV"):
            downloads.offer(view.source, f"Download {kind}", f"thresholds.{kind.lower()}", thresholds.export)
        if view.has.named(rater).kind == "judge":
            with suppress(InputError):  # the page for shipping says why a judge cannot be saved
                judge = downloads.judge_file(view.source, rater, thresholds=thresholds)
                downloads.offer_bytes(view.source, "The judge with them", "judge.json", judge)
    plain.lines([_HELD_OUT] * thresholds.held_out)
