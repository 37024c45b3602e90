"""What a judge is watched on, and the checks so far."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from graders.grade import UNANSWERED, WORKED
from studies.store import history
from studies.store.database import OF_CONDITION, Store

Watched = tuple[str, float | None]  # a rater and its temperature


def series_of(check: int, judge: str) -> str:
    """The name of the side grades that are made for a judge's check."""
    return f"drift {check} of {judge}"


def judge_in(series: str) -> str:
    """The judge whose check a series of side grades was made for; empty for any other series."""
    check = re.fullmatch(r"drift \d+ of (.+)", series)
    return check[1] if check else ""


def read_baseline(store: Store, judge: Watched) -> pd.DataFrame:
    sql = f"SELECT * EXCLUDE (seq, rater, temperature) FROM drift_baselines WHERE {OF_CONDITION}"
    return store.frame(f"{sql} ORDER BY trace_id", judge).set_index("trace_id")


def set_baseline(store: Store, judge: Watched, rows: pd.DataFrame) -> None:
    with store.writing():
        history.delete(store, "drift_baselines", OF_CONDITION, judge)
        store.insert("drift_baselines", _of(judge, rows.rename_axis("trace_id").reset_index()))


def read_checks(store: Store, judge: Watched) -> pd.DataFrame:
    sql = f"SELECT * EXCLUDE (seq, rater, temperature) FROM drift_checks WHERE {OF_CONDITION} ORDER BY seq"
    return store.frame(sql, judge)


def add_check(store: Store, judge: Watched, check: Mapping[str, Any]) -> None:
    store.insert("drift_checks", _of(judge, pd.DataFrame([check])))


def retried_traces(store: Store, raters: Sequence[str]) -> list[str]:
    """The traces on which one of these raters answered with a failure, and was asked again."""
    no_failures = [status.value for status in (*WORKED, *UNANSWERED)]
    sql = """
        SELECT DISTINCT trace_id FROM grades WHERE rater IN (SELECT unnest($1::VARCHAR[]))
        GROUP BY trace_id, rater, temperature, repeat
        HAVING min(seq) FILTER (NOT list_contains($2, status::VARCHAR)) < max(seq)
    """
    return store.column(sql, [list(raters), no_failures])


def _of(judge: Watched, rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(rater=judge[0], temperature=judge[1]).astype({"temperature": float})
