"""What a score means in another rater's labels, with cut-offs to move and to download."""

from collections.abc import Sequence

import streamlit as st

from graders.errors import InputError
from graders.hashing import digest
from studies.analyses.calibration.result import CONFUSION, RELIABILITY, Calibration
from studies.explorer import figures, plain
from studies.explorer.figures import Behind
from studies.explorer.view import View, choose
from studies.text import markdown_literal

_NEVER = "never"
_HELD_OUT = (
    "Until you move one, the matrix is held out: each trace is labelled by cut-offs that were fitted "
    "without it, and those may differ from these."
)


def show(view: View) -> None:
    if not view.has.scoring() or len(view.has.conditions) < 2:
        st.title("Calibration")
        plain.nothing_yet(
            "This needs one rater that gives scores, and one to check it against:", view.grading_command()
        )
        return
    with figures.header("Calibration"):
        rater = choose("Score", view.has.scoring(), "score")
        reference = choose("Reference", view.has.other_than(rater), "reference")
    fitted: Calibration = view.analyse(
        "calibrate", rater, reference=reference, success=view.success(reference)
    )
    above = st.container()
    controls, matrix = st.columns([2, 3], gap="large")
    with controls:
        result = _moved(fitted, digest([rater, reference, view.sample, view.where, fitted.cutoffs]))
        _downloads(result)
        if result.thresholds and result.thresholds.held_out:
            plain.lines([_HELD_OUT])
    pairs = result.pairs

    def in_cell(truth: str, given: str) -> Sequence[str]:
        return pairs.loc[(pairs["reference"] == truth) & (pairs["given"] == given), "trace_id"].tolist()

    with above:
        figures.notes(result)
    if result.confusion is not None:
        with matrix:
            figures.chart(view.source, result, CONFUSION, Behind(["reference", "given"], in_cell))
    figures.body(
        view.source,
        result,
        {RELIABILITY: Behind(["score"], result.trace_ids)},
        main_tables=2,
        without=[CONFUSION],
    )


def _moved(fitted: Calibration, key: str) -> Calibration:
    plain.heading("Cut-offs", "Each label is given from this score up. Move one to see what changes.")
    key = f"{key} {st.session_state.setdefault('cutoff_resets', 0)}"
    scores = sorted({*fitted.candidates, *(score for score in fitted.cutoffs.values() if score is not None)})
    cutoffs: dict[str, float | None] = {}
    for label, score in fitted.cutoffs.items():
        chosen = st.select_slider(
            markdown_literal(label),
            [*scores, _NEVER],
            _NEVER if score is None else score,
            format_func=lambda option: option if option == _NEVER else f"{option:.6g}",
            key=f"cutoff {label} {key}",
        )
        cutoffs[label] = chosen if isinstance(chosen, float) else None
    if cutoffs == fitted.cutoffs:
        return fitted
    st.button("Back to the fitted cut-offs", on_click=_reset)
    try:
        return fitted.at(cutoffs)
    except InputError as error:
        plain.problem(error)
        st.stop()


def _reset() -> None:
    st.session_state["cutoff_resets"] += 1


def _downloads(result: Calibration) -> None:
    if result.thresholds is None:
        plain.lines([result.why_none], "caveat")
        return
    with st.container(horizontal=True):
        for kind, text in {"json": result.thresholds.to_json(), "csv": result.thresholds.to_csv()}.items():
            st.download_button(f"Download {kind.upper()}", text, f"thresholds.{kind}", on_click="ignore")
