"""A file, a frame or JSON rows -> a typed table. Nothing here imports torch."""

from ptarl_core.tables.cells.floats import widened
from ptarl_core.tables.derived import as_arrow, is_derived, reread_derived, write_derived
from ptarl_core.tables.files.names import match_names
from ptarl_core.tables.files.source import EmptyTableError
from ptarl_core.tables.files.unpacking import peek
from ptarl_core.tables.join_rows import Kept, choose_rows
from ptarl_core.tables.joining import JoinPart, plan_join
from ptarl_core.tables.options import FileOptions, Limits, ReadOptions
from ptarl_core.tables.plain_cells import plain_table
from ptarl_core.tables.polling import poll, polled_by
from ptarl_core.tables.reader import inspect_table, load_table, read_page, read_rows
from ptarl_core.tables.row_spec import RowSpec, check_count
from ptarl_core.tables.rows import (
    Columns,
    ParsedRows,
    rows_from_file,
    rows_from_json,
)
from ptarl_core.tables.schema import (
    NO_CELL_OPTIONS,
    Cell,
    CellOptions,
    Column,
    ColumnType,
    TableInfo,
)
from ptarl_core.tables.stored_rows import match_stored, stored_batches, unread_batches
from ptarl_core.tables.table import Table, join_tables
from ptarl_core.tables.typed_cells import (
    OTHER_TYPE,
    TypedCells,
    cells_of_parquet,
    cells_of_rows,
    stored_types,
    with_types,
    write_cells,
)
from ptarl_core.tables.writing import csv_header, csv_rows

__all__ = [
    "NO_CELL_OPTIONS",
    "OTHER_TYPE",
    "Cell",
    "CellOptions",
    "Column",
    "ColumnType",
    "Columns",
    "EmptyTableError",
    "FileOptions",
    "JoinPart",
    "Kept",
    "Limits",
    "ParsedRows",
    "ReadOptions",
    "RowSpec",
    "Table",
    "TableInfo",
    "TypedCells",
    "as_arrow",
    "cells_of_parquet",
    "cells_of_rows",
    "check_count",
    "choose_rows",
    "csv_header",
    "csv_rows",
    "inspect_table",
    "is_derived",
    "join_tables",
    "load_table",
    "match_names",
    "match_stored",
    "peek",
    "plain_table",
    "plan_join",
    "poll",
    "polled_by",
    "read_page",
    "read_rows",
    "reread_derived",
    "rows_from_file",
    "rows_from_json",
    "stored_batches",
    "stored_types",
    "unread_batches",
    "widened",
    "with_types",
    "write_cells",
    "write_derived",
]
