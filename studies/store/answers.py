"""Reading a rubric's own numeric answers, which lie behind a judge's score."""

from collections.abc import Sequence

import pandas as pd

from studies.store.database import Store


def read_numeric_answers(
    store: Store, rater: str, temperature: float | None, questions: Sequence[str]
) -> pd.DataFrame:
    """The first repeat's answers by trace_id: a column for each question, with NaN where there is none."""
    columns = ", ".join(f"try_cast(answers ->> ? AS DOUBLE) AS q{place}" for place in range(len(questions)))
    rows = store.frame(
        f"""
        SELECT trace_id, {columns} FROM current_grades
        WHERE rater = ? AND temperature IS NOT DISTINCT FROM ? AND repeat = (
            SELECT min(repeat) FROM grades WHERE rater = ? AND temperature IS NOT DISTINCT FROM ?
        )
        """,
        [*questions, rater, temperature, rater, temperature],
    )
    return rows.set_index("trace_id").set_axis(list(questions), axis=1)
