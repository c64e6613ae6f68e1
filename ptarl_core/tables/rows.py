"""Rows to predict, from JSON or from a file, read by the rules of a model's columns."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ptarl_core.errors import LimitError, RowsError, listing, quote
from ptarl_core.tables.cells.conversion import ColumnBuilder, to_floats
from ptarl_core.tables.cells.numbers import OTHER_MARK, blank_out, holds, parse_numbers
from ptarl_core.tables.cells.text import as_text, clean_text, trim
from ptarl_core.tables.files.names import fold, match_names
from ptarl_core.tables.files.source import Source, read_new
from ptarl_core.tables.options import FileOptions, Limits
from ptarl_core.tables.polling import poll
from ptarl_core.tables.schema import Column, DecimalMark
from ptarl_core.tables.table import Floats, Table, Values

_NUMBER_TYPES = {int, float, type(None)}
_LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Expected:
    """What a model asks of rows."""

    columns: list[Column]
    """Of the training table, in its order."""
    features: list[Column]
    keep: Sequence[str] = ()
    max_rows: int | None = None
    limit_name: str = "max_predict_rows"
    target: str | None = None
    """Which of `features` is really the target, where rows must be labelled."""
    remedy: str = "Send them in parts."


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


def rows_from_json(rows: Sequence[Mapping[str, Any]] | Columns, expected: Expected) -> ParsedRows:
    def cells(name: str) -> list[Any]:
        poll()
        key = keys[name]
        if not isinstance(rows, Columns):
            return [row.get(key) for row in rows]
        column = rows.cells[key]
        return column if isinstance(column, list) else column.tolist()

    if not rows:
        raise RowsError("There are no rows. Send at least one.")
    check_count(len(rows), expected)
    present = set(rows.cells) if isinstance(rows, Columns) else {key for r in rows for key in r}
    keys = _find_columns(present, expected)
    warnings: list[str] = []
    values = {c.name: values_from_python(cells(c.name), c, warnings) for c in expected.features}
    kept = {name: cells(name) for name in expected.keep}
    return ParsedRows(Table(expected.columns, values, len(rows), warnings), kept)


def values_from_python(cells: list[Any], column: Column, warnings: list[str]) -> Values:
    types = set(map(type, cells))
    if column.type == "numeric" and types <= _NUMBER_TYPES:
        return _own_numbers(cells, column)
    if types & {list, dict}:
        row = next(i for i, cell in enumerate(cells, 1) if isinstance(cell, list | dict))
        raise RowsError(
            f"Row {row}, column {quote(column.name)}: send one value, not a list or object."
        )
    texts = [as_text(cell) for cell in cells]
    if column.type != "numeric":
        builder = ColumnBuilder(column)
        builder.add_texts(texts)
        return builder.finish()
    # JSON's own numbers have a decimal point, whatever the strings beside them have.
    is_number = np.array([type(cell) in _NUMBER_TYPES for cell in cells])
    strings = pa.array(texts, pa.string(), mask=is_number)
    numbers = to_floats(strings, _with_mark(column, strings, None, warnings))
    numbers[is_number] = _own_numbers([c for c in cells if type(c) in _NUMBER_TYPES], column)
    return numbers


def _own_numbers(cells: list[Any], column: Column) -> Floats:
    try:
        numbers = np.array(cells, np.float64)
    except OverflowError:  # an integer of hundreds of digits
        numbers = np.array([c and max(min(c, _LARGEST), -_LARGEST) for c in cells], np.float64)
    numbers[np.isinf(numbers) | blank_out(numbers, column.missing_values, column.decimal)] = np.nan
    return numbers


def rows_from_file(
    file: IO[bytes], expected: Expected, options: FileOptions, limits: Limits
) -> ParsedRows:
    def consume(source: Source) -> ParsedRows:
        cells = _wanted_cells(source, expected)
        numeric = [cells[column.name] for column in expected.features if column.type == "numeric"]
        mark = (options.decimal or _shown_mark(numeric)) if source.reading.format == "csv" else "."
        rules = []
        for column in expected.features:
            if column.type == "numeric":
                column = _with_mark(column, cells[column.name], mark, source.warnings)
            elif column.type == "datetime" and options.date_order:
                column = column.model_copy(update={"date_order": options.date_order})
            rules.append(column)
        return build_rows(cells, rules, expected, source.warnings)

    known = {fold(name) for name in (*(c.name for c in expected.columns), *expected.keep)}
    return read_new(file, options, limits, consume, known)


def _wanted_cells(source: Source, expected: Expected) -> dict[str, pa.Array]:
    """By the model's names. A header tells which fields to read; without one, all are."""
    reading, fields = source.reading, dict[str, str]()
    if reading.has_header:
        fields = _find_columns(set(reading.fields), expected)
    parts: dict[str, list[pa.Array]] = defaultdict(list)
    n_rows = 0
    for batch in source.batches(fields.values()):
        n_rows += len(batch)
        check_count(n_rows, expected)
        for field, column in zip(batch.column_names, batch.columns, strict=True):
            parts[field] += column.chunks
    whole = {field: _as_one(parts.pop(field)) for field in list(parts)}
    fields = fields or _fields_by_position(whole, source, expected)
    return {name: whole[field] for name, field in fields.items()}


