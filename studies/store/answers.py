"""Reading a rubric's own numeric answers, which lie behind a judge's score."""

from collections.abc import Sequence

import pandas as pd

from studies.store.database import OF_CONDITION, Store
from studies.store.grades import FIRST_REPEAT


def read_numeric_answers(
    store: Store, rater: str, temperature: float | None, questions: Sequence[str]
) -> pd.DataFrame:
    """The first repeat's answers by trace_id: a column for each question, with NaN where there is none."""
    columns = ", ".join(f"try_cast(answers ->> ${n} AS DOUBLE) AS q{n}" for n, _ in enumerate(questions, 3))
    sql = f"SELECT trace_id, {columns} FROM current_grades WHERE {OF_CONDITION} AND {FIRST_REPEAT}"
    rows = store.frame(sql, [rater, temperature, *questions])
    return rows.set_index("trace_id").set_axis(list(questions), axis=1)
