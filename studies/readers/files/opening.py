"""Finding files, unpacking them, and reading their text in whatever encoding they have."""

import codecs
import glob
import gzip
import os
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from graders.errors import InputError
from studies.readers import limits
from studies.readers.table import Source

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


_DATA_SUFFIXES = (
    *(".csv", ".tsv", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson", ".parquet"),
    *(".eval", ".db", ".sqlite", ".sqlite3"),
)
# With every encoding that it knows, chardet takes short Western text for Central European.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030", "cp932", "cp949", "big5hkscs"),
)
_CHUNK = 1 << 20


def find_files(given: Paths) -> list[Path]:
    """The files that paths, globs and folders stand for, each once."""
    items = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(items, Sequence) or not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError(
            f"Give a path, a glob, a folder, a list of them, or a DataFrame; got {type(given).__name__}."
        )
    found = []
    for item in items:
        path = Path(item).expanduser()
        # Path.glob takes no absolute pattern.
        matches = [path] if os.path.exists(path) else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH110, PTH207
        files = [file for match in sorted(matches) for file in _within(match)]
        if not files:
            raise InputError(f"There is no file to import at {item}. Check the path; this is {Path.cwd()}.")
        found += files
    return list({file.resolve(): file for file in found}.values())


def first_bytes(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


@contextmanager
def unpacked(source: Source, path: Path) -> Iterator[Path]:
    """The file itself, or a temporary copy of what is in it where it is gzipped."""
    if first_bytes(path, 2) != b"\x1f\x8b":
        yield path
        return
    limit = limits.unpacked_limit(path.stat().st_size)
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "unpacked")
        try:
            with gzip.open(path) as packed, plain.open("wb") as copy:
                while chunk := packed.read(_CHUNK):
                    if copy.tell() + len(chunk) > limit:
                        source.refuse(limits.too_large(limit))
                    copy.write(chunk)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            source.refuse_damaged("gzip file", error, "Copy or download it again.")
        yield plain


@contextmanager
def open_text(source: Source, path: Path) -> Iterator[TextIO]:
    """Line ends are left as they are, and a stray byte is kept for `undecoded` to find."""
    encoding = source.encoding or _guessed_encoding(source, path.read_bytes())
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        text = path.open(encoding=codec, errors="surrogateescape", newline="")
    except LookupError:
        raise InputError(f'"{encoding}" is no encoding. Give one such as "utf-8" or "cp1252".') from None
    try:
        with text:
            yield text
    except UnicodeError:
        source.refuse(f"is not all {encoding.upper()}. Save it again as UTF-8, or name its encoding=.")


def _guessed_encoding(source: Source, content: bytes) -> str:
    found = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, compat_names=False
    )
    encoding = found["encoding"] or "ascii"
    if encoding.startswith("utf"):
        return encoding
    # One stray byte, as in a log that was interrupted and resumed, makes chardet garble a whole UTF-8 file.
    sound = "" if encoding == "ascii" else content.decode(errors="ignore")
    if not sound or len(content) - len(sound.encode()) <= len(sound) - len(sound.encode("ascii", "ignore")):
        return "utf-8"
    source.notes.append(f"It is not UTF-8, and was read as {encoding}. If that is wrong, give encoding=.")
    return encoding


def lines(source: Source, text: TextIO) -> Iterator[str]:
    """Only CR and LF end a line: U+2028 is part of a record."""
    for number, line in enumerate(iter(lambda: text.readline(limits.RECORD_CHARACTERS + 1), ""), 1):
        if len(line) > limits.RECORD_CHARACTERS:
            raise InputError(f"{source.name}, line {number}: {limits.TOO_LONG}. Shorten or remove it.")
        yield line


def _within(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [
        file
        # In a folder of exports, the grades need their traces.
        for file in sorted(path.rglob("*"), key=lambda file: (file.stem != "traces", file))
        if file.is_file()
        and file.name.lower().removesuffix(".gz").endswith(_DATA_SUFFIXES)
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(path).parts)
    ]
