"""Short connections under a lock, so that a notebook, a run and several annotators share one file."""

import copy
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import duckdb
import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection
from filelock import FileLock, Timeout

from graders.errors import StoreError
from studies.store import disk, migrations
from studies.store.engines import attached
from studies.store.steps import Step

LOCK_WAIT_SECONDS = 300.0
OUTSIDER_WAIT_SECONDS = 10.0  # for a program that opens the file without taking our lock
_POLL_SECONDS = 0.005
IN_LIST = "IN (SELECT unnest(?::VARCHAR[]))"  # its parameter is a list of texts
OF_CONDITION = "rater = $1 AND temperature IS NOT DISTINCT FROM $2"


class _RollBack(Exception):
    """Ends the transaction of a dry run."""


class _Held(threading.local):
    connection: DuckDBPyConnection | None = None
    answers: dict[str, Any] | None = None  # while it only reads, and so nothing can change


class Store:
    """A study's database. It holds no connection between calls, and any thread may use it.

    With `snapshot`, and wherever an older format cannot be written to, the file is left as it is:
    the store reads a private copy, in today's format.
    """

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True, snapshot: bool = False) -> None:
        self.path = Path(path).expanduser().resolve()
        self._file = self.path
        self._lock = FileLock(f"{self.path}.lock", timeout=LOCK_WAIT_SECONDS, poll_interval=_POLL_SECONDS)
        self._held = _Held()
        self._step: Step | None = None
        if not create and not self.path.exists():
            raise StoreError(
                f"There is no study at {self.path}. Check the path, or make one with `gstudy run`."
            )
        self._is_snapshot, self.is_cut = snapshot, False
        with self.locked():
            if not self.path.exists():
                with disk.drafting(self.path) as draft:
                    draft.write_bytes(migrations.empty_study())
            is_old = self._checked_version() < len(migrations.MIGRATIONS)
            if snapshot or (is_old and disk.is_read_only(self.path)):
                self._use_private_copy()
            if is_old:
                with self._connected(read_only=False) as connection:
                    connection.begin()
                    migrations.migrate(connection)
                    connection.commit()

    @property
    def file(self) -> Path:
        """What is read: the study itself, or a private copy."""
        return self._file

    @property
    def step(self) -> Step | None:
        """The step of the history that this store's writes belong to."""
        return self._step if self._step is not None and self._step.is_open else None

    @contextmanager
    def recording(self, step: Step) -> Iterator[Self]:
        """The same store, whose writes from any thread belong to `step` until the block ends."""
        recording = copy.copy(self)
        recording._step = step
        try:
            yield recording
        finally:
            step.is_open = False

    @contextmanager
    def reading(self) -> Iterator[DuckDBPyConnection]:
        """A read-only connection. Calls inside the block share it, and so see one state of the study."""
        if self._held.connection is not None:
            yield self._held.connection
            return
        with self._connected(read_only=True) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[DuckDBPyConnection]:
        """One transaction: all that the block writes is stored, or none of it. Calls inside join it."""
        if self._held.connection is not None:
            yield self._held.connection
            return
        self.check_writable()
        with self._connected(read_only=False) as connection:
            connection.begin()
            if self.step is None:
                yield connection
                connection.commit()
            else:
                with self.step.transaction(connection):
                    yield connection

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        """A transaction that is never committed, so that a dry run does the same work as a real one."""
        with suppress(_RollBack), self.writing():
            yield
            raise _RollBack

    @contextmanager
    def writing_from(self, name: str, rows: pa.Table | pa.RecordBatchReader) -> Iterator[DuckDBPyConnection]:
        """`writing`, with these rows as the table `name`."""
        with self.writing() as connection:
            connection.register(name, rows)
            yield connection
            connection.unregister(name)

    def check_writable(self) -> None:
        if self._is_snapshot:
            return
        disk.check_writable(self.path)
        if self._file != self.path:
            raise StoreError(f"{self.path} was read-only when it was opened. Open it again.")

    def frame(self, sql: str, parameters: Sequence[Any] = (), *, remember: bool = False) -> pd.DataFrame:
        """`remember` is for what several parts of an analysis ask: one block of reading answers it once."""
        # Arrow hands text over without making a Python object of each value.
        frame: pd.DataFrame = self._answer(_as_arrow, sql, parameters, remember).to_pandas()
        return frame

    def rows(
        self, sql: str, parameters: Sequence[Any] = (), *, remember: bool = False
    ) -> list[tuple[Any, ...]]:
        return list(self._answer(_as_rows, sql, parameters, remember))

    def column(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """The values of a query that has one column."""
        return [value for (value,) in self.rows(sql, parameters)]

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        """One statement that writes."""
        with self.writing() as connection:
            connection.execute(sql, parameters)

    def _answer(self, ask: Callable[..., Any], sql: str, parameters: Sequence[Any], remember: bool) -> Any:
        with self.reading() as connection:
            if not remember or (known := self._held.answers) is None:
                return ask(connection, sql, parameters)
            if (key := repr((sql, parameters))) not in known:
                known[key] = ask(connection, sql, parameters)
            return known[key]

    def insert(self, table: str, rows: pd.DataFrame) -> None:
        """Append rows by column name. NaN is stored as NULL, and a column left out takes its default."""
        if rows.empty:
            return
        with self.writing_from("new_rows", pa.Table.from_pandas(rows, preserve_index=False)) as connection:
            connection.execute(f"INSERT INTO {table} BY NAME SELECT * FROM new_rows")

    def _use_private_copy(self) -> None:
        self._folder = TemporaryDirectory(prefix="grader-studies-")  # goes with the store
        with disk.explaining(Path(self._folder.name)):
            self._file = disk.copy_into(self._folder.name, self.path)
        self._lock = FileLock(f"{self._file}.lock")

    def _checked_version(self) -> int:
        version = 0
        if self._has_duckdb_header():
            with self.reading() as connection:
                self.is_cut = disk.warn_if_cut(connection, self.path)
                version = migrations.format_version(connection)
        known = len(migrations.MIGRATIONS)
        if version == 0:
            raise StoreError(
                f"{self.path} is not a study, or is damaged; it was left as it is. "
                "Give the path of a study, or a new path to start one."
            )
        if version > known:
            raise StoreError(
                f"{self.path} has format {version}, and this version of grader-studies reads up to "
                f"format {known}. It was left as it is. Upgrade grader-studies to open it."
            )
        return version

    def _has_duckdb_header(self) -> bool:
        # DuckDB would open a CSV or SQLite file too, as something else than a study.
        if not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            return file.read(12)[8:] == b"DUCK"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep every other process and thread out, with no connection open."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self._lock)
            except Timeout:
                raise StoreError(
                    f"Another process has held {self.path} for {LOCK_WAIT_SECONDS:.0f} seconds. "
                    "Let it finish, or stop it, and try again."
                ) from None
            except OSError as error:
                # Who can only read does without our lock: DuckDB's own keeps writers out meanwhile.
                if not disk.is_read_only(self.path):
                    raise StoreError(
                        f"Cannot write beside {self.path} ({error.strerror}). "
                        "Keep the study in a folder that you can write to, on a disk with room."
                    ) from None
            yield

    @contextmanager
    def _connected(self, *, read_only: bool) -> Iterator[DuckDBPyConnection]:
        with self.locked(), disk.explaining(self.path):
            try:
                with ExitStack() as stack:
                    connection = self._held.connection = self._open(stack, read_only)
                    self._held.answers = {} if read_only else None
                    yield connection
            finally:
                self._held.connection = self._held.answers = None

    def _open(self, stack: ExitStack, read_only: bool) -> DuckDBPyConnection:
        if not self._file.exists():
            raise StoreError(f"{self.path} was moved or deleted. Open the study at its new path.")
        deadline = time.monotonic() + OUTSIDER_WAIT_SECONDS
        while True:
            try:
                return stack.enter_context(attached(self._file, read_only=read_only))
            except duckdb.Error as error:
                if not _is_held_elsewhere(error):
                    raise
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"Another program has {self.path} open, such as a SQL client or a "
                        "duckdb.connect() in a notebook. Close that connection and try again."
                    ) from error
            time.sleep(10 * _POLL_SECONDS)


def _as_arrow(connection: DuckDBPyConnection, sql: str, parameters: Sequence[Any]) -> pa.Table:
    return connection.sql(sql, params=parameters).to_arrow_table()


def _as_rows(connection: DuckDBPyConnection, sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
    return connection.execute(sql, parameters).fetchall()


def _is_held_elsewhere(error: duckdb.Error) -> bool:
    in_this_process = isinstance(error, duckdb.ConnectionException | duckdb.ResourceInUseException)
    return in_this_process or any(sign in str(error) for sign in ("set lock", "already open"))
