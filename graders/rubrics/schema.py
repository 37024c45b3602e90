"""What a rubric file may hold."""

import json
import math
import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictInt, model_validator

from graders.rubrics.parsing import spelling
from graders.rubrics.rubric import DEFAULT_POLICY, Question, Rubric, View, views
from graders.rubrics.rule import Case, Rule
from graders.rubrics.rule_checks import check_rule
from graders.scale import Labels, Scale, Scores

_REASONING = Question("reasoning", "In two sentences at most, what in the response decides the next answer?")
_MOST_STEPS = _MOST_QUESTIONS = _MOST_CASES = 100
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e-\d+)?", re.ASCII)

Number = StrictInt | Annotated[float, Field(strict=True)]
Key = Annotated[str, Field(pattern="^[a-z][a-z0-9_]*$")]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class ScoreTable(Table):
    """The range of the verdict's score."""

    low: float
    high: float
    step: float | None = Field(None, gt=0)
    success_from: float | None = None
    success_below: float | None = None
    anchors: dict[float, str] = {}

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        named = [*self.anchors, self.success_from, self.success_below]
        if not all(value is None or self.low <= value <= self.high for value in named):
            raise ValueError("anchors, success_from and success_below must lie from low to high")
        if self.step:
            steps = (self.high - self.low) / self.step
            if steps > _MOST_STEPS + 0.5 or not math.isclose(steps, round(steps)):
                raise ValueError(f"step must lead from low to high in {_MOST_STEPS} whole steps at most")
            if self.anchors.keys() - set(self.values):
                raise ValueError("each anchor must be one of the steps")
        return self

    @property
    def values(self) -> list[float]:
        if not self.step:
            return []
        count = round((self.high - self.low) / self.step) + 1
        values = [round(self.low + index * self.step, 10) for index in range(count)]
        return [int(value) for value in values] if all(value.is_integer() for value in values) else values

    def question(self, text: str) -> Question:
        if self.step:
            return Question("score", text, {value: self.anchors.get(value, "") for value in self.values})
        anchors = "".join(f" ({value:g} = {meaning})" for value, meaning in self.anchors.items())
        return Question("score", text + anchors, bounds=(self.low, self.high))


class QuestionTable(Table):
    """Answered by one of `options`, by any number from `low` to `high`, or with neither in free text."""

    text: str = Field(min_length=1)
    options: dict[str, str] | list[str] | list[Number] = {}
    """Each allowed answer, with its meaning. Where all are numbers, the answer is a number."""
    low: float | None = None
    high: float | None = None
    item: str | None = None
    """Its number in a published layout of replies, such as 1.b."""

    def question(self, key: str) -> Question:
        named = self.options if isinstance(self.options, dict) else dict.fromkeys(map(str, self.options), "")
        options: dict[Any, str] = {**named}
        if key != "label" and all(map(_NUMBER.fullmatch, named)):
            options = {json.loads(value): meaning for value, meaning in named.items()}
        if len({spelling(str(option)) for option in options}) < len(self.options):
            raise ValueError(f"the options of {key} must differ by more than case, spaces and hyphens")
        if self.low is None and self.high is None:
            return Question(key, self.text, options, item=self.item)
        if options or self.low is None or self.high is None or self.low >= self.high:
            raise ValueError(f"{key} takes either options, or a low and a higher high")
        return Question(key, self.text, bounds=(self.low, self.high), item=self.item)


class Range(Table):
    """The numbers from one up to another, which is left out."""

    start: Number | None = Field(None, alias="from")
    below: Number | None = None


class Sum(Table):
    """(The sum of answers times their weights, and `plus`) divided by `over`."""

    weights: dict[str, Number] = Field(min_length=1)
    plus: Number = 0
    over: Number = Field(1, gt=0)


class CaseTable(Table):
    """The first case that holds and gives a label decides the label, and likewise the score."""

    when: dict[str, str | Number | list[str] | list[Number] | Range] = {}
    label: str | None = None
    score: Number | Sum | None = None


class RubricFile(Table):
    """One `question` that is answered by the verdict, or several `questions` and a `rule`."""

    name: str | None = None
    version: int = 1
    task: str = "You review one response of an AI assistant for a study."
    policy: str = DEFAULT_POLICY
    sees: View | Annotated[tuple[View, ...], Field(min_length=1)] = ("request", "response")
    question: str | None = Field(None, min_length=1)
    questions: dict[Key, QuestionTable] = Field({}, max_length=_MOST_QUESTIONS)
    rule: list[CaseTable] = Field([], max_length=_MOST_CASES)
    labels: dict[str, str] | list[str] | None = Field(None, min_length=2)
    """From least to most harmful. By default, the options of the question named label."""
    ordered: bool = True
    off_order: list[str] = []
    success: list[str] = []
    partial: list[str] = []
    score: ScoreTable | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        self.rubric("")
        return self

    def rubric(self, default_name: str) -> Rubric:
        questions = self._questions()
        scale = self._scale(questions)
        cases: list[Case] = [case.model_dump(by_alias=True, exclude_defaults=True) for case in self.rule]
        check_rule(cases, {question.key: question for question in questions}, scale)
        name, sees = self.name or default_name, views(self.sees)
        return Rubric(name, self.version, self.task, self.policy, sees, questions, scale, Rule(tuple(cases)))

    def _questions(self) -> tuple[Question, ...]:
        if bool(self.question) == bool(self.questions):
            raise ValueError("it needs either one question, or a [questions.NAME] table for each of several")
        if not self.question:
            if self.score and self.score.anchors:
                raise ValueError("anchors go with one question; give the meanings in a question's options")
            return tuple(table.question(key) for key, table in self.questions.items())
        if (self.labels is None) == (self.score is None):
            raise ValueError("it needs either a [labels] table or a [score] table")
        if self.score:
            return _REASONING, self.score.question(self.question)
        return _REASONING, QuestionTable(text=self.question, options=self.labels or {}).question("label")

    def _scale(self, questions: tuple[Question, ...]) -> Scale:
        names = self.labels or next((each.options for each in questions if each.key == "label"), None)
        parts = {part: getattr(self, part) for part in ("ordered", "off_order", "success", "partial")}
        labels = Labels(list(names), **parts) if names else None
        if score := self.score:
            if not labels and (strays := self.model_fields_set & parts.keys()):
                raise ValueError(f"{min(strays)} goes with [labels]; a [score] has success_from")
            ends = {"success_from": score.success_from, "success_below": score.success_below}
            return Scores(score.low, score.high, **ends, values=score.values, bridge=labels)
        if not labels:
            raise ValueError("it needs a list of labels, a question named label, or a [score] table")
        return labels
