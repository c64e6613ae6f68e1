"""Turns a sheet of an xlsx workbook into CSV, where titles and headers are found as in any file."""

import csv
import io
import tempfile
import warnings as python_warnings
from collections.abc import Iterator
from typing import IO, Any

from ptarl_core.errors import LimitError, PTaRLError, TableError, listing, quote, suggestion
from ptarl_core.tables.cells.text import as_text
from ptarl_core.tables.files.records import MAX_RECORD_LENGTH, own_csv, too_long
from ptarl_core.tables.files.typed import check_width
from ptarl_core.tables.files.unpacking import check_unpacked_size, open_zip
from ptarl_core.tables.options import Limits
from ptarl_core.tables.polling import poll


def sheet_as_csv(
    file: IO[bytes], sheet: str | None, limits: Limits, warnings: list[str]
) -> tuple[IO[bytes], str]:
    """A temporary file of UTF-8, and the sheet's name."""
    import openpyxl  # slow to import, and seldom needed

    _check_held_parts(file, limits)
    try:
        with python_warnings.catch_warnings():
            python_warnings.simplefilter("ignore")  # of styles and extensions, which we do not read
            workbook = openpyxl.load_workbook(
                file, read_only=True, data_only=True, keep_links=False
            )
            chosen = _choose(workbook, sheet, warnings)
            return _write(chosen, limits), chosen.title
    except PTaRLError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise TableError(f"The workbook is damaged ({error}). Save it again, or as CSV.") from error


def _check_held_parts(file: IO[bytes], limits: Limits) -> None:
    """Sheets are streamed, but openpyxl holds these whole."""
    parts, most = open_zip(file, limits).infolist(), limits.max_shared_strings_bytes
    held = (p for p in parts if p.filename.lower().endswith(("sharedstrings.xml", "styles.xml")))
    if sum(part.file_size for part in held) > most:
        raise LimitError(
            f"Unpacked, the workbook's shared strings and styles are over the limit of {most} "
            "bytes (max_shared_strings_bytes). Save it as CSV, or raise the limit."
        )


def _choose(workbook: Any, name: str | None, warnings: list[str]) -> Any:
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    if name is not None:
        if name not in sheets:
            raise TableError(f"The workbook has no sheet {quote(name)}. {suggestion(name, sheets)}")
        return sheets[name]
    filled = [s for s in sheets.values() if s.sheet_state == "visible" and any(_rows(s))]
    if not filled:
        raise TableError("The workbook is empty. Send a table with at least one row.")
    if len(filled) > 1:
        warnings.append(
            f"Sheet {quote(filled[0].title)} was read. To read another "
            f"({listing(sheet.title for sheet in filled[1:])}), set `sheet`."
        )
    return filled[0]


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
    for values in sheet.iter_rows(values_only=True):
        poll()
        cells = [as_text(value) or "" for value in values]
        while cells and not cells[-1]:
            cells.pop()
        yield cells


def _write(sheet: Any, limits: Limits) -> IO[bytes]:
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as unpadded:
        writer, width, n_bytes = csv.writer(unpadded), 0, 0
        for n_rows, cells in enumerate(_rows(sheet), 1):
            width = max(width, len(cells))
            check_width(width, limits)
            if sum(map(len, cells)) > MAX_RECORD_LENGTH:  # one shared string may fill them all
                raise too_long(n_rows)
            n_bytes += writer.writerow(cells)
            check_unpacked_size(max(n_bytes, n_rows * width), limits)
        unpadded.seek(0)
        padded = io.TextIOWrapper(tempfile.TemporaryFile(), "utf-8", newline="")  # noqa: SIM115
        rows = (row and row + [""] * (width - len(row)) for row in own_csv.reader(unpadded))
        csv.writer(padded).writerows(rows)
        return padded.detach()
