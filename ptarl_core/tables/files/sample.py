"""Tells names from rows among a file's first lines, by the kinds of their cells."""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.dates import Dates, parse_dates
from ptarl_core.tables.cells.missing import is_marker
from ptarl_core.tables.cells.numbers import Numbers, parse_numbers
from ptarl_core.tables.files.records import Line

MAX_LEADING_LINES = 50
_MAX_JUDGED_COLUMNS = 200
_UNIT = re.compile(
    r"\(.+\)|\[.+\]|[%$€£]|°[CF]?|\w{1,3}/\w{1,3}[²³]?|[kcm]?[gm][23²³]?|kWh?|h?Pa|years|days|EUR|USD"
    r"|m?s|sec|min|h|m?[lL]|lbs?|ft|pp[mb]|mmHg|m?bar|deg ?[CF]?|[kM]?Hz|[br]pm|mph|pcs|count"
)
_MAY_BE_VALUE = "[0-9]|[-\u2013\u2212]"  # an accountant's zero is a dash
_DASHES = re.compile("[-=\u2013\u2014]+")
_EMPTY, _MARKER, _WORD, _NUMBER, _DATE = range(5)
_PARSERS: list[tuple[int, Callable[[pa.Array], Numbers | Dates]]] = [
    (_NUMBER, partial(parse_numbers, decimal=".")),
    (_NUMBER, partial(parse_numbers, decimal=",")),
    (_DATE, partial(parse_dates, order="dmy")),
    (_DATE, partial(parse_dates, order="mdy")),
]


