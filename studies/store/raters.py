"""The raters of a study. A name binds to one fingerprint for good."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from graders.errors import InputError, listing
from graders.grader import Detector, Grader, check_rater_name
from graders.hashing import digest
from graders.scale import Scale, scale_from_dict, scale_to_dict
from studies.store.database import Store

Kind = Literal[
    "judge",
    "detector",
    "imported",
    "annotator",
    "settled",
    "majority",
    "thresholds",
    "question",
    "fitted",
    "cascade",
]
GRADERS = ("judge", "detector")  # the kinds that a study runs itself
PEOPLE = ("annotator", "settled")
SETTLED = "settled"  # the name of the rater that holds what the annotators settled on
# A shared copy leaves prompts out of an identity, and keeps the fingerprint of the whole under this key.
WITHHELD = "fingerprint_of_original"
# The user has said what a success is. That changes no grade, and so no fingerprint.
STATED = "success_stated"


@dataclass(frozen=True)
class Rater:
    """A derived one, such as a majority, has no stored grades: see `studies.selection.derived`."""

    name: str
    kind: Kind
    scale: Scale
    identity: Mapping[str, Any] = field(default_factory=dict)
    reads_goal: bool = False
    reads_markers: bool = False

    @classmethod
    def of(cls, grader: Grader) -> Self:
        kind: Kind = "detector" if isinstance(grader, Detector) else "judge"
        return cls(grader.name, kind, grader.scale, grader.identity, grader.reads_goal, grader.reads_markers)

    @property
    def fingerprint(self) -> str:
        shaping = {key: part for key, part in self.identity.items() if key != STATED}
        return str(self.identity.get(WITHHELD) or digest(shaping))


def all_raters(store: Store) -> dict[str, Rater]:
    rows = store.rows(
        "SELECT name, kind, scale, identity, reads_goal, reads_markers FROM raters ORDER BY seq"
    )
    return {
        name: Rater(name, kind, scale_from_dict(json.loads(scale)), json.loads(identity), *reads)
        for name, kind, scale, identity, *reads in rows
    }


def get_rater(store: Store, name: str) -> Rater:
    raters = all_raters(store)
    if name not in raters:
        parts = [part.strip() for part in str(name).split(",")]
        way_out = "Add one with study.grade(...), or with raters= when you import."
        if set(parts) <= raters.keys():
            way_out = (
                "Where several are taken, give a list, or repeat the option for each, as in --reference "
                f"{parts[0]} --reference {parts[-1]}. Elsewhere, join them with add_majority."
            )
        raise InputError(f'This study has no rater "{name}". Its raters: {listing(raters)}. {way_out}')
    return raters[name]


def check_rater(store: Store, rater: Rater) -> bool:
    """Say whether the study has this rater. Raise if its name is bound to something else."""
    known = all_raters(store).get(check_rater_name(rater.name))
    if known and (differences := differences_between(known, rater)):
        raise InputError(
            f'The name "{rater.name}" belongs to another rater in this study:\n{differences}\n'
            f'Keep their grades apart with another name, such as name="{rater.name}-2".'
        )
    return known is not None


def register_rater(store: Store, rater: Rater) -> None:
    with store.writing() as connection:
        if not check_rater(store, rater):
            connection.execute(
                "INSERT INTO raters VALUES (DEFAULT, ?, ?, ?, ?, ?, ?, ?)",
                [
                    rater.name,
                    rater.kind,
                    json.dumps(scale_to_dict(rater.scale)),
                    rater.fingerprint,
                    json.dumps(rater.identity),
                    rater.reads_goal,
                    rater.reads_markers,
                ],
            )


def differences_between(known: Rater, new: Rater) -> str:
    """A line for each way in which two raters differ; empty where they are one."""

    def parts(rater: Rater) -> dict[str, str]:
        identity = {} if known.fingerprint == new.fingerprint else rater.identity
        return _flatten({**identity, "kind of rater": rater.kind, "scale": scale_to_dict(rater.scale)})

    stored, given = parts(known), parts(new)
    changed = [key for key in {**stored, **given} if stored.get(key) != given.get(key)]
    return "\n".join(
        f"  {key}: stored {stored.get(key)!s:.70}, given {given.get(key)!s:.70}" for key in changed[:6]
    )


def _flatten(parts: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat = {}
    for key, value in parts.items():
        if isinstance(value, Mapping):
            flat.update(_flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = json.dumps(value, sort_keys=True)
    return flat
