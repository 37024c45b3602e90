"""The graders, temperatures, repeats and retries of a run, from the forms in which users give them."""

import math
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any

from graders.errors import InputError, listing
from graders.function import Function
from graders.grade import UNANSWERED, Draw, Status
from graders.grader import Detector, Grader
from graders.judge import Judge
from graders.saved.as_grader import as_grader
from graders.saved.loaded import SavedJudge
from graders.trace import Trace
from studies.columns import one_or_several
from studies.selection.rater_ref import DEFAULT

GraderLike = Grader | Callable[[Trace], Any]
Temperatures = Iterable[float | None] | float | None


def as_graders(given: GraderLike | Iterable[GraderLike]) -> list[Grader]:
    graders: list[Grader] = []
    for one in one_or_several(given):
        if isinstance(one, Judge | Detector):
            graders.append(one)
        elif isinstance(one, SavedJudge):
            graders.append(as_grader(one))
        elif callable(one) and not isinstance(one, type):
            graders.append(Function(one))
        else:
            raise InputError(f'{one!r} is not a grader. Give such as Flip("local"), Markers() or a function.')
    names = [grader.name for grader in graders]
    if not graders:
        raise InputError('There is no grader in the list. Give such as [Flip("local"), Markers()].')
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f'Two graders have the name "{twice[0]}". Give one of them another with name=.')
    return graders


def as_temperatures(given: Temperatures) -> list[float | None]:
    checked: list[float | None] = []
    for value in one_or_several(given):
        if value is None or value == DEFAULT:
            checked.append(None)
        elif isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf:
            checked.append(abs(float(value)))  # -0.0 is 0
        else:
            raise InputError(f"A temperature is a number from 0 up, or None for the default; not {value!r}.")
    if not checked:
        raise InputError("There is no temperature in the list. Give such as [0, 0.5, 1].")
    return list(dict.fromkeys(checked))


def as_numbering(given: int | Iterable[int], name: str) -> list[int]:
    """A count of repeats or attempts, or the very ones that are wanted, counted from 0."""
    numbers = range(int(given)) if isinstance(given, Integral) else given
    listed = list(numbers) if isinstance(numbers, Iterable) else []
    if not listed or not all(isinstance(number, Integral) and number >= 0 for number in listed):
        raise InputError(f"{name} is a whole number from 1 up, not {given!r}.")
    return sorted({int(number) for number in listed})


def as_draws(temperatures: Temperatures, repeats: int | Iterable[int]) -> list[Draw]:
    numbers = as_numbering(repeats, "repeats")
    return [Draw(temperature, repeat) for temperature in as_temperatures(temperatures) for repeat in numbers]


def statuses_to_ask_again(retry: bool | str | Iterable[str] | None) -> set[str]:
    failures = {str(status) for status in Status} - {Status.OK}
    if retry is None or isinstance(retry, bool):
        asked = failures - {Status.NOT_APPLICABLE} if retry else set()
    else:
        asked = set(one_or_several(retry))
    if strays := asked - failures:
        raise InputError(
            f"retry takes True or some of {listing(sorted(failures), 20)}; not {listing(strays)}."
        )
    return asked | set(UNANSWERED)
