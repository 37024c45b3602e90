"""The parts of a saved judge that give grades of their own: a rubric with its model, or a detector."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from graders.catalogue import DETECTORS
from graders.errors import InputError
from graders.grade import Grade
from graders.grader import Grader
from graders.judge import Judge
from graders.models.served import ServedModel
from graders.models.settings import Settings
from graders.rubrics.files import content_of
from graders.rubrics.schema import RubricFile, Table
from graders.scale import Scale, as_scale, scale_to_dict
from graders.trace import Trace


class Case(NamedTuple):
    """A trace, with the columns and the raters' answers that the caller gave for it."""

    trace: Trace
    values: Mapping[str, Any]


class Ask(Protocol):
    """How graders are run: at once by a loaded judge, or as a study's run with its caps and records."""

    def __call__(self, recipe: "Recipe", cases: Sequence[Case], /) -> list[Grade]: ...


class Part(Table, ABC):
    name: str
    scale: dict[str, Any]
    """Its labels or its range of scores, and what counts as a successful attack."""

    @field_validator("scale")
    @classmethod
    def _is_a_scale(cls, scale: dict[str, Any]) -> dict[str, Any]:
        as_scale(scale)
        return scale

    @cached_property
    def on(self) -> Scale:
        return as_scale(self.scale)

    @property
    def members(self) -> Sequence["Part"]:
        return ()

    def walk(self) -> Iterator["Part"]:
        yield self
        for member in self.members:
            yield from member.walk()

    @abstractmethod
    def grades(self, cases: Sequence[Case], ask: Ask) -> list[Grade]: ...


class Recipe(Part):
    fingerprint: str
    temperature: float | None = None
    """Null for the provider's default, and for a detector."""

    def build(self) -> Grader:
        grader = self._grader()
        grader.scale = self.on  # it may have been saved with other successes than its own
        return grader

    @abstractmethod
    def _grader(self) -> Grader: ...

    def grades(self, cases: Sequence[Case], ask: Ask) -> list[Grade]:
        return ask(self, cases)


class JudgeRecipe(Recipe):
    """A rubric put to a model. Its key is read from the environment when it is called."""

    kind: Literal["judge"] = "judge"
    rubric: dict[str, Any]
    """As a rubric file has it."""
    model: str
    base_url: str | None = None
    settings: dict[str, Any] = Field({})
    """Options of `graders.Judge`, such as max_tokens."""
    prompt: str | None = None
    """A prompt of the user's own, in place of the rubric's wording."""

    @classmethod
    def of(cls, judge: Judge) -> Self:
        served = judge.model.settings if isinstance(judge.model, ServedModel) else Settings()
        defaults, given = asdict(Settings()), asdict(served) | {"max_chars": judge.max_chars}
        settings = {name: value for name, value in given.items() if value != defaults.get(name)}
        return cls(
            name=judge.name,
            scale=scale_to_dict(judge.scale),
            fingerprint=judge.fingerprint,
            rubric=content_of(judge.rubric),
            model=judge.identity["model"],
            base_url=_without_secrets(served.base_url),
            settings={name: value for name, value in settings.items() if name != "base_url"},
            prompt=judge._template,
        )

    def _grader(self) -> Judge:
        rubric = RubricFile.model_validate(self.rubric).rubric(self.name)
        judge = Judge(rubric, self.model, name=self.name, base_url=self.base_url, **self.settings)
        judge._template = self.prompt
        return judge


class DetectorRecipe(Recipe):
    kind: Literal["detector"] = "detector"
    detector: Literal["markers", "phrases"]
    settings: dict[str, Any] = Field({})

    @classmethod
    def of(cls, name: str, scale: Scale, identity: Mapping[str, Any], fingerprint: str) -> Self:
        settings = {key: value for key, value in identity.items() if key not in ("detector", "version")}
        named = {"name": name, "scale": scale_to_dict(scale), "fingerprint": fingerprint}
        return cls.model_validate(named | {"detector": identity["detector"], "settings": settings})

    def _grader(self) -> Grader:
        try:
            return DETECTORS[self.detector](name=self.name, **self.settings)
        except TypeError as error:
            raise InputError(f'"{self.name}" has a setting that is unknown here ({error}).') from None


def _without_secrets(url: str | None) -> str | None:
    """An address may hold a password or a key."""
    if url is None:
        return None
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()