class FirstLines:
    """A header shows itself by words above numbers and dates, or by cells that never recur."""

    def __init__(self, lines: list[Line], width: int) -> None:
        self._lines, self._width = lines, width
        n_columns = min(width, _MAX_JUDGED_COLUMNS)
        padding = [""] * n_columns
        self._cells = [
            [cell.strip() for cell in (line.cells[:n_columns] + padding)[:n_columns]]
            for line in lines
        ]
        self._kinds = _kinds([cell for row in self._cells for cell in row]).reshape(len(lines), -1)
        self._regular = np.array([len(line.cells) == width for line in lines])
        body = self._kinds[self._regular]
        # The later lines, which are surely rows; in a file of a few lines, the last two.
        n_above = len(body) // 2 if len(body) > 6 else max(len(body) - 2, len(body) // 2)
        body = body[min(n_above, MAX_LEADING_LINES) :]
        n_numbers, n_dates = (body == _NUMBER).sum(0), (body == _DATE).sum(0)
        self._typed = n_numbers + n_dates > 2 * (body == _WORD).sum(0)
        # A date among numbers, as in a line that says when the file was exported, is a word.
        self._kinds[self._kinds == np.where(n_numbers >= n_dates, _DATE, _NUMBER)] = _WORD

    def find_header(self, has_header: bool | None, starts_here: bool) -> tuple[int | None, int]:
        """The positions of the header, if there is one, and of the first row."""
        leading = range(min(len(self._lines), MAX_LEADING_LINES))
        first_full = next((i for i in leading if self._is_full(i)), 0)
        if not self._typed.any():
            start = 0 if starts_here else next((i for i in leading if self._may_name(i)), 0)
            start += not starts_here and self._stands_above_names(start)
            is_header = not self._recurs(start) if has_header is None else has_header
            return (start, start + 1) if is_header else (None, start)

        first_row = next((i for i in leading if self._is_full(i) and self.is_row(i)), first_full)
        if starts_here:
            first_row = min(first_row, 1)
        headers = [i for i in range(first_row) if self._may_name(i) and not self.is_row(i)]
        if has_header is not False:
            if headers:
                return headers[-1], headers[-1] + 1 + self._is_index_label(headers)
            if has_header or self._names_by_number(first_row):
                return first_row, first_row + 1
        elif headers and self._is_full(headers[0]):
            return None, headers[0]
        rows = [i for i in range(first_row) if self._regular[i] and self.is_row(i)]
        return None, 0 if starts_here else min([*rows, first_row])

    def is_row(self, i: int) -> bool:
        kinds = self._kinds[i][self._typed]
        n_words, n_values = int((kinds == _WORD).sum()), int((kinds >= _NUMBER).sum())
        if n_words == 0:
            # With no value in a typed column either, a line of one cell is a title.
            return bool(n_values) or int((self._kinds[i] != _EMPTY).sum()) > 1
        if not n_values and not self._follows_names(i) and not self._recurs(i, among_values=True):
            return False  # a name may also be a label in its own column
        return self._recurs(i) or (0 < 3 * n_words < n_values and self._follows_names(i))

    def is_units(self, i: int) -> bool:
        """Whether line i has only units above the numbers, or dashes that no row has."""
        cells = self._cells[i]
        over_values = {
            cell for cell, typed in zip(cells, self._typed, strict=True) if cell and typed
        }
        over_words = {cell for cell, typed in zip(cells, self._typed, strict=True) if not typed}
        units = {cell for cell in over_values if _UNIT.fullmatch(cell) and not is_marker(cell)}
        if not all(map(_DASHES.fullmatch, over_values - units)):
            return False
        if units:
            return all(_is_unit_or_none(cell) for cell in over_words)
        below = {cell for row in self._cells[i + 1 :] for cell in row}
        is_bare = all(not cell or _DASHES.fullmatch(cell) for cell in over_words)
        return is_bare and bool(over_values) and not over_values & below

    def kind_of(self, column: int) -> str:
        """Of the last line's cell."""
        return {_NUMBER: "number", _DATE: "date"}.get(
            self._kinds[self._regular][-1, column], "word"
        )

    @property
    def is_all_values(self) -> bool:
        return bool(self._typed.all())

    def _stands_above_names(self, i: int) -> bool:
        """Among words alone: a line unlike a header, one that never recurs, then one that does."""
        is_odd = not self._regular[i] or len(set(self._cells[i])) < len(self._cells[i])
        has_more = i + 2 < len(self._lines)
        return is_odd and has_more and not self._recurs(i + 1) and self._recurs(i + 2)

    def _follows_names(self, i: int) -> bool:
        return i > 0 and self._is_full(i - 1) and self._may_name(i - 1)

    def _is_full(self, i: int) -> bool:
        filled = self._kinds[i] != _EMPTY
        in_use = (self._kinds != _EMPTY).mean(0) > 0.5
        return bool(self._regular[i]) and 2 * int((filled & in_use).sum()) > int(in_use.sum())

    def _may_name(self, i: int) -> bool:
        """Whether line i has cells enough for a header. A title has one, or a few."""
        n_filled = int((self._kinds[i] != _EMPTY).sum())
        n_in_use = int((self._kinds[self._regular] != _EMPTY).any(0).sum())
        is_beside_index = len(self._lines[i].cells) > 1 and not self._cells[i][0]
        return 2 * n_filled > n_in_use or (
            2 * n_filled == n_in_use and (n_filled > 1 or is_beside_index)
        )

    def _recurs(self, i: int, *, among_values: bool = False) -> bool:
        """Whether most of line i's words stand in their columns in other lines too."""
        others = [row for row in self._cells if row != self._cells[i]]
        words = np.flatnonzero((self._kinds[i] == _WORD) & (self._typed == among_values))
        n_recurring = sum(any(row[k] == self._cells[i][k] for row in others) for k in words)
        return 2 * n_recurring > len(words)

    def _is_index_label(self, headers: list[int]) -> bool:
        """Below several header rows, pandas gives the index's name a line of its own."""
        below = self._kinds[headers[-1] + 1]
        return len(headers) > 1 and bool(below[0] == _WORD and (below[1:] == _EMPTY).all())

    def _names_by_number(self, i: int) -> bool:
        """Columns named 0, 1, 2, ... by pandas, or after years."""
        cells = [cell for cell, typed in zip(self._cells[i], self._typed, strict=True) if typed]
        cells = cells if cells[0] else cells[1:]
        if len(cells) < 2 or not all(c.isascii() and c.isdigit() and len(c) < 5 for c in cells):
            return False
        numbers = [int(cell) for cell in cells]
        counted = numbers == list(range(len(numbers))) and (
            len(numbers) > 2 or not self._cells[i][0]
        )
        years = all(1900 <= a < b <= 2100 for a, b in pairwise(numbers)) and not self._recurs(i)
        has_own_word = not self._typed.all() and not self._recurs(i)
        counted |= len(numbers) > 2 and has_own_word and numbers == list(range(1, len(numbers) + 1))
        return counted or (years and not self._typed[0])


def is_units_under(line: Line, above: Line) -> bool:
    """Whether what seems to be the header is the names' units, or a rule: kg, %, -, (m/s)."""
    cells, names = ([cell.strip() for cell in x.cells] for x in (line, above))
    is_named = len(names) == len(cells) and sum(map(bool, names)) >= sum(map(bool, cells))
    return is_named and all(map(_is_unit_or_none, cells))


def _is_unit_or_none(cell: str) -> bool:
    return not cell or bool(_DASHES.fullmatch(cell) or _UNIT.fullmatch(cell))


def _kinds(cells: list[str]) -> np.ndarray:
    """Words here are cells that are no number or date. Each distinct cell is judged once."""
    encoded = pa.array(cells, pa.string()).dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    kinds = np.array([_MARKER if is_marker(c) else _WORD if c else _EMPTY for c in distinct])
    unread = np.flatnonzero(pc.match_substring_regex(encoded.dictionary, _MAY_BE_VALUE))
    for kind, parse in _PARSERS:
        if len(unread):
            is_read = ~np.isnan(parse(encoded.dictionary.take(unread)).values)
            kinds[unread[is_read]], unread = kind, unread[~is_read]
    return kinds[encoded.indices.to_numpy()]
