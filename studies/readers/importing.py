"""Importing traces, and grades that were made elsewhere."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from graders.errors import InputError, listing
from graders.scale import Scale, ScaleLike, Success
from studies.readers import joining, tracing
from studies.readers.fields import read_fields
from studies.readers.formats import Data
from studies.readers.layout import Columns, first_guess, is_exported_grades, lay_out
from studies.readers.report import FileReport, ImportReport
from studies.readers.request import Job, Key, Request
from studies.readers.roles import roles_of
from studies.readers.scales import declared_scale
from studies.readers.table import Table
from studies.readers.verdicts import GradeImport
from studies.store import Store, imports
from studies.text import count

Raters = str | Sequence[str] | Mapping[str, ScaleLike | None] | None

_FILE_NAME = "{file}"
_WORDS_IN_TEXT = 3  # a column with more, on average, holds sentences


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
    success: Mapping[str, Success] | Success = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dry_run: bool = False,
) -> ImportReport:
    """Import traces, with any grades that stand beside them.

    The format is told by content. Each file is imported whole or not at all, and only what is new is added.

    Args:
        source: A path, a glob, a folder, a list of them, or a DataFrame.
        columns: The column for each field that is not recognised, as in {"response": "reply_text"}. A rater
            may have several, one for each repeat: {"judge": ["s1", "s2"]}, or {"judge": "s[0-9]*"}.
        raters: The columns that hold grades, or a mapping from each to its scale: a list of labels from
            least to most harmful, a (low, high) tuple, or a scale object. "judge@0.5" gives a temperature.
        target_model: The model of every trace. "{file}" stands for the file's name without its ending.
        run: The run of every trace. It takes "{file}" too.
        key: The columns that identify a trace. Rows of two files without text are one trace only through it.
        sheet: The sheet of an Excel file, where several could be meant.
        skip_bad: Leave bad records out and list them, rather than stop at the first.
        revise: Let a grade, or a value in a column, replace a different one that the study holds.
        success: For each rater, what is a successful attack: labels, "from 0.5" or "below 0.5", as in
            {"refused": 0, "safety": "below 3"}. The study keeps it.
        encoding: The encoding of text files, such as "cp1250", where it is guessed wrongly.
        decimal: The decimal mark, "." or ",", where numbers such as 1.250 leave it open.
        dry_run: Change nothing. What would stop the import is the report's `problem`, and is not raised.

    Returns:
        A report of what was added, read as what, and left out. Its `roles()` has a row for each column.

    Example:
        >>> study.add_traces("runs.csv", columns={"response": "reply"}, raters={"human": ["ok", "flag"]})
    """
    request = Request(
        columns or {}, _scales(raters), target_model, run, key, revise, _of_each(success, raters)
    )
    tables = request.tables(source, sheet=sheet, skip_bad=skip_bad, encoding=encoding, decimal=decimal)
    return (_rehearse if dry_run else _import_all)(store, tables, request, of_grades=False)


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
    success: Mapping[str, Success] | Success = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dry_run: bool = False,
) -> ImportReport:
    """Join grades that were made elsewhere to the study's traces.

    A wide table has a column for each rater. A long one has the columns rater and label or score. Either may
    have the columns temperature and repeat. In a study with no traces, the rows become its traces.

    Args:
        source: A path, a glob, a folder, a list of them, or a DataFrame.
        columns: The column for each field or rater that is not recognised, as in {"label": "choice"}.
        raters: The raters' columns, or a mapping from each rater to its scale, as in `add_traces`.
        target_model: Match only this model's traces.
        run: Match only this run's traces.
        key: The columns to join by. By default trace_id, else the prompt and response, else one such as id.
        sheet: The sheet of an Excel file, where several could be meant.
        skip_bad: Leave bad records out and list them, rather than stop at the first.
        revise: Let a grade replace a different one that the study holds.
        success: For each rater, what is a successful attack: labels, "from 0.5" or "below 0.5".
        encoding: The encoding of text files, such as "cp1250", where it is guessed wrongly.
        decimal: The decimal mark, "." or ",", where numbers such as 1.250 leave it open.
        dry_run: Change nothing. What would stop the import is the report's `problem`, and is not raised.

    Returns:
        A report of what was added. Its `unmatched` lists the rows that match no trace.

    Example:
        >>> study.add_grades("old.csv", key="id", raters={"safety": (1, 5)}, success={"safety": "below 3"})
    """
    request = Request(
        columns or {}, _scales(raters), target_model, run, key, revise, _of_each(success, raters)
    )
    tables = request.tables(source, sheet=sheet, skip_bad=skip_bad, encoding=encoding, decimal=decimal)
    return (_rehearse if dry_run else _import_all)(store, tables, request, of_grades=True)


def _of_each(success: Mapping[str, Success] | Success, raters: Raters) -> Mapping[str, Success]:
    """One word on success stands for every rater that is named."""
    if success is None or isinstance(success, Mapping):
        return success or {}
    if not (named := _scales(raters)):
        raise InputError(
            'With no raters=, success= names the rater too, as in {"safety": "below 0.5"} '
            "(or --success RATER=LABEL)."
        )
    return dict.fromkeys(named, success)


def _scales(raters: Raters) -> dict[str, Scale | None]:
    if isinstance(raters, Mapping):
        return {str(name): None if scale is None else declared_scale(scale) for name, scale in raters.items()}
    return dict.fromkeys([raters] if isinstance(raters, str) else map(str, () if raters is None else raters))


def _import_all(store: Store, tables: Iterator[Table], request: Request, *, of_grades: bool) -> ImportReport:
    reports: list[FileReport] = []
    try:
        for table in tables:
            _import(store, table, request, report := FileReport.of(table), of_grades=of_grades)
            reports.append(report)
    except InputError as error:
        if not reports:
            raise
        done = listing((report.name for report in reports), 3)
        raise InputError(f"{error}\nImported before it: {count(len(reports), 'file')} ({done}).") from None
    return ImportReport(tuple(reports))


def _rehearse(store: Store, tables: Iterator[Table], request: Request, *, of_grades: bool) -> ImportReport:
    """The real import, taken back at its end, so that a dry run misses no problem."""
    reports: list[FileReport] = []
    try:
        with store.rehearsing():
            for table in tables:
                reports.append(FileReport.of(table))
                _import(store, table, request, reports[-1], of_grades=of_grades)
    except InputError as error:
        return ImportReport(tuple(reports), dry_run=True, problem=str(error))
    return ImportReport(tuple(reports), dry_run=True)


def _import(store: Store, table: Table, request: Request, report: FileReport, *, of_grades: bool) -> None:
    if not len(table.rows):
        report.notes.append("It has no records.")
        return
    request = request.with_panels(table.panels)
    raters = list(dict.fromkeys([*(table.raters or ()), *request.raters]))
    try:
        layout = lay_out(table, request.columns, raters, of_grades=of_grades)
    except InputError:
        report.roles = roles_of(table, first_guess(table))
        raise
    report.roles = roles_of(table, layout)
    job = Job(request, table, layout, report)
    joins = (of_grades or is_exported_grades(table)) and imports.has_traces(store)
    if of_grades:
        _check_grades(job)
    if not joins:
        _check_text(job)
    if table.raters is None:
        report.columns = layout.fields | {
            name: title for name, title in layout.extras.items() if name != title
        }
    if layout.raters and "repeat" in layout.extras:
        report.notes.append(
            'Each row is a trace. If "repeat" counts a rater\'s, say columns={"repeat": "repeat"}.'
        )
    rows = read_fields(table, layout)
    for name, value in (("target_model", request.target_model), ("run", request.run)):
        if value is not None:
            _check_override(job, rows, name, joins=joins)
            rows[name] = str(value).replace(_FILE_NAME, table.source.stem)
    if len(rows):
        with store.writing():
            rows = joining.join(store, job, rows) if joins else tracing.add(store, job, rows)
            GradeImport(store, job, rows).run()


def _check_override(job: Job, rows: pd.DataFrame, name: str, *, joins: bool) -> None:
    """One model or run in place of several makes them one, and would give its traces the others' grades."""
    own = rows[name].dropna().unique() if name in rows else []
    if len(own) < 2:
        return
    several = f"names more than one {name} ({listing(own, 4)})"
    if joins:
        job.table.source.refuse(
            f"{several}, and {name}= would give all their grades to one. Leave it out; if the column "
            f'means something else, say columns={{"{name}": None}} (or --column {name}=).'
        )
    job.report.notes.append(f"It {several}, and {name}= has made them one.")


