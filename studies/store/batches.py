"""The batches that a study has sent to a provider."""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

import pandas as pd

from studies.store.database import Store


class Batch(NamedTuple):
    """`service_id` is None until the provider has confirmed it."""

    key: str
    rater: str
    service_id: str | None
    recorded_at: datetime
    size: int


def record_batch(store: Store, key: str, rater: str, cells: pd.DataFrame) -> None:
    """`cells` has custom_id, trace_id, temperature and repeat."""
    with store.writing():
        set_state(store, key, rater, "sending")
        store.insert("batch_cells", cells.assign(batch=key))


def record_file(store: Store, path: str, rater: str) -> None:
    """A batch file holds no cell, but keeps its judge's name taken, or its results could not be read."""
    set_state(store, path, rater, "written")


def set_state(
    store: Store,
    key: str,
    rater: str,
    state: Literal["sending", "sent", "closed", "written"],
    service_id: str | None = None,
) -> None:
    sql = "INSERT INTO batches (batch, rater, state, service_id) VALUES (?, ?, ?, ?)"
    store.execute(sql, [key, rater, state, service_id])


def open_batches(store: Store, rater: str) -> list[Batch]:
    rows = store.rows(
        """
        SELECT batch, service_id, recorded_at, count(*) FROM open_batches JOIN batch_cells USING (batch)
        WHERE rater = ? GROUP BY ALL ORDER BY recorded_at
        """,
        [rater],
    )
    return [Batch(key, rater, service_id, at.replace(tzinfo=UTC), size) for key, service_id, at, size in rows]


def custom_ids(store: Store, key: str) -> set[str]:
    return set(store.column("SELECT custom_id FROM batch_cells WHERE batch = ?", [key]))


def known_service_ids(store: Store) -> set[str]:
    return set(store.column("SELECT service_id FROM batches WHERE service_id IS NOT NULL"))
