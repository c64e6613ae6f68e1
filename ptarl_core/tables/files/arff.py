"""Reads Weka's ARFF. No library takes its dates, weights, tabs and comments."""

import re
from collections.abc import Iterator, Set
from typing import IO, NamedTuple

import pyarrow as pa

from ptarl_core.errors import TableError, quote
from ptarl_core.tables.cells.text import PLAIN_NUMBER
from ptarl_core.tables.files.arff_dates import DateFormat
from ptarl_core.tables.files.decoding import open_text
from ptarl_core.tables.files.delimited import in_batches
from ptarl_core.tables.files.records import MAX_RECORD_LENGTH, too_long
from ptarl_core.tables.files.typed import check_width
from ptarl_core.tables.options import Limits
from ptarl_core.tables.polling import poll
from ptarl_core.tables.schema import ARFF_WEIGHTS, POSIX_CENTURY_START, Declared, Reading

_Lines = Iterator[tuple[int, str]]

_START = re.compile(r"(?:\s*+%[^\r\n]*+)*+\s*+@relation\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_WORD = r"""'(?:[^'\\]|\\.)*+'|"[^"]*+"|[^\s,{}]++"""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({_WORD})\s*"
    rf"(?:\{{\s*({_WORD})|(?:numeric|real|integer|string)\b|date\b\s*({_QUOTED}|[^%]*))",
    re.IGNORECASE,
)
_NOT_PLAIN = re.compile(r"""["'{}%\s]""")
_VALUE = re.compile(rf"""{_QUOTED}|[^\s,"'{{}}]++""")
# A value, a gap between two commas, or any other character, which is an error.
_TOKEN = re.compile(rf"{_VALUE.pattern}|^(?=,)|(?<=,)(?=\s*+(?:,|$))|[^\s,]")
_UP_TO_COMMENT = re.compile(
    rf"""(?:{_QUOTED}|[^"'%]++|(?<=[^\s,"'}}])%(?=\s*+(?:[,}}]|$)))*+(?=%)"""
)
_WEIGHT = re.compile(rf"\{{\s*+({PLAIN_NUMBER.pattern})\s*+\}}")
_ESCAPE = re.compile(r"\\([0-7]{1,3}|u[0-9a-fA-F]{4}|.)")
_ESCAPED = {"t": "\t", "n": "\n", "r": "\r", "b": "\b", "f": "\f", "8": "\b", "9": "\t"}


class Attribute(NamedTuple):
    name: str
    first_label: str | None = None
    """Of a nominal attribute."""
    date_format: str | None = None


def is_arff(head: str) -> bool:
    return bool(_START.match(head))


def arff_columns(
    file: IO[bytes], encoding: str, limits: Limits
) -> tuple[list[str], list[Declared | None]]:
    """Names, and what is declared of each. If any row has a weight, those are a last column."""
    with open_text(file, encoding) as text:
        attributes = _header(lines := _lines(text), limits)
        has_weights = any("{" in line and _weighed(_uncommented(line))[1] for _, line in lines)
    names = [attribute.name for attribute in attributes]
    declared = list(map(_declared, attributes))
    return ([*names, ARFF_WEIGHTS], [*declared, "weights"]) if has_weights else (names, declared)


def read_arff(
    file: IO[bytes], reading: Reading, raw: Set[str], limits: Limits
) -> Iterator[pa.Table]:
    """Dates that have a format become ISO dates, but for those in the `raw` fields."""
    assert reading.encoding
    century_start = reading.given.century_start or POSIX_CENTURY_START
    with open_text(file, reading.encoding) as text:
        attributes = _header(lines := _lines(text), limits)
        formats = {
            place: form
            for place, (_, _, written) in enumerate(attributes)
            if written and reading.fields[place] not in raw
            if (form := DateFormat(written, century_start)).is_whole
        }
        yield from in_batches(_rows(lines, attributes, formats, reading), reading.fields)


