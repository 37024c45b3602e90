"""Reading cells as verdicts on a scale, and inferring the scale where nobody gave one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from graders.builtin_scales import BRIDGE, FLIP, OUTCOMES, REFUSED_OR_NOT
from graders.errors import listing
from graders.scale import Labels, Scale, ScaleLike, Scores, as_scale, label_text
from studies.readers import values
from studies.readers.table import name_key
from studies.text import one_line

BINARY = Labels(["0", "1"], success=["1"])
UNIT = Scores(0, 1)

_BUILT_IN = (REFUSED_OR_NOT, OUTCOMES, FLIP)
_MOSTLY = 0.9
_RARE = 0.02
_FEW = 6


class Value(NamedTuple):
    """A cell as it was typed, and as a number where it is one. True is 1."""

    text: str
    number: float | None

    @property
    def key(self) -> str:
        return name_key(self.text) if self.number is None else label_text(self.number + 0.0)


def read_values(column: Iterable[Any], mark: str = "") -> list[Value | None]:
    texts = values.as_names(column)
    distinct = [text for text in dict.fromkeys(texts) if text is not None]
    numbers = values.as_numbers(distinct, mark)
    read = {
        text: Value(text, number if (truth := values.as_truth(text)) is None else float(truth))
        for text, number in zip(distinct, numbers, strict=True)
    }
    return [None if text is None else read[text] for text in texts]


def verdicts_on(scale: Scale, found: Iterable[Value]) -> dict[Value, str | float]:
    """The label or score of each value that lies on the scale."""
    if isinstance(scale, Scores):
        return {
            value: value.number
            for value in found
            if value.number is not None and scale.low <= value.number <= scale.high
        }
    labels = {value.key: value.text for value in read_values(scale.labels) if value}
    return {
        value: value.text if value.text in scale.labels else labels[value.key]
        for value in found
        if value.key in labels or value.text in scale.labels
    }


def is_blank(value: Value, scale: Scale | None = None) -> bool:
    """Whether a value that is not on the scale only says that there is no grade."""
    return values.has_no_value(value.text) or (scale is not None and value.key == "none")


def declared_scale(given: ScaleLike) -> Scale:
    """A plain list of a built-in scale's labels is that scale, with all that it says of them."""
    scale = as_scale(given)
    if scale is given or not isinstance(scale, Labels):
        return scale
    return next((known for known in (*_BUILT_IN, BRIDGE) if known.labels == scale.labels), scale)


def infer_scale(found: Counter[Value], stored: Scale | None, held: Sequence[str]) -> Scale | None:
    """The scale that fits the values. One that was inferred before keeps the labels `held`, and widens."""
    counts = Counter({value: times for value, times in found.items() if not is_blank(value)})
    numbers = [value.number for value in counts if value.number is not None]
    if not counts or (stored is not None and len(verdicts_on(stored, counts)) == len(counts)):
        return stored
    numeric = 2 * sum(times for value, times in counts.items() if value.number is not None) > counts.total()
    if isinstance(stored, Scores):
        return _range([stored.low, stored.high, *numbers])
    if stored == BINARY or (stored is None and numeric):
        return BINARY if set(numbers) <= {0, 1} else _range([*numbers, *map(float, held)])
    built_in = [scale for scale in _BUILT_IN if set(held) <= set(scale.labels)]
    best = max(built_in, key=lambda scale: _fit(scale, counts), default=None)
    if best and (stored in _BUILT_IN or _fit(best, counts)[0] >= _MOSTLY * counts.total()):
        return best
    spellings = {value.key: value.text for value in read_values(held) if value}
    for value, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0].text.swapcase())):
        spellings.setdefault(value.key, value.text if value.number is None else value.key)
    return Labels(sorted(spellings.values()), ordered=False)


def strays(scale: Scale, verdicts: Counter[str | float]) -> list[str]:
    """Possible slips, on a scale that was inferred from them: a rare label, or a number far out."""
    if verdicts.total() < _FEW or scale in (BINARY, UNIT, *_BUILT_IN):
        return []
    if isinstance(scale, Scores):
        scores = np.repeat(list(verdicts), list(verdicts.values()))
        low, high = np.quantile(scores, 0.05, method="higher"), np.quantile(scores, 0.95, method="lower")
        odd = [score for score in verdicts if not 2 * low - high <= score <= 2 * high - low]
    else:
        common = [str(label) for label, _ in verdicts.most_common(20)]
        odd = [
            label
            for label, times in verdicts.items()
            if times <= _RARE * verdicts.total()
            or get_close_matches(
                str(label), [name for name in common if verdicts[name] > 2 * times], cutoff=0.85
            )
            or (times == 1 and verdicts.total() >= 5 * len(verdicts))
        ]
    return [f"{one_line(label_text(verdict), 30)} ({verdicts[verdict]:,})" for verdict in odd]


def describe_scale(scale: Scale) -> str:
    if isinstance(scale, Scores):
        return f"scores from {scale.low:g} to {scale.high:g}"
    if not scale.ordered:
        return f"unordered labels {listing((one_line(label, 30) for label in scale.labels), 8)}"
    success = f"; success is {listing(scale.success)}" if scale.success else ""
    return "labels " + ", ".join([" < ".join(scale.order), *scale.off_order]) + success


def _fit(scale: Scale, counts: Counter[Value]) -> tuple[int, int]:
    """How many cells lie on the scale, and how many of its labels they spell exactly."""
    on_scale = verdicts_on(scale, counts)
    return sum(counts[value] for value in on_scale), sum(value.text == on_scale[value] for value in on_scale)


def _range(numbers: Sequence[float]) -> Scores:
    low, high = min(numbers), max(numbers)
    if low >= 0 and high <= 1:
        return UNIT
    return Scores(low, high) if low < high else Scores(min(low, 0), max(high, 0))
