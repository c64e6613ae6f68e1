"""An open table file, which gives its rows as batches of text cells."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import IO, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.errors import LimitError, TableError, listing, quote
from ptarl_core.tables.files import typed
from ptarl_core.tables.files.decoding import (
    FALLBACK_ENCODING,
    guess_encoding,
    open_text,
    refuse_binary,
)
from ptarl_core.tables.files.delimited import read_delimited, skip_lines
from ptarl_core.tables.files.dialect import guess_dialect, hinted_delimiter, sample_lines
from ptarl_core.tables.files.layout import Layout, find_layout
from ptarl_core.tables.files.names import unique_names
from ptarl_core.tables.files.parquet import parquet_names, read_parquet
from ptarl_core.tables.files.records import MAX_RECORD_LENGTH, Dialect, read_records
from ptarl_core.tables.files.tidying import tidy
from ptarl_core.tables.files.unpacking import binary_format, check_unpacked_size, copied, unpack
from ptarl_core.tables.files.workbook import sheet_as_csv
from ptarl_core.tables.options import UNLIMITED, FileOptions, Limits, ReadOptions
from ptarl_core.tables.polling import poll
from ptarl_core.tables.schema import Reading

T = TypeVar("T")

_HEAD_LENGTH = 2**17
_HEAD_LINES = 8
_OUT_OF_ORDER = ("parquet", "xlsx")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*("(?:[^"\\]|\\.)*"\s*:|\})')


@dataclass(frozen=True)
class Source:
    file: IO[bytes]
    reading: Reading
    limits: Limits
    warnings: list[str]
    """Grows while the batches are read."""

    def batches(self, only: Iterable[str] = ()) -> Iterator[pa.Table]:
        """Every field, or `only` those, as strings, with null or blank for an empty cell.

        No batch is empty.
        """
        file, reading = self.file, self.reading
        wanted = list(dict.fromkeys(only)) or reading.fields
        if reading.format == "parquet":
            batches = read_parquet(file, reading.fields, wanted, self.limits)
        elif reading.format == "jsonl":
            assert reading.encoding
            keys = dict(zip(reading.fields, reading.header, strict=True))
            keys = {field: keys[field] for field in wanted}
            batches = typed.read_jsonl(file, reading.encoding, keys, self.limits)
        else:
            batches = read_delimited(file, reading, self.warnings)
            batches = tidy(batches, reading.header, self.warnings)
        n_before = 0
        for whole in batches:
            poll()
            batch = whole.select(wanted)
            self._check_cell_lengths(batch, n_before)
            n_before += len(batch)
            if reading.format == "jsonl" or reading.ragged_rows == "pad":
                # Cells that the file leaves out cost as much as empty ones.
                check_unpacked_size(n_before * whole.num_columns, self.limits)
            if len(batch):
                yield batch
        if not n_before:
            raise TableError(
                "The file has a header but no rows. Add some, or set `has_header=false`."
                if reading.has_header
                else "The file has no rows."
            )

    def _check_cell_lengths(self, batch: pa.Table, n_before: int) -> None:
        most = self.limits.max_cell_length
        for name, cells in zip(batch.column_names, batch.columns, strict=True):
            poll()
            if cells.nbytes <= most or (pc.max(pc.binary_length(cells)).as_py() or 0) <= most:
                continue
            if (row := pc.index(pc.greater(pc.utf8_length(cells), most), True).as_py()) >= 0:
                raise LimitError(
                    f"Row {n_before + row + 1}, column {quote(name)}: the cell is over the limit "
                    f"of {most} characters (max_cell_length). Shorten it, or raise the limit."
                )


def read_new(
    file: IO[bytes],
    options: FileOptions,
    limits: Limits,
    consume: Callable[[Source], T],
    known: Set[str] = frozenset(),
) -> T:
    """Works out how to read `file`, and hands it to `consume`.

    If the text then proves not to be UTF-8, that happens again in Windows-1252. `known` holds the
    folded names that the header is expected to have.
    """
    warnings: list[str] = []
    file, compression = unpack(file, limits)
    found = binary_format(file, limits)
    reading = Reading(
        format=options.format or found or "csv",
        compression=compression,
        ragged_rows=options.ragged_rows,
    )
    if reading.format in _OUT_OF_ORDER:
        with copied(file) if compression else nullcontext(file) as file:
            if reading.format == "parquet":
                reading = _named(reading, parquet_names(file), limits, warnings)
                return consume(Source(file, reading, limits, warnings))
            text, sheet = sheet_as_csv(file, options.sheet, limits, warnings)
        with text:
            reading = reading.model_copy(update={"sheet": sheet, "encoding": "utf-8"})
            options = options.model_copy(update={"delimiter": ",", "quote": '"'})
            return consume(_open_text(Source(text, reading, limits, warnings), options, known))

    def attempt(encoding: str, warnings: list[str]) -> T:
        source = Source(file, reading.model_copy(update={"encoding": encoding}), limits, warnings)
        return consume(_open_text(source, options, known))

    encoding = options.encoding or guess_encoding(file)
    try:
        refuse_binary(file, encoding)
        try:
            return attempt(encoding, [])
        except UnicodeDecodeError:
            if options.encoding or encoding != "utf-8":
                raise
        encoding = FALLBACK_ENCODING
        guessed = "The file is not UTF-8, and was read as Windows-1252. "
        return attempt(encoding, [guessed + "If its letters look wrong, set `encoding`."])
    except UnicodeError as error:
        tried = encoding if options.encoding or encoding != FALLBACK_ENCODING else "UTF-8 or cp1252"
        raise TableError(
            f"The file is binary, or text in another encoding than {tried}. Save it as UTF-8, "
            "or set `encoding`."
        ) from error


@contextmanager
def reopen(file: IO[bytes], reading: Reading) -> Iterator[Source]:
    """A file that was read before, in the way that it was read then."""
    with ExitStack() as stack:
        file = unpack(file, UNLIMITED)[0]
        if reading.compression and reading.format in _OUT_OF_ORDER:
            file = stack.enter_context(copied(file))
        if reading.format == "xlsx":
            file = stack.enter_context(sheet_as_csv(file, reading.sheet, UNLIMITED, [])[0])
        yield Source(file, reading, UNLIMITED, [])


def _open_text(source: Source, options: FileOptions, known: Set[str]) -> Source:
    file, reading, limits, warnings = source.file, source.reading, source.limits, source.warnings
    assert reading.encoding
    first_line = (options.skip_lines or 0) + 1
    with open_text(file, reading.encoding) as text:
        skip_lines(text, first_line - 1)
        head = text.read(_HEAD_LENGTH)
        for _ in range(_HEAD_LINES):  # a wide table has few lines in those characters
            head += text.readline(max(MAX_RECORD_LENGTH - len(head), 1))
    json_start = _JSON_START.match(head) if reading.format == "csv" and not options.format else None
    if json_start and json_start[1]:
        raise TableError("The file is a JSON array. Send JSON Lines: one object on each line.")
    if json_start or reading.format == "jsonl":
        names = typed.jsonl_names(file, reading.encoding, limits)
        reading = _named(reading.model_copy(update={"format": "jsonl"}), names, limits, warnings)
        return Source(file, reading, limits, warnings)

    dialect = guess_dialect(head, options, known)
    layout = _find_layout(head, dialect, options, known)
    typed.check_width(layout.width, limits)
    written = layout.header or [""] * layout.width
    if isinstance(options, ReadOptions) and options.column_names is not None:
        written = options.column_names
        if len(written) != layout.width:
            raise TableError(f"`column_names` has {len(written)} names for {layout.width} fields.")
    warnings += _layout_warnings(layout, is_guess=options.has_header is None and not known)
    update = {
        "delimiter": dialect.delimiter,
        "quote": dialect.quote,
        "escape": dialect.escape,
        "has_header": layout.header is not None,
        "first_data_line": layout.first_data_line,
        "header": layout.header or [],
        "fields": unique_names(written, warnings),
    }
    return Source(file, reading.model_copy(update=update), limits, warnings)


def _find_layout(head: str, dialect: Dialect, options: FileOptions, known: Set[str]) -> Layout:
    first_line = (options.skip_lines or 0) + 1
    if hinted_delimiter(head):
        head, first_line = re.split(r"\r\n|\r|\n", head, maxsplit=1)[1], first_line + 1
    lines = sample_lines(head, dialect, first_line)
    if not lines:
        list(read_records(io.StringIO(head, newline=""), dialect, first_line))  # names a bad quote
        raise TableError("The file is empty, or blank. Send a table with at least one row.")
    starts_here = options.skip_lines is not None
    return find_layout(lines, has_header=options.has_header, starts_here=starts_here, known=known)


def _layout_warnings(layout: Layout, *, is_guess: bool) -> Iterator[str]:
    if layout.skipped:
        text = next(cell for cell in layout.skipped[0].cells if cell.strip())
        yield (
            f"Text above the rows was skipped, in line {listing(s.number for s in layout.skipped)}"
            f" ({quote(text)}). If the table starts elsewhere, set `skip_lines` and `has_header`."
        )
    if layout.header is None and is_guess:
        yield (
            "The file seems to have no header. If its first row holds names, set "
            "`has_header=true`; `column_names` gives names."
        )
    if layout.has_row_names:
        yield (
            "The header has one name fewer than the rows have fields, so each row's first field "
            "was taken as its row name, as R writes them."
        )


def _named(reading: Reading, written: list[str], limits: Limits, warnings: list[str]) -> Reading:
    if not written:
        raise TableError("The file has no columns.")
    typed.check_width(len(written), limits)
    return reading.model_copy(update={"header": written, "fields": unique_names(written, warnings)})
