"""Opens a table file: a new one by working out how, and a stored one as it was opened before."""

import io
import re
from collections.abc import Iterator, Set
from contextlib import ExitStack, closing, contextmanager
from typing import IO, Any

from ptarl_core.errors import PTaRLError, TableError, counted
from ptarl_core.tables.files.arff import arff_columns, is_arff
from ptarl_core.tables.files.decoding import guess_encoding, open_text, refuse_binary
from ptarl_core.tables.files.delimited import skip_lines
from ptarl_core.tables.files.dialect import guess_dialect, hinted_delimiter, sample_lines
from ptarl_core.tables.files.json_documents import as_json_lines, json_format
from ptarl_core.tables.files.json_lines import jsonl_names
from ptarl_core.tables.files.layout import Layout, find_layout
from ptarl_core.tables.files.names import unique_names
from ptarl_core.tables.files.parquet import parquet_schema
from ptarl_core.tables.files.quotes import quoted_na_fields
from ptarl_core.tables.files.records import MAX_RECORD_LENGTH, Dialect, read_records
from ptarl_core.tables.files.source import OpenTable
from ptarl_core.tables.files.typed import check_width, declared_in
from ptarl_core.tables.files.unpacking import binary_format, copied, unpack
from ptarl_core.tables.files.workbooks.sheet import WORKBOOKS, Sheet
from ptarl_core.tables.options import UNLIMITED, FileOptions, Limits, ReadOptions
from ptarl_core.tables.schema import READING_VERSION, Declared, Reading, TableInfo

_HEAD_LENGTH = 2**17
_HEAD_LINES = 8
_OUT_OF_ORDER = ("parquet", *WORKBOOKS)


@contextmanager
def open_new(
    file: IO[bytes], options: FileOptions, limits: Limits, known: Set[str] = frozenset()
) -> Iterator[OpenTable]:
    """`known` holds the folded names that the header is expected to have."""
    file, compression = unpack(file, limits)
    found = binary_format(file, limits)
    reading = Reading(
        version=READING_VERSION,
        format=options.format or found or "csv",
        compression=compression,
        sheet=options.sheet if (options.format or found) in WORKBOOKS else None,
        ragged_rows=options.ragged_rows,
        given=options.given(),
    )
    source = OpenTable(file, reading, limits, totals=options.total_rows or "skip_sums")
    try:
        with ExitStack() as stack:
            _open_binary(source, known, stack)
            if source.sheet:
                _amend(source, sheet=source.sheet.name, encoding="utf-8")
                as_csv = options.model_copy(update={"delimiter": ",", "quote": '"'})
                _lay_out(source, _head(source.sheet.as_csv(), "utf-8", options), as_csv, known)
                source.warnings += source.sheet.warnings(source.reading.first_data_line)
            elif reading.format != "parquet":
                _open_text(source, options, known, stack)
            yield source
    except PTaRLError as error:
        if source.sheet and source.sheet.others:  # the table may be on one of them
            error.args = (f"{error} {source.sheet.others}",)
        raise
    except UnicodeError as error:
        raise TableError(
            f"The file is binary, or text in another encoding than {source.reading.encoding}. Save "
            "it as UTF-8, or set `encoding`."
        ) from error


@contextmanager
def reopen(file: IO[bytes], info: TableInfo) -> Iterator[OpenTable]:
    source = OpenTable(unpack(file, UNLIMITED)[0], info.reading, UNLIMITED, n_rows=info.n_rows)
    with ExitStack() as stack:
        _open_binary(source, frozenset(), stack)
        if info.reading.format == "json":
            _convert_json(source, frozenset(), stack)
        yield source


def _open_binary(source: OpenTable, known: Set[str], stack: ExitStack) -> None:
    reading = source.reading
    if reading.compression and reading.format in _OUT_OF_ORDER:
        source.file = stack.enter_context(copied(source.file))
    if reading.format in WORKBOOKS:
        sheet = Sheet(source.file, reading, source.limits, source.warnings, known)
        source.sheet = stack.enter_context(closing(sheet))
    elif reading.format == "parquet":
        schema = parquet_schema(source.file)
        name_fields(source, schema.names, declared_in(schema))


def _open_text(source: OpenTable, options: FileOptions, known: Set[str], stack: ExitStack) -> None:
    encoding = options.encoding or guess_encoding(source.file, source.warnings)
    _amend(source, encoding=encoding)
    refuse_binary(source.file, encoding)
    head = _head(source.file, encoding, options)
    kind = options.format or json_format(head) or ("arff" if is_arff(head) else "csv")
    _amend(source, format=kind)
    if kind == "csv":
        _lay_out(source, head, options, known)
    elif kind == "arff":
        name_fields(source, *arff_columns(source.file, encoding, source.limits))
    else:
        if kind == "json":
            _convert_json(source, known, stack)
            encoding = "utf-8"
        name_fields(source, jsonl_names(source.file, encoding, source.limits), [])


def _convert_json(source: OpenTable, known: Set[str], stack: ExitStack) -> None:
    assert source.reading.encoding
    source.file = stack.enter_context(
        as_json_lines(source.file, source.reading.encoding, source.limits, source.warnings, known)
    )


def _head(file: IO[bytes], encoding: str, options: FileOptions) -> str:
    with open_text(file, encoding) as text:
        skip_lines(text, options.skip_lines or 0)
        head = text.read(_HEAD_LENGTH)
        for _ in range(_HEAD_LINES):  # a wide table has few lines in those characters
            head += text.readline(max(MAX_RECORD_LENGTH - len(head), 1))
    return head


def _lay_out(source: OpenTable, head: str, options: FileOptions, known: Set[str]) -> None:
    dialect = guess_dialect(head, options, known)
    layout = _find_layout(head, dialect, options, known)
    check_width(layout.width, source.limits)
    written = layout.header or [""] * layout.width
    if isinstance(options, ReadOptions) and options.column_names is not None:
        written = options.column_names
        if len(written) != layout.width:
            names, width = counted(len(written), "name"), counted(layout.width, "field")
            raise TableError(f"`column_names` has {names} for {width}.")
    source.warnings += layout.warnings(is_guess=options.has_header is None and not known)
    fields = unique_names(written, source.warnings)
    _amend(
        source,
        delimiter=dialect.delimiter,
        quote=dialect.quote,
        escape=dialect.escape,
        has_header=layout.header is not None,
        first_data_line=layout.first_data_line,
        header=layout.header or [],
        fields=fields,
    )
    if not known:
        quoted = quoted_na_fields(head, dialect, fields, source.warnings)
        source.declared = dict.fromkeys(quoted, "quoted_na")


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


def name_fields(source: OpenTable, written: list[str], declared: list[Declared | None]) -> None:
    if not written:
        raise TableError("The file has no columns.")
    check_width(len(written), source.limits)
    fields = unique_names(written, source.warnings)
    _amend(source, header=written, fields=fields)
    source.declared = {name: kind for name, kind in zip(fields, declared, strict=False) if kind}


def _amend(source: OpenTable, **changes: Any) -> None:
    source.reading = source.reading.model_copy(update=changes)
