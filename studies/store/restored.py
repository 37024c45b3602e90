"""Traces of format 1 that get back their tool calls, reasoning and images."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from studies.store import history
from studies.store.database import IN_LIST, Store
from studies.store.grade_designs import UNKNOWN
from studies.store.raters import PEOPLE
from studies.store.traces import CONVERSATION, FULL, SHAPE_OF_TEXTS

FIRST_RESPONSE = "first_response"  # what `restored` holds where the trace had been unanswered

_TEXTS = (*CONVERSATION, "response_status")


def identities(store: Store) -> pd.DataFrame:
    """Each trace's trace_id, content_id and source."""
    return store.frame("SELECT trace_id, content_id, source FROM traces")


def restore(store: Store, traces: pd.DataFrame) -> dict[str, str]:
    """Put in the texts of rows of `identify`, and give the trace_id for each content_id.

    A trace that an export brought whole gives way to nothing else.
    """
    columns = ("trace_id", "content_id", *_TEXTS)
    given = pa.table({name: pa.array(traces[name], pa.large_string(), from_pandas=True) for name in columns})
    pairs = f"""
        traces old JOIN restoring new ON old.trace_id = new.trace_id
        AND (old.{FULL} IS NULL OR old.{FULL} = new.{FULL})
    """
    differs = {name: f"old.{name} IS DISTINCT FROM new.{name}" for name in _TEXTS}
    with store.writing_from("restoring", given):
        found = dict(store.rows(f"SELECT new.content_id, new.trace_id FROM {pairs}"))
        history.update(
            store,
            "traces",
            f"""
            SELECT *, {SHAPE_OF_TEXTS}, if(restored IS NULL, NULL, $1::BIGINT) AS restored_seq FROM (
                SELECT old.seq, new.* EXCLUDE (trace_id), CASE
                    WHEN old.response_status <> 'ok' AND new.response_status = 'ok' THEN '{FIRST_RESPONSE}'
                    WHEN {differs["response"]} THEN 'response'
                    WHEN {differs["prompt"]} THEN 'prompt'
                    WHEN {" OR ".join(differs.values())} THEN 'context'
                END AS restored
                FROM {pairs}
            ) WHERE restored IS NOT NULL OR content_id NOT IN (
                SELECT trace_id FROM restoring WHERE trace_id = content_id
            )
            """,
            [history.next_seq(store)],
        )
    return found


def changes(store: Store, trace_ids: Sequence[str]) -> dict[str, int]:
    """How many of these traces were restored, by what changed."""
    sql = (
        f"SELECT restored, count(*) FROM traces WHERE restored IS NOT NULL AND trace_id {IN_LIST} GROUP BY 1"
    )
    return dict(store.rows(sql, [list(trace_ids)]))


def graded_on_less(store: Store) -> pd.DataFrame:
    """Rows of trace_id, rater and by_people, where the rater's last word came before the trace was restored.

    A harness scored the whole trace, so imported grades are not among them.
    """
    return store.frame(
        f"""
        SELECT trace_id, rater, kind IN {PEOPLE} AS by_people
        FROM traces JOIN grades USING (trace_id) JOIN rater_inputs USING (trace_id, rater)
        JOIN raters ON raters.name = rater
        WHERE restored IS NOT NULL AND response_status = 'ok' AND kind <> 'imported'
        AND (by_people OR grades.input_hash IS NOT NULL)
        GROUP BY ALL
        HAVING max(grades.seq) < any_value(restored_seq)
        AND (by_people OR NOT bool_or(grades.input_hash = rater_inputs.input_hash))
        ORDER BY rater, trace_id
        """
    )


def newly_answered(store: Store) -> list[str]:
    """The traces that had no response until they were restored."""
    return store.column("SELECT trace_id FROM traces WHERE restored = ?", [FIRST_RESPONSE])


def graded_in_format_1(store: Store, rater: str) -> list[str]:
    """The traces on which a rater's grade dates from before the study was upgraded."""
    return store.column(
        """
        SELECT trace_id FROM current_grades WHERE rater = $1
        AND seq < (SELECT max(seq) FROM grade_designs WHERE rater = $1 AND how = $2)
        """,
        [rater, UNKNOWN],
    )
