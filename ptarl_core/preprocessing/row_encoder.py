"""`Encoder` for a few JSON rows, in pure Python: the same inputs and the same warnings.

It gives up on a cell that `plain_cells` does not take. A property test holds the two ways equal.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from ptarl_core.preprocessing import news
from ptarl_core.preprocessing.encoder import (
    MISSING,
    OTHER,
    SECONDS_A_DAY,
    Encoded,
    Encoder,
    Part,
    firsts,
)
from ptarl_core.preprocessing.scaling import Knots
from ptarl_core.tables.plain_cells import float_reader, label_reader
from ptarl_core.tables.schema import Column

Cells = tuple[list[float], list[int]]
"""The rows' numbers and category codes, row after row."""

_Notes = dict[tuple[int, bool], list[tuple[int, str]]]
"""For a column's place, and whether the cells have a value: the rows that are news, with labels."""
_Reader = Callable[[Any, int, list[Any], _Notes], None]
"""Takes a cell and its row, and adds to the inputs and the notes."""

_EPOCH = datetime(1970, 1, 1)
_CALENDAR: dict[str, Callable[[datetime], int]] = {
    "year": lambda moment: moment.year,
    "month": lambda moment: moment.month,
    "day": lambda moment: moment.day,
    "weekday": datetime.weekday,
    "day_of_year": lambda moment: moment.toordinal() - datetime(moment.year, 1, 1).toordinal() + 1,
}


class RowEncoder:
    def __init__(self, encoder: Encoder, features: list[Column]) -> None:
        columns = {column.name: column for column in features}
        parts: dict[str, list[int]] = {}
        for index, feature in enumerate(encoder.numbers):
            parts.setdefault(feature.column, []).append(index)
        self._numbers = [
            (
                name,
                (_text_reader if columns[name].type == "text" else _number_reader)(
                    place, columns[name], encoder, indices
                ),
            )
            for place, (name, indices) in enumerate(parts.items())
        ]
        self._categories = [
            (feature.column, _category_reader(len(parts) + i, columns[feature.column], encoder, i))
            for i, feature in enumerate(encoder.categories)
        ]
        self._names = [name for name, _ in (*self._numbers, *self._categories)]
        self._outside = [
            news.outside(columns[name], encoder.knots[own[0]]) for name, own in parts.items()
        ]
        self._telling = {*range(len(parts)), *(len(parts) + i for i in firsts(encoder.categories))}
        # A blend has a column's numbers in several places, and they are read together.
        order = [index for indices in parts.values() for index in indices]
        self._order = None if order == sorted(order) else np.argsort(order)
        self._n_numbers = len(order)

    def read(self, rows: Sequence[Mapping[str, Any]]) -> tuple[Cells, list[str]] | None:
        """With the warnings of `Encoder.news`."""
        numbers: list[float] = []
        codes: list[int] = []
        notes: _Notes = {}
        try:
            for number, row in enumerate(rows):
                for name, read in self._numbers:
                    read(row[name], number, numbers, notes)
                for name, read in self._categories:
                    read(row[name], number, codes, notes)
        except (KeyError, ValueError, OverflowError):
            return None
        return (numbers, codes), self._warnings(notes) if notes else []

    def encoded(self, cells: Cells, n_rows: int) -> Encoded:
        numbers = np.array(cells[0], np.float32).reshape(n_rows, self._n_numbers)
        return Encoded(
            numbers if self._order is None else numbers[:, self._order],
            np.array(cells[1], np.int64).reshape(n_rows, len(self._categories)),
        )

    def _warnings(self, notes: _Notes) -> list[str]:
        warnings = []
        for (place, has_value), rows in sorted(notes.items()):
            if place not in self._telling:
                continue
            if not has_value:
                what = news.NEWLY_MISSING
            elif place < len(self._numbers):
                what = self._outside[place]
            else:
                what = news.unseen(dict.fromkeys(label for _, label in rows))
            warnings.append(news.warning(self._names[place], what, rows[0][0], len(rows)))
        return warnings


def _number_reader(place: int, column: Column, encoder: Encoder, indices: list[int]) -> _Reader:
    """`indices` are those of the encoder's numbers that come from the column."""
    as_float, first = float_reader(column), encoder.numbers[indices[0]]
    parts = [
        (encoder.numbers[i].part, _scaler(encoder.knots[i], encoder.is_scaled)) for i in indices
    ]
    of_missing = [
        scale(1.0) if part == "is_missing" else 0.0 if encoder.is_scaled else np.nan
        for part, scale in parts
    ]
    has_value = first.part == "value"
    lowest, highest = (
        encoder.knots[indices[0]].x[[0, -1]].tolist() if has_value else (-np.inf, np.inf)
    )
    is_missing_news = has_value and not first.has_missing
    only_scale = parts[0][1] if has_value and len(parts) == 1 else None
    is_dated = any(part in _CALENDAR for part, _ in parts)

    def read(cell: Any, row: int, numbers: list[float], notes: _Notes) -> None:
        if (x := as_float(cell)) is None:
            numbers += of_missing
            if is_missing_news:
                notes.setdefault((place, False), []).append((row, ""))
            return
        if not lowest <= x <= highest:
            notes.setdefault((place, True), []).append((row, ""))
        if only_scale:
            numbers.append(only_scale(x))
        else:
            day = _EPOCH + timedelta(x // SECONDS_A_DAY) if is_dated else _EPOCH
            numbers += [scale(_part(x, day, part)) for part, scale in parts]

    return read


def _text_reader(_: int, column: Column, encoder: Encoder, indices: list[int]) -> _Reader:
    as_label = label_reader(column)
    parts = [(encoder.numbers[i], _scaler(encoder.knots[i], encoder.is_scaled)) for i in indices]
    models = {feature.text: encoder.texts[feature.text] for feature, _scale in parts}

    def read(cell: Any, row: int, numbers: list[float], notes: _Notes) -> None:
        text = as_label(cell) or ""
        scores = {index: model.scores_of(text) for index, model in models.items()}
        numbers += [scale(scores[feature.text][feature.score]) for feature, scale in parts]

    return read


def _scaler(knots: Knots, is_scaled: bool) -> Callable[[float], float]:
    xs, ys = knots.x.tolist(), knots.y.tolist()
    low, high, is_kept = xs[0], xs[-1], not is_scaled and knots.is_range

    def scale(x: float) -> float:
        if x <= low or x >= high:
            return ys[0] if x <= low else ys[-1]
        if is_kept:
            return x
        i = bisect_right(xs, x) - 1
        return (ys[i + 1] - ys[i]) / (xs[i + 1] - xs[i]) * (x - xs[i]) + ys[i]

    return scale


def _part(seconds: float, day: datetime, part: Part) -> float:
    if part == "value":
        return seconds
    if part == "is_missing":
        return 0.0
    return seconds % SECONDS_A_DAY / 3600 if part == "hour" else _CALENDAR[part](day)


def _category_reader(place: int, column: Column, encoder: Encoder, index: int) -> _Reader:
    as_label, feature = label_reader(column), encoder.categories[index]

    def read(cell: Any, row: int, codes: list[int], notes: _Notes) -> None:
        label = as_label(cell)
        codes.append(code := MISSING if label is None else encoder.code(index, label))
        if (code == MISSING and not feature.has_missing) or (
            code == OTHER and not feature.has_rare
        ):
            notes.setdefault((place, label is not None), []).append((row, label or ""))

    return read
