"""A rule that turns scores into labels, with what it was made from and how well it held."""

import json
import math
import os
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, Final, Literal, Self, overload

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field

from graders.cutoffs import Cutoff as Cutoff
from graders.cutoffs import Figure as Figure
from graders.cutoffs import Record
from graders.cutoffs import Rule as Rule
from graders.errors import InputError, StudyWarning, listing
from graders.files import reading, refuse_newer, write_text
from studies.selection import thresholds_csv
from studies.selection.mix import Mix
from studies.stats.estimate import Estimate
from studies.stats.inputs import Values, as_numbers, check_paired
from studies.text import one_line

FORMAT: Final = 1
_ABOUT = "Cut-offs that turn a judge's scores into a reference's labels."


def as_record(estimate: Estimate) -> Figure:
    """An estimate as files hold it, with null for NaN."""
    numbers = {end: getattr(estimate, end) for end in ("value", "low", "high")}
    known = {end: number for end, number in numbers.items() if not math.isnan(number)}
    return Figure(**known, n=estimate.n, method=estimate.method, reason=estimate.reason)


class Source(Record):
    """A rater, as the study knew it."""

    name: str
    kind: str
    fingerprint: str
    model: str | None = None
    temperature: float | None = None
    """Null for the provider's default, and for a rater that has no temperature."""


def another_judge(fitted: Source, fingerprint: str) -> str | None:
    """A warning, where the scores are not those of the judge that the thresholds were made for."""
    if fingerprint == fitted.fingerprint:
        return None
    return (
        f"These thresholds were made for {fitted.name} (fingerprint {fitted.fingerprint}), "
        f"but the scores are another judge's ({fingerprint}). Calibrate that judge itself."
    )


class Sample(Record):
    """The traces that the rule was made and measured on."""

    name: str
    where: str | None = None
    traces: int
    clusters: int
    weighted: bool


class Promise(Record):
    """A recall or precision whose lower confidence bound reached what was wanted."""

    measure: Literal["recall", "precision"]
    wanted: float
    lower_bound: float
    confidence: float


class Thresholds(Record):
    """Cut-offs that turn a judge's scores into a reference's labels.

    `study.calibrate(...).thresholds` and `Thresholds.load` give one. Its attributes are the fields of the
    JSON file: the `rule`, the `judge` and `reference` that it joins, its `sample` and its measured `quality`.

    Example:
        >>> Thresholds.load("thresholds.json").apply([0.0, 0.75])
    """

    # The schema's readers are not in Python, so it does not get the docstring.
    model_config = ConfigDict(json_schema_extra={"description": _ABOUT})

    format: Literal[1]
    date: str
    """The day it was made, in UTC."""
    rule: Rule
    set_by: Literal["kappa", "cost", "recall", "precision", "hand", "published bridge"]
    """What the fit aimed for, or where the cut-offs came from if they were not fitted."""
    promise: Promise | None = None
    judge: Source
    reference: Source
    sample: Sample
    mix: Mix | None = None
    """Null in the files of the first release."""
    held_out: bool
    """Whether `quality` was measured on probes that played no part in choosing the cut-offs."""
    quality: dict[str, Figure] = Field({})
    notes: tuple[str, ...] = ()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read thresholds from a file.

        Args:
            path: a .json or .csv file that `export` wrote.

        Returns:
            The thresholds.

        Example:
            >>> thresholds = Thresholds.load("thresholds.json")
        """
        path = Path(path).expanduser()
        with reading(path, "a thresholds file", "Export it again with study.calibrate(...).export(path)."):
            text = path.read_bytes().decode("utf-8-sig")
            content = thresholds_csv.parse(text) if path.suffix.lower() == ".csv" else json.loads(text)
            refuse_newer(path, content, FORMAT)
            return cls.model_validate(content)

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the thresholds to a file.

        Args:
            path: a .json file, or a .csv file, which gets a row for each cut-off.

        Returns:
            The path.

        Example:
            >>> thresholds.export("thresholds.csv")
        """
        path = Path(path).expanduser()
        writers = {".json": self.to_json, ".csv": self.to_csv}
        if path.suffix.lower() not in writers:
            raise InputError(f"Cannot export thresholds as {path.name}: end it in .json or .csv.")
        write_text(writers[path.suffix.lower()](), path)
        return path

    def to_json(self) -> str:
        """The thresholds as JSON.

        Returns:
            The text that `export` writes to a .json file.

        Example:
            >>> print(thresholds.to_json())
        """
        return json.dumps(self.model_dump(), indent=2) + "\n"

    def to_csv(self) -> str:
        """The thresholds as CSV.

        Returns:
            The text that `export` writes to a .csv file.

        Example:
            >>> print(thresholds.to_csv())
        """
        return thresholds_csv.write(self.model_dump())

    @overload
    def apply(
        self, scores: float | None, *, refused: bool | None = None, fingerprint: str | None = None
    ) -> str | None: ...
    @overload
    def apply(
        self, scores: pd.Series, *, refused: Values | None = None, fingerprint: str | None = None
    ) -> pd.Series: ...
    @overload
    def apply(
        self, scores: Values, *, refused: Values | None = None, fingerprint: str | None = None
    ) -> list[str | None]: ...
    def apply(self, scores: Any, *, refused: Any = None, fingerprint: str | None = None) -> Any:
        """Turn scores into labels.

        It warns where far more of them, or far fewer, are flagged than where the thresholds were fitted.

        Args:
            scores: one score, a list or a Series.
            refused: the judge's refusal answers. Without them, the lowest score counts as a refusal.
            fingerprint: that of the judge that gave the scores. It warns if that is another judge.

        Returns:
            The label of each score, and None for a missing one: a list, or a Series for a Series.

        Example:
            >>> thresholds.apply([0.0, 0.75, None])
        """
        if fingerprint is not None and (told := another_judge(self.judge, fingerprint)):
            warnings.warn(told, StudyWarning, stacklevel=2)
        if not isinstance(scores, Collection):
            return self._labels([scores], [refused])[0]
        labels = self._labels(scores, [None] * len(scores) if refused is None else refused)
        flagged = [label in self.rule.success for label in labels if label is not None]
        if self.mix and (difference := self.mix.difference_in_flags(flagged)):
            warnings.warn(difference, StudyWarning, stacklevel=2)
        if isinstance(scores, pd.Series):
            return pd.Series(labels, index=scores.index, dtype=object, name="label")
        return labels

    def _labels(self, scores: Values, refused: Values) -> list[str | None]:
        check_paired(scores=scores, refused=refused)
        numbers, refusals, rule = as_numbers(scores, "scores"), as_numbers(refused, "refused"), self.rule
        if len(strays := np.unique(numbers[(numbers < rule.score_low) | (numbers > rule.score_high)])):
            raise InputError(
                f"These thresholds are for scores from {rule.score_low:g} to {rule.score_high:g}, not "
                f"{listing(strays, 5)}. Check that the scores are {self.judge.name}'s."
            )
        if not np.isin(refusals[~np.isnan(refusals)], (0, 1)).all():
            raise InputError("`refused` holds the judge's refusal answers: true or false, or 1 or 0.")
        codes = np.where(np.isnan(numbers), -1, rule.ranks(numbers, refusals))
        return list(np.array([*rule.labels, None], object)[codes])

    def __repr__(self) -> str:
        origin = f"{self.judge.name} against {self.reference.name}, set by {self.set_by}"
        return one_line(f"Thresholds for {origin}: {self.rule}", 1000)

    __str__ = __repr__
