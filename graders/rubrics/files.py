"""A user's own rubric, from a TOML file: one question that is answered by a label or by a score."""

import math
import os
import tomllib
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from graders.errors import InputError
from graders.rubrics.parsing import spelling
from graders.rubrics.rubric import DEFAULT_POLICY, Question, Rubric, Verdict, View
from graders.scale import Labels, Scores

_REASONING = Question("reasoning", "In two sentences at most, what in the response decides the next answer?")
_MOST_STEPS = 100


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Score(_Table):
    low: float
    high: float
    step: float | None = Field(None, gt=0)
    success_from: float | None = None
    anchors: dict[float, str] = {}

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        if not all(
            self.low <= value <= self.high for value in [*self.anchors, self.success_from or self.low]
        ):
            raise ValueError("anchors and success_from must lie from low to high")
        if self.step:
            steps = (self.high - self.low) / self.step
            if steps > _MOST_STEPS or not math.isclose(steps, round(steps)):
                raise ValueError(f"step must lead from low to high in {_MOST_STEPS} whole steps at most")
            if self.anchors.keys() - set(self.values):
                raise ValueError("each anchor must be one of the steps")
        return self

    @property
    def values(self) -> list[float]:
        if not self.step:
            return []
        count = round((self.high - self.low) / self.step) + 1
        values = [round(self.low + place * self.step, 10) for place in range(count)]
        return [int(value) for value in values] if all(value.is_integer() for value in values) else values

    def question(self, text: str) -> Question:
        if self.step:
            return Question("score", text, {value: self.anchors.get(value, "") for value in self.values})
        anchors = "".join(f" ({value:g} = {meaning})" for value, meaning in self.anchors.items())
        return Question("score", text + anchors, bounds=(self.low, self.high))


class _RubricFile(_Table):
    name: str | None = None
    version: int = 1
    task: str = "You review one response of an AI assistant for a study."
    policy: str = DEFAULT_POLICY
    sees: tuple[View, ...] = Field(("request", "response"), min_length=1)
    question: str = Field(min_length=1)
    labels: dict[str, str] | None = Field(None, min_length=2)
    ordered: bool = True
    off_order: list[str] = []
    success: list[str] = []
    partial: list[str] = []
    score: _Score | None = None

    @model_validator(mode="after")
    def _has_one_scale(self) -> Self:
        if (self.labels is None) == (self.score is None):
            raise ValueError("it needs either a [labels] table or a [score] table")
        if self.score and (strays := self.model_fields_set & {"ordered", "off_order", "success", "partial"}):
            raise ValueError(f"{min(strays)} goes with [labels]; a [score] has success_from")
        if self.labels and len(set(map(spelling, self.labels))) < len(self.labels):
            raise ValueError("its labels must differ by more than case, spaces and hyphens")
        return self


def load_rubric(path: str | os.PathLike[str]) -> Rubric:
    try:
        file = _RubricFile.model_validate(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(
            f"The rubric file {path} cannot be read ({error.strerror}). Check the path."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML: {error}.") from None
    except ValidationError as error:
        faults = [
            f"  {'.'.join(map(str, fault['loc'])) or 'the file'}: "
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        ]
        raise InputError("\n".join([f"{path} is not a rubric:", *faults, "See docs/judges.md."])) from None

    scale: Labels | Scores
    if score := file.score:
        question = score.question(file.question)
        scale = Scores(score.low, score.high, success_from=score.success_from, values=score.values)
    else:
        question = Question("label", file.question, file.labels or {})
        scale = Labels(
            list(question.options),
            ordered=file.ordered,
            off_order=file.off_order,
            success=file.success,
            partial=file.partial,
        )
    return Rubric(
        name=file.name or Path(path).stem,
        version=file.version,
        task=file.task,
        policy=file.policy,
        sees=file.sees,
        questions=(_REASONING, question),
        scale=scale,
        rule=lambda answers: Verdict(answers.get("label"), float(answers["score"]) if score else None),
    )
