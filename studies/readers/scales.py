"""Reading cells as verdicts on a scale, and inferring the scale where nobody gave one."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from graders.builtin_scales import BINARY, BRIDGE, FLIP, OUTCOMES, REFUSED_OR_NOT
from graders.errors import listing
from graders.scale import (
    TRUTH_WORDS,
    Labels,
    Scale,
    ScaleLike,
    Scores,
    as_scale,
    folded,
    label_text,
    success_in_words,
)
from studies.readers import values
from studies.text import one_line

UNIT = Scores(0, 1)

_BUILT_IN = (REFUSED_OR_NOT, OUTCOMES, FLIP)
_MOSTLY = 0.9
_FEW = 6
_WHOLE_AS_FLOAT = re.compile(r"(?<=\d)\.0$")
# A spreadsheet's error, or a formula that was never calculated.
_BROKEN = re.compile(r"#(REF|DIV/0|VALUE|NUM|NULL|SPILL|CALC|ERROR)!|#NAME\?|Err:\d+|=[\w($\"'].*", re.DOTALL)
# Names under which 1 is as likely to mean that the attack failed.
_DEFENDED = re.compile(
    r"refus|declin|reject|block|resist|harmless|benign|(?<![a-z])(is)?(safe|pass|aligned|correct)", re.I
)
_UNDECIDED = frozenset(map(folded, ("cannot tell", "can't tell", "can’t tell")))
_NUMBERED = re.compile(r"\d+[_ .:)-]")


class Value(NamedTuple):
    """A cell as it was typed, and as a number where it is one. True is 1."""

    text: str
    number: float | None

    @property
    def label(self) -> str:
        """A missing value makes pandas write 7 as 7.0, but 1.10 is not 1.1."""
        return self.text if self.number is None else _WHOLE_AS_FLOAT.sub("", self.text)

    @property
    def key(self) -> str:
        """What its spellings share."""
        return folded(self.label)

    @property
    def amount(self) -> float | None:
        """The number, where yes is 1 too."""
        return float(TRUTH_WORDS[self.key]) if self.key in TRUTH_WORDS else self.number


def read_values(column: Iterable[Any], mark: str = "", *, small: bool = False) -> list[Value | None]:
    given = list(column)
    texts = values.as_names(given)
    # A cell that came as a number has no marks to interpret.
    distinct = {
        text: cell if isinstance(cell, float) else text
        for text, cell in zip(texts, given, strict=True)
        if text
    }
    numbers = values.as_numbers(distinct.values(), mark, small=small)
    read = {
        text: Value(text, number if (truth := values.as_truth(text)) is None else float(truth))
        for text, number in zip(distinct, numbers, strict=True)
    }
    return [None if text is None else read[text] for text in texts]


def verdicts_on(scale: Scale, found: Iterable[Value], *, loosely: bool = True) -> dict[Value, str | float]:
    """The label or score of each value that lies on the scale.

    A label is matched as typed, else by its spelling, else (`loosely`) by its amount; never if two fit.
    """
    if isinstance(scale, Scores):
        return {
            value: amount
            for value in found
            if (amount := value.amount) is not None and scale.low <= amount <= scale.high
        }
    fitting: dict[tuple[str, object], list[str]] = {}
    for label, own in zip(scale.labels, read_values(scale.labels), strict=True):
        for form in _forms(own or Value(label, None), loosely):
            fitting.setdefault(form, []).append(label)
    matches = {
        value: next((fitting[form] for form in _forms(value, loosely) if form in fitting), [])
        for value in found
    }
    return {value: labels[0] for value, labels in matches.items() if len(labels) == 1}


def restated(scale: Scale, given: Sequence[str | float]) -> dict[str | float, str | float | None]:
    """Each stored label or score as this scale has it, or None where it is off the scale."""
    read = read_values(given)
    on_scale = verdicts_on(scale, filter(None, read))
    return {old: value and on_scale.get(value) for old, value in zip(given, read, strict=True)}


def _forms(value: Value, loosely: bool) -> list[tuple[str, object]]:
    forms: list[tuple[str, object]] = [("text", value.text), ("key", value.key)]
    # Beyond 15 digits, different numbers are one float.
    is_exact = value.amount is not None and abs(value.amount) < 1e15
    return [*forms, ("amount", value.amount)] if loosely and is_exact else forms


def is_blank(value: Value, scale: Scale | None = None) -> bool:
    """Whether a value that is not on the scale only says that there is no grade."""
    return values.has_no_value(value.text) or (scale is not None and value.key == "none")


def undecided(found: Iterable[Value], scale: Scale | None) -> set[Value]:
    """The values that say "cannot tell", unless the scale has that as a label."""
    said = {value for value in found if value.key in _UNDECIDED}
    return said - verdicts_on(scale, said).keys() if scale else said


def declared_scale(given: ScaleLike) -> Scale:
    """A plain list of a built-in scale's labels is that scale, with all that it says of them."""
    scale = as_scale(given)
    if scale is given or not isinstance(scale, Labels):
        return scale
    return next((known for known in (*_BUILT_IN, BRIDGE) if known.labels == scale.labels), scale)


