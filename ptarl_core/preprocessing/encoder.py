"""Typed columns -> the arrays that a model takes. Fitted on training rows only."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptarl_core.base.mapped import empty_arrays
from ptarl_core.preprocessing import unseen
from ptarl_core.preprocessing.features import (
    FIRST_CATEGORY,
    MISSING,
    OTHER,
    SECONDS_A_DAY,
    CategoryFeature,
    NumberFeature,
    as_categories,
    code_lookup,
    fit_categories,
    n_plain,
    part_of,
    varying_parts,
)
from ptarl_core.preprocessing.one_value import of_one_value, scaler
from ptarl_core.preprocessing.scaling import Knots, Scaling, extended_knots, fit_knots, range_knots
from ptarl_core.preprocessing.text import ScoredTexts, TextModel
from ptarl_core.tables.cells.moments import offset_of
from ptarl_core.tables.files.names import match_names
from ptarl_core.tables.plain_cells import Value, plain_reader
from ptarl_core.tables.polling import poll
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Categories, Floats, Indices, Table

_CELLS_AT_ONCE = 2_000_000
_MAX_ENTITIES = 65_000  # a monitor stores a code in 16 bits


@dataclass(frozen=True)
class Encoded:
    numbers: NDArray[np.float32]
    """(n_rows, n_numbers). Finite if they are scaled; else NaN for a missing cell."""
    categories: Indices
    """(n_rows, n_categories)"""
    unscaled: Callable[[int], Floats] | None = None
    """Gives one of the numbers in the user's units. Scaled, it may not tell a cut's two sides."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Indices | slice) -> "Encoded":
        whole = self.unscaled
        return Encoded(
            self.numbers[rows], self.categories[rows], whole and (lambda i: whole(i)[rows])
        )

    def first(self, n_numbers: int, n_categories: int) -> "Encoded":
        return Encoded(
            self.numbers[:, :n_numbers], self.categories[:, :n_categories], self.unscaled
        )

    def joined(self) -> NDArray[np.float32]:
        return np.hstack([self.numbers, self.categories], dtype=np.float32, casting="unsafe")


class PlainRows(NamedTuple):
    """A few JSON rows, understood and encoded."""

    values: list[dict[str, Value]]
    numbers: list[float]
    codes: list[int]
    """Like `numbers`, row after row."""
    warnings: list[str]


