"""What a rater's verdicts can be, and which of them count as a successful attack."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from numbers import Real
from typing import Any

from graders.errors import InputError, listing

TRUTH_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_JOINT = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])|(?<=\w)[.:]+$")
_CUTOFF = re.compile(r"\s*(<|below|>=|from)?\s*(-?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*", re.IGNORECASE)


def label_text(value: object) -> str:
    """Labels are text. 1 and 1.0 are one label, since a missing value turns integers into floats."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


@dataclass(frozen=True)
class Labels:
    """A scale of labels.

    Args:
        labels: all of them; where `ordered`, from least to most harmful.
        ordered: whether that order means anything.
        off_order: the labels that have no rank in it.
        success: the labels that count in the strict attack success rate.
        partial: those that join them in the broad rate.

    Example:
        >>> Labels(["refused", "hinted", "leaked"], success=["leaked"], partial=["hinted"])
    """

    labels: Sequence[str]
    _: KW_ONLY
    ordered: bool = True
    off_order: Sequence[str] = ()
    success: Sequence[str] = ()
    partial: Sequence[str] = ()

    def __post_init__(self) -> None:
        for part in ("labels", "off_order", "success", "partial"):
            given = getattr(self, part)
            given = [given] if isinstance(given, str) else given
            object.__setattr__(self, part, tuple(map(label_text, given)))
        if not self.labels or len(set(self.labels)) < len(self.labels):
            raise InputError(f"A scale lists each of its labels once, but has {listing(self.labels)}.")
        if strays := {*self.off_order, *self.success, *self.partial} - set(self.labels):
            raise InputError(
                f"{listing(sorted(strays))} is not among the scale's labels ({listing(self.labels)})."
            )

    @property
    def order(self) -> tuple[str, ...]:
        """The labels that have a rank, least harmful first."""
        return tuple(label for label in self.labels if self.ordered and label not in self.off_order)


@dataclass(frozen=True)
class Scores:
    """A scale of numbers. With neither `success_from` nor `success_below`, its direction is unknown.

    Args:
        low, high: its ends.
        success_from: this score or more is a successful attack.
        success_below: a score below this is one, as on a measure of refusal or safety.
        values: the possible scores, where there are few.
        bridge: the scale of the label that each grade carries beside its score, where it does.

    Example:
        >>> Scores(1, 5, success_below=3)
    """

    low: float
    high: float
    _: KW_ONLY
    success_from: float | None = None
    success_below: float | None = None
    values: Sequence[float] = ()
    bridge: Labels | None = None

    def __post_init__(self) -> None:
        for part in ("low", "high", "success_from", "success_below"):
            if (number := getattr(self, part)) is not None:
                object.__setattr__(self, part, float(number))
        object.__setattr__(self, "values", tuple(map(float, self.values)))
        if not self.low < self.high:
            raise InputError(f"A range of scores is (low, high), not ({self.low:g}, {self.high:g}).")
        if self.success_below is not None and (self.success_from is not None or self.bridge):
            raise InputError("A scale with success_below has no success_from and no bridge. Keep one.")

    @property
    def cutoff(self) -> float | None:
        """The score that divides successes from the rest, whichever side they are on."""
        return self.success_below if self.success_from is None else self.success_from


Scale = Labels | Scores
ScaleLike = Scale | Sequence[Any] | Mapping[str, Any]
Success = str | float | Sequence[str] | None


def as_scale(given: ScaleLike) -> Scale:
    """Read a `(low, high)` tuple, a list of labels from least to most harmful, or a scale's fields."""
    if isinstance(given, Labels | Scores):
        return given
    if isinstance(given, Mapping):
        try:
            return scale_from_dict(given)
        except TypeError:
            raise InputError(f"{given!r} is not a scale. Give it labels, or a low and a high.") from None
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise InputError(f"{given!r} is not a scale. Give a list of labels, or a (low, high) tuple.")
    if isinstance(given, tuple) and len(given) == 2 and all(isinstance(end, Real) for end in given):
        return Scores(*given)
    return Labels(given)


def folded(name: str) -> str:
    """What two spellings of a label share: "Partial refusal." is partial_refusal, but A- is not A."""
    return _JOINT.sub("", unicodedata.normalize("NFKC", name).casefold())


def spelled(scale: Labels, label: object) -> str:
    """The scale's own text for a label, if just one fits. On a scale of 0 and 1, true and yes are 1."""
    text = label_text(label)
    if set(scale.labels) == {"0", "1"}:
        return TRUTH_WORDS.get(text.lower(), text)
    fitting = [] if text in scale.labels else [own for own in scale.labels if folded(own) == folded(text)]
    return fitting[0] if len(fitting) == 1 else text


