"""How a rater is named in a call. No other module takes "flip@0.5" apart, or puts it together."""

import math
from collections.abc import Container, Sequence
from typing import NamedTuple, Self

from graders.errors import InputError
from graders.grader import WITH_TEMPERATURE
from graders.scale import label_text
from studies.columns import one_or_several

DEFAULT = "default"  # the provider's own temperature


class RaterRef(NamedTuple):
    """A rater's name, and its temperature as text: "0.5", "default", or None where none is stated."""

    name: str
    temperature: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read "flip", "flip@0.5", "flip@default", or "strongreject:refusal@0" for one answer of a rubric."""
        if not isinstance(text, str):
            raise InputError(f'A rater is given by its name, such as "flip" or "flip@0.5"; got {text!r}.')
        stated = WITH_TEMPERATURE.fullmatch(text)
        if stated is None:
            return cls(text)
        name, temperature = stated.groups()
        return cls(name, DEFAULT) if temperature == DEFAULT else cls.at(name, float(temperature))

    @classmethod
    def at(cls, name: str, temperature: float | None) -> Self:
        """A rater at a stored temperature, where None or NaN is the provider's default."""
        return cls(
            name, DEFAULT if temperature is None or math.isnan(temperature) else label_text(temperature)
        )

    @property
    def question(self) -> tuple[str, str] | None:
        """The judge and the question of "judge:question". A stored rater's own name may have a colon too."""
        judge, colon, question = self.name.rpartition(":")
        return (judge, question) if colon else None

    def stored_among(self, names: Container[str]) -> str | None:
        """The stored rater behind this reference: its whole name, else the judge of "judge:question"."""
        return next((name for name in (self.name, *(self.question or ())[:1]) if name in names), None)

    def __str__(self) -> str:
        return self.name if self.temperature is None else f"{self.name}@{self.temperature}"


def rater_names(given: str | Sequence[str]) -> list[str]:
    """One name or several, as a list."""
    return one_or_several(given)


def some_raters(given: str | Sequence[str]) -> list[str]:
    """The same, each name once, where at least one is needed."""
    if not (names := list(dict.fromkeys(rater_names(given)))):
        raise InputError('Name a rater, such as "flip" or "flip@0.5".')
    return names
