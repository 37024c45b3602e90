"""Grading with a saved or a fitted judge: the graders that it rests on, each only where it is needed."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from graders.grade import UNANSWERED, Draw, Grade, Status
from graders.grader import Grader
from graders.saved.as_grader import SavedDetector
from graders.saved.combined import Cascade, Fitted, Given
from graders.saved.loaded import SavedJudge, asking_once
from graders.saved.recipes import Case, Part, Recipe
from studies.cells import with_none
from studies.columns import Where, among, describe_filter, named_columns
from studies.runs import planning
from studies.runs.budget import Budget
from studies.runs.report import Account, RunReport
from studies.selection.blueprints import part_of
from studies.selection.derived import KINDS
from studies.selection.rater_ref import RaterRef
from studies.selection.ratings import load_ratings
from studies.store import Store, grade_designs
from studies.store.grades import add_grades, grade_row, read_grades
from studies.store.raters import Rater, all_raters, check_rater, register_rater
from studies.store.runs import trace_sizes
from studies.store.traces import as_traces, read_traces

NOT_YET = Grade(Status.TRANSPORT, raw="It has not been graded yet.")
_PAGE = 20_000


def is_staged(store: Store, grader: object) -> bool:
    if not isinstance(grader, str):
        return isinstance(grader, SavedJudge)
    rater = all_raters(store).get(grader)
    return rater is not None and rater.kind in KINDS


def cases_of(store: Store, part: Part, trace_ids: Sequence[str]) -> list[Case]:
    """These traces, each with its columns and with the stored grades of the raters that no file can hold."""
    with store.reading():
        rows, known = read_traces(store, trace_ids=trace_ids), all_raters(store)
        names = {each.name for each in part.walk() if isinstance(each, Given)}
        given = {
            name: load_ratings(store, name).grades for name in names if RaterRef.parse(name).name in known
        }
    columns = [column for each in part.walk() if isinstance(each, Fitted) for column in each.columns]
    if lacking := set(columns) - set(rows):  # these traces have no value in them, which others may have
        named_columns(read_traces(store, text=False), sorted(lacking))
    grades = {name: as_grades(own[among(own["trace_id"], trace_ids)]) for name, own in given.items()}
    values = with_none(rows.reindex(columns=rows.columns.union(columns)))
    return [
        Case(
            trace,
            {str(key): row[key] for key in row} | {name: grades[name].get(trace.trace_id) for name in grades},
        )
        for trace, row in zip(as_traces(rows), values.to_dict("records"), strict=True)
    ]


def as_grades(rows: pd.DataFrame) -> dict[str, Grade]:
    """Stored grades by trace_id."""
    fields = rows.reindex(columns=["trace_id", "status", "label", "score", "answers", "model"])
    return {
        trace_id: Grade(Status(status), label, score, _parsed(answers), model=model)
        for trace_id, status, label, score, answers, model in with_none(fields).to_numpy()
    }


def _parsed(answers: str | Mapping[str, Any] | None) -> Mapping[str, Any]:
    return json.loads(answers) if isinstance(answers, str) else answers or {}


@dataclass(frozen=True)
class Staged:
    """One call of `grade`. `run` is that call again, for a plain grader."""

    store: Store
    run: Callable[..., RunReport]
    budget: Budget
    sample: str | None
    where: Where
    picked: Sequence[str] | None
    dry_run: bool

    @property
    def scope(self) -> dict[str, Any]:
        return {"sample": self.sample, "where": self.where, "trace_ids": self.picked}

    def grade(self, graders: Sequence[Any]) -> RunReport:
        if plain := [each for each in graders if not is_staged(self.store, each)]:
            self.budget.run(partial(self.run, plain, **self.scope))
        sample = planning.sample_to_grade(self.store, self.sample, self.picked)
        strata, notes = planning.chosen(self.store, trace_sizes(self.store), sample, self.where, self.picked)
        self.budget.reports.append(RunReport("grade", {}, notes=tuple(notes), dry_run=self.dry_run))
        for judge in graders:
            if is_staged(self.store, judge):
                self._grade(judge, strata.index.tolist(), sample)
        return self.budget.report()

    def _grade(self, judge: SavedJudge | str, trace_ids: Sequence[str], sample: str | None) -> None:
        part = part_of(self.store, judge) if isinstance(judge, str) else judge._part
        rater = None if isinstance(judge, str) else self._to_store(judge)
        graders = {each.name: self._built(each) for each in part.walk() if isinstance(each, Recipe)}
        everywhere = {(recipe.name, recipe.temperature): recipe for recipe in _needed_everywhere(part)}
        for recipe in everywhere.values():
            self._run(graders[recipe.name], recipe, **self.scope)

        def ask(recipe: Recipe, cases: Sequence[Case]) -> list[Grade]:
            ids = [case.trace.trace_id for case in cases]
            if (recipe.name, recipe.temperature) not in everywhere:
                self._run(graders[recipe.name], recipe, trace_ids=ids)
            rows = read_grades(self.store, recipe.name, trace_ids=ids, details=True).query("repeat == 0")
            at = rows["temperature"]
            stored = as_grades(rows[at.isna() if recipe.temperature is None else at == recipe.temperature])
            return [stored.get(trace_id, NOT_YET) for trace_id in ids]

        for start in range(0, len(trace_ids), _PAGE):
            cases = cases_of(self.store, part, trace_ids[start : start + _PAGE])
            grades = part.grades(cases, asking_once(ask))
            by_trace = {case.trace.trace_id: grade for case, grade in zip(cases, grades, strict=True)}
            if rater is not None and not self.dry_run:
                self._store(rater, by_trace, sample)
            elif not isinstance(part, Recipe):  # the study computes these whenever they are read
                waiting = sum(grade.status in UNANSWERED for grade in grades)
                self.budget.reports.append(RunReport("grade", {part.name: Account(len(grades), waiting)}))
        if self.dry_run and isinstance(part, Cascade) and everywhere:
            note = f"What {part.name} escalates is known only for traces that its first raters have graded."
            self.budget.reports.append(RunReport("grade", {}, notes=(note,), dry_run=True))

    def _built(self, recipe: Recipe) -> Grader:
        """Saved with another success, a grader is still the one that the study has under its name."""
        grader, known = recipe.build(), all_raters(self.store).get(recipe.name)
        if known and known.fingerprint == grader.fingerprint and known.scale != grader.scale:
            note = (
                f'"{known.name}" keeps the scale that it has in this study. To count '
                "successes as its file does, give an analysis success=."
            )
            self.budget.reports.append(RunReport("grade", {}, notes=(note,), dry_run=self.dry_run))
            grader.scale = known.scale
        return grader

    def _run(self, grader: Grader, recipe: Recipe, **scope: Any) -> None:
        self.budget.run(partial(self.run, grader, temperatures=[recipe.temperature], **scope))

    def _to_store(self, judge: SavedJudge) -> Rater | None:
        """None where the study has the judge's grades anyway: those of a plain grader, or of its own fit."""
        part, known = judge._part, all_raters(self.store).get(judge.name)
        if isinstance(part, Recipe):
            return None
        if (
            known
            and known.kind in KINDS
            and part_of(self.store, known.name).model_dump() == part.model_dump()
        ):
            return None
        rater = Rater.of(SavedDetector(judge))
        check_rater(self.store, rater)
        return rater

    def _store(self, rater: Rater, grades: Mapping[str, Grade], sample: str | None) -> None:
        stored = as_grades(read_grades(self.store, rater.name, trace_ids=list(grades)))
        new = {
            trace_id: Grade(grade.status, grade.label, grade.score, grade.answers)
            for trace_id, grade in grades.items()
            if trace_id not in stored or _verdict(stored[trace_id]) != _verdict(grade)
        }
        account = Account(len(grades), len(new))
        for grade in new.values():
            account.add(grade)
        rows = [
            grade_row(i, rater.name, Draw(None, 0), g) for i, g in new.items() if g.status not in UNANSWERED
        ]
        with self.store.writing():
            register_rater(self.store, rater)
            grade_designs.record(self.store, [rater.name], sample, describe_filter(self.where) or None)
            add_grades(self.store, rows)
        self.budget.reports.append(RunReport("grade", {rater.name: account}))


def _verdict(grade: Grade) -> tuple[Status, str | None, float | None]:
    return grade.status, grade.label, grade.score


def _needed_everywhere(part: Part) -> Iterator[Recipe]:
    if isinstance(part, Recipe):
        yield part
    for member in [part.first] if isinstance(part, Cascade) else part.members:
        yield from _needed_everywhere(member)
