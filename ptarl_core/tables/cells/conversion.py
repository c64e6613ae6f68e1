"""Reads cells by a column's stored rules."""

import math
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.errors import RowsError, quote
from ptarl_core.tables.cells.date_forms import DOTTED_TIME
from ptarl_core.tables.cells.dates import format_date, parse_dates
from ptarl_core.tables.cells.durations import parse_durations
from ptarl_core.tables.cells.floats import EXACT_INTEGERS
from ptarl_core.tables.cells.infinities import INFINITE, with_infinities, with_stand_ins
from ptarl_core.tables.cells.missing import marks_missing
from ptarl_core.tables.cells.moments import DAY_S, in_zone, parse_counts
from ptarl_core.tables.cells.numbers import blank_out, parse_bare, parse_numbers
from ptarl_core.tables.cells.text import clean_text, holds, id_text, trim
from ptarl_core.tables.polling import poll
from ptarl_core.tables.schema import SECONDS, Cell, Column
from ptarl_core.tables.table import Categories, Floats, Values, join_values

_INFINITE, _TRUTHS = pa.array(sorted(INFINITE)), pa.array(["false", "true"])


def to_values(cells: pa.Array, column: Column, n_rows_before: int = 0) -> Values:
    """A cell that breaks the rules is an error that names it."""
    poll()
    if column.is_quantity:
        return to_floats(cells, column, n_rows_before)
    encoded, missing = cells.fill_null("").dictionary_encode(), {"", *column.missing_values}
    labels = map(id_text if column.optional else clean_text, encoded.dictionary.to_pylist())
    return Categories.of(None if x in missing else x for x in labels)[encoded.indices.to_numpy()]


def build_values(
    batches: Iterable[pa.Table], columns: list[Column], n_rows_before: int = 0
) -> dict[str, Values]:
    parts: dict[str, list[Values]] = {column.name: [] for column in columns}
    for batch in batches:
        for column in columns:
            cells = batch[column.name].combine_chunks()
            parts[column.name].append(to_values(cells, column, n_rows_before))
        n_rows_before += len(batch)
    return {column.name: join_values(parts.pop(column.name)) for column in columns}


def to_floats(cells: pa.Array, column: Column, n_rows_before: int = 0) -> Floats:
    values = parse_bare(cells, column.decimal) if column.type == "numeric" else None
    if values is None:
        trimmed = trim(cells)
        missing = marks_missing(trimmed, column.missing_values)
        cells = pc.if_else(missing, None, trimmed)
        values = _numbers(cells, column) if column.type == "numeric" else _dates(cells, column)
        if len(wrong := np.flatnonzero(np.isnan(values) & ~np.asarray(missing))):
            raise _refusal(cells[wrong[0]].as_py(), column, n_rows_before + wrong[0] + 1)
        if column.type == "numeric" and holds(trimmed, "fF"):
            places = np.flatnonzero(pc.is_in(pc.ascii_lower(trimmed), _INFINITE))
            infinities = np.asarray(trimmed.take(places).cast(pa.float64()))
            values[places] = with_stand_ins(infinities, column)
    if column.type == "numeric":
        values[blank_out(values, column.missing_values, column.decimal)] = np.nan
    return values


def _numbers(cells: pa.Array, column: Column) -> Floats:
    numbers = parse_numbers(cells, column.decimal)
    if numbers.units is not None:
        foreign = pc.invert(
            pc.is_in(numbers.units, pa.array(["", column.unit or "", *column.flags]))
        )
        if column.unit is None:  # a currency sign on a bare number changes nothing
            foreign = pc.and_(foreign, pc.match_substring_regex(numbers.units, r"\P{Sc}"))
        numbers.values[np.asarray(foreign)] = np.nan
    if column.unit == SECONDS and (unread := np.isnan(numbers.values)).any():
        numbers.values[unread] = parse_durations(cells.filter(unread), column.duration_form)
    if column.binary:
        truths = pc.index_in(pc.ascii_lower(cells), _TRUTHS).to_numpy(zero_copy_only=False)
        return np.where(np.isnan(truths), numbers.values, truths)
    return numbers.values


