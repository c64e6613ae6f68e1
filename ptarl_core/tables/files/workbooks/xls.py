"""Reads the rows of an Excel 97-2003 workbook, as openpyxl would give them."""

import io
from collections.abc import Iterator
from typing import IO, Any

import xlrd
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from ptarl_core.tables.files.unpacking import check_document_size
from ptarl_core.tables.files.workbooks.book import Findings, Merge, Row
from ptarl_core.tables.options import Limits


class XlsBook:
    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        check_document_size(file.seek(0, io.SEEK_END), limits, "Save it as xlsx or CSV")
        file.seek(0)
        self._book = book = xlrd.open_workbook(
            file_contents=file.read(),
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        )
        hidden = book._sheet_visibility  # a sheet tells its own only once it is loaded
        self.sheets = {name: not hidden[i] for i, name in enumerate(book.sheet_names())}
        formats = {key: found.format_str or "General" for key, found in book.format_map.items()}
        self._formats = {
            i: formats.get(xf.format_key, "General") for i, xf in enumerate(book.xf_list)
        }

    def rows(self, sheet: str, findings: Findings) -> Iterator[Row]:
        chosen = self._book.sheet_by_name(sheet)
        self._book.unload_sheet(sheet)  # so that no more than one is held
        findings.merges = [Merge(r + 1, rr, c + 1) for r, rr, c, _ in chosen.merged_cells]
        for number in range(chosen.nrows):
            yield [self._cell(cell) for cell in chosen.row(number)]

    def _cell(self, cell: Any) -> tuple[Any, str]:
        value, number_format = cell.value, self._formats.get(cell.xf_index, "General")
        if cell.ctype == xlrd.XL_CELL_DATE:
            epoch = MAC_EPOCH if self._book.datemode else WINDOWS_EPOCH
            try:
                value = from_excel(value, epoch, timedelta=is_timedelta_format(number_format))
            except (OverflowError, ValueError):
                value = "#VALUE!"
        elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif cell.ctype == xlrd.XL_CELL_ERROR:
            value = xlrd.error_text_from_code.get(value, "#VALUE!")
        elif cell.ctype == xlrd.XL_CELL_NUMBER and value.is_integer() and abs(value) < 2**63:
            value = int(value)
        return value, number_format
