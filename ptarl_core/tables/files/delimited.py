"""Reads the rows of a CSV file.

Arrow parses each block that is regular. From the first that is not, the careful reader takes
over: it knows line numbers, and forgives what can be forgiven.
"""

import re
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ptarl_core.errors import TableError, counted, listing, quote
from ptarl_core.tables.cells.text import clean_text
from ptarl_core.tables.files.decoding import open_text
from ptarl_core.tables.files.records import MAX_RECORD_LENGTH, Dialect, Line, read_records
from ptarl_core.tables.polling import gathered
from ptarl_core.tables.schema import Reading

BLOCK_LENGTH = 8 * 2**20
_CAREFUL_CELLS = 200_000
_MAX_NOTES = 20


class _IrregularError(Exception):
    pass


def read_delimited(file: IO[bytes], reading: Reading, warnings: list[str]) -> Iterator[pa.Table]:
    assert reading.encoding and reading.delimiter
    dialect = Dialect(reading.delimiter, reading.quote, reading.escape)
    line = reading.first_data_line
    if dialect.delimiter != " " and not dialect.escape:
        with open_text(file, reading.encoding) as text:
            skip_lines(text, line - 1)
            try:
                for block in _blocks(text, dialect):
                    yield _parse_block(block, dialect, reading.fields)
                    line += _count_lines(block)
                return
            except _IrregularError:
                pass
    with open_text(file, reading.encoding) as text:
        skip_lines(text, line - 1)
        rows = _fit_rows(read_records(text, dialect, line), reading, warnings)
        yield from in_batches(rows, reading.fields)


def skip_lines(text: IO[str], n_lines: int) -> None:
    for _ in range(n_lines):
        if not text.readline(MAX_RECORD_LENGTH):
            return


def _count_lines(block: bytes) -> int:
    n_lone_returns = block.count(b"\r") - block.count(b"\r\n") if b"\r" in block else 0
    return block.count(b"\n") + n_lone_returns


def _blocks(text: IO[str], dialect: Dialect) -> Iterator[bytes]:
    """Runs of whole lines, in UTF-8, that do not end inside quotes."""
    mark = dialect.quote
    while block := text.read(BLOCK_LENGTH):
        parts = [block]
        is_open = mark is not None and mark in block and block.count(mark) % 2 == 1
        room = MAX_RECORD_LENGTH
        while line := text.readline(room):
            parts.append(line)
            room -= len(line)
            is_open ^= mark is not None and line.count(mark) % 2 == 1
            if room <= 0 or len(parts) > 1000:
                raise _IrregularError
            if not is_open:
                break
        yield "".join(parts).encode()


def _parse_block(block: bytes, dialect: Dialect, fields: list[str]) -> pa.Table:
    is_quoted = dialect.quote is not None and dialect.quote.encode() in block
    if is_quoted and not _has_regular_quotes(block, dialect):
        raise _IrregularError
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                column_names=fields, use_threads=False, block_size=len(block) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                newlines_in_values=is_quoted,
                ignore_empty_lines=len(fields) > 1,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(fields, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        raise _IrregularError from None


def _has_regular_quotes(block: bytes, dialect: Dialect) -> bool:
    """Arrow takes a stray quote in silence, and may join rows over it; so check the grammar."""
    assert dialect.quote is not None
    mark, ends = dialect.quote, rf"\x{ord(dialect.delimiter):02x}\r\n"
    field = rf"(?:{mark}(?:[^{mark}]|{mark}{mark})*{mark}| *(?:[^ {mark}{ends}][^{ends}]*)?)"
    pattern = rf"\A{field}(?:[{ends}]{field})*\z"
    return bool(pc.match_substring_regex(pa.array([block], pa.binary()), pattern)[0].as_py())


def _fit_rows(lines: Iterator[Line], reading: Reading, warnings: list[str]) -> Iterator[list[str]]:
    width = len(reading.fields)
    n_needed = max((i + 1 for i, name in enumerate(reading.header) if name.strip()), default=width)
    notes: list[Line] = []  # lines of one cell: a footer if no row follows, else ragged
    ragged: list[int] = []

    def mend(line: Line) -> Iterator[list[str]]:
        n_cells = len(line.cells)
        if reading.ragged_rows == "error" or (reading.ragged_rows == "pad" and n_cells > width):
            raise _ragged_error(line, width)
        ragged.append(line.number)
        if reading.ragged_rows == "pad":
            yield line.cells + [""] * (width - n_cells)

    for line in lines:
        cells = line.cells or [""]
        if len(cells) != width:
            if not any(map(clean_text, cells)):
                continue
            if len(cells) == 1 and len(notes) < _MAX_NOTES and re.search(r"[^\W\d]|`", cells[0]):
                notes.append(line)
                continue
        for note in notes:
            yield from mend(note)
        notes.clear()
        if len(cells) == width:
            yield cells
        elif len(cells) >= n_needed and not any(cell.strip() for cell in cells[width:]):
            yield (cells + [""] * width)[:width]
        else:
            yield from mend(line)
    if ragged:
        done = "padded with missing values" if reading.ragged_rows == "pad" else "skipped"
        warnings.append(
            f"{counted(len(ragged), 'row', 'does', 'do')} not have {counted(width, 'field')}, and "
            f"{'was' if len(ragged) == 1 else 'were'} {done}: line {listing(ragged, 20)}."
        )
    if notes:
        warnings.append(
            f"Text below the table was skipped, from line {notes[0].number}: "
            f"{quote(notes[0].cells[0])}."
        )


def _ragged_error(line: Line, width: int) -> TableError:
    n_cells = len(line.cells)
    padding = ", or `ragged_rows=pad` to fill them with missing values" if n_cells < width else ""
    return TableError(
        f"Line {line.number} has {counted(n_cells, 'field')}, but the table has {width}. Mend the "
        "line (a cell that holds the delimiter needs quotes), check `delimiter`, or set "
        f"`ragged_rows=skip` to leave such rows out{padding}."
    )


def in_batches(rows: Iterator[list[str]], fields: list[str]) -> Iterator[pa.Table]:
    of_cells = len(fields) / _CAREFUL_CELLS
    for held in gathered(rows, lambda row: max(of_cells, sum(map(len, row)) / BLOCK_LENGTH)):
        yield pa.table([pa.array(cells, pa.string()) for cells in zip(*held, strict=True)], fields)