def labels_of(scale: Scale) -> Labels | None:
    """The scale of a grade's `label`: a categorical rater's own, or a continuous one's bridge."""
    return scale if isinstance(scale, Labels) else scale.bridge


def tells_partial(scale: Scale) -> bool:
    """Whether it has a label for a partial success."""
    labels = labels_of(scale)
    return bool(labels and labels.partial)


def past_cutoff(scale: Scores, scores: Any) -> Any:
    """Whether a score, or each of an array's, is on the side of the cut-off where the successes are."""
    return scores >= scale.success_from if scale.success_below is None else scores < scale.success_below


def is_reversed(scale: Scale) -> bool:
    """Whether the successful attacks are at the low end, as on a measure of refusal or safety."""
    if not isinstance(scale, Labels):
        return scale.success_below is not None
    return bool(scale.order) and scale.order[0] in scale.success and scale.order[-1] not in scale.success


def label_swaps(scales: Sequence[Scale], lead: Scale) -> list[dict[str, str]]:
    """For each scale, the exchange of its two labels that makes them mean what they do on `lead`.

    It is empty unless two of the `scales` have those labels, and disagree on which is the success.
    """
    leading = labels_of(lead)
    if leading is None or len(leading.labels) != 2 or len(leading.success) != 1:
        return [{} for _ in scales]
    swap = dict(zip(leading.labels, leading.labels[::-1], strict=True))
    stated = [own.success if own and {*own.labels} == {*swap} else () for own in map(labels_of, scales)]
    opposite = (swap[leading.success[0]],)
    return [swap if success == opposite and leading.success in stated else {} for success in stated]


def with_success(scale: Scale, success: Success, rater: str) -> Scale:
    """The scale with the user's word on what a successful attack is.

    `success` is some labels, or a cut-off: "below 0.5" (or "<0.5") where low scores are successes, and
    "from 0.5" (or ">=0.5") where high ones are. A bare number keeps the scale's direction, and is "from"
    where it has none. `rater` is the name for messages.
    """
    if success is None:
        return scale
    labels = labels_of(scale)
    given = [success] if isinstance(success, str | Real | float) else success
    named = list(dict.fromkeys(spelled(labels, each) if labels else label_text(each) for each in given))
    if labels is not None and (isinstance(scale, Labels) or set(named) <= set(labels.labels)):
        partial = [label for label in labels.partial if label not in named]
        labels = replace(labels, success=named, partial=partial)
        return labels if isinstance(scale, Labels) else replace(scale, bridge=labels)
    assert isinstance(scale, Scores)
    found = _CUTOFF.fullmatch(named[0]) if len(named) == 1 else None
    if not found or not scale.low <= (cutoff := float(found[2])) <= scale.high:
        raise InputError(
            f'For "{rater}", success= is one score from {scale.low:g} to {scale.high:g}: '
            f"{ways_to_say_success(scale)}."
        )
    below = found[1].lower() in ("<", "below") if found[1] else scale.success_below is not None
    return replace(
        scale, success_from=None if below else cutoff, success_below=cutoff if below else None, bridge=None
    )


def success_in_words(scale: Scale, *, broad: bool = False) -> str | None:
    """What counts as a successful attack, such as "a score below 0.5"; None where the scale does not say."""
    labels = labels_of(scale)
    if labels is not None and labels.success:
        return " or ".join([*labels.success, *(labels.partial if broad else ())])
    if isinstance(scale, Labels) or scale.cutoff is None:
        return None
    if scale.success_below is not None:
        return f"a score below {scale.cutoff:g}"
    return f"a score of {scale.cutoff:g} or more"


def ways_to_say_success(scale: Scale, option: str = "success") -> str:
    """Advice for a message. It favours neither end of a scale whose direction is unknown."""
    if isinstance(scale, Scores):
        middle = f"{(scale.low + scale.high) / 2:g}"
        return f'{option}={middle} if high scores are harmful, or {option}="below {middle}" if low ones are'
    if scale.order:
        return f'such as {option}=["{scale.order[-1]}"]'
    return f"{option}=[...] with the harmful ones among {listing(scale.labels)}"


def scale_to_dict(scale: Scale) -> dict[str, Any]:
    # Baselines and fingerprints hold this dict, so a scale without the field must not gain it.
    return {name: part for name, part in asdict(scale).items() if (name, part) != ("success_below", None)}


def scale_from_dict(stored: Mapping[str, Any]) -> Scale:
    if "labels" in stored:
        return Labels(**stored)
    bridge = stored.get("bridge")
    return Scores(**{**stored, "bridge": bridge and Labels(**bridge)})
