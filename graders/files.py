"""Reading a file of one of our formats, and writing any file whole."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from graders.errors import InputError


@contextmanager
def reading(path: object, what: str, way_out: str) -> Iterator[None]:
    """Turn whatever goes wrong as a file is read, parsed and validated into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Check the path.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML: {error}. {way_out}") from None
    except ValidationError as error:
        raise InputError(f"{path} is not {what}:\n{faults_of(error)}\n{way_out}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not {what} ({error!s:.120}). {way_out}") from None


def faults_of(error: ValidationError) -> str:
    """A line for each of the first few faults of a file."""
    lines = (
        f"  {'.'.join(map(str, fault['loc'])) or 'the file'}: {fault['msg'].removeprefix('Value error, ')}"
        for fault in error.errors()[:6]
    )
    return "\n".join(line[:300] for line in lines)


def refuse_newer(path: object, content: object, known: int, key: str = "format") -> None:
    """Stop at a file whose format came after this version of the package."""
    if isinstance(content, dict) and isinstance(version := content.get(key), int) and version > known:
        raise InputError(
            f"{path} has format {version}, and this version of grader-studies reads format {known}. "
            "Upgrade grader-studies to use it."
        )


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the file's place once it is complete."""
    path = path.expanduser()
    draft = path.parent / f".{path.name}.{os.getpid()}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror or error}). Choose another place.") from None


def write_text(text: str, path: Path) -> None:
    """All of it or, as on a full disk, none."""
    with written_whole(path) as draft:
        draft.write_text(text, "utf-8", newline="")
