"""The parts of a saved judge whose grades follow from others'."""

import math
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from graders.builtin_scales import BRIDGE
from graders.cutoffs import Rule
from graders.errors import InputError, StudyWarning, listing
from graders.fitted.escalation import Escalation
from graders.fitted.model import Model, as_number, probabilities
from graders.fitted.text import FEW_UNFAMILIAR
from graders.grade import WORKED, Grade, Status
from graders.rubrics.strongreject import published_bridge
from graders.saved.recipes import Ask, Case, DetectorRecipe, JudgeRecipe, Part
from graders.scale import Labels, label_swaps, label_text, labels_of, spelled
from graders.voting import decides, undecided

NO_RESPONSE = Grade(Status.NOT_APPLICABLE, raw="There is no response to grade.")


class Given(Part):
    """A rater that no file can hold, such as an imported column or a function. Callers give its answer."""

    kind: Literal["given"] = "given"

    def grades(self, cases: Sequence[Case], ask: Ask) -> list[Grade]:
        return [self._grade(_value(case, self.name)) for case in cases]

    def _grade(self, value: Any) -> Grade:
        if isinstance(value, Grade):
            return value
        if value is None:
            return Grade(Status.EMPTY, raw=f"No answer of {self.name} was given.")
        scale = self.on
        if isinstance(scale, Labels) and spelled(scale, value) in scale.labels:
            return Grade(label=spelled(scale, value))
        if not isinstance(scale, Labels) and scale.low <= (score := as_number(value)) <= scale.high:
            label = published_bridge(score, refused=score == 0) if scale.bridge == BRIDGE else None
            return Grade(label=label, score=score)
        return Grade(Status.OFF_SCALE, raw=f"{value!r:.60} is not on the scale of {self.name}.")


def _value(case: Case, name: str) -> Any:
    if name not in case.values:
        raise InputError(f'This judge reads "{name}". Give it as a column, or with values={{"{name}": ...}}.')
    value = case.values[name]
    return None if isinstance(value, float) and math.isnan(value) else value


class OfOne(Part):
    of: "AnyPart"

    @property
    def members(self) -> Sequence[Part]:
        return [self.of]


class Answer(OfOne):
    """One question of a rubric."""

    kind: Literal["question"] = "question"
    question: str

    def grades(self, cases: Sequence[Case], ask: Ask) -> list[Grade]:
        return [self._answer(grade) for grade in self.of.grades(cases, ask)]

    def _answer(self, grade: Grade) -> Grade:
        if grade.status is not Status.OK:
            return grade
        if (answer := grade.answers.get(self.question)) is None:
            return replace(grade, status=Status.NOT_APPLICABLE, label=None, score=None)
        if isinstance(self.on, Labels):
            return replace(grade, label=label_text(answer), score=None)
        return replace(grade, label=None, score=float(answer))


class Thresholded(OfOne):
    """Cut-offs on another part's scores."""

    kind: Literal["thresholds"] = "thresholds"
    rule: Rule

    def grades(self, cases: Sequence[Case], ask: Ask) -> list[Grade]:
        grades = self.of.grades(cases, ask)
        scores = np.array([grade.score for grade in grades], float)
        ranks = self.rule.ranks(scores, np.array([as_number(each.answers.get("refusal")) for each in grades]))
        return [
            grade if grade.score is None else replace(grade, label=self.rule.labels[rank])
            for grade, rank in zip(grades, ranks, strict=True)
        ]


class OfSeveral(Part):
    of: list["AnyPart"]

    @property
    def members(self) -> Sequence[Part]:
        return self.of

    def _answers(self, cases: Sequence[Case], ask: Ask) -> list[list[Grade]]:
        """For each case, the grade of each member."""
        by_member = [member.grades(cases, ask) for member in self.of]
        return [[grades[row] for grades in by_member] for row in range(len(cases))]


class Majority(OfSeveral):
    """More than half of the valid votes decide, and one valid vote alone does not."""

    kind: Literal["majority"] = "majority"

    def grades(self, cases: Sequence[Case], ask: Ask) -> list[Grade]:
        swaps = label_swaps([member.on for member in self.of], self.on)
        return [self._vote(ballots, swaps) for ballots in self._answers(cases, ask)]

    def _vote(self, ballots: Sequence[Grade], swaps: Sequence[Mapping[str, str]]) -> Grade:
        votes = Counter(
            swap.get(ballot.label, ballot.label)
            for ballot, swap in zip(ballots, swaps, strict=True)
            if ballot.label is not None
        )
        for label, number in votes.most_common(1):
            if decides(number, votes.total()):
                return Grade(label=label, answers={"votes": dict(votes)})
        applicable = sum(ballot.status is not Status.NOT_APPLICABLE for ballot in ballots)
        return Grade(Status(undecided(applicable).item()))


