"""Grades that test a grader, and count in no sample or rate."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from studies.store.database import IN_LIST, Store


def add_side_grades(store: Store, rows: Iterable[Mapping[str, Any]]) -> None:
    """Append rows of `grade_row`, each with its `series`."""
    store.insert("side_grades", pd.DataFrame(list(rows)))


def read_side_grades(store: Store, series: Iterable[str]) -> pd.DataFrame:
    """Each cell's first verdict, which a merge thus cannot replace; else its latest failure."""
    return store.frame(
        f"""
        SELECT series, trace_id, rater, temperature, repeat, input_hash,
            status, label, score, answers, model, provider, input_cut, cost
        FROM side_grades WHERE series {IN_LIST}
        WINDOW cell AS (PARTITION BY series, trace_id, rater, temperature, repeat, input_hash)
        QUALIFY seq = coalesce(min(seq) FILTER (status = 'ok') OVER cell, max(seq) OVER cell)
        ORDER BY seq
        """,
        [list(series)],
    )
