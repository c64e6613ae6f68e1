"""Streams an xlsx workbook's rows."""

from collections.abc import Iterator
from typing import IO, Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from ptarl_core.errors import LimitError
from ptarl_core.tables.files.unpacking import open_zip
from ptarl_core.tables.files.workbooks.book import Findings, Merge, Row
from ptarl_core.tables.options import Limits


class _Parser(WorkSheetParser):
    """openpyxl's public way to stream rows tells of neither merged cells nor formulas."""

    n_formulas = n_empty = n_zero = 0
    first_empty = first_zero = ""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        if element.find(FORMULA_TAG) is not None:
            self.n_formulas += 1
            if cell["value"] is None and cell["data_type"] != "str":
                self.n_empty += 1
                self.first_empty = self.first_empty or element.get("r", "")
            elif cell["value"] == 0:
                self.n_zero += 1
                self.first_zero = self.first_zero or element.get("r", "")
        return cell


class XlsxBook:
    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        _check_held_parts(file, limits)
        self._book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        self.sheets = {s.title: s.sheet_state == "visible" for s in self._book.worksheets}

    def rows(self, sheet: str, findings: Findings) -> Iterator[Row]:
        book, chosen, n_rows = self._book, self._book[sheet], 0
        formats = {0: "General"}
        with chosen._get_source() as source:
            parser = _Parser(
                source,
                chosen._shared_strings,
                data_only=True,
                epoch=book.epoch,
                date_formats=book._date_formats,
                timedelta_formats=book._timedelta_formats,
            )
            for number, cells in parser.parse():
                if number <= n_rows:
                    continue
                yield from ([] for _ in range(n_rows + 1, number))
                n_rows = number
                row: Row = [(None, "")] * max((cell["column"] for cell in cells), default=0)
                for cell in cells:
                    if (style := cell["style_id"] or 0) not in formats:
                        formats[style] = _number_format(chosen, cell)
                    row[cell["column"] - 1] = cell["value"], formats[style]
                yield row
        spans = parser.merged_cells.mergeCell if parser.merged_cells else []
        findings.merges = [Merge(s.min_row, s.max_row, s.min_col) for s in spans]
        findings.n_uncalculated, findings.first_uncalculated = parser.n_empty, parser.first_empty
        # XlsxWriter stores 0 for every result, and asks that all be calculated on opening.
        is_asked = book.calculation and book.calculation.fullCalcOnLoad
        if is_asked and parser.n_zero == parser.n_formulas > 1:
            findings.n_uncalculated, findings.first_uncalculated = parser.n_zero, parser.first_zero


def _number_format(sheet: Any, cell: dict[str, Any]) -> str:
    try:
        return str(ReadOnlyCell(sheet, **cell).number_format)
    except IndexError:  # a style that the workbook does not have
        return "General"


def _check_held_parts(file: IO[bytes], limits: Limits) -> None:
    """Sheets are streamed, but openpyxl holds these whole."""
    parts, most = open_zip(file, limits).infolist(), limits.max_shared_strings_bytes
    held = (p for p in parts if p.filename.lower().endswith(("sharedstrings.xml", "styles.xml")))
    if sum(part.file_size for part in held) > most:
        raise LimitError(
            f"Unpacked, the workbook's shared strings and styles are over the limit of {most} "
            "bytes (max_shared_strings_bytes). Save it as CSV, or raise the limit."
        )