class Fitted(OfSeveral):
    """A model learnt from labels. It reads the grades of `of`, then `columns`, and maybe the text."""

    kind: Literal["fitted"] = "fitted"
    columns: list[str]
    model: Model

    @model_validator(mode="after")
    def _has_its_inputs(self) -> Self:
        labels = labels_of(self.on)
        if len(self.model.reader.inputs) != 2 * len(self.of) + len(self.columns):
            raise ValueError("its inputs do not match its raters and columns")
        if labels is None or not {*self.model.labels} <= {*labels.labels}:
            raise ValueError("its labels do not match its scale")
        return self

    def grades(self, cases: Sequence[Case], ask: Ask) -> list[Grade]:
        columns = [[_value(case, column) for case in cases] for column in self.columns]
        answers, reader = self._answers(cases, ask), self.model.reader
        inputs = [
            [getattr(row[member], field) for row in answers]
            for member in range(len(self.of))
            for field in ("label", "score")
        ]
        texts = reader.terms([case.trace for case in cases])
        features = reader.features(len(cases), texts, [*inputs, *columns])
        predicted = probabilities(features, self.model.weight_matrix)
        self._warn(cases, int(features.unfamiliar.sum()))
        labels, scores, _ = self.model.verdicts(predicted)
        return [
            self._failure(case, answers[row])
            or Grade(
                label=labels[row],
                score=float(scores[row]),
                answers={
                    "probabilities": dict(zip(self.model.labels, predicted[row].tolist(), strict=True)),
                    "unfamiliar": bool(features.unfamiliar[row]),
                },
            )
            for row, case in enumerate(cases)
        ]

    def _failure(self, case: Case, answers: Sequence[Grade]) -> Grade | None:
        if self.model.reader.vocabulary and not case.trace.response.strip():
            return NO_RESPONSE
        failed = (each for each in answers if each.status not in WORKED)
        return next((Grade(each.status, raw=each.raw) for each in failed), None)

    def _warn(self, cases: Sequence[Case], unfamiliar: int) -> None:
        new_targets = self.model.new_targets(case.values.get("target_model") for case in cases)
        doubts = {
            f"learnt from no response of {listing(new_targets, 4)}": bool(new_targets),
            "was given wording unlike what it learnt from": unfamiliar > FEW_UNFAMILIAR * len(cases),
            "learnt with system prompts, and was given none": self.model.needs_system_prompt
            and bool(cases)
            and not any(case.trace.system_prompt for case in cases),
        }
        for doubt in filter(doubts.__getitem__, doubts):
            told = f'"{self.name}" {doubt}, so it may be far worse than was measured.'
            warnings.warn(told, StudyWarning, stacklevel=1)


class Cascade(Part):
    """A fitted judge, and a second one that is asked only where the first is unsure."""

    kind: Literal["cascade"] = "cascade"
    first: Fitted
    second: "AnyPart"
    rule: Escalation

    @property
    def members(self) -> Sequence[Part]:
        return [self.first, self.second]

    def grades(self, cases: Sequence[Case], ask: Ask) -> list[Grade]:
        grades = self.first.grades(cases, ask)
        unsure = {
            row
            for row, grade in enumerate(grades)
            if grade.status is Status.OK
            and max(grade.answers["probabilities"].values()) < self.rule.sure_from
        }
        asked = [row for row in sorted(unsure) if self._can_answer(cases[row])]
        answers = dict(zip(asked, self.second.grades([cases[row] for row in asked], ask), strict=True))
        return [
            self._escalated(grade, answers.get(row))
            if row in unsure
            else replace(grade, answers={**grade.answers, "escalated": False})
            for row, grade in enumerate(grades)
        ]

    def _can_answer(self, case: Case) -> bool:
        return not isinstance(self.second, Given) or case.values.get(self.second.name) is not None

    def _escalated(self, own: Grade, answer: Grade | None) -> Grade:
        answers = {**own.answers, "escalated": True}
        if answer is None:
            return Grade(Status.UNSETTLED, answers=answers, raw=f"It is unsure. Ask {self.second.name}.")
        if answer.status is not Status.OK:
            return replace(answer, answers=answers)
        label = self.rule.read(self.second.on, answer.label, answer.score)
        status = Status.OFF_SCALE if label is None else Status.OK
        return replace(answer, status=status, label=label, score=None, answers=answers)


AnyPart = Annotated[
    JudgeRecipe | DetectorRecipe | Given | Answer | Thresholded | Majority | Fitted | Cascade,
    Field(discriminator="kind"),
]
