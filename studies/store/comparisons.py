"""What a comparison of targets must know beyond the verdicts."""

import pandas as pd

from studies.store.database import OF_CONDITION, Store


def models_that_graded(store: Store, rater: str, temperature: float | None) -> pd.Series:
    """By trace_id, the model that gave a judge's earliest verdict at this temperature."""
    models = store.frame(
        f"""
        SELECT trace_id, arg_min(model, repeat) AS model FROM current_grades
        WHERE {OF_CONDITION} AND status = 'ok' GROUP BY trace_id
        """,
        [rater, temperature],
        remember=True,
    )
    return models.set_index("trace_id")["model"]
