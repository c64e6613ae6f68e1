"""One sheet of a workbook, as CSV."""

import csv
import io
import tempfile
import warnings as python_warnings
from collections.abc import Iterator, Set
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any, cast

from ptarl_core.errors import PTaRLError, TableError, counted, listing, quote, suggestion
from ptarl_core.tables.cells.floats import EXACT_INTEGERS
from ptarl_core.tables.cells.text import as_text
from ptarl_core.tables.files.names import fold
from ptarl_core.tables.files.records import MAX_RECORD_LENGTH, own_csv, too_long
from ptarl_core.tables.files.sample import MAX_LEADING_LINES
from ptarl_core.tables.files.typed import check_width
from ptarl_core.tables.files.unpacking import check_unpacked_size
from ptarl_core.tables.files.workbooks.book import Book, Findings, Merge, as_shown
from ptarl_core.tables.options import Limits
from ptarl_core.tables.polling import poll
from ptarl_core.tables.schema import Reading

WORKBOOKS = ("xlsx", "xls")


class Sheet:
    def __init__(
        self,
        file: IO[bytes],
        reading: Reading,
        limits: Limits,
        warnings: list[str],
        known: Set[str],
    ) -> None:
        self._limits, self._version = limits, reading.version
        self._findings = Findings()
        self._text: io.TextIOWrapper | None = None
        self._raw: Set[int] = frozenset()
        self._formatted: set[int] = set()
        self.others: str | None = None
        """In words, if this sheet was chosen unasked from several."""
        with _named_faults():
            self._book = _open(file, reading, limits)
            self.name = self._choose(reading.sheet, warnings, known)

    def as_csv(self, raw: Set[int] = frozenset()) -> IO[bytes]:
        """A temporary file of UTF-8. Numbers are as Excel shows them, but in the `raw` columns."""
        if self._text is None or (raw ^ self._raw) & self._formatted:
            self.close()
            self._text = tempfile.TemporaryFile("w+", encoding="utf-8", newline="")  # noqa: SIM115
            self._raw = raw
            with _named_faults():
                self._write(self._text, raw)
        return cast(IO[bytes], self._text.buffer)

    def warnings(self, first_data_line: int) -> Iterator[str]:
        found = self._findings
        if found.n_uncalculated:
            yield (
                f"{counted(found.n_uncalculated, 'formula')}, the first in cell "
                f"{found.first_uncalculated}, had no stored result, so such cells are empty or 0. "
                "Open the workbook in a spreadsheet and save it."
            )
        if rows := [merge.first_row for merge in found.merges if merge.last_row >= first_data_line]:
            yield (
                f"Cells are merged in row {listing(sorted(set(rows)))} of the sheet. Each row that "
                "they span was given their value, in their first column."
            )

    def close(self) -> None:
        if self._text is not None:
            self._text.close()

    def _choose(self, name: str | None, warnings: list[str], known: Set[str]) -> str:
        """The first with any cells; for a model, the first with a name that it knows."""
        sheets = self._book.sheets
        if name is not None:
            if name not in sheets:
                raise TableError(
                    f"The workbook has no sheet {quote(name)}. {suggestion(name, sheets)}"
                )
            return name
        filled = [s for s, is_visible in sheets.items() if is_visible and any(self._rows(s, set()))]
        if known and len(filled) > 1:
            filled.sort(key=lambda sheet: known.isdisjoint(self._first_cells(sheet)))
        self._formatted.clear()
        if not filled:
            raise TableError("The workbook is empty. Send a table with at least one row.")
        if len(filled) > 1:
            self.others = (
                f"Sheet {quote(filled[0])} was read. To read another ({listing(filled[1:], 30)}), "
                "set `sheet`."
            )
            warnings.append(self.others)
        return filled[0]

    def _first_cells(self, sheet: str) -> Iterator[str]:
        return (fold(x) for row in islice(self._rows(sheet, set()), MAX_LEADING_LINES) for x in row)

    def _rows(self, sheet: str, raw: Set[int]) -> Iterator[list[str]]:
        self._findings = Findings()
        for row in self._book.rows(sheet, self._findings):
            poll()
            cells = []
            for column, (stored, number_format) in enumerate(row):
                value = _whole(stored) if self._version > 2 else stored
                if shown := as_shown(value, number_format):
                    self._formatted.add(column)
                cells.append(shown if shown and column not in raw else as_text(value) or "")
            while cells and not cells[-1]:
                cells.pop()
            yield cells

    def _write(self, padded: IO[str], raw: Set[int]) -> None:
        """In two steps, since the width and the merged cells are known only at the end."""
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as unpadded:
            writer, width, n_bytes, last = csv.writer(unpadded), 0, 0, 0
            for number, cells in enumerate(self._rows(self.name, raw), 1):
                width, last = max(width, len(cells)), number if cells else last
                check_width(width, self._limits)
                _check_length(cells, number)
                n_bytes += writer.writerow(cells)
                check_unpacked_size(max(n_bytes, number * width), self._limits)
            unpadded.seek(0)
            rows: Iterator[list[str]]
            rows = (row + [""] * (width - len(row)) for row in own_csv.reader(unpadded))
            if self._version > 1 and self._findings.merges:
                rows = _filled(rows, self._findings.merges)
            writer, n_bytes = csv.writer(padded), 0
            for row in islice(rows, last):
                n_bytes += writer.writerow(row)
                check_unpacked_size(n_bytes, self._limits)
            padded.flush()


def _open(file: IO[bytes], reading: Reading, limits: Limits) -> Book:
    """The libraries are slow to import, and seldom needed."""
    if reading.format == "xls":
        from ptarl_core.tables.files.workbooks.xls import XlsBook

        return XlsBook(file, limits)
    from ptarl_core.tables.files.workbooks.xlsx import XlsxBook

    return XlsxBook(file, limits)


def _whole(value: Any) -> Any:
    """A workbook has one kind of number, and some programs store 12345678901 as 1.2345678901E10."""
    is_whole = type(value) is float and value.is_integer() and abs(value) <= EXACT_INTEGERS
    return int(value) if is_whole else value


def _filled(rows: Iterator[list[str]], merges: list[Merge]) -> Iterator[list[str]]:
    """Down, not across: a title that spans the table must not come to look like its header."""
    waiting = sorted(merges, reverse=True)
    held: dict[int, tuple[int, str]] = {}
    for number, row in enumerate(rows, 1):
        poll()
        held = {column: kept for column, kept in held.items() if kept[0] >= number}
        for column, (_, value) in held.items() if any(row) else ():
            row[column] = row[column] or value
        while waiting and waiting[-1].first_row <= number:
            merge = waiting.pop()
            if merge.first_column <= len(row):
                held[merge.first_column - 1] = merge.last_row, row[merge.first_column - 1]
        _check_length(row, number)
        yield row


def _check_length(cells: list[str], number: int) -> None:
    if sum(map(len, cells)) > MAX_RECORD_LENGTH:  # one shared string may fill them all
        raise too_long(number)


@contextmanager
def _named_faults() -> Iterator[None]:
    try:
        with python_warnings.catch_warnings():
            python_warnings.simplefilter("ignore")  # of styles and extensions, which we do not read
            yield
    except PTaRLError:
        raise
    except Exception as error:  # the libraries pass on whatever their own readers raise
        raise TableError(
            f"The workbook is damaged, has a password or is another kind of Office file ({error}). "
            "Save it again, or as CSV."
        ) from error