def _as_one(chunks: list[pa.Array]) -> pa.Array:
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)


def build_rows(
    cells: dict[str, pa.Array],
    rules: list[Column],
    expected: Expected,
    warnings: list[str],
    n_before: int = 0,
) -> ParsedRows:
    values = {}
    for column in rules:
        builder = ColumnBuilder(column, n_before)
        builder.add(cells[column.name])
        values[column.name] = builder.finish()
    kept = {
        name: [clean_text(cell or "") or None for cell in cells[name].to_pylist()]
        for name in expected.keep
    }
    return ParsedRows(Table(expected.columns, values, len(cells[rules[0].name]), warnings), kept)


def _fields_by_position(
    cells: dict[str, pa.Array], source: Source, expected: Expected
) -> dict[str, str]:
    fields = source.reading.fields
    while len(fields) > len(expected.columns) and not any(cells[fields[-1]].unique().to_pylist()):
        fields = fields[:-1]  # a delimiter ends each line
    return match_fields(fields, False, expected, source.warnings)


def match_fields(
    fields: list[str], has_names: bool, expected: Expected, warnings: list[str]
) -> dict[str, str]:
    if has_names:
        return _find_columns(set(fields), expected)
    names = [column.name for column in expected.columns]
    if len(fields) != len(names):
        raise RowsError(
            f"The file's first row names none of the model's features "
            f"({listing(column.name for column in expected.features)}). Add a header; or send all "
            f"{len(names)} columns of the training file in their order, not {len(fields)}."
        )
    if fields != names:
        warnings.append("The file has no header, so its columns were matched by position.")
    positions = dict(zip(names, fields, strict=True))
    return {name: positions[key] for name, key in _find_columns(set(names), expected).items()}


def _find_columns(present: set[str], expected: Expected) -> dict[str, str]:
    features = [column.name for column in expected.features]
    # Every training column takes its own name first, so that `A` cannot stand in for `a`.
    others = [column.name for column in expected.columns if column.name in present]
    keys = match_names(dict.fromkeys([*features, *expected.keep, *others]), present)
    if expected.target is not None and expected.target not in keys:
        raise RowsError(f"The rows lack the target {quote(expected.target)}. Add its true values.")
    if absent := [name for name in features if name not in keys]:
        raise RowsError(
            f"Every row, from row 1, lacks the feature {listing(absent, 20)}. Add it; null or an "
            "empty cell will do where the value is not known."
        )
    if absent := [name for name in expected.keep if name not in keys]:
        raise RowsError(f"`keep` names {listing(absent)}, which the rows do not have.")
    return {name: keys[name] for name in (*features, *expected.keep)}


def check_count(n_rows: int, expected: Expected) -> None:
    if expected.max_rows is not None and n_rows > expected.max_rows:
        raise LimitError(
            f"There are over {expected.max_rows} rows ({expected.limit_name}). {expected.remedy}"
        )


def _fitting_marks(columns: list[pa.Array]) -> list[DecimalMark]:
    """The mark of each column that one mark reads better. The columns are of one length."""
    cells = trim(_as_one(columns))  # together, as each parse has a high price however few its cells
    points, commas = (
        np.isnan(parse_numbers(cells, mark).values).reshape(len(columns), -1).sum(axis=1)
        for mark in OTHER_MARK
    )
    return ["." if a < b else "," for a, b in zip(points, commas, strict=True) if a != b]


def _shown_mark(columns: list[pa.Array]) -> DecimalMark | None:
    """The decimal mark of this file, if its first rows show one."""
    marked = [first for cells in columns if holds(first := cells[:100], ".,")]
    shown = set(_fitting_marks(marked) if marked else [])
    return shown.pop() if len(shown) == 1 else None


def _with_mark(
    column: Column, cells: pa.Array, mark: DecimalMark | None, warnings: list[str]
) -> Column:
    """The column with the decimal mark that reads these cells: the file's, else the model's."""
    poll()
    chosen = mark or column.decimal
    if not holds(cells, OTHER_MARK[chosen]):
        return column.model_copy(update={"decimal": chosen})
    if fitting := _fitting_marks([cells]):
        chosen = fitting[0]
    elif mark is None and (chosen == "," or not column.grouped):
        warnings.append(
            f"Column {quote(column.name)} has numbers like 1{OTHER_MARK[chosen]}234, which were "
            "read as thousands, by the training file's decimal mark. If that is wrong, set "
            "`decimal`, or send JSON numbers."
        )
    return column.model_copy(update={"decimal": chosen})
