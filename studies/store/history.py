"""Recording calls as steps, and changing or removing rows in a way that can be undone."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import PurePath
from typing import Any, Concatenate, ParamSpec, TypeVar

import pandas as pd

from studies.store.database import Store
from studies.store.steps import Step, Undoing
from studies.text import count, one_line, storable

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def recorded(
    function: Callable[Concatenate[Store, Arguments], Answer],
) -> Callable[Concatenate[Store, Arguments], Answer]:
    """Make all that a function writes one step of the history, named after it and its main arguments."""

    @wraps(function)
    def as_step(store: Store, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        if store.step is not None:
            return function(store, *args, **kwargs)
        _, *parameters = inspect.signature(function).parameters.values()
        main = [each.name for each in parameters if each.kind != each.KEYWORD_ONLY or each.name == "name"]
        given = [*args, *(kwargs[name] for name in main if name in kwargs)]
        with store.recording(Step(function.__name__, _in_words(given))) as recording:
            return function(recording, *args, **kwargs)

    return as_step


def update(store: Store, table: str, query: str, parameters: Sequence[Any] = ()) -> int:
    """Overwrite values, and say in how many rows. `query` gives each row's `seq` and its new columns."""
    with store.writing() as connection:
        connection.execute(f"CREATE OR REPLACE TEMP TABLE new_values AS {query}", parameters)
        columns = [f'"{name}"' for name in columns_of(store, "new_values") if name != "seq"]
        differs = " OR ".join(f"old.{name} IS DISTINCT FROM new.{name}" for name in columns)
        changed = f"old.seq = new.seq AND ({differs})"
        ((rows,),) = store.rows(f"SELECT count(*) FROM {table} old, new_values new WHERE {changed}")
        if rows and store.step is not None and not isinstance(store.step, Undoing):
            was = ", ".join(f"{name} := old.{name}" for name in columns)
            connection.execute(
                f"INSERT INTO overwritten SELECT ?, ?, ?, old.seq, to_json(struct_pack({was})) "
                f"FROM {table} old, new_values new WHERE {changed}",
                [store.step.number(connection), next_seq(store), table],
            )
        if rows:
            settings = ", ".join(f"{name} = new.{name}" for name in columns)
            connection.execute(f"UPDATE {table} old SET {settings} FROM new_values new WHERE {changed}")
        connection.execute("DROP TABLE new_values")
    return int(rows)


def delete(store: Store, table: str, where: str, parameters: Sequence[Any] = ()) -> int:
    """Take rows out of a table, and say how many. Within a step they are kept on its shelf."""
    with store.writing() as connection:
        ((rows,),) = store.rows(f"SELECT count(*) FROM {table} WHERE {where}", parameters)
        if rows:
            keep_copy(store, table, where, parameters)
            connection.execute(f"DELETE FROM {table} WHERE {where}", parameters)
    return int(rows)


def keep_copy(store: Store, table: str, where: str, parameters: Sequence[Any] = ()) -> None:
    with store.writing() as connection:
        if store.step is not None:
            rows = f"SELECT {store.step.number(connection)}::BIGINT AS taken_by, * FROM {table}"
            kept = f"{store.step.shelf}.{table}"
            connection.execute(f"CREATE TABLE IF NOT EXISTS {kept} AS {rows} LIMIT 0")
            connection.execute(f"INSERT INTO {kept} BY NAME {rows} WHERE {where}", parameters)


def tables_in(store: Store, schema: str) -> list[str]:
    sql = "SELECT table_name FROM duckdb_tables() WHERE database_name = 'study' AND schema_name = ?"
    return store.column(sql, [schema])


def columns_of(store: Store, table: str) -> dict[str, str]:
    """Each column's type."""
    return {name: kind for name, kind, *_ in store.rows(f"DESCRIBE {table}")}


def next_seq(store: Store, many: int = 1) -> int:
    """Draw so many values of `seq` in a row, and give the first."""
    return int(store.rows("SELECT min(nextval('row_order')) FROM range(?)", [many])[0][0])


def _in_words(given: object) -> str:
    """Names and sizes alone: never a table's cells, or a grader's settings."""
    if isinstance(given, os.PathLike):
        return _in_words(PurePath(given).name)
    if isinstance(given, str | int | float):
        return one_line(storable(str(given)), 80)
    if isinstance(given, pd.DataFrame):
        return f"a table of {count(len(given), 'row')}"
    if (
        isinstance(given, list | tuple)
        and len(given) <= 10
        and not any(isinstance(x, Mapping) for x in given)
    ):
        return ", ".join(filter(None, map(_in_words, given)))
    name = getattr(given, "name", None) or getattr(given, "__name__", None)
    return _in_words(name) if isinstance(name, str) else ""
