"""Splits text into records one at a time, with line numbers: the slow and careful way."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec, module_from_spec
from typing import IO, Any, NamedTuple

from ptarl_core.errors import LimitError, TableError
from ptarl_core.tables.polling import poll

MAX_RECORD_LENGTH = 32 * 2**20

# The limit on a field is the state of the module, so we raise it in an instance of our own.
_spec: Any = find_spec("_csv")
own_csv: Any = module_from_spec(_spec)
_spec.loader.exec_module(own_csv)
own_csv.field_size_limit(2 * MAX_RECORD_LENGTH)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None = '"'
    escape: str | None = None

    def reader(self, lines: Iterator[str] | list[str], *, strict: bool = False) -> Any:
        return own_csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )


class Line(NamedTuple):
    """A record, which a quoted line break can spread over several lines."""

    number: int
    last_number: int
    cells: list[str]


class UnclosedQuoteError(TableError):
    def __init__(self, line: int) -> None:
        super().__init__(
            f"Line {line} has an unclosed quote. Close it, or write a quote inside a cell twice "
            '(""). If the file does not use quotes, set `quote=none`.'
        )


def too_long(line: int) -> LimitError:
    return LimitError(
        f"Line {line} is longer than {MAX_RECORD_LENGTH} characters, the most that any may have. "
        "Shorten it."
    )


def read_records(text: IO[str], dialect: Dialect, first_line: int = 1) -> Iterator[Line]:
    """`text` stands at `first_line`. An empty line is a record with no cells."""
    number = first_line
    held: list[str] = []
    length = 0
    ran_out = False

    def lines() -> Iterator[str]:
        nonlocal length, ran_out
        while line := text.readline(MAX_RECORD_LENGTH + 1):
            length += len(line)
            if length > MAX_RECORD_LENGTH:
                if held:
                    raise UnclosedQuoteError(number)
                raise too_long(number)
            held.append(line.rstrip() + "\n" if dialect.delimiter == " " else line)
            yield held[-1]
        ran_out = True

    for cells in dialect.reader(lines()):
        poll()
        # A stray quote swallows lines up to the next one, which then has text right after it.
        if ran_out or (len(held) > 1 and not _is_well_quoted(held, dialect)):
            raise UnclosedQuoteError(number)
        yield Line(number, number + len(held) - 1, cells)
        number += len(held)
        held.clear()
        length = 0


def _is_well_quoted(lines: list[str], dialect: Dialect) -> bool:
    try:
        list(dialect.reader(lines, strict=True))
    except own_csv.Error:
        return False
    return True
