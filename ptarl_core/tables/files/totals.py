"""Finds the rows that sum others up, and the notes below a table.

A label alone proves nothing, since Total is also a brand and a category. So a row is a total if its
numbers are the sums of those above, or if it cannot be a row like the others.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.errors import counted, listing, quote
from ptarl_core.tables.cells.numbers import parse_numbers
from ptarl_core.tables.cells.text import holds, matching, trim
from ptarl_core.tables.polling import poll
from ptarl_core.tables.schema import DecimalMark, TotalRows

Policy = TotalRows | Literal["skip_sums", "tell_of_sums"]

_SURE = r"(?:grand|sub)[ -]?totals?|zwischensumme|gesamtergebnis|gesamtsumme|sous-total"
_WORD = rf"(?:{_SURE}|total[se]?|totaal|sum|summe|gesamt|ergebnis)"
_LABEL = (
    rf"(?i)^\s*(?:{_WORD}|(.{{1,80}}?)[ -]+{_WORD}|{_WORD}(?: for|:| -)? (.{{1,80}}?))\s*:?\s*$"
)
_MAY_BE_LABEL = r"(?i)tota|summe|sum|gesamt|ergebnis"
_MAY_BE_NUMBER = r"^\D{0,5}\d[\d.,' ]*\D{0,5}$"
_NOTE = re.compile(r"(sources?|notes?|generated|exported|copyright)[: ]|©|\*+ ?\w", re.IGNORECASE)
_MOST_TOTALS = 10_000
_MOST_DOUBTS = 200
_MOST_SUMMED_COLUMNS = 50
_ROWS_ABOVE = 20


class Totals:
    def __init__(self, policy: Policy, skipped: list[int], warnings: list[str]) -> None:
        """`skipped` is given the numbers of the rows that are left out."""
        self._policy, self._skipped, self._warnings = policy, skipped, warnings
        self._values: set[tuple[int, str]] = set()
        """Labels that have stood in ordinary rows, with their columns."""
        self._dropped: list[str] = []
        self._kept: list[str] = []
        self._n_seen = 0

    def sift(self, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for batch, following in pairwise(chain(batches, [None])):
            assert batch is not None
            n_rows = len(batch) if following is not None else self._above_notes(batch)
            places = self._totals_in(_Rows(batch.slice(0, n_rows)), is_last=following is None)
            places += range(n_rows, len(batch))
            self._skipped += [self._n_seen + place + 1 for place in places]
            self._n_seen += len(batch)
            yield batch.take(np.delete(np.arange(len(batch)), places)) if places else batch
        if self._dropped:
            self._warnings.append(
                f"{counted(len(self._dropped), 'row', 'was', 'were')} skipped as totals or "
                f"subtotals: {listing(self._dropped)}. To keep them, set `total_rows=keep`."
            )
        if self._kept:
            self._warnings.append(
                f"{counted(len(self._kept), 'row', 'looks', 'look')} like totals or subtotals, and "
                f"{'was' if len(self._kept) == 1 else 'were'} read like the rest: "
                f"{listing(self._kept)}. To leave them out, set `total_rows=skip`."
            )

    def _above_notes(self, batch: pa.Table) -> int:
        n_rows = len(batch)
        while n_rows > (not self._n_seen) and batch.num_columns > 1:
            first, *others = _row(batch, n_rows - 1)
            if any(others) or not _NOTE.match(first) or len(batch) - n_rows == _ROWS_ABOVE:
                break
            self._warnings.append(f"A last row, {quote(first)}, was skipped as a footer.")
            n_rows -= 1
        return n_rows

    def _totals_in(self, rows: "_Rows", *, is_last: bool) -> list[int]:
        """The places of those to leave out."""
        places: list[int] = []
        for place, column, label in () if self._policy == "keep" else rows.labelled():
            poll()
            is_final = is_last and place == len(rows.table) - 1
            if len(self._dropped) + len(self._kept) > _MOST_TOTALS:
                break
            if (column, label) in self._values or place in rows.totals[-1:]:
                continue
            if len(self._values) >= _MOST_DOUBTS and not is_final:
                continue
            if not self._is_total(rows, place, column, label, is_final):
                self._values.add((column, label))
                if is_final and not _group(label) and self._policy == "skip_sums":
                    self._kept.append(label)
                continue
            rows.totals.append(place)
            can_be_answered = not (is_final and rows.is_among_numbers(place, column))
            is_wanted = self._policy == "tell_of_sums" and can_be_answered
            if is_wanted or len(self._dropped) == _MOST_TOTALS:
                self._kept.append(label)
            else:
                self._dropped.append(label)
                places.append(place)
        return places

    def _is_total(self, rows: "_Rows", place: int, column: int, label: str, is_final: bool) -> bool:
        group = _group(label)
        if group and not rows.is_under(place, column, group):  # such as Total Recall
            return rows.adds_up(place, fewest=2)
        # In a later batch, what the first total and the last one sum is out of sight.
        is_cut = self._n_seen > 0 and (
            is_final or (not rows.totals and (bool(group) or label in self._dropped))
        )
        return (
            self._policy == "skip"
            or is_cut
            or bool(re.search(_SURE, label, re.IGNORECASE))
            or rows.is_among_numbers(place, column)
            or rows.adds_up(place, fewest=1 if group else 2)
            or (is_final and rows.has_gaps(place))
        )


class _Rows:
    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.totals: list[int] = []
        self._numbers = self._sums = np.zeros((0, 0))

    def labelled(self) -> list[tuple[int, int, str]]:
        """The row, column and text of each cell that reads like a total's label."""
        found = []
        for column, chunks in enumerate(self.table.columns):
            cells = chunks.combine_chunks()
            if not holds(cells, "tTsS") or not _anywhere(cells, _MAY_BE_LABEL):
                continue
            distinct = cells.filter(matching(cells, _MAY_BE_LABEL)).unique()
            if not len(distinct := distinct.filter(matching(distinct, _LABEL))):
                continue
            places = np.flatnonzero(pc.is_in(cells, distinct))
            places = np.union1d(places[: 2 * _MOST_TOTALS], places[-1:])
            labels = trim(cells.take(places)).to_pylist()
            found += [(p, column, x) for p, x in zip(places.tolist(), labels, strict=True)]
        return sorted(found)

    def is_under(self, place: int, column: int, group: str) -> bool:
        return group in self._above(place, column) or (
            place > 0 and group in _row(self.table, place - 1)
        )

    def is_among_numbers(self, place: int, column: int) -> bool:
        """Or among dates."""
        cells = [cell for cell in self._above(place, column) if cell]
        return len(cells) > 1 and all(re.fullmatch(r"-?\d[-\d.,/: T]*", cell) for cell in cells)

    def has_gaps(self, place: int) -> bool:
        """Whether the row leaves empty a column that those above it all fill."""
        empty = (column for column, cell in enumerate(_row(self.table, place)) if not cell)
        return place > 2 and any(all(self._above(place, column)) for column in empty)

    def adds_up(self, place: int, fewest: int) -> bool:
        """Whether its numbers sum at least `fewest` rows, from the top or from an earlier total."""
        if place >= len(self._numbers):
            self._read_numbers(2 * place + 1)
        numbers, sums = self._numbers, self._sums
        stated = numbers[place]
        if not (n_stated := np.count_nonzero(stated)):
            return False
        for start in [*(total + 1 for total in reversed(self.totals[-_ROWS_ABOVE:])), 0]:
            inner = self.totals[bisect_left(self.totals, start) :]
            summed = sums[place] - sums[start] - numbers[inner].sum(axis=0)
            n_equal = np.count_nonzero(
                np.isclose(summed, stated, rtol=1e-3, atol=0) & (stated != 0)
            )
            if place - start - len(inner) >= fewest and 3 * n_equal >= n_stated:
                return True
        return False

    def _read_numbers(self, n_rows: int) -> None:
        """Those of the first rows, with 0 for other cells; and the sums of the rows above each."""
        table = self.table.slice(0, n_rows)
        columns = [np.zeros(len(table))]
        for chunks in table.columns[:_MOST_SUMMED_COLUMNS]:
            cells = trim(chunks.combine_chunks())
            if not matching(cells.drop_null()[:1000], _MAY_BE_NUMBER).any():
                continue
            marks: list[DecimalMark] = [".", ","] if holds(cells, ",") else ["."]
            ways = [parse_numbers(cells, mark).values for mark in marks]
            columns.append(np.nan_to_num(min(ways, key=lambda way: np.isnan(way).sum())))
        self._numbers = np.column_stack(columns).clip(-1e200, 1e200)
        self._sums = self._numbers.cumsum(axis=0) - self._numbers

    def _above(self, place: int, column: int) -> list[str]:
        places = range(max(0, place - _ROWS_ABOVE), place)
        cells = self.table[column][places.start : place].to_pylist()
        totals = self.totals[-_ROWS_ABOVE:]
        return [(x or "").strip() for p, x in zip(places, cells, strict=True) if p not in totals]


def _group(label: str) -> str | None:
    """North, of North Total."""
    match = re.match(_LABEL, label)
    return match and (match[1] or match[2])


def _row(batch: pa.Table, place: int) -> list[str]:
    return [(column[place].as_py() or "").strip() for column in batch.columns]


def _anywhere(cells: pa.Array, pattern: str) -> bool:
    """One search of all the text is many times quicker than one for each cell."""
    text = pa.array([cells.buffers()[2].to_pybytes()], pa.binary())
    return bool(pc.match_substring_regex(text, pattern)[0].as_py())
