"""Reads Weka's ARFF."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, NamedTuple

import arff
import pyarrow as pa

from ptarl_core.errors import TableError, quote
from ptarl_core.tables.files.decoding import open_text
from ptarl_core.tables.files.delimited import in_batches
from ptarl_core.tables.files.records import MAX_RECORD_LENGTH, too_long
from ptarl_core.tables.files.typed import check_width
from ptarl_core.tables.options import Limits
from ptarl_core.tables.polling import poll

_START = re.compile(r"(?:\s*+%[^\r\n]*+)*+\s*+@relation\s", re.IGNORECASE)
_WORD = r"""'(?:[^'\\]|\\.)*+'|"[^"]*+"|[^\s,{}]++"""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({_WORD})\s*(?:\{{\s*({_WORD})|(numeric|real|integer|string|date)\b)", re.I
)


class Attribute(NamedTuple):
    name: str
    first_label: str | None
    """Of a nominal attribute."""


def is_arff(head: str) -> bool:
    return bool(_START.match(head))


def arff_attributes(file: IO[bytes], encoding: str, limits: Limits) -> list[Attribute]:
    with open_text(file, encoding) as text:
        return _header(_Lines(text), limits)


def read_arff(
    file: IO[bytes], encoding: str, fields: list[str], limits: Limits
) -> Iterator[pa.Table]:
    with open_text(file, encoding) as text:
        lines = _Lines(text)
        yield from in_batches(_rows(lines, _header(lines, limits)), fields)


class _Lines(Iterator[str]):
    """Those that are not blank or comments."""

    def __init__(self, text: IO[str]) -> None:
        self._text, self.number = text, 0

    def __next__(self) -> str:
        while line := self._text.readline(MAX_RECORD_LENGTH + 1):
            poll()
            self.number += 1
            if len(line) > MAX_RECORD_LENGTH:
                raise too_long(self.number)
            if (line := line.strip()) and not line.startswith("%"):
                return line
        raise StopIteration


def _header(lines: _Lines, limits: Limits) -> list[Attribute]:
    attributes: list[Attribute] = []
    for line in lines:
        if line.lower().startswith("@data"):
            return attributes
        if found := _ATTRIBUTE.match(line):
            attributes.append(Attribute(_unquoted(found[1]), found[2] and _unquoted(found[2])))
            check_width(len(attributes), limits)
        elif not line.lower().startswith("@relation"):
            raise TableError(
                f"Line {lines.number} is no ARFF attribute of numbers, labels, text or dates "
                f"({quote(line)}). Mend or remove it."
            )
    raise TableError("The ARFF file has no line `@data`. Add it above the rows.")


def _rows(lines: _Lines, attributes: list[Attribute]) -> Iterator[list[str]]:
    """The library is told that all is text: it has no dates, and would cut 1.5 to an integer."""
    if (first := next(lines, None)) is None:
        return
    header = ["@relation r", *(f"@attribute a{i} string" for i in range(len(attributes))), "@data"]
    is_sparse = first.startswith("{")
    form = arff.LOD_GEN if is_sparse else arff.DENSE_GEN
    omitted = [attribute.first_label or "0" for attribute in attributes]
    try:
        for row in arff.load(chain(header, [first], lines), return_type=form)["data"]:
            cells = [row.get(i, zero) for i, zero in enumerate(omitted)] if is_sparse else row
            yield [cell or "" for cell in cells]
    except (TableError, UnicodeError):
        raise
    except (arff.ArffException, csv.Error, ValueError, IndexError):
        raise TableError(
            f"Line {lines.number} is not an ARFF row of {len(attributes)} values. Mend it; a value "
            "with a space or comma needs quotes."
        ) from None


def _unquoted(word: str) -> str:
    return word[1:-1].replace("\\'", "'") if word[0] in "'\"" else word
