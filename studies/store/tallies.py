"""Counts of grades, for a study's overview."""

from collections.abc import Sequence

import pandas as pd

from studies.store.database import IN_LIST, Store


def grade_counts(store: Store, trace_ids: Sequence[str]) -> pd.DataFrame:
    """For each rater, temperature, trace, status and label: the number of `grades`."""
    return store.frame(
        f"""
        SELECT rater, temperature, trace_id, status, label, count(*) AS grades
        FROM current_grades WHERE trace_id {IN_LIST} GROUP BY ALL
        """,
        [list(trace_ids)],
    )


def spending(store: Store, trace_ids: Sequence[str]) -> pd.DataFrame:
    """By rater: tokens and known cost of all calls, also for side grades and for those replaced since."""
    return store.frame(
        f"""
        SELECT rater, string_agg(DISTINCT model, ', ' ORDER BY model) AS models,
            sum(input_tokens)::DOUBLE AS input_tokens, sum(output_tokens)::DOUBLE AS output_tokens,
            sum(cost) AS cost, count(*) FILTER (cost IS NULL AND input_tokens IS NOT NULL) AS unpriced
        FROM (FROM grades UNION ALL BY NAME FROM side_grades)
        WHERE trace_id {IN_LIST} AND (model IS NOT NULL OR input_tokens IS NOT NULL)
        GROUP BY rater ORDER BY min(seq)
        """,
        [list(trace_ids)],
    )


def call_costs(store: Store, rater: str, temperature: float | None) -> pd.DataFrame:
    """By trace_id: the mean `cost` and `seconds` of a rater's calls."""
    return store.frame(
        """
        SELECT trace_id, avg(cost) AS cost, avg(seconds) AS seconds FROM grades
        WHERE rater = ? AND temperature IS NOT DISTINCT FROM ? AND coalesce(cost, seconds) NOTNULL
        GROUP BY trace_id
        """,
        [rater, temperature],
    ).set_index("trace_id")
