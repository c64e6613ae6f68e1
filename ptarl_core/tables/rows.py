"""Rows to predict, from JSON or from a file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ptarl_core.errors import RowsError
from ptarl_core.tables.cells.text import as_text, clean_texts
from ptarl_core.tables.files.names import fold
from ptarl_core.tables.files.opening import open_new
from ptarl_core.tables.files.source import OpenTable
from ptarl_core.tables.files.typed import check_cell_lengths
from ptarl_core.tables.options import FileOptions, Limits
from ptarl_core.tables.polling import poll
from ptarl_core.tables.raw_cells import RawCells, raw_of_texts, raw_of_values, read_raw
from ptarl_core.tables.row_spec import RowSpec, check_count, find_columns, match_fields
from ptarl_core.tables.schema import NO_CELL_OPTIONS, TEXTS, CellOptions, Column
from ptarl_core.tables.spelling import rules_for_rows
from ptarl_core.tables.table import Table


@dataclass(frozen=True)
class ParsedRows:
    table: Table
    kept: dict[str, list[Any]]
    """The cells of the `keep` columns, as they were sent."""

    def __getitem__(self, rows: slice) -> "ParsedRows":
        kept = {name: cells[rows] for name, cells in self.kept.items()}
        return ParsedRows(self.table.take(rows), kept)


@dataclass(frozen=True)
class Columns:
    """Rows that came a column at a time, and are too many to make an object of each."""

    cells: Mapping[str, list[Any] | np.ndarray]

    def __len__(self) -> int:
        return len(next(iter(self.cells.values())))


def rows_from_json(
    rows: Sequence[Mapping[str, Any]] | Columns,
    spec: RowSpec,
    given: CellOptions = NO_CELL_OPTIONS,
) -> ParsedRows:
    def cells(name: str) -> list[Any]:
        poll()
        key = keys[name]
        if not isinstance(rows, Columns):
            return [row.get(key) for row in rows]
        column = rows.cells[key]
        return column if isinstance(column, list) else column.tolist()

    if not rows:
        raise RowsError("There are no rows. Send at least one.")
    check_count(len(rows), spec)
    present = set(rows.cells) if isinstance(rows, Columns) else {key for r in rows for key in r}
    spec = spec.of_rows_with(present)
    keys = find_columns(present, spec)
    raw_cells = {column.name: raw_of_values(cells(column.name), column) for column in spec.features}
    kept = {name: cells(name) for name in spec.keep}
    if (most := spec.max_cell_length) is not None:
        for name, raw in raw_cells.items():
            if raw.texts is not None:
                check_cell_lengths(name, raw.texts, most)
        for name, values in kept.items():
            check_cell_lengths(name, pa.array(map(as_text, values), pa.string()), most)
    return ParsedRows(table_of(raw_cells, len(rows), spec, given, []), kept)


def rows_from_file(
    file: IO[bytes], spec: RowSpec, options: FileOptions, limits: Limits
) -> ParsedRows:
    known = {fold(name) for name in (*(c.name for c in spec.columns), *spec.keep)}
    with open_new(file, options, limits, known) as source:
        if spec.target is None:  # each row gets an answer, and none must shift
            source.totals = options.total_rows or "tell_of_sums"
        reading = source.reading
        names = (
            reading.fields if reading.has_header else spec.names_by_position(len(reading.fields))
        )
        spec = spec.keeping_all(names).of_rows_with(names)
        fields, cells = _wanted_cells(source, spec)
    raw_cells = raw_of_fields(source, cells, fields, spec)
    table = table_of(raw_cells, len(cells), spec, source.reading.given, source.warnings)
    return ParsedRows(table, kept_cells(cells, fields, spec))


def unformatted_fields(source: OpenTable, fields: dict[str, str], spec: RowSpec) -> set[str]:
    """`fields` has the file's field for each of the model's names."""
    named = ((fields[column.name], column) for column in spec.features)
    return {
        f for f, column in named if column.takes_raw(source.reading.format, source.declared.get(f))
    }


def raw_of_fields(
    source: OpenTable, cells: pa.Table, fields: dict[str, str], spec: RowSpec, n_before: int = 0
) -> dict[str, RawCells]:
    def raw(column: Column, field: str) -> RawCells:
        is_typed = source.reading.format != "csv" and source.declared.get(field) not in TEXTS
        texts = cells[field].combine_chunks()
        return raw_of_texts(texts, column, is_typed=is_typed, n_before=n_before)

    return {column.name: raw(column, fields[column.name]) for column in spec.features}


def kept_cells(
    cells: pa.Table, fields: dict[str, str], spec: RowSpec, *, as_arrow: bool = False
) -> dict[str, Any]:
    kept = {name: clean_texts(cells[fields[name]].combine_chunks()) for name in spec.keep}
    return kept if as_arrow else {name: texts.to_pylist() for name, texts in kept.items()}


def table_of(
    raw_cells: dict[str, RawCells],
    n_rows: int,
    spec: RowSpec,
    given: CellOptions,
    warnings: list[str],
) -> Table:
    rules = rules_for_rows(lambda: [raw_cells], spec.features, given, warnings)
    return spec.table(read_raw(raw_cells, spec.features, rules), n_rows, warnings)


def _wanted_cells(source: OpenTable, spec: RowSpec) -> tuple[dict[str, str], pa.Table]:
    """The field of each name, and the fields' cells. Without a header, all are read."""
    names = source.reading.fields
    if source.reading.has_header:
        fields = find_columns(set(names), spec)
        raw = unformatted_fields(source, fields, spec)
    else:
        places = dict(zip(spec.names_by_position(len(names)), names, strict=False))
        fields, raw = {}, unformatted_fields(source, defaultdict(str, places), spec)
    batches, n_rows = [], 0
    for batch in source.batches(fields.values(), raw):
        check_count(n_rows := n_rows + len(batch), spec)
        batches.append(batch)
    cells = pa.concat_tables(batches)
    if fields:
        return fields, cells
    while len(names) > len(spec.columns) and not any(cells[names[-1]].unique().to_pylist()):
        names = names[:-1]  # a delimiter ends each line
    return match_fields(names, False, spec, source.warnings), cells
