"""The grades of any raters as one frame, whether they are stored or derived."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from studies.columns import among
from studies.selection.derived import KINDS, find_rater
from studies.selection.fitted import CASCADE, FITTED
from studies.selection.rater_ref import RaterRef, rater_names
from studies.selection.ratings import conditions, load_ratings
from studies.store import Store
from studies.store.grades import read_grades
from studies.store.raters import all_raters


def grades(
    store: Store,
    rater: str | Sequence[str] | None = None,
    *,
    trace_ids: Sequence[str] | None = None,
    details: bool = False,
) -> pd.DataFrame:
    """The grades that count.

    Args:
        rater: One name or several, such as "flip", "flip@0.5" or a majority's. By default, every rater
            with stored grades, and every fitted judge. A name that the study lacks has no rows.
        trace_ids: Only these traces.
        details: Add the rubric's own answers, the raw reply, the model that answered, tokens and time.

    Returns:
        A row for each trace, rater, temperature and repeat, with its status, label and score.

    Example:
        >>> study.grades(["flip", "majority"])
    """
    with store.reading():
        if rater is None:
            rater = [name for name, each in all_raters(store).items() if each.kind in (FITTED, CASCADE)]
            stored = read_grades(store, trace_ids=trace_ids, details=details)
        else:
            stored = read_grades(store, trace_ids=[], details=details)
        parts = [_of_one(store, name, trace_ids, details) for name in dict.fromkeys(rater_names(rater))]
    filled = [part.reindex(columns=stored.columns) for part in (stored, *parts) if len(part)]
    return pd.concat(filled, ignore_index=True) if filled else stored


def _of_one(store: Store, name: str, trace_ids: Sequence[str] | None, details: bool) -> pd.DataFrame:
    ref = RaterRef.parse(name)
    if ref.stored_among(all_raters(store)) is None or find_rater(store, ref).kind not in KINDS:
        rows = read_grades(store, ref.name, trace_ids=trace_ids, details=details)
        wanted = [heat for heat in rows["temperature"].unique() if RaterRef.at(ref.name, heat) == ref]
        return rows[rows["temperature"].isin(wanted)] if ref.temperature else rows
    each = (load_ratings(store, condition, repeats=True) for condition in conditions(store, name))
    rows = pd.concat(one.grades.assign(rater=ref.name, temperature=one.temperature) for one in each)
    rows = rows.astype({"temperature": float}).sort_values(["trace_id", "temperature", "repeat"])
    rows["answers"] = np.array([{} for _ in range(len(rows))], object)
    return rows if trace_ids is None else rows[among(rows["trace_id"], list(trace_ids))]
