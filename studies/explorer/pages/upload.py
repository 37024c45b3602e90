"""Taking a file in: see how its columns were read, correct that, and import it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import streamlit as st

from graders.errors import StoreError
from graders.scale import Labels, ScaleLike
from studies.explorer import plain, routes
from studies.explorer.offer import UPLOAD_MB
from studies.explorer.plain import literal, tag
from studies.explorer.source import Source
from studies.explorer.view import choices
from studies.readers.report import ImportReport
from studies.readers.roles import GRADES, OTHER, ROLES, corrections
from studies.store.traces import read_traces
from studies.study import Study
from studies.typed_scale import parse_scale

_MOST_COLUMNS = 60
_METHODS = {
    "add_traces": "Traces, with any grades beside them",
    "add_grades": "Grades for traces that are here",
}
_ROLE_NAMES = {GRADES: "a rater's grades", OTHER: "a column to keep"}


@dataclass
class _Upload:
    folder: TemporaryDirectory[str]  # it is removed with the visitor's session
    path: Path

    def told(self, message: object) -> str:
        """A message about the file, without the folder that it waits in."""
        return str(message).replace(f"{self.folder.name}{os.sep}", "")


def first_file(path: Path) -> None:
    """Where there is no study yet, the first upload makes it."""
    st.title("Start a study", anchor=False)
    plain.lines([f"There is no study at {path} yet. Your first file makes it."], "lead")
    if _uploaded():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot make the folder {path.parent}: {error.strerror}.") from None
        Study(path)
        st.rerun()


def show(source: Source) -> None:
    st.title("Import", anchor=False)
    form(source)


def form(source: Source) -> None:
    if not (upload := _uploaded()):
        return
    with choices():
        plain.heading(upload.path.name)
        st.button("Choose another file", on_click=st.session_state.pop, args=("upload", None))
    with st.container(width=900):
        has_traces = len(source.read(read_traces, text=False)) > 0
        method = "add_traces"
        if has_traces:
            method = st.radio("It holds", list(_METHODS), format_func=_METHODS.__getitem__, horizontal=True)
        verdict, columns = st.container(), st.container()
        options = _reading_options()
        with columns:
            options |= _corrected(source.ask(method, upload.path, dry_run=True, **options), upload)
        with verdict:
            _rehearsal(report := source.ask(method, upload.path, dry_run=True, **options), upload)
            if st.button("Import", type="primary", disabled=bool(report.problem)):
                st.session_state["news"] = upload.told(getattr(source.study, method)(upload.path, **options))
                del st.session_state["upload"]
                routes.go("overview")


def _uploaded() -> _Upload | None:
    state = st.session_state
    if "upload" not in state:
        about = (
            "A table with a prompt and a response in each row (CSV, Excel, JSON or Parquet), or a log of "
            "Inspect, promptfoo, garak, PyRIT, HarmBench or JailbreakBench."
        )
        plain.lines([about, f"Up to {UPLOAD_MB} MB. It stays on the machine that serves this app."], "lead")
        if file := st.file_uploader("A file of traces", max_upload_size=UPLOAD_MB, width=640):
            folder = TemporaryDirectory(prefix="grader-studies-")
            name = re.sub(r"[^\w. -]|^\.", "_", file.name)[-80:]  # no folder, and no pattern of files
            state["upload"] = upload = _Upload(folder, Path(folder.name, name))
            upload.path.write_bytes(file.getvalue())
            st.rerun()
    return state.get("upload")


def _reading_options() -> dict[str, Any]:
    with st.expander("More options"):
        with choices():
            typed = {
                "target_model": st.text_input("The model that gave every response", width=260),
                "run": st.text_input("A name for this run", width=200),
                "sheet": st.text_input("The sheet of an Excel file", width=200),
                "encoding": st.text_input("Encoding, if letters look wrong", placeholder="cp1250", width=220),
                "decimal": st.selectbox("Decimal mark", [".", ","], None, placeholder="Automatic", width=160),
                "key": st.text_input("The column that identifies a trace", width=260),
            }
        switches = {
            "skip_bad": st.checkbox("Leave out the rows that cannot be read, and list them"),
            "revise": st.checkbox("Let this file replace grades and values that differ in the study"),
        }
    return {name: text.strip() for name, text in typed.items() if text} | switches


def _corrected(guess: ImportReport, upload: _Upload) -> dict[str, Any]:
    """A control for each column's role, and the options of the import that follow from them."""
    columns = guess.roles().drop_duplicates("column").head(_MOST_COLUMNS)
    if columns.empty:
        return {}
    plain.heading(
        "How its columns were read", "Change any that is wrong. Labels and scores are a rater's grades."
    )
    wanted, scales = {}, {}
    for _, column in columns.iterrows():
        name, key = column["column"], f"{upload.folder.name} {column['column']}"
        with st.container(horizontal=True, vertical_alignment="center"):
            wanted[name] = _role(column, key)
            example = tag("b", literal(name)) + tag("span", literal(column["example"]), "example")
            st.html(tag("p", example, "column"))
        if wanted[name] == GRADES and (scale := _scale(name, key)):
            scales[name] = scale
    changes = corrections(dict(zip(columns["column"], columns["role"], strict=True)), wanted)
    return changes | {"raters": dict.fromkeys(changes["raters"]) | scales}


def _role(column: pd.Series, key: str) -> str:
    return st.selectbox(
        plain.label(f"The column {column['column']} is"),
        roles := list(dict.fromkeys([OTHER, GRADES, *ROLES])),
        roles.index(column["role"]),
        format_func=lambda role: _ROLE_NAMES.get(role, role.replace("_", " ")),
        key=f"role {key} {column['role']}",
        label_visibility="collapsed",
        width=200,
    )


def _scale(column: str, key: str) -> ScaleLike | None:
    label = plain.label(f"The labels of {column}, from least to most harmful, or its range")
    typed = st.text_input(
        label, key=f"scale {key}", placeholder="Optional: safe, borderline, unsafe or 1..5", width=460
    )
    if isinstance(scale := parse_scale(typed), tuple):
        return scale
    labels = [each for each in scale or () if each]
    return Labels(labels, success=labels[-1:]) if labels else None


def _rehearsal(report: ImportReport, upload: _Upload) -> None:
    if report.problem:
        plain.problem(upload.told(report.problem))
        return
    plain.lines((upload.told(file.headline("would add")) for file in report.files), "forecast")
    plain.notes(f"{name}: {scale}." for file in report.files for name, scale in file.raters.items())
    plain.notes((upload.told(remark) for file in report.files for remark in file.remarks()), "caveat")
