"""Importing traces, and grades that were made elsewhere."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from graders.errors import InputError, listing
from graders.scale import Scale, ScaleLike, as_scale
from studies.readers import files, joining, tracing
from studies.readers.fields import read_fields
from studies.readers.formats import read_table
from studies.readers.keys import Key, named_key
from studies.readers.layout import Columns, Layout, known_names, lay_out
from studies.readers.report import FileReport, ImportReport
from studies.readers.table import Source, Table
from studies.readers.verdicts import GradeImport
from studies.store import Store, imports
from studies.text import count

Data = files.Paths | pd.DataFrame
Raters = str | Sequence[str] | Mapping[str, ScaleLike | None] | None

_FILE_NAME = "{file}"


def add_traces(
    store: Store,
    source: Data,
    *,
    columns: Columns | None = None,
    raters: Raters = None,
    target_model: str | None = None,
    run: str | None = None,
    key: Key = None,
    sheet: str | None = None,
    skip_bad: bool = False,
    revise: bool = False,
) -> ImportReport:
    """Import traces from a path, a glob, a folder or a DataFrame, and report what was taken for what.

    The format is told by content. Each file is imported whole or not at all, and only what is new is added.

    columns: our name for each column that is not recognised, as in {"response": "reply_text"}. A rater may
        have several, one for each repeat: {"judge": ["s1", "s2"]}, or {"judge": "s[0-9]*"}.
    raters: the columns that hold grades, or a mapping from each to its scale: a list of labels from least
        to most harmful, a (low, high) tuple, or a scale object. "judge@0.5" gives the temperature too.
    target_model, run: for every trace. "{file}" stands for the file's name without its ending.
    key: the columns that identify a trace. Rows of two files without text are one trace only through it.
    sheet: which sheet of an Excel file, where several could be meant.
    skip_bad: leave bad records out and list them, rather than stop at the first.
    revise: let a grade replace a different one that the study holds.
    """
    request = _Request(columns or {}, _scales(raters), target_model, run, key, revise)
    return _each_file(source, request, sheet, skip_bad, lambda table: _import(store, table, request, False))


def add_grades(
    store: Store,
    source: Data,
    *,
    columns: Columns | None = None,
    raters: Raters = None,
    target_model: str | None = None,
    run: str | None = None,
    key: Key = None,
    sheet: str | None = None,
    skip_bad: bool = False,
    revise: bool = False,
) -> ImportReport:
    """Join grades that were made elsewhere to the study's traces, and report the rows that match none.

    A wide table has a column for each of `raters`. A long one has the columns rater and label or score.
    Either may have the columns temperature and repeat. Rows are joined by `key`: by default trace_id, else
    the prompt and the response, else a column such as id. `target_model` and `run` narrow the traces that
    they may match. In a study with no traces, the rows become its traces. The rest is as in `add_traces`.
    """
    request = _Request(columns or {}, _scales(raters), target_model, run, key, revise)
    joins = imports.has_traces(store)
    return _each_file(
        source, request, sheet, skip_bad, lambda table: _import(store, table, request, True, joins)
    )


def read_tables(
    data: Data, names: Sequence[str] = (), *, sheet: str | None = None, skip_bad: bool = False
) -> Iterator[Table]:
    """Read one file after the other. `names` are columns that the user expects, and help to find a header."""
    contents: Sequence[Path | pd.DataFrame] = (
        [data] if isinstance(data, pd.DataFrame) else files.find_files(data)
    )
    for content in contents:
        name = str(content) if isinstance(content, Path) else "The DataFrame"
        source = Source(
            name, skip_bad, sheet, known_names(names), content if isinstance(content, Path) else None
        )
        try:
            table = read_table(source, content)
        except OSError as error:
            source.refuse(f"cannot be read ({error.strerror or error}). Check the path and its permissions.")
        yield table


@dataclass(frozen=True)
class _Request:
    columns: Columns
    raters: Mapping[str, Scale | None]
    target_model: str | None
    run: str | None
    key: Key
    revise: bool

    def names(self) -> list[str]:
        given = [*self.columns.values(), list(self.raters), self.key]
        return [name for each in given for name in ([each] if isinstance(each, str) else each or ())]


def _scales(raters: Raters) -> dict[str, Scale | None]:
    if isinstance(raters, Mapping):
        return {str(name): None if scale is None else as_scale(scale) for name, scale in raters.items()}
    return dict.fromkeys([raters] if isinstance(raters, str) else map(str, () if raters is None else raters))


def _each_file(
    data: Data, request: _Request, sheet: str | None, skip_bad: bool, add: Callable[[Table], FileReport]
) -> ImportReport:
    reports: list[FileReport] = []
    try:
        reports.extend(map(add, read_tables(data, request.names(), sheet=sheet, skip_bad=skip_bad)))
    except InputError as error:
        if not reports:
            raise
        done = listing((report.name for report in reports), 3)
        raise InputError(f"{error}\nImported before it: {count(len(reports), 'file')} ({done}).") from None
    return ImportReport(tuple(reports))


def _import(
    store: Store, table: Table, request: _Request, of_grades: bool, joins: bool = False
) -> FileReport:
    source = table.source
    report = FileReport(source.name, table.format, notes=source.notes, skipped=source.skipped)
    if not len(table.rows):
        report.notes.append("It has no records.")
        return report
    declared = {**(table.raters or {}), **request.raters}
    layout = lay_out(table, request.columns, list(declared), of_grades=of_grades)
    _check_layout(table, layout, request, of_grades, joins)
    if table.raters is None:
        renamed = {name: title for name, title in layout.extras.items() if name != title}
        report.columns = layout.fields | renamed
    rows = read_fields(table, layout)
    for name, value in (("target_model", request.target_model), ("run", request.run)):
        if value is not None:
            rows[name] = str(value).replace(_FILE_NAME, source.stem)
    key = named_key(table, layout, rows, request.key)
    with store.writing():
        if joins:
            rows = joining.join(store, table, rows, key, report)
        else:
            overridden = request.target_model is not None or request.run is not None
            rows = tracing.add(store, table, layout, rows, key, report, keep_ids=not overridden)
        GradeImport(store, table, layout, rows, declared, request.revise, report).run()
    return report


def _check_layout(table: Table, layout: Layout, request: _Request, of_grades: bool, joins: bool) -> None:
    titles = f"Its columns are {listing(table.rows.columns, 30)}."
    graded = layout.long or bool(layout.raters)
    if of_grades and not graded:
        table.source.refuse(
            f"has no columns rater and label (or score), and no rater was named. {titles}\n"
            "Name the columns that hold grades with raters=[...] (or --rater NAME)."
        )
    has = {*layout.fields, *request.columns}
    if joins or "messages" in layout.fields or (graded and not layout.fields.keys() & {"prompt", "response"}):
        return
    for name, others in (("response", ()), ("prompt", ("goal",))):
        if not has & {name, *others}:
            lengths = {
                title: table.rows[title].head(50).map(str).str.len().sum() for title in layout.extras.values()
            }
            guess = max(lengths, key=lengths.__getitem__, default="COLUMN")
            without = f'say columns={{"{name}": None}}' if graded or name == "prompt" else "name the raters="
            table.source.refuse(
                f"has no {name} column. {titles}\n"
                f'Name it with columns={{"{name}": "{guess}"}} (or --column {name}={guess}). '
                f"If there is none, {without}."
            )
