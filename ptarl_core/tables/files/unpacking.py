"""Opens gzip and zip, and tells a file's format from its first bytes."""

import gzip
import io
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any

from ptarl_core.errors import LimitError, TableError, listing
from ptarl_core.tables.options import Limits
from ptarl_core.tables.schema import Compression, FileFormat

FORMATS_READ = "Send CSV, Parquet, JSON, JSON Lines, Excel or ARFF, plain or in gzip or zip."

_FOREIGN = {
    b"%PDF-": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\x1f\x8b": "compressed twice",
    b"SQLite format 3": "an SQLite database",
}
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_ARCHIVE_ERRORS = (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)


class _Unpacked(io.RawIOBase):
    """Holds a decompressed stream to the limit, and gives its faults our name."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile, limits: Limits) -> None:
        self._stream, self._limits = stream, limits

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            while self.read(2**20):  # so that the limit holds on the way there
                pass
            offset, whence = self._stream.tell() + offset, io.SEEK_SET
        return self._stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(len(buffer))
        except _ARCHIVE_ERRORS as error:
            raise _damaged(error) from error
        check_unpacked_size(self._stream.tell(), self._limits)
        buffer[: len(data)] = data
        return len(data)


def check_unpacked_size(n_bytes: int, limits: Limits) -> None:
    if n_bytes > limits.max_unpacked_bytes:
        raise LimitError(
            f"Unpacked, the file is over the limit of {limits.max_unpacked_bytes} bytes "
            f"({limits.unpacked_name}). Send fewer rows, or raise the limit."
        )


def check_document_size(n_bytes: int, limits: Limits, remedy: str) -> None:
    if n_bytes > limits.max_document_bytes:
        raise LimitError(
            f"A file of this form is read whole, and this one is over the limit of "
            f"{limits.max_document_bytes} bytes (max_document_bytes). {remedy}, or raise the limit."
        )


def peek(file: IO[bytes], size: int) -> bytes:
    file.seek(0)
    head = file.read(size)
    file.seek(0)
    return head


def unpack(file: IO[bytes], limits: Limits) -> tuple[IO[bytes], Compression | None]:
    head = peek(file, 4)
    if head.startswith(b"\x1f\x8b"):
        return io.BufferedReader(_Unpacked(gzip.GzipFile(fileobj=file, mode="rb"), limits)), "gzip"
    if head not in _ZIP_MAGIC:
        return file, None
    archive = open_zip(file, limits)
    if _is_workbook(archive):
        return file, None
    try:
        return io.BufferedReader(_Unpacked(archive.open(_only_table(archive)), limits)), "zip"
    except (RuntimeError, zipfile.BadZipFile) as error:  # encrypted, or an unknown method
        raise _damaged(error) from error


@contextmanager
def copied(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """For formats that are read out of order: a packed stream starts over at each step back."""
    with tempfile.TemporaryFile() as copy:
        file.seek(0)
        shutil.copyfileobj(file, copy)
        yield copy


def open_zip(file: IO[bytes], limits: Limits) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise _damaged(error) from error
    check_unpacked_size(sum(member.file_size for member in archive.infolist()), limits)
    return archive


def binary_format(file: IO[bytes], limits: Limits) -> FileFormat | None:
    """None for what may be text."""
    head = peek(file, 512)
    if not head:
        raise TableError("The file is empty. Send a table with at least one row.")
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        return "xls"
    if head[:4] in _ZIP_MAGIC:
        if _is_workbook(open_zip(file, limits)):
            return "xlsx"
        raise TableError(f"The file is an archive inside an archive. {FORMATS_READ}")
    if head[257:262] == b"ustar":
        raise TableError(f"The file is a tar archive. {FORMATS_READ}")
    for magic, what in _FOREIGN.items():
        if head.startswith(magic):
            raise TableError(f"The file is binary, not a table: it is {what}. {FORMATS_READ}")
    return None


def _is_workbook(archive: zipfile.ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def _only_table(archive: zipfile.ZipFile) -> str:
    paths = (PurePosixPath(name) for name in archive.namelist() if not name.endswith("/"))
    visible = [p for p in paths if not any(s.startswith((".", "__MACOSX")) for s in p.parts)]
    tables = [path for path in visible if not path.name.lower().startswith(("readme", "licen"))]
    if len(tables) != 1:
        held = f"{len(tables)} files: {listing(tables)}" if tables else "no table"
        raise TableError(f"The zip archive holds {held}. Send one table at a time.")
    return next(name for name in archive.namelist() if PurePosixPath(name) == tables[0])


def _damaged(error: Exception) -> TableError:
    return TableError(f"The archive is damaged, cut short or encrypted ({error}). Send it again.")
