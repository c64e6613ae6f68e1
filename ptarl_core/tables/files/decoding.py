"""Bytes -> text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from ptarl_core.errors import TableError
from ptarl_core.tables.files.unpacking import FORMATS_READ, peek

FALLBACK_ENCODING = "cp1252"

_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1e]")


def guess_encoding(file: IO[bytes]) -> str:
    """From the first bytes alone: a file that later proves not to be UTF-8 is read again."""
    head = peek(file, 4096)
    if head.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) / 10, 4 * min(even, odd), 2):
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def refuse_binary(file: IO[bytes], encoding: str) -> None:
    text = peek(file, 4096).decode(encoding, errors="replace")
    if len(_CONTROL.findall(text)) > max(2, len(text) / 25):
        raise TableError(f"The file is binary, not text. {FORMATS_READ}")


@contextmanager
def open_text(file: IO[bytes], encoding: str) -> Iterator[io.TextIOWrapper]:
    """From the start, with line ends as they are. `file` stays open."""
    file.seek(0)
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        yield text
    finally:
        if not file.closed:
            text.detach()
