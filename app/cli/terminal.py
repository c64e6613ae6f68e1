"""Text for people. Names and cells are users' own, so no control character is passed on."""

import io
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import typer

# With the line separators, the marks that reorder text, and halves of surrogate pairs.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_CELL = 100

Lines = Iterator[str]


def escape(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def tell(message: str) -> None:
    """On stderr, above any bar."""
    from tqdm import tqdm

    tqdm.write(escape(message), file=sys.stderr)


@contextmanager
def csv_destination(output: Path | None) -> Iterator[Path | IO[bytes]]:
    """A file or a pipe gets the bytes as they are, and a terminal gets them as text."""
    if output or not sys.stdout.isatty():
        yield output or sys.stdout.buffer
        return
    yield (held := io.BytesIO())
    for line in held.getvalue().splitlines():
        typer.echo(escape(line.decode(errors="replace")))


def cell(value: Any) -> str:
    """A float is a measure, and is rounded. For one that is a user's own, see `exact`."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format(value, ".0f" if 1e3 <= abs(value) < 1e15 else ".4g")
    if isinstance(value, Mapping):
        value = [f"{name} {cell(item)}" for name, item in value.items() if item is not None]
    if isinstance(value, list):
        return ", ".join(map(cell, value)) or "-"
    return "-" if value is None else escape(str(value))


def exact(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return None if value is None else str(value)


def percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def signed(value: float | None) -> str | None:
    return None if value is None else ("+" if value > 0 else "") + cell(value)


def interval(ends: Sequence[float] | None) -> str | None:
    return " to ".join(map(cell, ends)) if ends else None


def moment(timestamp: str | None) -> str | None:
    """The service's times are in UTC."""
    return timestamp and f"{timestamp[:10]} {timestamp[11:16]}Z"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Lines:
    cells = [[_short(cell(value)) for value in row] for row in [header, *rows]]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (text + " " * (n - _width(text)) for text, n in zip(row, widths, strict=True))
        yield "  ".join(padded).rstrip()


def section(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Lines:
    """A table below another, if it has rows."""
    if rows := list(rows):
        yield ""
        yield from table(header, rows)


def pick(records: Iterable[Mapping[str, Any]] | None, *names: str) -> list[list[Any]]:
    """Rows of these fields."""
    return [[record[name] for name in names] for record in records or []]


def fields(named: Mapping[str, Any]) -> Lines:
    """Those that have a value, one to a line."""
    shown = {name: value for name, value in named.items() if value not in (None, [], {})}
    width = max(map(len, shown), default=0)
    return (f"{name:{width}}  {cell(value)}" for name, value in shown.items())


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "..."


def _width(text: str) -> int:
    spacing = (letter for letter in text if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in spacing)
