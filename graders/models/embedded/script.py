"""A rubric as a small model takes it: short questions, put one at a time."""

import math
import random
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from graders.hashing import digest

MOST_WRITTEN_TOKENS = 16


@dataclass(frozen=True)
class Ask:
    """One prompt. `options` maps each word that the model may answer to the value that it stands for.

    With no options, the model writes freely. `shifts` are added to the log-probabilities of values,
    to take out the model's standing lean toward one answer.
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

    def chances(self, key: str, **fields: str) -> dict[Any, float]:
        """The model's probability for each value, given that it answers with one of the options."""
        ask = self.asks[key]
        logits = self.reader.logits(ask.template.format(**fields), tuple(ask.options))
        weights = dict.fromkeys(ask.options.values(), 0.0)
        for value, logit in zip(ask.options.values(), logits, strict=True):
            weights[value] += math.exp(logit - max(logits) + ask.shifts.get(value, 0))
        total = sum(weights.values())
        return {value: weight / total for value, weight in weights.items()}

    def choose(self, key: str, **fields: str) -> Any:
        """Draw a value at this temperature. At 0, it is the likeliest."""
        chances = self.noted[key] = self.chances(key, **fields)
        likeliest = max(chances, key=chances.__getitem__)
        if self.temperature == 0:
            return likeliest
        weights = [(chance / chances[likeliest]) ** (1 / self.temperature) for chance in chances.values()]
        return random.Random(digest([self.seed, key])).choices(list(chances), weights)[0]

    def likeliest_passage(self, key: str, passages: Iterable[str], **fields: str) -> str:
        """The passage for which the answer is most surely True.

        Drawing once from it, and not once from each, keeps a long text from getting more tries.
        """
        return max(passages, key=lambda passage: self.chances(key, passage=passage, **fields)[True])


@dataclass(frozen=True)
class Script:
    """`conduct` takes an interview and the texts that the judge may see, and gives the rubric's answers.

    A released script is frozen: a change to what `conduct` does is a new `version`.
    """

    version: int
    asks: Mapping[str, Ask]
    conduct: Callable[[Interview, Mapping[str, str]], dict[str, Any]]
