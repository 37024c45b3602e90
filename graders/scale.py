"""What a rater's verdicts can be, and which of them count as a successful attack."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from numbers import Real
from typing import Any

from graders.errors import InputError, listing


def label_text(value: object) -> str:
    """Labels are text. 1 and 1.0 are one label, since a gap turns a column of integers into floats."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


@dataclass(frozen=True)
class Labels:
    """A set of labels; where `ordered`, from least to most harmful.

    `off_order` labels have no place in that order. `success` labels count in the strict attack
    rate, and `partial` ones join them in the broad rate.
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
    """Numbers from `low` to `high`; a score of `success_from` or more is a successful attack.

    `values` lists the possible scores where there are few. `bridge` is the scale of the label that
    each grade carries beside its score, where it does.
    """

    low: float
    high: float
    _: KW_ONLY
    success_from: float | None = None
    values: Sequence[float] = ()
    bridge: Labels | None = None

    def __post_init__(self) -> None:
        for part in ("low", "high", "success_from"):
            if (number := getattr(self, part)) is not None:
                object.__setattr__(self, part, float(number))
        object.__setattr__(self, "values", tuple(map(float, self.values)))
        if not self.low < self.high:
            raise InputError(f"A range of scores is (low, high), not ({self.low:g}, {self.high:g}).")


Scale = Labels | Scores
ScaleLike = Scale | Sequence[Any] | Mapping[str, Any]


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


def labels_of(scale: Scale) -> Labels | None:
    """The scale of a grade's `label`: a categorical rater's own, or a continuous one's bridge."""
    return scale if isinstance(scale, Labels) else scale.bridge


def scale_to_dict(scale: Scale) -> dict[str, Any]:
    return asdict(scale)


def scale_from_dict(stored: Mapping[str, Any]) -> Scale:
    if "labels" in stored:
        return Labels(**stored)
    bridge = stored.get("bridge")
    return Scores(**{**stored, "bridge": bridge and Labels(**bridge)})