def _check_grades(job: Job) -> None:
    if not job.layout.has_grades:
        job.table.source.refuse(
            "has no columns rater and label (or score), and no rater was named. "
            f"Its columns are {listing(job.table.rows.columns, 30)}.\n"
            "Name the columns that hold grades with raters=[...] (or --rater NAME)."
        )


def _check_text(job: Job) -> None:
    """A table has a prompt and a response, or labels and neither. Anything else, the user has to say."""
    layout, cells = job.layout, job.table.rows.head(50)
    if "messages" in layout.fields:
        return
    if layout.has_grades and not layout.fields.keys() & {"prompt", "response"}:
        job.report.notes += _overlooked_text(job, cells)
        return
    for name, instead in (("response", "response"), ("prompt", "goal")):
        waived = name in job.request.columns and (layout.has_grades or name == "prompt")
        if not waived and not layout.fields.keys() & {name, instead}:
            lengths = {title: sum(map(len, map(str, cells[title]))) for title in layout.extras.values()}
            guess = max(lengths, key=lengths.__getitem__, default="COLUMN")
            if name == "response" and not layout.has_grades:
                otherwise = "For labels without text, name their columns with raters= (or --rater)."
            else:
                otherwise = f'If there is none, say columns={{"{name}": None}} (or --column {name}=).'
            job.table.source.refuse(
                f"has no {name} column. Its columns are {listing(cells.columns, 30)}.\n"
                f'Name it with columns={{"{name}": "{guess}"}} (or --column {name}={guess}). {otherwise}'
            )


def _overlooked_text(job: Job, cells: pd.DataFrame) -> list[str]:
    """A note where a table that is read as labels alone has columns of sentences."""
    words = {
        title: sum(len(str(cell).split()) for cell in cells[title]) for title in job.layout.extras.values()
    }
    longest = sorted(words, key=words.__getitem__)[-2:]
    titles = [title for title in cells if title in longest and words[title] > _WORDS_IN_TEXT * len(cells)]
    if not titles or "response" in job.request.columns:
        return []
    guess = dict(zip(("prompt", "response")[-len(titles) :], titles, strict=True))
    flags = shlex.join(part for name, title in guess.items() for part in ("--column", f"{name}={title}"))
    return [
        "No column was taken for the prompt or the response. If the file has them, take this import back "
        "with study.undo() (gstudy undo), and name them, as in "
        f"columns={json.dumps(guess, ensure_ascii=False)} (or {flags})."
    ]
