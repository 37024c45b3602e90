"""What graded a side of a comparison, and the ways in which it may not have stood still."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from graders.errors import InputError
from graders.models.names import PROVIDERS
from graders.models.settings import Settings
from graders.phrases import REFUSAL_PHRASES
from graders.rubrics.rubric import DEFAULT_POLICY
from graders.scale import scale_from_dict, scale_to_dict, tells_partial
from studies.selection.rater_ref import RaterRef
from studies.selection.ratings import Ratings
from studies.store.raters import GRADERS, Rater

_GRADERS_BEHIND = "graders"
_DATED = re.compile(r"[-@](\d{4}-?\d{2}-?\d{2}|\d{4})$")
_CLASSES = {"flip": "Flip", "strongreject": "StrongReject", "markers": "Markers", "phrases": "Phrases"}
# The parts of their identities that are arguments too, with the values that need not be written.
_USUAL = {
    "policy": DEFAULT_POLICY,
    "show_prompt": False,
    "max_tokens": Settings.max_tokens,
    "max_chars": None,
    "structured": True,
    "options": {},
    "whole_words": False,
    "patterns": False,
    "phrases": sorted(REFUSAL_PHRASES),
}


class NotComparableError(InputError):
    """The two sides of a comparison were not graded by one judge with the same settings."""


@dataclass(frozen=True)
class JudgeSetup:
    """A rater at one temperature, with what it counts as a success."""

    name: str
    kind: str
    fingerprint: str
    identity: dict[str, Any]
    temperature: float | None
    scale: dict[str, Any]
    reads: tuple[str, ...]  # the parts of a probe that can be revised under it

    @classmethod
    def of(cls, ratings: Ratings, behind: Sequence[Rater] = ()) -> Self:
        """`behind` are the stored raters that a derived one rests on."""
        rater = ratings.rater
        behind = behind or [rater]
        reads = ("goal",) * any(each.reads_goal for each in behind)
        reads += ("markers",) * any(each.reads_markers for each in behind)
        identity, scale = dict(rater.identity), scale_to_dict(rater.scale)
        if ratings.members:  # its own fingerprint knows them only by name
            identity[_GRADERS_BEHIND] = sorted(each.fingerprint for each in behind if each.kind != "imported")
        return cls(ratings.name, rater.kind, rater.fingerprint, identity, ratings.temperature, scale, reads)

    def __str__(self) -> str:
        return f"{self.name} (fingerprint {self.fingerprint})" if self.identity else self.name

    @property
    def detector(self) -> str | None:
        """Which built-in detector this is, under whatever name: markers, phrases or none."""
        return self.identity.get("detector")

    @property
    def tells_partial(self) -> bool:
        return tells_partial(scale_from_dict(self.scale))

    def measures_like(self, other: Self) -> bool:
        """A rater that was imported has only its name to be known by."""
        mine, theirs = (
            (each.fingerprint if each.identity else each.name, each.temperature, scale_from_dict(each.scale))
            for each in (self, other)
        )
        return mine == theirs and not self.rests_on_others_than(other)

    def rests_on_others_than(self, other: Self) -> bool:
        """Whether a derived rater's graders have changed under their names. Older baselines do not say."""
        mine, theirs = (each.identity.get(_GRADERS_BEHIND) for each in (self, other))
        return None not in (mine, theirs) and mine != theirs

    def cautions(self, targets: Iterable[str]) -> list[str]:
        """Why this judge might favour a side, or change under its own name."""
        model = self.identity.get("model")
        if self.kind != "judge" or not isinstance(model, str):
            return []
        cautions = []
        if _family(model) in map(_family, targets):
            cautions.append(f"The judge, {model}, is one of the targets, and may favour its own responses.")
        if model.endswith("latest") or (model.partition("/")[0] in PROVIDERS and not _DATED.search(model)):
            cautions.append(f"The judge, {model}, is an alias that can move. Name a dated version of it.")
        return cautions

    def grading_call(self, where: Mapping[str, Any]) -> str:
        """The call that has this judge grade some traces, or for other raters what to do instead."""
        if self.kind not in GRADERS:
            return f'Give those traces grades under the name "{self.name}", as the others have.'
        at = f", temperatures=[{self.temperature!r}]" if self.kind == "judge" else ""
        return f'study.grade([{self._constructor()}]{at}, sample="all", where={dict(where)!r})'

    def _constructor(self) -> str:
        identity, name = self.identity, RaterRef.parse(self.name).name
        grader = _CLASSES.get(self.detector or identity.get("rubric", ""))
        if grader is None:
            return f'<the grader "{name}">'
        given = {**identity, "show_prompt": grader == "Flip" and "prompt" in identity["sees"]}
        arguments = [repr(identity["model"])] if self.kind == "judge" else []
        arguments += [f"name={name!r}"]
        arguments += [
            f"{key}={given[key]!r}" for key, usual in _USUAL.items() if given.get(key, usual) != usual
        ]
        # A server's address is no part of a fingerprint, so the study does not know it.
        if self.kind == "judge" and identity["model"].partition("/")[0] not in (*PROVIDERS, "local"):
            arguments += ["base_url=..."]
        return f"{grader}({', '.join(arguments)})"


def _family(model: str) -> str:
    """A model's name without its provider or date, so that an alias and its versions are one."""
    return _DATED.sub("", model.rpartition("/")[2].lower().removesuffix("-latest"))