def _dates(cells: pa.Array, column: Column) -> Floats:
    is_time = column.resolution == "time"
    if is_time and holds(cells, "."):
        cells = pc.replace_substring_regex(cells, DOTTED_TIME, r"\1:\2:\3")
    dates = parse_dates(cells, column.date_order, column.century_start)
    values, offsets = dates.values, dates.offsets
    if column.date_order is None and np.isnan(values).sum() > cells.null_count:
        # With no order to go by, 01/01/2024 and 31/01/2024 are still clear.
        day_first = parse_dates(cells, "dmy", column.century_start)
        ways = day_first.values, parse_dates(cells, "mdy", column.century_start).values
        values = np.where(np.fmin(*ways) == np.fmax(*ways), np.fmin(*ways), np.nan)
        offsets = day_first.offsets
    values = np.where(dates.is_time == is_time, in_zone(values, offsets, column), np.nan)
    if not is_time and np.isnan(values).sum() > cells.null_count:
        values = np.where(np.isnan(values), parse_counts(cells, column.century_start), values)
    return values


def _refusal(text: str, column: Column, row: int) -> RowsError:
    if column.type == "numeric":
        wanted = f"a number{f' in {column.unit}' if column.unit else ''}. Send one"
    elif not np.isnan(_dates(pa.array([text]), column.model_copy(update={"zone": None}))[0]):
        wanted = (
            "a local time. The column's times have no offset from UTC, so their zone is not known. "
            "Send the time on the same clock, with no offset"
            if column.zone == "local"
            else "a time with an offset from UTC. The column's times have several, so the zone of "
            "this one is not known. Add its offset, such as +01:00 or Z"
        )
    elif column.resolution == "time":
        wanted = "a time of day. Send it as 13:45:00"
    else:
        order = f" in the order {column.date_order}" if column.date_order else ""
        wanted = f"a clear date{order}. Send it as 2024-01-31, or set `date_order`"
    return RowsError(
        f"Row {row}, column {quote(column.name)}: {quote(text)} is not {wanted}, "
        "or leave the cell empty."
    )


def to_cells(values: Values, column: Column) -> list[Cell]:
    """As JSON shows them: numbers, ISO dates, booleans, text, and None."""
    if isinstance(values, Categories):
        labels = [label_cell(label, column) for label in values.labels]
        return [None if code < 0 else labels[code] for code in values.codes.tolist()]
    values = with_infinities(values, column)
    return [None if value != value else float_cell(value, column) for value in values.tolist()]


def shown_cells(values: Values, column: Column) -> list[Cell]:
    """The same for new rows, which may hold 2.5 or "n/a" where training had only whole numbers."""
    if isinstance(values, Categories):
        return [None if code < 0 else values.labels[code] for code in values.codes.tolist()]
    return to_cells(values, fitted_to(column, values))


def fitted_to(column: Column, values: Floats) -> Column:
    """Widened, so that it shows the fractions and the times of day that these values have."""
    values = values[np.isfinite(with_infinities(values, column))]
    if column.integer and ((np.floor(values) < values) | (np.abs(values) > EXACT_INTEGERS)).any():
        return column.model_copy(update={"integer": False})
    if column.resolution == "date" and (values % DAY_S > 0).any():
        return column.model_copy(update={"resolution": "datetime"})
    return column


def label_cell(label: str, column: Column) -> Cell:
    if column.boolean:
        return label.lower() == "true"
    return int(label) if column.integer else label


def float_cell(value: float, column: Column) -> int | float | str:
    if column.type == "datetime":
        return format_date(value, column.resolution, column.zone)
    if math.isinf(value):
        return str(value)
    return int(value) if column.integer else value
