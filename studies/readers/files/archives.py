"""Zip files, as Excel and Inspect write them."""

import lzma
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import zstandard

from studies.readers import limits
from studies.readers.table import Source

_ZSTANDARD = 93  # zipfile reads this method only from Python 3.14
_LOCAL_HEADER = struct.Struct("<26xHH")
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstandard.ZstdError, struct.error),
    *(EOFError, OSError, OverflowError, RuntimeError, UnicodeError),
)


@contextmanager
def open_zip(source: Source, path: Path) -> Iterator[zipfile.ZipFile]:
    """No member is read beyond the size that it states, so the stated sizes bound the whole."""
    try:
        with zipfile.ZipFile(path) as archive:
            limit = limits.unpacked_limit(path.stat().st_size)
            if sum(member.file_size for member in archive.infolist()) > limit:
                source.refuse(limits.too_large(limit))
            yield archive
    except _DAMAGE as error:
        source.refuse_damaged("archive", error, "Copy or write it again.")


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Where a name repeats, its last member."""
    member = archive.getinfo(name)
    if member.compress_type != _ZSTANDARD or archive.fp is None:
        with archive.open(member) as stream:
            return stream.read(member.file_size)
    archive.fp.seek(member.header_offset)
    archive.fp.seek(sum(_LOCAL_HEADER.unpack(archive.fp.read(_LOCAL_HEADER.size))), 1)
    packed = BytesIO(archive.fp.read(min(member.compress_size, archive.start_dir)))
    with zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True) as frames:
        content = frames.read(member.file_size)
    if zlib.crc32(content) != member.CRC:
        raise zipfile.BadZipFile(f"{name} fails its checksum")
    return content