def _lines(text: IO[str]) -> _Lines:
    """Those that are not blank or comments, with their numbers."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD_LENGTH + 1), ""), 1):
        poll()
        if len(line) > MAX_RECORD_LENGTH:
            raise too_long(number)
        if (line := line.strip()) and not line.startswith("%"):
            yield number, line


def _header(lines: _Lines, limits: Limits) -> list[Attribute]:
    attributes: list[Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            return attributes
        if found := _ATTRIBUTE.match(line):
            name, label, date_format = (word and _unquoted(word.strip()) for word in found.groups())
            attributes.append(Attribute(name, label, date_format))
            check_width(len(attributes), limits)
        elif not line.lower().startswith("@relation"):
            raise TableError(
                f"Line {number} is no ARFF attribute of numbers, labels, text or dates "
                f"({quote(line)}). Mend or remove it."
            )
    raise TableError("The ARFF file has no line `@data`. Add it above the rows.")


def _declared(attribute: Attribute) -> Declared | None:
    if attribute.date_format:
        return DateFormat(attribute.date_format, POSIX_CENTURY_START).order
    return "labels" if attribute.first_label else None


def _rows(
    lines: _Lines, attributes: list[Attribute], formats: dict[int, DateFormat], reading: Reading
) -> Iterator[list[str]]:
    omitted = [attribute.first_label or "0" for attribute in attributes]
    for number, line in lines:
        # Version 2 knew no comments here. And a % may be in a value that lacks its quotes.
        ways = [_uncommented(line), line] if reading.version > 2 else [line]
        if not (cells := next(filter(None, (_cells(way, omitted) for way in ways)), None)):
            raise TableError(
                f"Line {number} is not an ARFF row of {len(attributes)} values. Mend it; a "
                "value with a space or comma needs quotes."
            )
        for place, form in formats.items():
            try:
                cells[place] = _date(cells[place], form, is_sparse=line.startswith("{"))
            except ValueError:
                raise TableError(
                    f"Line {number}, column {quote(reading.fields[place])}: "
                    f"{quote(cells[place])} is not a date of the attribute's format, "
                    f"{quote(form.written)}. Mend the one or the other."
                ) from None
        yield cells[: len(reading.fields)]


def _date(cell: str, form: DateFormat, *, is_sparse: bool) -> str:
    if is_sparse and cell == "0":  # left out: no milliseconds since 1970
        return "1970-01-01"
    return form.as_iso(cell) if cell not in ("", "?") else ""


def _uncommented(line: str) -> str:
    return found[0].rstrip() if "%" in line and (found := _UP_TO_COMMENT.match(line)) else line


def _weighed(line: str) -> tuple[str, str | None]:
    """A row's values, and its weight if it has one."""
    if (start := line.rfind("{")) > 0 and (found := _WEIGHT.fullmatch(line, start)):
        return line[:start].rstrip().removesuffix(","), found[1]
    return line, None


def _cells(line: str, omitted: list[str]) -> list[str] | None:
    """With the weight last. None if the line is not a row."""
    line, weight = _weighed(line)
    if not _NOT_PLAIN.search(line):
        cells = ["" if word == "?" else word for word in line.split(",")]
    else:
        is_sparse = line.startswith("{") and line.endswith("}")
        words = _TOKEN.findall(line[1:-1] if is_sparse else line)
        if any(word in ("'", '"', "{", "}") for word in words):
            return None
        cells = list(map(_value, words))
        if is_sparse:
            places = [int(w) if w.isdecimal() and len(w) < 10 else -1 for w in words[::2]]
            if len(words) % 2 or not all(0 <= place < len(omitted) for place in places):
                return None
            stated = dict(zip(places, cells[1::2], strict=True))
            cells = [stated.get(place, zero) for place, zero in enumerate(omitted)]
    return [*cells, weight or "1"] if len(cells) == len(omitted) else None


def _value(word: str) -> str:
    if not word.startswith(("'", '"')):
        return "" if word == "?" else word
    text = _ESCAPE.sub(_unescaped, word[1:-1])
    # Java writes a character such as an emoji as two escapes.
    return (
        text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if "\\u" in word
        else text
    )


def _unescaped(found: re.Match[str]) -> str:
    code = found[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    if len(code) > 1:
        return chr(int(code[1:], 16))
    return _ESCAPED.get(code, code if code in "\\\"'%" else found[0])


def _unquoted(word: str) -> str:
    return word[1:-1].replace("\\'", "'") if word.startswith(("'", '"')) else word
