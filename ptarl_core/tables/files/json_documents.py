"""Turns a table that is one JSON value into JSON Lines: an array of records, or pandas' forms."""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

from pydantic_core import from_json, to_json

from ptarl_core.errors import TableError, listing, quote
from ptarl_core.tables.files.decoding import open_text
from ptarl_core.tables.files.names import fold
from ptarl_core.tables.files.records import MAX_RECORD_LENGTH
from ptarl_core.tables.files.typed import check_width
from ptarl_core.tables.files.unpacking import check_document_size, check_unpacked_size
from ptarl_core.tables.options import Limits
from ptarl_core.tables.polling import poll
from ptarl_core.tables.schema import FileFormat

_ARRAY = re.compile(r'\s*\[\s*(\{\s*["}]|\[\s*[-\d"]|\]\s*$)')
_OBJECT = re.compile(r'\s*\{\s*("(?:[^"\\]|\\.)*"\s*:|\})')
# A whole object with another on the next line, or a first line that opens nothing else.
_LINES = re.compile(r"\s*\{[^\n]*\}[ \t]*[\r\n]\s*\{|\s*\{[^\n\[{]*(\n\s*(\{|$)|$)")
_FENCE = re.compile(r"(?:\s*+(?:```|//|#|/\*)[^\r\n]*+)++")
_RECORD = re.compile(r'\s*(\[\s*)?\{\s*"')
_SPACE = re.compile(r"\s*")
_BLOCK = 2**18


def json_format(head: str) -> FileFormat | None:
    """Of a text that starts so."""
    if _ARRAY.match(head):
        return "json"
    if not _OBJECT.match(head):
        if (above := _FENCE.match(head)) and _RECORD.match(head, above.end()):
            raise TableError(
                f"The file is JSON below a comment or code fence ({quote(above[0].strip())}), "
                "which JSON does not allow. Remove those lines."
            )
        return None
    return "jsonl" if _LINES.match(head) else "json"


@contextmanager
def as_json_lines(
    file: IO[bytes], encoding: str, limits: Limits, warnings: list[str], known: Set[str]
) -> Iterator[IO[bytes]]:
    """A temporary file of UTF-8. `known` holds folded names that the rows are expected to have."""
    with tempfile.TemporaryFile() as lines:
        with open_text(file, encoding) as text:
            start = text.read(_BLOCK).lstrip()
            if start.startswith("["):
                records = _array_items(start, text)
            else:
                document = _parse(start, text, limits)
                records = map(to_json, _records(document, limits, warnings, known))
            for record in records:
                poll()
                lines.write(record + b"\n")
                check_unpacked_size(lines.tell(), limits)
        yield lines


def _array_items(held: str, text: IO[str]) -> Iterator[bytes]:
    """Each as it is written, on one line. Only a few are in memory at once."""
    decode, at, number = json.JSONDecoder(parse_float=str, parse_int=str).raw_decode, 1, 1
    while True:
        start = _skip_space(held, at)
        try:
            if number == 1 and held[start] == "]":
                raise TableError("The file has no rows.")
            if held[start] == "]":
                raise _invalid(f"a comma follows the last item, {number - 1}")
            if held[start] != "{":
                raise _not_a_record(number)
            end = decode(held, start)[1]
            if (after := held[(at := _skip_space(held, end))]) not in ",]":
                raise _invalid(f"no comma follows item {number}")
        except (json.JSONDecodeError, IndexError, RecursionError) as error:
            held, at = held[start:], 0
            if len(held) > MAX_RECORD_LENGTH or not (more := text.read(max(_BLOCK, len(held)))):
                raise _invalid(
                    f"item {number}: {getattr(error, 'msg', 'it is cut short')}"
                ) from None
            held += more
            continue
        yield held[start:end].replace("\n", " ").replace("\r", " ").encode()
        at, number = at + 1, number + 1
        if after == "]":
            if (held[at:] + text.read(_BLOCK)).strip():
                raise _invalid("text follows the array")
            return


def _skip_space(text: str, at: int) -> int:
    return _SPACE.match(text, at).end()  # type: ignore[union-attr]


def _parse(start: str, text: IO[str], limits: Limits) -> dict[str, Any]:
    whole = bytearray()
    for block in chain([start], iter(lambda: text.read(_BLOCK), "")):
        whole += block.encode()
        check_document_size(len(whole), limits, "Save it as an array of records or as JSON Lines")
    try:
        document = from_json(whole)
    except ValueError as error:
        raise _invalid(str(error)) from None
    if not isinstance(document, dict):
        raise _not_a_record(1)
    return document


def _records(
    document: dict[str, Any], limits: Limits, warnings: list[str], known: Set[str]
) -> Iterable[dict[str, Any]]:
    values = list(document.values())
    names, rows = document.get("columns"), document.get("data")
    if isinstance(names, list) and _all(rows, list):
        if {len(row) for row in document["data"]} != {len({str(name) for name in names})}:
            raise _invalid("each row of `data` needs one value for each of the distinct `columns`")
        return (dict(zip(map(str, names), row, strict=True)) for row in document["data"])
    tables = [key for key, value in document.items() if _all(value, dict)]
    if len(tables) == 1 and not known & {fold(key) for key in document}:
        if others := [key for key in document if key not in (tables[0], "schema")]:
            warnings.append(
                f"The rows are those of {quote(tables[0])}; {listing(others)} is skipped."
            )
        return list(document[tables[0]])
    if _all(values, dict):
        return _by_index(document, limits)
    if _all(values, list):
        if len(set(map(len, values))) > 1 or len(tables) > 1:
            raise TableError(
                f"The JSON object's lists ({listing(document)}) are not columns of one length. "
                "Send one array of records."
            )
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    return [document]


def _by_index(document: dict[str, dict[str, Any]], limits: Limits) -> Iterator[dict[str, Any]]:
    """{column: {index: value}}, as pandas writes by default; or {index: {column: value}}."""
    inner = dict.fromkeys(key for values in document.values() for key in values)
    is_by_row = all(map(str.isdigit, document)) and not all(map(str.isdigit, inner))
    index, names = (document, inner) if is_by_row else (inner, document)
    check_width(len(names), limits)
    check_unpacked_size(len(index) * len(names), limits)
    is_count = all(key.isdigit() and len(key) < 10 for key in index)
    for key in index:
        row = document[key] if is_by_row else {name: document[name].get(key) for name in names}
        yield row if is_count else {"_index" if "index" in names else "index": key} | row


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(type(x) is kind for x in values)


def _invalid(cause: str) -> TableError:
    return TableError(f"The file is not a valid JSON table ({cause}). Mend it, or send it again.")


def _not_a_record(number: int) -> TableError:
    return TableError(
        f"Item {number} of the JSON array is not an object. Send [{{column: value}}, ...]."
    )
