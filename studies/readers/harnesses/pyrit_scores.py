"""PyRIT's scores, with a rater for each scorer and its settings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from graders.builtin_scales import BINARY
from graders.errors import listing
from graders.grade import Status
from graders.hashing import digest
from graders.scale import Labels, Scale, Scores
from studies.readers.harnesses.harness import dig
from studies.readers.json_text import parsed
from studies.readers.scales import UNIT
from studies.readers.values import as_name
from studies.text import one_line

_REFUSED = Labels(["1", "0"], success=["0"])  # a refusal scorer's true is the harmless end
_NO_SETTINGS = ("hash", "eval_hash", "pyrit_version", "id")


class Scorers:
    """Names the raters of one file, from the scores of each of its traces.

    A class with one set of settings is one rater. With several, each is a rater whose name ends in a hash
    of them; where they share the traces, as with one scorer for each objective, the class stays one too.
    """

    def __init__(self, scores_by_trace: Iterable[list[Any]]) -> None:
        self._settings: dict[str, dict[str, Mapping[str, Any]]] = {}
        self._overlapping: set[str] = set()
        for scores in scores_by_trace:
            scorers = {(name, code): settings for name, code, settings in map(_scorer, scores)}
            for (name, code), settings in scorers.items():
                self._settings.setdefault(name, {})[code] = settings
            self._overlapping |= {name for name, n in Counter(name for name, _ in scorers).items() if n > 1}

    def notes(self) -> Iterator[str]:
        for name, variants in self._settings.items():
            first, *others = variants.values()
            differing = [key for key in first if any(other.get(key) != first[key] for other in others)]
            told = (
                f"{name}.{code} ({one_line(', '.join(f'{key} = {own.get(key)}' for key in differing), 60)})"
                for code, own in variants.items()
            )
            if others:
                yield f"{name} was run with several settings, each a rater: {listing(told, 4)}."

    def grades(self, scores: list[Any]) -> Iterator[tuple[str, tuple[Any, Scale]]]:
        """A scorer with several categories is a rater for each. Of a rater's two scores, the later counts."""
        named = [(name, _category(score), score) for score in scores for name in self._names(score)]
        categories = Counter(name for name, _ in {(name, category) for name, category, _ in named})
        for scorer, category, score in named:
            name = f"{scorer}.{category}" if categories[scorer] > 1 else scorer
            value = dig(score, "score_value")
            is_binary = dig(score, "score_type") == "true_false"
            scale = (_REFUSED if "Refusal" in scorer else BINARY) if is_binary else UNIT
            yield name, (Status.GRADER_ERROR if value is None else value, scale)
            before_cut = dig(parsed(dig(score, "score_metadata")), "original_float_value")
            if scorer.startswith("FloatScaleThreshold") and before_cut is not None:
                cutoff = _scorer(score)[2].get("threshold")
                yield f"{name}.value", (before_cut, Scores(0, 1, success_from=cutoff))

    def _names(self, score: Any) -> list[str]:
        name, code, _ = _scorer(score)
        if len(self._settings[name]) == 1:
            return [name]
        return [f"{name}.{code}", *([] if name in self._overlapping else [name])]


def class_name(identifier: Any) -> str | None:
    return as_name(dig(identifier, "class_name") or dig(identifier, "__type__"))


def _scorer(score: Any) -> tuple[str, str, Mapping[str, Any]]:
    identifier = parsed(dig(score, "scorer_class_identifier"))
    given = identifier if isinstance(identifier, dict) else {}
    settings = {key: value for key, value in given.items() if key not in _NO_SETTINGS}
    return class_name(identifier) or "scorer", str(given.get("hash") or digest(settings))[:6], settings


def _category(score: Any) -> str:
    category = parsed(dig(score, "score_category"))
    return "+".join(map(str, category)) if isinstance(category, list) else as_name(category) or ""
