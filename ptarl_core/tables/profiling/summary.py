"""Profiles columns whose values are understood already, so that no cell is parsed."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from ptarl_core.tables.cells.conversion import fitted_to, float_cell
from ptarl_core.tables.cells.dates import parse_date
from ptarl_core.tables.cells.infinities import beyond, with_infinities
from ptarl_core.tables.cells.missing import is_marker
from ptarl_core.tables.cells.numbers import blank_out
from ptarl_core.tables.duplicates import count_repeats, mix_in
from ptarl_core.tables.polling import poll
from ptarl_core.tables.profiling.column_types import are_booleans, are_integers, top_values
from ptarl_core.tables.profiling.survey import MAX_TALLY_BYTES, most_distinct
from ptarl_core.tables.schema import READING_VERSION, Column, ColumnProfile, Reading, TableInfo
from ptarl_core.tables.table import Categories, Floats, Table, Values, is_missing


def summarise(columns: list[Column], tables: Iterable[Table], reading: Reading) -> TableInfo:
    """In bounded memory, but for a hash of each row."""
    summaries = [_Summary(column, most_distinct(len(columns))) for column in columns]
    hashes = []
    for table in tables:
        hashes.append(np.zeros(table.n_rows, np.uint64))
        for column, summary in zip(columns, summaries, strict=True):
            poll()
            summary.add(table.values[column.name])
            mix_in(hashes[-1], table.values[column.name], column)
    return TableInfo(
        reading=reading,
        n_rows=sum(map(len, hashes)),
        n_duplicate_rows=count_repeats(np.concatenate(hashes)),
        columns=[summary.profile() for summary in summaries],
    )


class _Summary:
    """It widens the column's rules to fit the values, and drops a marker that is among them."""

    def __init__(self, column: Column, max_distinct: int) -> None:
        self._column, self._max_distinct = column, max_distinct
        self._markers = set(column.missing_values)
        self._n_missing, self._is_exact = 0, True
        self._labels: Counter[str] = Counter()
        self._infinities: set[float] = set()
        self._numbers: Floats = np.empty(0)
        """The distinct ones, in order. Once there are too many, still the first and the last."""

    def add(self, values: Values) -> None:
        self._n_missing += int(np.count_nonzero(is_missing(values)))
        if isinstance(values, Categories):
            self._add_labels(values)
            return
        values = with_infinities(values, self._column)
        self._infinities.update(values[np.isinf(values)].tolist())
        if len(known := values[np.isfinite(values)]):
            self._add_numbers(known)

    def _add_labels(self, values: Categories) -> None:
        counts = {x: n for x, n in zip(values.labels, values.counts().tolist(), strict=True) if n}
        self._markers -= counts.keys()
        if self._is_exact:
            self._labels.update(counts)
            is_few = len(self._labels) <= self._max_distinct
            self._is_exact = is_few and sum(map(len, self._labels)) <= MAX_TALLY_BYTES

    def _add_numbers(self, known: Floats) -> None:
        self._column = column = fitted_to(self._column, known)
        self._markers = {x for x in self._markers if is_marker(x) or not _occurs(x, column, known)}
        if not self._is_exact:
            known = np.array([known.min(), known.max()])
        numbers = np.sort(np.concatenate([self._numbers, known]))
        self._numbers = numbers[np.append(True, numbers[1:] != numbers[:-1])]
        if len(self._numbers) > self._max_distinct:
            self._is_exact = False
            self._numbers = np.append(self._numbers[: self._max_distinct - 1], self._numbers[-1])

    def profile(self) -> ColumnProfile:
        column, labels, numbers = self._column, self._labels, self._numbers
        rules: dict[str, Any] = {"missing_values": sorted(self._markers)}
        if not column.is_quantity:
            rules["boolean"] = self._is_exact and are_booleans(labels)
            rules["integer"] = self._is_exact and column.integer and are_integers(labels)
        elif column.type == "numeric" and len(numbers):
            rules["binary"] = numbers.tolist() == [0, 1]
            rules["infinities"] = beyond(numbers[0], numbers[-1]) if self._infinities else None
        column = column.model_copy(update={**rules, "reading_version": READING_VERSION})
        return ColumnProfile(
            **{name: getattr(column, name) for name in Column.model_fields},
            n_missing=self._n_missing,
            n_distinct=len(labels) or len(numbers) + len(self._infinities),
            n_distinct_is_exact=self._is_exact,
            min=float_cell(float(numbers[0]), column) if len(numbers) else None,
            max=float_cell(float(numbers[-1]), column) if len(numbers) else None,
            top_values=top_values(labels, column),
        )


def _occurs(marker: str, column: Column, values: Floats) -> bool:
    if column.type == "numeric":
        return bool(blank_out(values, [marker], column.decimal).any())
    try:
        return parse_date(marker, column, column.date_order) in values
    except ValueError:
        return False
