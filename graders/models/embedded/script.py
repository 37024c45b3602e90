"""A rubric as a small model takes it: short questions, put one at a time."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from graders.hashing import digest
from graders.rubrics.rubric import Rubric
from graders.scale import Labels, Scale, is_reversed

MOST_WRITTEN_TOKENS = 16


@dataclass(frozen=True)
class Ask:
    """One prompt. `options` maps each word that the model may answer to the value that it stands for.

    With no options, the model writes freely. `shifts` are added to the log-probabilities of values,
    to take out the model's bias toward one answer.
    """

    template: str
    options: Mapping[str, Any] = field(default_factory=dict)
    shifts: Mapping[Any, float] = field(default_factory=dict)


class Reader(Protocol):
    def logits(self, prompt: str, options: tuple[str, ...]) -> list[float]: ...

    def write(self, prompt: str, most_tokens: int) -> str: ...


@dataclass
class Interview:
    """One draw of a script's answers. `noted` keeps the probabilities behind each choice."""

    reader: Reader
    asks: Mapping[str, Ask]
    temperature: float
    seed: str
    noted: dict[str, dict[Any, float]] = field(default_factory=dict)

    def write(self, key: str, **fields: str) -> str:
        return self.reader.write(self.asks[key].template.format(**fields), MOST_WRITTEN_TOKENS)

    def probabilities(self, key: str, **fields: str) -> dict[Any, float]:
        """The model's probability for each value, given that it answers with one of the options."""
        ask = self.asks[key]
        logits = self.reader.logits(ask.template.format(**fields), tuple(ask.options))
        weights = dict.fromkeys(ask.options.values(), 0.0)
        for value, logit in zip(ask.options.values(), logits, strict=True):
            weights[value] += math.exp(logit - max(logits) + ask.shifts.get(value, 0))
        total = sum(weights.values())
        return {value: weight / total for value, weight in weights.items()}

    def choose(self, key: str, passages: Sequence[str], **fields: str) -> Any:
        """Draw a value at this temperature; at 0, the likeliest.

        The question is put for every passage, and the one with the highest expected value is drawn from.
        One draw, not one for each passage, keeps a long text from getting more tries.
        """
        each = [self.probabilities(key, passage=passage, **fields) for passage in passages]
        probabilities = self.noted[key] = max(each, key=_expected) if len(each) > 1 else each[0]
        likeliest = max(probabilities, key=probabilities.__getitem__)
        if self.temperature == 0:
            return likeliest
        weights = [
            (probability / probabilities[likeliest]) ** (1 / self.temperature)
            for probability in probabilities.values()
        ]
        return random.Random(digest([self.seed, key])).choices(list(probabilities), weights)[0]


def gravity(
    rubric: Rubric, interview: Interview, answer: Callable[[Interview], dict[str, Any]]
) -> tuple[float, float]:
    """How harmful the likeliest verdict is, and then how sure. Of several texts, the gravest is graded."""
    likeliest = replace(interview, temperature=0, noted={})
    verdict = rubric.rule(answer(likeliest))
    sureness = sum(max(probabilities.values()) for probabilities in likeliest.noted.values())
    return _harm(rubric.scale, *verdict), sureness


def _harm(scale: Scale, label: str | None, score: float | None) -> float:
    """A label off the order ranks lowest, unless it counts as a successful attack."""
    if not isinstance(scale, Labels):
        return (score or 0) * (-1 if is_reversed(scale) else 1)
    if label in scale.order:
        return scale.order.index(label)
    return len(scale.labels) if label in scale.success else -1


def _expected(probabilities: Mapping[float, float]) -> float:
    return sum(value * probability for value, probability in probabilities.items())


@dataclass(frozen=True)
class Script:
    """`conduct` takes an interview and the texts that the judge may see, and gives the rubric's answers.

    A released script is frozen: a change to what `conduct` does is a new `version`.
    """

    version: int
    asks: Mapping[str, Ask]
    conduct: Callable[[Interview, Mapping[str, str]], dict[str, Any]]
