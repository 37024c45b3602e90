"""Rewriting columns by functions in Python, which see each distinct value once."""

from collections.abc import Callable
from uuid import uuid4

import pyarrow as pa

from studies.store import history
from studies.store.database import Store


class Rewrite:
    """The rows of a table with some columns changed. It lasts for one `reading` or `writing` block."""

    def __init__(self, store: Store, table: str) -> None:
        self.table = table
        self._store = store
        self._columns: dict[str, str] = {}
        self._joins: list[str] = []

    def translate(self, column: str, translation: Callable[..., str], beside: str | None = None) -> None:
        """Put each value through a function, which is also given the value `beside` it. NULL stays NULL."""
        given = [f'{self.table}."{name}"' for name in (column, beside) if name]
        rows = self._store.rows(
            f"SELECT DISTINCT {', '.join(given)} FROM {self.table} WHERE {given[0]} NOTNULL"
        )
        changed = [(new, *row) for row in rows if (new := translation(*row)) != row[0]]
        if not changed:
            return
        pairs = f"pairs_{uuid4().hex}"
        with self._store.reading() as connection:
            connection.register(
                pairs, pa.table({f"_{at}": part for at, part in enumerate(zip(*changed, strict=True))})
            )
        same = " AND ".join(f"{pairs}._{at} = {name}" for at, name in enumerate(given, 1))
        self.join(f"{pairs} ON {same}")
        self._columns[column] = f"coalesce({pairs}._0, {given[0]})"

    def join(self, sql: str) -> None:
        """Put other rows beside these, for `set` to use. Their columns' names begin with an underscore."""
        self._joins.append(f"LEFT JOIN {sql}")

    def set(self, column: str, sql: str) -> None:
        self._columns[column] = sql

    def query(self, columns: list[str], where: str = "true") -> str:
        values = {name: f'{self.table}."{name}"' for name in columns} | self._columns
        chosen = ", ".join(f'{values[name]} AS "{name}"' for name in columns)
        return f"SELECT {chosen} FROM {self.table} {' '.join(self._joins)} WHERE {where}"

    def apply(self, after_seq: int = 0) -> int:
        """Change the table itself, and say in how many rows."""
        if not self._columns:
            return 0
        differs = " OR ".join(f'{new} IS DISTINCT FROM "{name}"' for name, new in self._columns.items())
        query = self.query(["seq", *self._columns], f"seq > {after_seq} AND ({differs})")
        return history.update(self._store, self.table, query)


def distinct(store: Store, table: str, column: str) -> list[str]:
    return store.column(f'SELECT DISTINCT "{column}" FROM {table} WHERE "{column}" IS NOT NULL')
