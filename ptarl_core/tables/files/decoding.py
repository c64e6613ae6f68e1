"""Bytes -> text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO

import chardet

from ptarl_core.errors import TableError, quote
from ptarl_core.tables.files.unpacking import FORMATS_READ, peek
from ptarl_core.tables.polling import poll

# Given more to choose from, chardet misreads ordinary Windows files.
_ENCODINGS = ["utf-8", "utf-8-sig", "cp1252"]
_ENCODINGS += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_BLOCK, _N_BLOCKS = 2**20, 4
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1e]")
_CELL = rb'[^,;|"\x00-\x1f]{0,25}'
_GARBLED = re.compile(rb"[\xc2-\xf4][\x80-\xbf]")
_NOT_ASCII = re.compile(rb"[\x80-\xff]")


def guess_encoding(file: IO[bytes], warnings: list[str]) -> str:
    sample = b"".join(islice(_telling_blocks(file), _N_BLOCKS))
    # To chardet, the padding of a fixed-width export is a sign of a binary file.
    found = _detect(sample) or _detect(sample.translate(None, b"\0\x1a"))
    if found == "cp1252" and sample.isascii():
        return "utf-8"
    if found == "cp1252":
        warnings.append(
            "The file is not UTF-8, and was read as Windows-1252. If letters look wrong, as they "
            f"may in {quote(_example(sample))}, set `encoding`."
        )
    return found or "utf-8"


def _detect(sample: bytes) -> str | None:
    return chardet.detect(
        sample, max_bytes=_N_BLOCKS * _BLOCK, include_encodings=_ENCODINGS, compat_names=False
    )["encoding"]


def _telling_blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Of the whole file, those that are not plain ASCII."""
    file.seek(0)
    while block := file.read(_BLOCK):
        poll()
        if not block.isascii() or b"\0" in block:
            yield block


def _example(sample: bytes) -> str:
    """A cell with a letter beyond ASCII; if there is one, a cell that was meant as UTF-8."""
    found = _GARBLED.search(sample) or _NOT_ASCII.search(sample)
    assert found
    at = found.start()
    before, after = (
        re.findall(_CELL, part)[0] for part in (sample[:at][:-26:-1], sample[at:][:25])
    )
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
