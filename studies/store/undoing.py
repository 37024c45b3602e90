"""Reading the history, and taking a step's writes back."""

import json
from typing import NamedTuple

import pandas as pd

from studies.store import history
from studies.store.catalogue import TABLES, Thing
from studies.store.database import Store

# What names and questions stood for when a step was undone, by which its grades and labels are known again.
_ROSTERS = ("raters", "queues")
_SIZES = ("traces", "grades", "labels", "drawn", "changed")


class StoredStep(NamedTuple):
    """`position` counts from 1, as the history shows it. `number` is the `seq` at which the step began."""

    position: int
    number: int
    action: str
    subject: str
    state: str

    def __str__(self) -> str:
        return f"step {self.position}, {self.action}" + (f" ({self.subject})" if self.subject else "")


class Renamed(NamedTuple):
    thing: Thing
    old_name: str
    new_name: str


def read_steps(store: Store) -> pd.DataFrame:
    sizes = ", ".join(f"sum({size})::BIGINT AS {size}" for size in _SIZES)
    return store.frame(
        f"""
        SELECT row_number() OVER (ORDER BY step) AS step, started_at AS time, action, subject, state,
            sizes.* EXCLUDE (step)
        FROM steps
        JOIN (SELECT step, {sizes}, sum(cost) AS cost FROM step_spans GROUP BY step) sizes USING (step)
        ORDER BY 1
        """
    )


def last_step(store: Store) -> StoredStep | None:
    """The latest step that has not been undone."""
    rows = store.rows(
        """
        FROM (SELECT row_number() OVER (ORDER BY step), step, action, subject, state FROM steps)
        WHERE state <> 'undone' ORDER BY step DESC LIMIT 1
        """
    )
    return StoredStep(*rows[0]) if rows else None


def record_renaming(store: Store, renamed: Renamed) -> None:
    store.insert("renamings", pd.DataFrame([renamed]))


def renamings_of(store: Store, step: int) -> list[Renamed]:
    return [Renamed(*row) for row in store.rows(f"SELECT * EXCLUDE (seq) FROM renamings WHERE {_own(step)}")]


def take_back(store: Store, step: int) -> None:
    """Shelve the rows that a step added, and put back those that it removed or overwrote."""
    with store.writing() as connection:
        for table in _ROSTERS:
            history.keep_copy(store, table, f"NOT ({_own(step)})")
        for table in TABLES:
            history.delete(store, table, _own(step))
        for table in history.tables_in(store, "removed"):
            taken = f"FROM removed.{table} WHERE taken_by = {step}"
            connection.execute(
                f"INSERT INTO {table} BY NAME SELECT * EXCLUDE (taken_by) {taken} AND NOT ({_own(step)})"
            )
            connection.execute(f"DELETE {taken}")
        changes = store.rows(
            "SELECT change, any_value(table_name), any_value(was) FROM overwritten WHERE step = ? "
            "GROUP BY change ORDER BY change DESC",
            [step],
        )
        for change, table, example in changes:
            types = history.columns_of(store, table)
            shape = json.dumps({column: types[column] for column in json.loads(example)})
            earlier = "SELECT seq, unnest(from_json(was, ?)) FROM overwritten WHERE change = ?"
            history.update(store, table, earlier, [shape, change])
        connection.execute("DELETE FROM overwritten WHERE step = ?", [step])
        connection.execute("UPDATE steps SET state = 'undone' WHERE step = ?", [step])


def _own(step: int) -> str:
    """Whether a row was added by this step."""
    return f"seq IN (SELECT unnest(range(first_seq, last_seq + 1)) FROM step_spans WHERE step = {step})"
