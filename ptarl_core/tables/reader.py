"""Reads a table file: once to understand it, and again whenever its values are needed."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ptarl_core.errors import ConfigError, LimitError, quote, suggestion
from ptarl_core.tables.cells.conversion import build_values, to_cells
from ptarl_core.tables.duplicates import Spool
from ptarl_core.tables.files.opening import open_new, reopen
from ptarl_core.tables.files.source import OpenTable
from ptarl_core.tables.options import Limits, ReadOptions
from ptarl_core.tables.polling import poll
from ptarl_core.tables.profiling.identifiers import Place
from ptarl_core.tables.profiling.profiler import profile_columns
from ptarl_core.tables.schema import Cell, Column, ColumnType, Reading, TableInfo
from ptarl_core.tables.table import Indices, Table, TableBuilder

_MAX_WARNINGS = 50


def inspect_table(
    file: IO[bytes],
    options: ReadOptions | None = None,
    limits: Limits | None = None,
    column_types: dict[str, ColumnType] | None = None,
) -> TableInfo:
    """Reads a seekable file, holding only a hash of each row. `column_types` replace guesses."""
    options = options or ReadOptions()
    with open_new(file, options, limits or Limits()) as source:
        return inspect_batches(source, source.batches(), options.column_names, column_types)


def inspect_batches(
    source: OpenTable,
    batches: Iterator[pa.Table],
    names: list[str] | None = None,
    column_types: dict[str, ColumnType] | None = None,
) -> TableInfo:
    """What `source` declares is needed only once the batches have ended."""
    reading = source.reading
    given = reading.given.model_copy(update={"column_types": column_types or {}})
    check_typed_names(given.column_types, reading.fields)
    with TemporaryFile() as held:
        spool = Spool(held)
        columns, n_rows, warnings = profile_columns(
            spool.keep(batches),
            _places(reading),
            given,
            delimiter=_delimiter(reading),
            declared=source.declared,
        )
        n_duplicate_rows = spool.count_duplicates(columns, n_rows)
    names = names or reading.header or [""] * len(columns)
    pairs = zip(columns, names, strict=True)
    kept = [column for column, name in pairs if name.strip() or column.n_missing < n_rows]
    return TableInfo(
        reading=reading.model_copy(update={"given": given, "skipped_rows": source.skipped_rows}),
        n_rows=n_rows,
        n_duplicate_rows=n_duplicate_rows,
        columns=kept or columns,
        warnings=_capped([*source.warnings, *warnings]),
    )


def retype(
    file: IO[bytes], info: TableInfo, options: ReadOptions, types: dict[str, ColumnType]
) -> list[Column]:
    """The columns' rules with `types` in place of the guesses, worked out from the cells again."""
    columns = {profile.name: profile.rules() for profile in info.columns}
    changed = {name: kind for name, kind in types.items() if columns[name].type != kind}
    if changed:
        # A column profiled alone cannot see what the others showed.
        marks = {c.decimal for c in info.columns if c.type == "numeric" and not c.integer}
        decimal = options.decimal or (marks.pop() if len(marks) == 1 else None)
        changes = {"decimal": decimal, "detect_missing_values": info.reading.detects_markers}
        given = options.given().model_copy(update={**changes, "column_types": changed})
        places: dict[str, Place] = dict.fromkeys(changed, "other")
        with reopen(file, info) as source:
            profiles = profile_columns(
                source.batches(changed),
                places,
                given,
                delimiter=_delimiter(info.reading),
                declared=source.declared,
            )[0]
        for profile in profiles:
            kept: dict[str, Any] = {"reading_version": info.reading.version}
            if info.reading.is_derived:  # its file shows none of the markers that a model must know
                markers = {*profile.missing_values, *columns[profile.name].missing_values}
                kept["missing_values"] = sorted(markers)
                kept["optional"] = columns[profile.name].optional
            columns[profile.name] = profile.rules().model_copy(update=kept)
    return list(columns.values())


