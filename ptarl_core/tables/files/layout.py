"""Finds the header and the first row among a file's first lines."""

import re
from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.dates import Dates, parse_dates
from ptarl_core.tables.cells.missing import is_marker
from ptarl_core.tables.cells.numbers import Numbers, parse_numbers
from ptarl_core.tables.files.dialect import usual_width
from ptarl_core.tables.files.names import fold
from ptarl_core.tables.files.records import Line

_MAX_LEADING_LINES = 50
_MAX_JUDGED_COLUMNS = 200
_UNIT = re.compile(
    r"\(.+\)|\[.+\]|[%$€£]|°[CF]?|\w{1,3}/\w{1,3}|[kcm]?[gm][23²³]?|kWh?|h?Pa|years|days|EUR|USD"
)
_EMPTY, _MARKER, _WORD, _NUMBER, _DATE = range(5)
_PARSERS: list[tuple[int, Callable[[pa.Array], Numbers | Dates]]] = [
    (_NUMBER, partial(parse_numbers, decimal=".")),
    (_NUMBER, partial(parse_numbers, decimal=",")),
    (_DATE, partial(parse_dates, order="dmy")),
    (_DATE, partial(parse_dates, order="mdy")),
]


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    """One cell for each field of a row."""
    width: int
    first_data_line: int
    skipped: list[Line]
    """Lines with text that are neither the header nor rows."""
    has_row_names: bool = False


def find_layout(
    lines: list[Line], *, has_header: bool | None, starts_here: bool, known: Set[str]
) -> Layout:
    """`starts_here`: the user has said that no title is left. `known`: a model's folded names."""
    width = usual_width(lines)[0]
    if starts_here and has_header is not None:
        header, first_row = (0, 1) if has_header else (None, 0)
    elif known and has_header is not False:
        header, first_row = _by_known_names(lines, width, known)
    else:
        header, first_row = _Sample(lines, width).find_header(has_header, starts_here)
    if header is None:
        return Layout(None, width, lines[first_row].number, lines[:first_row])

    if header > 0 and _is_units(lines[header]) and len(lines[header - 1].cells) == width:
        header -= 1
    cells, rows = list(lines[header].cells), lines[first_row:]
    regular = [row.cells for row in rows if len(row.cells) == width]
    has_row_names = False
    while len(cells) > width and not cells[-1].strip():
        cells.pop()
    if len(cells) < width and 2 * len(regular) > len(rows):
        if not any(cell.strip() for row in regular for cell in row[len(cells) :]):
            cells += [""] * (width - len(cells))
        elif len(cells) == width - 1 and len({row[0] for row in regular}) == len(rows) > 1:
            cells, has_row_names = ["", *cells], True  # R names no column of row names
    skipped = lines[:header] + lines[header + 1 : first_row]
    first_data_line = lines[first_row - 1].last_number + 1
    return Layout(cells, len(cells), first_data_line, skipped, has_row_names)


def _is_units(line: Line) -> bool:
    """A row of units under the names: kg, %, -, (m/s)."""
    cells = [cell.strip() for cell in line.cells]
    return all(cell in ("", "-") or _UNIT.fullmatch(cell) for cell in cells) and any(
        map(_UNIT.fullmatch, cells)
    )


def _by_known_names(lines: list[Line], width: int, known: Set[str]) -> tuple[int | None, int]:
    leading = lines[:_MAX_LEADING_LINES]
    n_named = [len(known & {fold(cell) for cell in line.cells}) for line in leading]
    best = int(np.argmax(n_named))
    if 2 * n_named[best] > len(lines[best].cells):
        return best, best + 1
    sample = _Sample(lines, width)
    if n_named[best] and not sample.is_row(best):
        return best, best + 1
    return sample.find_header(False, False)


class _Sample:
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
        body = body[min(n_above, _MAX_LEADING_LINES) :]
        n_numbers, n_dates = (body == _NUMBER).sum(0), (body == _DATE).sum(0)
        self._typed = n_numbers + n_dates > 2 * (body == _WORD).sum(0)
        # A date among numbers, as in a line that says when the file was exported, is a word.
        self._kinds[self._kinds == np.where(n_numbers >= n_dates, _DATE, _NUMBER)] = _WORD

    def find_header(self, has_header: bool | None, starts_here: bool) -> tuple[int | None, int]:
        """The positions of the header, if there is one, and of the first row."""
        leading = range(min(len(self._lines), _MAX_LEADING_LINES))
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
        return self._recurs(i) or (0 < 3 * n_words < n_values and self._follows_names(i))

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

    def _recurs(self, i: int) -> bool:
        """Whether most of line i's words stand in their columns in other lines too."""
        others = [row for row in self._cells if row != self._cells[i]]
        words = np.flatnonzero((self._kinds[i] == _WORD) & ~self._typed)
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


def _kinds(cells: list[str]) -> np.ndarray:
    """Words here are cells that are no number or date. Each distinct cell is judged once."""
    encoded = pa.array(cells, pa.string()).dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    kinds = np.array([_MARKER if is_marker(c) else _WORD if c else _EMPTY for c in distinct])
    unread = np.flatnonzero(pc.match_substring_regex(encoded.dictionary, "[0-9]"))
    for kind, parse in _PARSERS:
        if len(unread):
            is_read = ~np.isnan(parse(encoded.dictionary.take(unread)).values)
            kinds[unread[is_read]], unread = kind, unread[~is_read]
    return kinds[encoded.indices.to_numpy()]
