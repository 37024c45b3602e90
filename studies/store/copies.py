"""Writing a study anew, row by row, so that the new file holds no byte of what was left out."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa

from studies.store import disk, history, migrations
from studies.store.catalogue import TABLES
from studies.store.database import Store
from studies.store.engines import attach
from studies.store.removing import Holdings, holdings
from studies.store.rewriting import distinct

_SHELVES = ("removed", "undone")
# The number of the step that makes the copy. The copy's own sequence goes on after it.
_NEXT_SEQ = """(
    SELECT coalesce(last_value, start_value) + 1 FROM duckdb_sequences()
    WHERE database_name = 'study' AND sequence_name = 'row_order'
)"""


def write_copy(store: Store, draft: Path, queries: Mapping[str, str]) -> None:
    """Fill a new study with the rows of a query for each table. Call it inside `store.reading()`."""
    draft.write_bytes(migrations.empty_study())
    with store.reading() as connection:
        attach(connection, draft, "fresh", read_only=False)
        connection.execute(f"SELECT max(nextval('fresh.main.row_order')) FROM range({_NEXT_SEQ})")
        for table, query in queries.items():
            connection.execute(f'CREATE TABLE IF NOT EXISTS fresh."{table}" AS FROM ({query}) LIMIT 0')
            connection.execute(f'INSERT INTO fresh."{table}" BY NAME {query}')
        connection.execute("CHECKPOINT fresh")
        connection.execute("DETACH fresh")


def as_query(store: Store, rows: pd.DataFrame) -> str:
    with store.reading() as connection:
        connection.register("given_rows", pa.Table.from_pandas(rows, preserve_index=False))
    return "FROM given_rows"


def sealed_history(action: str) -> dict[str, str]:
    """The queries of a history that can be read but not undone. What a step was called on may be text."""
    return {
        "steps": f"""
            SELECT * REPLACE ('' AS subject, if(state = 'done', 'final', state) AS state) FROM steps
            UNION ALL SELECT {_NEXT_SEQ}, '{action}', '', 'final', utc_now()
        """,
        "step_spans": f"FROM step_spans UNION ALL SELECT {_NEXT_SEQ}, 0, 0, 0, 0, 0, 0, 0, NULL",
    }


def shelved(store: Store) -> Holdings:
    """All that was removed or undone."""

    def rows_of(table: str) -> str:
        shelves = [shelf for shelf in _SHELVES if table in history.tables_in(store, shelf)]
        parts = [f"(FROM {table} LIMIT 0)", *(f"(FROM {shelf}.{table})" for shelf in shelves)]
        return f"({' UNION ALL BY NAME '.join(parts)})"

    return holdings(store, rows_of)


def learnt_from_removed(store: Store) -> dict[str, list[str]]:
    """The tables that may hold words of removed traces, each with the raters that have rows there."""
    if "traces" not in history.tables_in(store, "removed") or not store.rows("FROM removed.traces LIMIT 1"):
        return {}
    return {name: distinct(store, name, "rater") for name, table in TABLES.items() if table.learnt}


def purge(store: Store, in_place_of_learnt: Callable[[Store], Mapping[str, str]]) -> None:
    """Put a file without the shelves and the overwritten values in the study's place."""
    with store.locked():
        with store.writing() as connection:
            connection.commit()
            connection.execute("CHECKPOINT study")  # a log that outlived the old file would spoil the new
            connection.begin()
        with disk.drafting(store.path) as draft, store.reading():
            learnt = learnt_from_removed(store)
            dropped = {"study_migrations", "overwritten", "renamings", *learnt}
            live = {
                name: f'FROM "{name}"' for name in history.tables_in(store, "main") if name not in dropped
            }
            live |= in_place_of_learnt(store) if learnt else {}
            write_copy(store, draft, live | sealed_history("purge"))
            shutil.copymode(store.path, draft)
