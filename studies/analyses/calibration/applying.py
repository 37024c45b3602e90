"""Applying exported thresholds to a study's grades, or to a table of scores."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graders.errors import InputError, StudyWarning, listing
from graders.files import reading
from graders.scale import Scale, Scores
from studies.columns import among
from studies.readers import values
from studies.readers.formats import read_table
from studies.readers.table import Source as File
from studies.readers.table import Table, name_key
from studies.selection.derived import thresholded
from studies.selection.rater_ref import RaterRef
from studies.selection.ratings import Ratings, conditions, load_ratings
from studies.selection.thresholds import Source, Thresholds, another_judge
from studies.store import Store
from studies.store.raters import register_rater
from studies.store.traces import read_traces


def apply_thresholds(
    store: Store,
    thresholds: Thresholds | str | os.PathLike[str],
    rater: str | None = None,
    *,
    name: str | None = None,
) -> pd.DataFrame:
    """Label a rater's scores: a row of trace_id, repeat, status, score and label for each grade.

    A failed grade has no label. Another judge, or another mix of traces than they were fitted on, warns.

    Args:
        thresholds: from `calibrate(...).thresholds`, or the path of an exported file.
        rater: whose scores; by default the judge and temperature that the thresholds were made for.
        name: make the labels a rater that any analysis can use, and that labels later scores too.

    Returns:
        The labelled grades.

    Example:
        >>> study.apply_thresholds("thresholds.json", name="calibrated")
    """
    thresholds = thresholds if isinstance(thresholds, Thresholds) else Thresholds.load(thresholds)
    judge = thresholds.judge
    with store.reading():
        ratings = load_ratings(store, rater or _as_fitted(store, judge), repeats=True)
        traces = read_traces(store, text=False)
    checked_scores(ratings.scale, ratings.name, "Name another rater.")
    if told := mismatch(judge, ratings):
        warnings.warn(told, StudyWarning, stacklevel=3)
    if thresholds.mix and (
        other := thresholds.mix.difference_in_groups(traces[among(traces["trace_id"], ratings.trace_ids)])
    ):
        warnings.warn(other, StudyWarning, stacklevel=3)
    grades = ratings.grades.sort_values(["trace_id", "repeat"], ignore_index=True)
    labels = thresholds.apply(grades["score"], refused=grades["refused"])
    if name is not None:
        register_rater(store, thresholded(name, ratings.name, thresholds.rule))
    return grades[["trace_id", "repeat", "status", "score"]].assign(label=labels)


def _as_fitted(store: Store, judge: Source) -> str:
    wanted = str(RaterRef.at(judge.name, judge.temperature))
    return wanted if wanted in conditions(store, judge.name) else judge.name


def checked_scores(scale: Scale, rater: str, way_out: str) -> Scores:
    if not isinstance(scale, Scores):
        raise InputError(f'"{rater}" gives labels, and thresholds apply to scores. {way_out}')
    return scale


def mismatch(judge: Source, ratings: Ratings) -> str | None:
    """A warning, where the thresholds were made for another judge, imported column or temperature."""
    if told := another_judge(judge, ratings.rater.fingerprint):
        return told
    if not ratings.rater.identity and ratings.rater.name != judge.name:  # columns share one fingerprint
        fitted = f'"{judge.name}", not "{ratings.rater.name}"'
    elif ratings.temperature != judge.temperature:
        at = "no stated temperature" if judge.temperature is None else f"temperature {judge.temperature:g}"
        fitted = f"{judge.name} at {at}, not {ratings.name}"
    else:
        return None
    return f"These thresholds were made for {fitted}. They may not hold."


def label_file(
    thresholds: Thresholds, path: Path, score: str, refused: str | None, fingerprint: str | None
) -> pd.DataFrame:
    """The rows of a table, with the label of each one's score in a new last column."""
    # Not all that an import knows: it would keep an object under "prompt" whole, and so change the columns.
    names = frozenset(map(name_key, ["id", "trace_id", score, refused or score]))
    with reading(path, "a table", "Save it as CSV."):
        table = read_table(File(str(path), known_names=names, path=path), path)
    scores = _column(table, score, "--score", lambda cells: values.as_numbers(cells, table.decimal_mark))
    answers = (
        _column(table, refused, "--refused", lambda cells: list(map(_truth, cells))) if refused else None
    )
    name = "label"
    while name in table.rows:
        name = f"calibrated_{name}"
    labels = thresholds.apply(scores, refused=answers, fingerprint=fingerprint)
    return table.rows.assign(**{name: np.array(labels, object)})


def _column(table: Table, name: str, option: str, read: Callable[[list[Any]], list[Any]]) -> list[Any]:
    if name not in table.rows:
        table.source.refuse(
            f"has no column {name}. Its columns are {listing(table.rows.columns)}. Name one with {option}."
        )
    cells = table.rows[name].tolist()
    parsed = read(cells)
    for row, cell, value in zip(table.rows.index, cells, parsed, strict=True):
        if value is None and not values.has_no_value(cell):
            table.source.refuse(
                f"has {cell!r:.40} for {name} at {table.places[row]}. Correct it, or leave it empty."
            )
    return parsed


def _truth(cell: Any) -> bool | None:
    number = values.as_numbers([cell])[0]
    return bool(number) if number in (0, 1) else values.as_truth(cell)
