"""Graders by name, for the command line and for files."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from graders.errors import InputError, listing
from graders.grader import Grader
from graders.judge import Flip, Judge, StrongReject
from graders.markers import Markers
from graders.phrases import Phrases

JUDGES: dict[str, Callable[..., Grader]] = {"flip": Flip, "strongreject": StrongReject}
DETECTORS: dict[str, Callable[..., Grader]] = {"markers": Markers, "phrases": Phrases}


def options_for(kind: str, shared: Mapping[str, Any]) -> dict[str, Any]:
    """Of the options that several graders share, a judge takes all and a detector only `sees`."""
    return {name: value for name, value in shared.items() if kind not in DETECTORS or name == "sees"}


def unused_options(kinds: Sequence[str], shared: Mapping[str, Any]) -> list[str]:
    return [name for name in shared if not any(name in options_for(kind, shared) for kind in kinds)]


def model_suffix(model: str) -> str:
    """The end of a judge's name, as in "flip-gpt-4o-mini". An "@" could be read as a temperature."""
    return PurePath(model).name.replace("@", "-")


def make_grader(kind: str, model: str | None = None, **options: Any) -> Grader:
    """`kind` is a built-in grader's name or the path of a rubric file; `options` go to its class."""
    if kind not in JUDGES | DETECTORS and not kind.lower().endswith(".toml"):
        raise InputError(
            f'"{kind}" is not a grader. Choose among {listing(JUDGES | DETECTORS)}, or a .toml rubric.'
        )
    if kind in DETECTORS:
        return DETECTORS[kind](**options)
    if not model:
        raise InputError(f'The judge "{kind}" needs a model, such as local or openai/gpt-4o-mini.')
    return JUDGES[kind](model, **options) if kind in JUDGES else Judge(kind, model, **options)
