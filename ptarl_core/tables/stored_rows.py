"""A stored dataset's rows, read for a model a batch at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO

import pyarrow as pa

from ptarl_core.errors import listing, quote
from ptarl_core.tables.cells.missing import is_marker
from ptarl_core.tables.cells.numbers import numbers_among
from ptarl_core.tables.files.opening import reopen
from ptarl_core.tables.raw_cells import RawCells, read_raw
from ptarl_core.tables.row_spec import RowSpec, match_fields
from ptarl_core.tables.rows import ParsedRows, kept_cells, raw_of_fields, unformatted_fields
from ptarl_core.tables.schema import NO_CELL_OPTIONS, CellOptions, Column, TableInfo
from ptarl_core.tables.spelling import rules_for_rows


def stored_batches(
    file: IO[bytes],
    info: TableInfo,
    spec: RowSpec,
    given: CellOptions = NO_CELL_OPTIONS,
) -> Iterator[ParsedRows]:
    return (read() for _, read in unread_batches(file, info, spec, given))


def unread_batches(
    file: IO[bytes],
    info: TableInfo,
    spec: RowSpec,
    given: CellOptions = NO_CELL_OPTIONS,
    *,
    as_arrow: bool = False,
) -> Iterator[tuple[int, Callable[[], ParsedRows]]]:
    """Each batch's length, and what reads its cells until the next is taken.

    `given` holds over what was given at the upload, and adds to its markers.

    `as_arrow` leaves the kept cells in arrays, which is for `as_table` alone.
    """
    spec = _of_dataset(spec, info)
    fields, warnings = match_stored(info, spec)
    markers = [*(info.reading.given.missing_values or []), *(given.missing_values or [])]
    changes = given.model_dump(exclude_defaults=True) | {"missing_values": markers}
    given = info.reading.given.model_copy(update=changes)
    uploaded = _uploaded(info, fields, spec)
    features = [
        column.model_copy(update={"missing_values": [*column.missing_values, *strays]})
        if (strays := _strays(column, uploaded[column.name], info))
        else column
        for column in spec.features
    ]
    with reopen(file, info) as source:
        raw = unformatted_fields(source, fields, spec)

        def batches() -> Iterator[tuple[pa.Table, dict[str, RawCells], int]]:
            n_before = 0
            for batch in source.batches(fields.values(), raw):
                yield batch, raw_of_fields(source, batch, fields, spec, n_before), n_before
                n_before += len(batch)

        is_plain = all(_is_spelled_alike(column, uploaded[column.name]) for column in features)
        rules = rules_for_rows(
            lambda: () if is_plain else (raw_cells for _, raw_cells, _ in batches()),
            features,
            given,
            warnings,
        )

        def read(batch: pa.Table, raw_cells: dict[str, RawCells], n_before: int) -> ParsedRows:
            values = read_raw(raw_cells, spec.features, rules, n_before)
            table = spec.table(values, len(batch), warnings)
            return ParsedRows(table, kept_cells(batch, fields, spec, as_arrow=as_arrow))

        for found in batches():
            yield len(found[0]), partial(read, *found)


def match_stored(info: TableInfo, spec: RowSpec) -> tuple[dict[str, str], list[str]]:
    """The dataset's field for each column that is wanted, and warnings."""
    # What the upload made of each column does not hold for a model, which has its own rules.
    warnings = [warning for warning in info.warnings if not warning.startswith("Column ")]
    spec = _of_dataset(spec, info)
    fields = match_fields([c.name for c in info.columns], _has_names(info, spec), spec, warnings)
    uploaded = _uploaded(info, fields, spec)
    warnings += [
        f"Column {quote(column.name)} holds {listing(strays)}, read as missing, as at the upload."
        for column in spec.features
        if (strays := _strays(column, uploaded[column.name], info))
    ]
    return fields, warnings


def _has_names(info: TableInfo, spec: RowSpec) -> bool:
    names = {column.name for column in info.columns}
    return info.reading.has_header or any(column.name in names for column in spec.features)


def _of_dataset(spec: RowSpec, info: TableInfo) -> RowSpec:
    if spec.optional and any(c.optional and c.name == spec.optional.name for c in info.columns):
        lacking = spec.optional.model_copy(update={"optional": True})
        spec = replace(spec, columns=[lacking if c == spec.optional else c for c in spec.columns])
    if _has_names(info, spec) or not spec.features:
        names = [column.name for column in info.columns]
    else:
        names = spec.names_by_position(len(info.columns))
    return spec.keeping_all(names).of_rows_with(names)


def _uploaded(info: TableInfo, fields: dict[str, str], spec: RowSpec) -> dict[str, Column]:
    columns = {column.name: column for column in info.columns}
    return {column.name: columns[fields[column.name]] for column in spec.features}


def _strays(column: Column, uploaded: Column, info: TableInfo) -> list[str]:
    """The slips that the upload let pass, which should not fail a job over all the other rows."""
    if uploaded.type != column.type or not column.is_quantity or info.reading.is_derived:
        return []
    known = {*column.missing_values, *(info.reading.given.missing_values or [])}
    unknown = (x for x in uploaded.missing_values if not is_marker(x) and x not in known)
    is_dated = column.type == "datetime"  # among numbers, a -999 was only the upload's guess
    return [x for x in unknown if is_dated or not numbers_among((x,), uploaded.decimal)]


def _is_spelled_alike(column: Column, uploaded: Column) -> bool:
    """Whether it is sure, with no look at the cells, that they leave no spelling open."""
    if column.type == "datetime":
        return column.date_order is not None or (
            uploaded.type == "datetime" and uploaded.date_order is None
        )
    return column.type != "numeric" or (
        uploaded.type == "numeric" and uploaded.decimal == column.decimal and not uploaded.grouped
    )
