"""Carry out a study file's steps, and write its report."""

from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from studies.results.result import Result
from studies.study import ANALYSES, Study
from studies.study_file.reading import Step, StudyFile, blamed_on

_PAID = ("collect", "grade", "stress")


@dataclass(frozen=True)
class Outcome:
    database: Path
    written: list[Path]
    complete: bool  # False where a cap or a fault left calls for the next run
    results: dict[str, Result]  # by heading


def run_study_file(
    file: StudyFile, out: Path, show: Callable[[object], None], *, dry_run: bool = False
) -> Outcome:
    """A dry run imports and draws, tells what the calls would cost, and runs no analysis."""
    out = out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    study = Study(out / file.database)
    results: dict[str, Result] = {}
    written: list[Path] = []
    complete = True
    for step in file.steps:
        needs_grades = step.method in (*ANALYSES, "add_majority", "audit", "save_judge")
        if dry_run and needs_grades and step.method not in ("split", "stress"):
            continue
        arguments = {**step.arguments, **({"dry_run": True} if dry_run and step.method in _PAID else {})}
        if step.method == "save_judge":
            arguments["path"] = out / arguments["path"]
        with blamed_on(f"{file.path.name}, [[{step.method}]]"), chdir(file.path.parent):
            answer = getattr(study, step.method)(**arguments)
            if isinstance(answer, Path):
                written.append(answer)
                continue
            show(answer)
            unfinished = getattr(answer, "_unfinished", False)
            complete &= not unfinished
            if isinstance(answer, Result):
                results[_heading(step, answer, results)] = answer
                written += [answer.save(out / name) for name in step.save]
            if not unfinished:
                written += [answer.export(out / name) for name in step.export]
    if results:
        written.append(study.report(out / "report.html", results, title=file.title, summary=file.summary))
    return Outcome(study.path, written, complete, results)


def _heading(step: Step, result: Result, taken: dict[str, Result]) -> str:
    heading = step.heading or result.title
    return f"{heading} ({len(taken) + 1})" if heading in taken else heading
