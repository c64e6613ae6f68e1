"""Bytes -> text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import chardet

from ptarl_core.errors import TableError, quote
from ptarl_core.tables.files.unpacking import FORMATS_READ, peek
from ptarl_core.tables.polling import poll

# Given more to choose from, chardet misreads ordinary Windows files.
_ENCODINGS = ["utf-8", "utf-8-sig", "cp1252"]
_ENCODINGS += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_BLOCK = 2**20
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1e]")
_CONTROLS = bytes([*range(9), *range(14, 32)])
_CELL = rb'[^,;|"\x00-\x1f]{0,25}'
_GARBLED = re.compile(rb"[\xc2-\xf4][\x80-\xbf]")
_NOT_ASCII = re.compile(rb"[\x80-\xff]")


def guess_encoding(file: IO[bytes], warnings: list[str]) -> str:
    """Of the whole file, a block at a time: UTF-8, unless a block is something else."""
    first = b""
    for block in _blocks(file):
        if block.isascii() and b"\0" not in block:
            continue
        first = first or block
        # To chardet, the padding of a fixed-width export is a sign of a binary file.
        found = _detect(block) or _detect(block.translate(None, _CONTROLS))
        if found == "cp1252" and not block.isascii():
            warnings.append(
                "The file is not UTF-8, and was read as Windows-1252. If letters look wrong, as "
                f"they may in {quote(_example(first, block))}, set `encoding`."
            )
            return found
        if found and found not in ("utf-8", "cp1252"):
            return found
    return "utf-8"


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """None ends inside a character of UTF-8."""
    file.seek(0)
    while block := bytearray(file.read(_BLOCK)):
        poll()
        while block[-1] > 127 and len(block) < 2 * _BLOCK and (more := file.read(4)):
            block += more
        yield bytes(block)


def _detect(block: bytes) -> str | None:
    return chardet.detect(
        block, max_bytes=len(block) + 1, include_encodings=_ENCODINGS, compat_names=False
    )["encoding"]


def _example(first: bytes, block: bytes) -> str:
    """A cell with a letter beyond ASCII; if there is one, a cell that was meant as UTF-8."""
    found = _GARBLED.search(first) or _NOT_ASCII.search(block)
    assert found
    text, at = found.string, found.start()
    before, after = (re.findall(_CELL, part)[0] for part in (text[:at][:-26:-1], text[at:][:25]))
    return (before[::-1] + after).decode("cp1252", errors="replace")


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