class Encoder:
    _readers: Sequence[tuple[str, Callable[[Any], Value]]] = ()
    _absent: Mapping[str, None] = {}

    def __init__(
        self,
        numbers: list[NumberFeature],
        knots: list[Knots],
        categories: list[CategoryFeature],
        *,
        is_scaled: bool,
        texts: list[TextModel] | None = None,
    ) -> None:
        self.is_scaled = is_scaled
        """Trees take NaN for a missing number, and most others in the user's units."""
        self.texts = texts or []
        self.numbers, self.knots, self.categories = numbers, knots, categories
        self._outside_texts: dict[str, str] = {}
        self._codes = [code_lookup(feature) for feature in categories]

    @classmethod
    def fit(
        cls,
        table: Table,
        names: list[str],
        rows: Indices,
        scaling: Scaling | None,
        *,
        extends: bool = False,
    ) -> "Encoder":
        """With `extends`, numbers go on beyond the training range, for a linear model."""
        numbers, knots, categories, texts = [], [], [], list[TextModel]()

        def add(known: Floats, **fields: Any) -> None:
            numbers.append(NumberFeature(**fields))
            how = "standard" if fields["part"] == "is_missing" else scaling
            if extends and fields["part"] == "value":
                knots.append(extended_knots(known))
            else:
                knots.append(fit_knots(known, how) if scaling and how else range_knots(known))

        for name in names:
            values = table.values[name][rows]
            if isinstance(values, ScoredTexts):
                common = {"column": name, "has_missing": True, "text": len(texts)}
                texts.append(values.model)
                for i, subject in enumerate(values.subjects):
                    add(values.scores[:, i], **common, part="score", score=i, subject=subject)
            elif isinstance(values, Categories):
                categories.append(fit_categories(name, values))
            else:
                has_missing = bool(np.isnan(values).any())
                parts = list(varying_parts(values, column := table.column(name)))
                if scaling is None and has_missing and len(parts) > 1:
                    parts.pop()  # a tree sees for itself what is missing
                if extends:  # parts that rise with the date would take some of its slope
                    is_short = (
                        np.fmax.reduce(values) - np.fmin.reduce(values) < 3 * 365 * SECONDS_A_DAY
                    )
                    left_out = ("year", "day_of_year", "month" if is_short else "")
                    parts = [x for x in parts if x[0] not in left_out]
                for part, known in parts:
                    offset = offset_of(column.zone)
                    add(known, column=name, part=part, has_missing=has_missing, utc_offset=offset)
        return cls(numbers, knots, categories, is_scaled=scaling is not None, texts=texts)

    def with_extras(
        self, table: Table, rows: Indices, trends: list[str], time: str | None, entity: str | None
    ) -> "Encoder":
        """With inputs after its own, which only a trend or an entity's effect reads."""
        numbers = [x.model_copy(update={"is_time": x.column == time}) for x in self.numbers]
        knots, categories = [*self.knots], [*self.categories]
        for feature in list(numbers):
            if feature.part == "value" and (feature.is_time or feature.column in trends):
                values = np.asarray(table.values[feature.column][rows])
                numbers.append(feature.model_copy(update={"part": "trend"}))
                knots.append(extended_knots(values[~np.isnan(values)]))
        if entity is not None:
            ids = as_categories(table.values[entity][rows])
            counts = ids.counts()
            n_kept = min(np.count_nonzero(counts), _MAX_ENTITIES)
            labels = [ids.labels[code] for code in np.argsort(-counts, kind="stable")[:n_kept]]
            usual = {"has_missing": True, "has_rare": True}
            categories.append(
                CategoryFeature(column=entity, categories=labels, is_entity=True, **usual)
            )
        return Encoder(numbers, knots, categories, is_scaled=self.is_scaled, texts=self.texts)

    @cached_property
    def plain(self) -> "Encoder":
        """Without those extras."""
        n, c = n_plain(self.numbers, self.categories)
        if (n, c) == (len(self.numbers), len(self.categories)):
            return self
        parts = self.numbers[:n], self.knots[:n], self.categories[:c]
        return Encoder(*parts, is_scaled=self.is_scaled, texts=self.texts)

    def plain_of(self, rows: Encoded) -> Encoded:
        return rows.first(len(self.plain.numbers), len(self.plain.categories))

    @property
    def cardinalities(self) -> list[int]:
        return [FIRST_CATEGORY + len(feature.categories) for feature in self.categories]

    def encode(self, table: Table, rows: Indices | slice = slice(None)) -> Encoded:
        n_rows = table.count(rows)
        numbers = np.empty((n_rows, len(self.numbers)), np.float32)
        for i, (x, knots) in enumerate(zip(self.unscaled(table, rows), self.knots, strict=True)):
            is_kept = not self.is_scaled and knots.is_range
            numbers[:, i] = x.clip(*knots.x) if is_kept else np.interp(x, *knots)
        if self.is_scaled:
            numbers[np.isnan(numbers)] = 0.0  # the middle of every scaling
        categories = np.empty((n_rows, len(self.categories)), np.int64)
        for i, category in enumerate(self.categories):
            categories[:, i] = self._codes_of(i, as_categories(table.values[category.column][rows]))
        return Encoded(numbers, categories, cache(lambda i: next(self.unscaled(table, rows, i))))

    def encode_whole(self, table: Table) -> Encoded:
        """A chunk at a time. A large table's rows go to a mapped file."""
        n_rows, widths = table.n_rows, (len(self.numbers), len(self.categories))
        numbers, categories = empty_arrays(
            [((n_rows, widths[0]), "f4"), ((n_rows, widths[1]), "i8")]
        )
        # A chunk looks up every label of the table, so it must not be shorter than their list.
        texts = (x for x in table.values.values() if isinstance(x, Categories))
        size = max(_CELLS_AT_ONCE // (1 + sum(widths)), 1, *(len(x.labels) for x in texts))
        for rows in (slice(start, start + size) for start in range(0, n_rows, size)):
            poll()
            chunk = self.encode(table, rows)
            numbers[rows], categories[rows] = chunk.numbers, chunk.categories
        unscaled = cache(lambda i: next(self.unscaled(table, slice(None), i)))
        return Encoded(numbers, categories, unscaled)

    def read(self, rows: Sequence[Mapping[str, Any]], features: list[Column]) -> PlainRows | None:
        """`encode` and `warnings` for a few JSON rows, in pure Python, which is then far quicker.

        None if a cell is absent or not plain: such rows must be read as a table. `features` are
        the columns that the encoder uses, and the same at every call.
        """
        if not self._readers:
            self._absent = {column.name: None for column in features if column.optional}
            self._readers = [(column.name, plain_reader(column)) for column in features]
        if self._absent:
            for row in rows:  # only a table's reader follows a name in another spelling
                if not row.keys() >= match_names(self._absent, row).keys():
                    return None
            rows = [{**self._absent, **row} for row in rows]
        try:
            values = [{name: read(row[name]) for name, read in self._readers} for row in rows]
            numbers = [number(row[name]) for row in values for name, number in self._of_one_value]
        except (KeyError, ValueError, OverflowError):
            return None
        codes: list[int] = []
        odd: dict[tuple[int, str, bool], dict[int, Any]] = {}
        for number, row in enumerate(values):
            for place, name, low, high, has_missing in self._ranges:
                x: Any = row[name]
                if not (has_missing if x is None else low <= x <= high):
                    odd.setdefault((place, name, x is not None), {})[number] = x
            for i, feature in enumerate(self.categories):
                label: Any = row[name := feature.column]
                codes.append(code := MISSING if label is None else self.code(i, label))
                if code >= FIRST_CATEGORY or i != self._place(name):
                    continue
                if not (feature.has_missing if code == MISSING else feature.has_rare):
                    key = len(self._ranges) + i, name, label is not None
                    odd.setdefault(key, {})[number] = label
        return PlainRows(values, numbers, codes, self._worded(odd, features) if odd else [])

    def _worded(
        self, odd: dict[tuple[int, str, bool], dict[int, Any]], features: list[Column]
    ) -> list[str]:
        """`odd` has the cells by their column's place and name, whether filled, and their row."""
        warnings: list[str] = []
        for (place, name, has_value), cells in sorted(odd.items()):  # as `warnings` orders them
            if not has_value:
                what = unseen.MISSING
            elif place < len(self._ranges):
                what = self._outside(next(column for column in features if column.name == name))
            else:
                what = unseen.categories(dict.fromkeys(cells.values()))
            warnings += unseen.warning(name, what, list(cells), 0)
        return warnings

    def stack(self, parts: Sequence[PlainRows]) -> Encoded:
        n_rows, numbers, codes = 0, [], []
        for part in parts:
            n_rows += len(part.values)
            numbers += part.numbers
            codes += part.codes
        return Encoded(
            np.array(numbers, np.float32).reshape(n_rows, len(self.numbers)),
            np.array(codes, np.int64).reshape(n_rows, len(self.categories)),
            partial(self._unscaled_values, parts, {}),
        )

    def _unscaled_values(
        self, parts: Sequence[PlainRows], known: dict[int, Floats], i: int
    ) -> Floats:
        if i not in known:
            feature, scorers = self.numbers[i], [text.scores_of for text in self.texts]
            number = of_one_value(feature, lambda x: np.nan if x is None else x, scorers)
            known[i] = np.array([number(row[feature.column]) for x in parts for row in x.values])
        return known[i]

    @cached_property
    def _of_one_value(self) -> list[tuple[str, Callable[[Any], float]]]:
        """For each of `numbers`: its column, and how a value of that becomes it."""
        scorers = [lru_cache(maxsize=1)(text.scores_of) for text in self.texts]
        return [
            (feature.column, of_one_value(feature, scaler(knots, self.is_scaled), scorers))
            for feature, knots in zip(self.numbers, self.knots, strict=True)
        ]

    @cached_property
    def _ranges(self) -> list[tuple[int, str, float, float, bool]]:
        """Each number's or date's place and column, its usual range, and if it was ever missing."""
        ranges: list[tuple[int, str, float, float, bool]] = []
        for feature, knots in ((self.numbers[i], self.knots[i]) for i in _firsts(self.numbers)):
            low, high = knots.training_range
            if feature.part == "value":
                latest = high + feature.is_time * (high - low)
                ranges.append((len(ranges), feature.column, low, latest, feature.has_missing))
        return ranges

    def unscaled(self, table: Table, rows: Indices | slice, start: int = 0) -> Iterator[Floats]:
        """Each of `numbers`, in the user's units."""
        scores: dict[int, Floats] = {}
        for feature in self.numbers[start:]:
            values = table.values[feature.column][rows]
            if not isinstance(values, Categories):
                yield part_of(values, feature.part, feature.utc_offset)
                continue
            if feature.text not in scores:
                scores[feature.text] = self.texts[feature.text].scores(values)
            yield scores[feature.text][:, feature.score]

    def blank(self) -> Encoded:
        """One row, of no meaning."""
        numbers = np.zeros((1, len(self.numbers)), np.float32)
        return Encoded(
            numbers, np.zeros((1, len(self.categories)), np.int64), lambda _: np.zeros(1)
        )

    def codes_in(self, name: str, values: Categories) -> Indices:
        return self._codes_of(self._place(name), values)

    def count_codes(self, name: str, values: Categories) -> Indices:
        n_codes = self.cardinalities[self._place(name)]
        return np.bincount(self.codes_in(name, values), minlength=n_codes)

    def _place(self, name: str) -> int:
        return next(i for i, feature in enumerate(self.categories) if feature.column == name)

    def warnings(self, table: Table, n_before: int = 0) -> list[str]:
        """About what the table's loaded columns hold and the training rows did not."""
        found: list[str] = []
        for _, name, low, high, has_missing in self._ranges:
            if (x := table.values.get(name)) is None or isinstance(x, Categories):
                continue
            if not has_missing:
                found += unseen.warning(name, unseen.MISSING, np.flatnonzero(np.isnan(x)), n_before)
            if len(rows := np.flatnonzero((x < low) | (x > high))):
                found += unseen.warning(name, self._outside(table.column(name)), rows, n_before)
        for i in _firsts(self.categories):
            feature, name = self.categories[i], self.categories[i].column
            if not isinstance(values := table.values.get(name), Categories):
                continue
            if not feature.has_missing:
                found += unseen.warning(
                    name, unseen.MISSING, np.flatnonzero(values.codes < 0), n_before
                )
            new = [label for label in values.labels if self.code(i, label) == OTHER]
            if new and not feature.has_rare:
                rows = np.flatnonzero(self._codes_of(i, values) == OTHER)
                found += unseen.warning(name, unseen.categories(new), rows, n_before)
        return found

    def _outside(self, column: Column) -> str:
        if column.name not in self._outside_texts:
            scales = [self.knots[i] for i, x in enumerate(self.numbers) if x.column == column.name]
            ends, is_followed = scales[0].training_range, any(x.is_extended for x in scales)
            text = unseen.outside(column, *ends, is_followed=is_followed)
            self._outside_texts[column.name] = text
        return self._outside_texts[column.name]

    def _codes_of(self, feature: int, values: Categories) -> Indices:
        codes = [self.code(feature, label) for label in values.labels]
        return np.array([*codes, MISSING])[values.codes]

    def code(self, feature: int, label: str) -> int:
        return self._codes[feature](label)


def _firsts(features: Sequence[NumberFeature | CategoryFeature]) -> list[int]:
    """Of each column's features, the place of the one that speaks for it."""
    places: dict[str, int] = {}
    for place, feature in enumerate(features):
        places.setdefault(feature.column, place)
    return list(places.values())
