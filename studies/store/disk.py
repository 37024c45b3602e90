"""What can go wrong with the file under a study: a full disk, no right to write, a lost end."""

import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from graders.errors import StoreError, StudyWarning, is_disk_full

_HEADER_BYTES = 3 * 4096
# DuckDB gives the system's error as text only. The last is Windows's.
_NO_ROOM = ("No space left", "File too large", "quota exceeded", "not enough space")
_DAMAGE = (duckdb.IOException, duckdb.SerializationException, duckdb.InternalException, duckdb.FatalException)


class DiskFull(StoreError):
    """A write found no room. What was stored before it is whole."""


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn DuckDB's errors about the file into ones that name the cause and the way out."""
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise _no_room(path, str(error.strerror)) from error
        raise
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        is_of_the_file = isinstance(error, _DAMAGE) or cause.startswith("Corrupt database file")
        if is_of_the_file or isinstance(error, duckdb.TransactionException):
            for sign in filter(cause.__contains__, _NO_ROOM):
                raise _no_room(path, sign) from error
        if not is_of_the_file:
            raise
        raise StoreError(
            f"{path} is damaged, or its disk failed ({cause[:200]}). Check the disk, or restore a copy "
            "together with its .wal file, if it has one."
        ) from error


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Another name to write a database under, so that a killed process leaves `path` as it was."""
    draft = Path(f"{path}.new")
    _discard(draft)
    try:
        with explaining(path):
            yield draft
        draft.replace(path)
    finally:
        _discard(draft)


def _discard(draft: Path) -> None:
    for part in (draft, Path(f"{draft}.wal")):
        part.unlink(missing_ok=True)


def is_read_only(path: Path) -> bool:
    """Writing needs the folder too, for the lock and the write-ahead log."""
    return path.exists() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def check_writable(path: Path) -> None:
    if is_read_only(path):
        raise StoreError(
            f"{path} is read-only, or its folder is. It can be analysed, but nothing can be added to it. "
            "Make it writable, or work on a copy."
        )
    if sys.platform != "win32" and path.exists():
        import resource

        # Such a limit would tear a block that DuckDB rewrites in place, and the study with it.
        if 0 <= resource.getrlimit(resource.RLIMIT_FSIZE)[0] < path.stat().st_size:
            raise _no_room(path, "it is larger than ulimit -f allows")


def _no_room(path: Path, cause: str) -> DiskFull:
    return DiskFull(
        f"There is no room on the disk for {path} ({cause}). What was stored before is whole. "
        "Free some space, or raise the limit, and try again."
    )


def copy_into(folder: str, path: Path) -> Path:
    """A writable copy of a study, with the commits that are still in its write-ahead log."""
    for part in (path, Path(f"{path}.wal")):
        if part.exists():
            shutil.copyfile(part, Path(folder, part.name))
    return Path(folder, path.name)


def warn_if_cut(connection: duckdb.DuckDBPyConnection, path: Path) -> bool:
    """DuckDB notices a lost block only when a query reads it. What is left can still be exported."""
    [(needed,)] = connection.execute(
        "SELECT used_blocks * block_size FROM pragma_database_size() WHERE database_name = current_database()"
    ).fetchall()
    if (size := path.stat().st_size) < _HEADER_BYTES + needed:
        warnings.warn(
            f"{path} is damaged: it has {size:,} of at least {_HEADER_BYTES + needed:,} bytes, as after a "
            "copy that was cut short. Whatever reads the lost part will fail. Restore a whole copy.",
            StudyWarning,
            stacklevel=2,
        )
    return bool(size < _HEADER_BYTES + needed)
