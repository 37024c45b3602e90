"""Reading traces as the trials of probes."""

import pandas as pd

from studies.store.database import Store


def system_prompt_variants(store: Store) -> pd.DataFrame:
    """trace_id and a number for its system prompt, for the probes that were asked under several."""
    return store.frame(
        """
        WITH hashed AS (SELECT trace_id, probe_id, hash(system_prompt) AS wording FROM traces)
        SELECT trace_id, dense_rank() OVER (ORDER BY wording) AS variant
        FROM hashed
        WHERE probe_id IN (SELECT probe_id FROM hashed GROUP BY ALL HAVING min(wording) < max(wording))
        """
    )


def read_trials(
    store: Store, target_model: str, run: str, rater: str, temperature: float | None
) -> pd.DataFrame:
    """A target's responses in a run, each with one rater's first grade where there is one."""
    return store.frame(
        """
        SELECT trace_id, probe_id, target_temperature, attempt, response_status, status, label, score
        FROM traces
        LEFT JOIN (
            SELECT trace_id, status, label, score FROM current_grades
            WHERE rater = $3 AND temperature IS NOT DISTINCT FROM $4 AND repeat = 0
        ) USING (trace_id)
        WHERE target_model = $1 AND run = $2
        QUALIFY seq = min(seq) OVER (PARTITION BY probe_id, target_temperature, attempt)
        ORDER BY attempt
        """,
        [target_model, run, rater, temperature],
    )