def load_table(file: IO[bytes], info: TableInfo, columns: list[Column], names: list[str]) -> Table:
    """The values of `names`, read by the rules in `columns`."""
    wanted = set(names)
    loaded = [column for column in columns if column.name in wanted]
    with reopen(file, info) as source:
        rules, start = _stored_rules(source, info, loaded), 0
        builder = TableBuilder(rules, info.n_rows)
        for batch in source.batches(column.name for column in loaded):
            poll()
            builder.add(build_values([batch], rules, start), start)
            start += len(batch)
    assert start == info.n_rows or not loaded
    return Table(columns, builder.values(), info.n_rows, part_starts=info.part_starts)


def read_page(
    file: IO[bytes], info: TableInfo, offset: int, limit: int, max_bytes: int | None = None
) -> list[dict[str, Cell]]:
    positions = np.arange(min(offset, info.n_rows), min(offset + limit, info.n_rows))
    return read_rows(file, info, positions, max_bytes)


def read_rows(
    file: IO[bytes], info: TableInfo, positions: Indices, max_bytes: int | None = None
) -> list[dict[str, Cell]]:
    """Rows as they were understood. `positions` rise, and it reads the file up to the last."""
    if not len(positions):
        return []
    slices, start, n_bytes = [], 0, 0
    with reopen(file, info) as source:
        for batch in source.batches():
            first, last = np.searchsorted(positions, [start, start + len(batch)])
            if last > first:
                slices.append(batch.take(positions[first:last] - start))
                n_bytes += slices[-1].nbytes
            if max_bytes is not None and n_bytes > max_bytes:
                raise LimitError(
                    f"The dataset's rows that were asked for are over the limit of {max_bytes} "
                    "bytes (max_page_bytes). Ask for fewer at a time."
                )
            start += len(batch)
            if last == len(positions):
                break
    values = build_values(slices, _stored_rules(source, info, list(info.columns)))
    cells = [to_cells(values[column.name], column) for column in info.columns]
    return [dict(zip(values, row, strict=True)) for row in zip(*cells, strict=True)]


def read_tables(file: IO[bytes], info: TableInfo, columns: list[Column]) -> Iterator[Table]:
    """`load_table`, a batch at a time. A column with another's unit is read as a model would."""
    units, n_before = {column.name: column.unit for column in info.columns}, 0
    with reopen(file, info) as source:
        raw = source.stored_raw() | {
            c.name for c in columns if units[c.name] != c.unit and c.takes_raw(info.reading.format)
        }
        rules = _stored_rules(source, info, columns)
        for batch in source.batches((column.name for column in columns), raw):
            yield Table(columns, build_values([batch], rules, n_before), len(batch))
            n_before += len(batch)


def check_typed_names(types: dict[str, ColumnType], fields: list[str]) -> None:
    if unknown := [name for name in types if name not in fields]:
        raise ConfigError(
            f"`column_types`: the table has no column {quote(unknown[0])}. "
            + suggestion(unknown[0], fields)
        )


def _stored_rules(source: OpenTable, info: TableInfo, columns: list[Column]) -> list[Column]:
    """A derived file has plain numbers, whatever spelling its columns keep for a model."""
    if not info.reading.is_derived:
        return columns
    plain = {"decimal": ".", "missing_values": info.reading.given.missing_values or []}
    return [
        c.model_copy(update=plain) if c.type == "numeric" and c.name not in source.declared else c
        for c in columns
    ]


def _delimiter(reading: Reading) -> str | None:
    return reading.delimiter if reading.format == "csv" else None


def _places(reading: Reading) -> dict[str, Place]:
    places: dict[str, Place] = dict.fromkeys(reading.fields, "other")
    is_index = reading.has_header and not reading.header[0].strip()
    places[reading.fields[0]] = "index" if is_index else "first"
    return places


def _capped(warnings: list[str]) -> list[str]:
    n_more = len(warnings) - _MAX_WARNINGS
    return warnings if n_more <= 0 else [*warnings[:_MAX_WARNINGS], f"And {n_more} more."]