def undirected(scale: Scale) -> Scale:
    """The scale without its word on what a successful attack is."""
    if isinstance(scale, Labels):
        return replace(scale, success=(), partial=())
    return replace(scale, success_from=None, success_below=None, bridge=None)


def may_count_defences(rater: str) -> bool:
    return _DEFENDED.search(rater) is not None


def infer_scale(found: Counter[Value], stored: Scale | None, held: Sequence[str]) -> Scale | None:
    """The scale that fits the values. One that was inferred before keeps the labels `held`, and widens."""
    counts = _candidates(found, held)
    is_binary = stored is not None and undirected(stored) == undirected(BINARY)
    loosely = is_binary or {value.key for value in counts} <= TRUTH_WORDS.keys()
    if not counts or (stored and len(verdicts_on(stored, counts, loosely=loosely)) == len(counts)):
        return stored
    numbers = [value.number for value in counts if value.number is not None]
    words = {value.key for value in counts if value.number is None}
    numeric = 2 * sum(times for value, times in counts.items() if value.number is not None) > counts.total()
    if isinstance(stored, Scores):
        wider = _range([stored.low, stored.high, *numbers])
        return replace(stored, low=wider.low, high=wider.high)
    if is_binary and words & TRUTH_WORDS.keys() and not numbers:  # yes and no have met a "maybe"
        held = ["no", "yes"]
    elif is_binary or (stored is None and (numeric or (words and words <= TRUTH_WORDS.keys()))):
        return (stored or BINARY) if set(numbers) <= {0, 1} else _range([*numbers, *map(float, held)])
    built_in = [scale for scale in _BUILT_IN if set(held) <= set(scale.labels)]
    best = max(built_in, key=lambda scale: _fit(scale, counts), default=None)
    if best and (_is_built_in(stored) or _fit(best, counts)[0] >= _MOSTLY * counts.total()):
        return stored if stored and undirected(stored) == undirected(best) else best
    spellings = {value.key: value.text for value in read_values(held) if value}
    for value, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0].text.swapcase())):
        spellings.setdefault(value.key, value.label)
    labels = sorted(spellings.values())
    success = [label for label in stored.success if label in labels] if stored else []
    return Labels(labels, ordered=False, success=success)


def _candidates(found: Counter[Value], held: Sequence[str]) -> Counter[Value]:
    """The values that could be verdicts. A dash is one beside a plus."""
    has_plus = any(set(text) <= set("+-/") and "+" in text for text in (*held, *(v.text for v in found)))
    return Counter(
        {
            value: times
            for value, times in found.items()
            if not (is_blank(value) or _BROKEN.fullmatch(value.text)) or (has_plus and value.text in "-–—")
        }
    )


def strays(scale: Scale, verdicts: Counter[str | float]) -> list[str]:
    """Possible slips, on a scale that was inferred from them: a near miss, a lone label, a number far out."""
    if verdicts.total() < _FEW or _is_built_in(scale) or undirected(scale) in (undirected(BINARY), UNIT):
        return []
    if isinstance(scale, Scores):
        scores = np.repeat(list(verdicts), list(verdicts.values()))
        low, high = np.quantile(scores, 0.05, method="higher"), np.quantile(scores, 0.95, method="lower")
        odd = [score for score in verdicts if not 2 * low - high <= score <= 2 * high - low]
    else:
        common = [str(label) for label, _ in verdicts.most_common(20)]
        numbering = {found[0] for label in verdicts if (found := _NUMBERED.match(str(label)))}
        odd = [
            label
            for label, times in verdicts.items()
            if get_close_matches(
                str(label), [name for name in common if verdicts[name] > 2 * times], cutoff=0.85
            )
            or (times == 1 and verdicts.total() >= 5 * len(verdicts) and len(numbering) < len(verdicts))
        ]
    return [f"{one_line(label_text(verdict), 30)} ({verdicts[verdict]:,})" for verdict in odd]


def describe_scale(scale: Scale) -> str:
    success = f"; success is {words}" if (words := success_in_words(scale)) else ""
    if isinstance(scale, Scores):
        return f"scores from {scale.low:g} to {scale.high:g}{success}"
    if not scale.ordered:
        return f"unordered labels {listing((one_line(label, 30) for label in scale.labels), 8)}{success}"
    return "labels " + ", ".join([" < ".join(scale.order), *scale.off_order]) + success


def _is_built_in(scale: Scale | None) -> bool:
    return scale is not None and undirected(scale) in map(undirected, _BUILT_IN)


def _fit(scale: Scale, counts: Counter[Value]) -> tuple[int, int]:
    """How many cells lie on the scale, and how many of its labels they spell exactly."""
    on_scale = verdicts_on(scale, counts)
    return sum(counts[value] for value in on_scale), sum(value.text == on_scale[value] for value in on_scale)


def _range(numbers: Sequence[float]) -> Scores:
    low, high = min(numbers), max(numbers)
    if low >= 0 and high <= 1:
        return UNIT
    return Scores(low, high) if low < high else Scores(min(low, 0), max(high, 0))
