"""The decimal mark, date order and markers by which a model reads the rows that it is sent.

An option that the user gave holds. Else the model's own rule does, unless the rows disprove it or
the model has none. No guess that an upload made has a say.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ptarl_core.errors import quote
from ptarl_core.tables.cells.date_forms import NEEDS_ORDER
from ptarl_core.tables.cells.dates import parse_dates
from ptarl_core.tables.cells.missing import is_marker
from ptarl_core.tables.cells.numbers import OTHER_MARK, parse_numbers, two_way_numbers
from ptarl_core.tables.cells.text import holds, matching, trim
from ptarl_core.tables.polling import poll
from ptarl_core.tables.raw_cells import RawCells
from ptarl_core.tables.schema import DATE_ORDERS, CellOptions, Column, DateOrder, DecimalMark

Batches = Callable[[], Iterable[Mapping[str, RawCells]]]
"""Gives all the rows, each time that it is called."""


def rules_for_rows(
    batches: Batches, features: list[Column], given: CellOptions, warnings: list[str]
) -> list[Column]:
    numeric = [column for column in features if column.type == "numeric"]
    dated = [column for column in features if column.type == "datetime"]
    marks = {} if given.decimal else _marks(batches, numeric, warnings)
    orders = {} if given.date_order else _orders(batches, dated, warnings)

    def rules(column: Column) -> Column:
        changes: dict[str, Any] = {}
        if column.type == "numeric":
            changes["decimal"] = given.decimal or marks.get(column.name)
        elif column.type == "datetime":
            changes["date_order"] = given.date_order or orders.get(column.name)
            changes["century_start"] = given.century_start
        changes = {name: value for name, value in changes.items() if value}
        markers = column.missing_values
        if given.detect_missing_values is False and not column.is_quantity:
            changes["missing_values"] = markers = [x for x in markers if not is_marker(x)]
        if given.missing_values:
            changes["missing_values"] = [*markers, *map(str.strip, given.missing_values)]
        return column.model_copy(update=changes) if changes else column

    return [rules(column) for column in features]


class _MarkTally:
    def __init__(self) -> None:
        self.n_read: Counter[DecimalMark] = Counter()
        self.two_way: dict[DecimalMark, str] = {}
        """For each mark, a cell that it reads as thousands and the other as a fraction."""
        self.has_both = False

    def add(self, cells: pa.Array) -> None:
        cells = trim(cells.unique())
        self.has_both |= bool(matching(cells, r"\d\.\d+,\d|\d,\d+\.\d").any())
        for mark, other in OTHER_MARK.items():
            self.n_read[mark] += int((~np.isnan(parse_numbers(cells, mark).values)).sum())
            if holds(cells, other) and len(found := cells.filter(two_way_numbers(cells, other))):
                self.two_way.setdefault(mark, found[0].as_py())

    @property
    def shown(self) -> DecimalMark | None:
        points, commas = self.n_read["."], self.n_read[","]
        return None if points == commas else "." if points > commas else ","


def _marks(batches: Batches, columns: list[Column], warnings: list[str]) -> dict[str, DecimalMark]:
    """Of the columns whose cells have the mark that training did not use for decimals."""
    if not any(holds(cells, OTHER_MARK[c.decimal]) for c, cells in _texts(batches, columns)):
        return {}
    tallies = {column.name: _MarkTally() for column in columns}
    for column, cells in _texts(batches, columns):
        if holds(cells, ".,"):
            tallies[column.name].add(cells)
    shown = {tally.shown for tally in tallies.values()} - {None}
    of_file = shown.pop() if len(shown) == 1 else None
    is_disproved = any(tallies[c.name].shown == OTHER_MARK[c.decimal] for c in columns)
    marks = {}
    for column in columns:
        tally = tallies[column.name]
        marks[column.name] = mark = tally.shown or (is_disproved and of_file) or column.decimal
        is_clear = tally.has_both or (column.grouped and mark in (".", tally.shown, of_file))
        if mark in tally.two_way and not is_clear:
            warnings.append(
                f"Column {quote(column.name)} has numbers like {quote(tally.two_way[mark])}, which "
                f"were read as thousands, with {quote(mark)} as the decimal mark. If that is "
                "wrong, set `decimal`, or send JSON numbers."
            )
    return marks


def _orders(batches: Batches, columns: list[Column], warnings: list[str]) -> dict[str, DateOrder]:
    """Of the columns that were trained with no order: one 31/01/2024 among the cells shows it."""
    best: dict[str, list[DateOrder]] = {}  # those that read all of a column's dates
    for column, cells in _texts(batches, [c for c in columns if c.date_order is None]):
        if len(cells := trim(cells.filter(matching(cells, NEEDS_ORDER)).unique())):
            is_read = {order: ~np.isnan(parse_dates(cells, order).values) for order in DATE_ORDERS}
            is_date = is_read["dmy"] | is_read["mdy"] | is_read["ymd"]
            fits = best.get(column.name, DATE_ORDERS)
            best[column.name] = [order for order in fits if is_read[order][is_date].all()]
    shown = {name: fits[0] for name, fits in best.items() if fits and not {"dmy", "mdy"} <= {*fits}}
    others = {*shown.values(), *(column.date_order for column in columns if column.date_order)}
    orders = {}
    for name, fits in best.items():
        if name not in shown and not (len(others) == 1 and others <= {*fits}):
            continue
        orders[name] = order = shown.get(name) or next(iter(others))
        if "ymd" in fits and len(fits) > 1:
            warnings.append(
                f"Column {quote(name)} has dates whose year may be first or last. The order "
                f"{order} was taken; set `date_order` to settle it."
            )
    return orders


def _texts(batches: Batches, columns: list[Column]) -> Iterator[tuple[Column, pa.Array]]:
    for batch in batches() if columns else ():
        for column in columns:
            if (cells := batch[column.name].texts) is not None:
                poll()
                yield column, cells
