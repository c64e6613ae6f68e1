"""Typed columns -> the arrays that a model takes. Fitted on training rows only."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ptarl_core.base.record import Record
from ptarl_core.preprocessing import news
from ptarl_core.preprocessing.scaling import Knots, Scaling, fit_knots, range_knots
from ptarl_core.preprocessing.text import ScoredTexts, TextModel
from ptarl_core.tables.cells.text import PLAIN_NUMBER
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Categories, Floats, Indices, Table

Part = Literal[
    "value", "is_missing", "year", "month", "day", "weekday", "day_of_year", "hour", "score"
]

MAX_CATEGORIES = 10_000
# Categories that were too rare to keep, or never seen, share the first code.
OTHER, MISSING, FIRST_CATEGORY = 0, 1, 2
SECONDS_A_DAY = 86_400
_PARTS: dict[str | None, tuple[Part, ...]] = {
    None: ("value",),
    "time": ("value",),
    "date": ("value", "year", "month", "day", "weekday", "day_of_year"),
    "datetime": ("value", "year", "month", "day", "weekday", "day_of_year", "hour"),
}


class NumberFeature(Record):
    column: str
    part: Part
    has_missing: bool
    text: int = 0
    """For a text's score: which of the encoder's text models gives it."""
    score: int = 0
    """Which of that one's scores it is."""
    subject: str | None = None
    """The class that this score speaks for."""


class CategoryFeature(Record):
    column: str
    categories: list[str]
    has_missing: bool
    has_rare: bool


@dataclass(frozen=True)
class Encoded:
    numbers: NDArray[np.float32]
    """(n_rows, n_numbers). Finite if they are scaled; else NaN for a missing cell."""
    categories: Indices
    """(n_rows, n_categories)"""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Indices | slice) -> "Encoded":
        return Encoded(self.numbers[rows], self.categories[rows])

    def joined(self) -> NDArray[np.float32]:
        return np.hstack([self.numbers, self.categories], dtype=np.float32, casting="unsafe")


class Encoder:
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
        self._codes = [_code_lookup(feature.categories) for feature in categories]

    @classmethod
    def fit(
        cls, table: Table, names: list[str], rows: Indices, scaling: Scaling | None
    ) -> "Encoder":
        numbers, knots, categories, texts = [], [], [], list[TextModel]()

        def add(known: Floats, **fields: Any) -> None:
            numbers.append(NumberFeature(**fields))
            how = "standard" if fields["part"] == "is_missing" else scaling
            knots.append(fit_knots(known, how) if scaling and how else range_knots(known))

        for name in names:
            values = table.values[name][rows]
            if isinstance(values, ScoredTexts):
                common = {"column": name, "has_missing": True, "text": len(texts)}
                texts.append(values.model)
                for i, subject in enumerate(values.subjects):
                    add(values.scores[:, i], **common, part="score", score=i, subject=subject)
            elif isinstance(values, Categories):
                categories.append(_fit_categories(name, values))
            else:
                has_missing = bool(np.isnan(values).any())
                parts = list(_varying_parts(values, table.column(name).resolution))
                if scaling is None and has_missing and len(parts) > 1:
                    parts.pop()  # a tree sees for itself what is missing
                for part, known in parts:
                    add(known, column=name, part=part, has_missing=has_missing)
        return cls(numbers, knots, categories, is_scaled=scaling is not None, texts=texts)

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
            values = table.values[category.column][rows]
            assert isinstance(values, Categories)
            categories[:, i] = self._codes_of(i, values)
        return Encoded(numbers, categories)

    def unscaled(self, table: Table, rows: Indices | slice) -> Iterator[Floats]:
        """Each of `numbers`, in the user's units."""
        scores: dict[int, Floats] = {}
        for feature in self.numbers:
            values = table.values[feature.column][rows]
            if not isinstance(values, Categories):
                yield part_of(values, feature.part)
                continue
            if feature.text not in scores:
                scores[feature.text] = self.texts[feature.text].scores(values)
            yield scores[feature.text][:, feature.score]

    def blank(self) -> Encoded:
        """One row, of no meaning."""
        numbers = np.zeros((1, len(self.numbers)), np.float32)
        return Encoded(numbers, np.zeros((1, len(self.categories)), np.int64))

    def codes_in(self, name: str, values: Categories) -> Indices:
        return self._codes_of(self._place(name), values)

    def count_codes(self, name: str, values: Categories) -> Indices:
        n_codes = self.cardinalities[self._place(name)]
        return np.bincount(self.codes_in(name, values), minlength=n_codes)

    def _place(self, name: str) -> int:
        return next(i for i, feature in enumerate(self.categories) if feature.column == name)

    def news(self, table: Table, n_before: int = 0) -> Iterator[str]:
        """Warnings for what these rows hold and the training rows did not."""

        def warn(column: str, affected: NDArray[np.bool_], what: str) -> Iterator[str]:
            if affected.any():
                rows = np.flatnonzero(affected)
                yield news.warning(column, what, n_before + rows[0], len(rows))

        for i in firsts(self.numbers):
            feature, knots, values = (
                self.numbers[i],
                self.knots[i],
                table.values[self.numbers[i].column],
            )
            if feature.part != "value" or isinstance(values, Categories):
                continue
            if not feature.has_missing:
                yield from warn(feature.column, np.isnan(values), news.NEWLY_MISSING)
            if (is_outside := (values < knots.x[0]) | (values > knots.x[-1])).any():
                what = news.outside(table.column(feature.column), knots)
                yield from warn(feature.column, is_outside, what)
        for i in firsts(self.categories):
            category = self.categories[i]
            values = table.values[category.column]
            assert isinstance(values, Categories)
            if not category.has_missing:
                yield from warn(category.column, values.codes < 0, news.NEWLY_MISSING)
            unseen = [k for k, label in enumerate(values.labels) if self.code(i, label) == OTHER]
            if unseen and not category.has_rare:
                what = news.unseen(values.labels[k] for k in unseen)
                yield from warn(category.column, np.isin(values.codes, unseen), what)

    def _codes_of(self, feature: int, values: Categories) -> Indices:
        codes = [self.code(feature, label) for label in values.labels]
        return np.array([*codes, MISSING])[values.codes]

    def code(self, feature: int, label: str) -> int:
        codes = self._codes[feature]
        return codes.get(label) or codes.get(meaning(label), OTHER)


def firsts(features: Sequence[NumberFeature | CategoryFeature]) -> list[int]:
    """Of each column's features, the place of the one that speaks for it."""
    places: dict[str, int] = {}
    for place, feature in enumerate(features):
        places.setdefault(feature.column, place)
    return list(places.values())


def n_parts(column: Column) -> int:
    """About how many numbers a numeric or datetime column becomes."""
    return len(_PARTS[column.resolution])


def meaning(label: str) -> object:
    """What a label stands for, so that 3, 3.0 and 003, or true and TRUE, are one category."""
    if PLAIN_NUMBER.fullmatch(label):
        return Decimal(label)
    return {"true": Decimal(1), "false": Decimal(0)}.get(label.lower(), label)


def _code_lookup(categories: list[str]) -> dict[object, int]:
    exact = {label: code for code, label in enumerate(categories, FIRST_CATEGORY)}
    by_meaning = {meaning(label): code for label, code in reversed(exact.items())}
    return by_meaning | exact


def _fit_categories(name: str, values: Categories) -> CategoryFeature:
    counts = values.counts()
    seen = sorted(np.flatnonzero(counts), key=lambda code: (-counts[code], values.labels[code]))
    # Among many categories, those with one row can only be memorised; pooled, they teach "other".
    fewest = 2 if len(seen) > 100 else 1
    kept = [values.labels[code] for code in seen[:MAX_CATEGORIES] if counts[code] >= fewest]
    return CategoryFeature(
        column=name,
        categories=kept,
        has_missing=bool((values.codes < 0).any()),
        has_rare=len(kept) < len(seen),
    )


def _varying_parts(values: Floats, resolution: str | None) -> Iterator[tuple[Part, Floats]]:
    parts: tuple[Part, ...] = (*_PARTS[resolution], "is_missing")
    for part in parts:
        derived = part_of(values, part)
        known = derived[~np.isnan(derived)]
        if len(known) and known.min() < known.max():
            yield part, known


def part_of(values: Floats, part: Part) -> Floats:
    if part == "value":
        return values
    missing = np.isnan(values)
    if part == "is_missing":
        return missing.astype(np.float64)
    if part == "hour":
        return values % SECONDS_A_DAY / 3600
    days = (np.where(missing, 0, values) // SECONDS_A_DAY).astype(np.int64).astype("datetime64[D]")
    if part == "year":
        whole = days.astype("datetime64[Y]").astype(np.int64) + 1970
    elif part == "month":
        whole = days.astype("datetime64[M]").astype(np.int64) % 12 + 1
    elif part == "weekday":
        whole = (days.astype(np.int64) + 3) % 7  # 1970 began on a Thursday; Monday is 0
    else:
        start = days.astype("datetime64[M]" if part == "day" else "datetime64[Y]")
        whole = (days - start).astype(np.int64) + 1
    return np.where(missing, np.nan, whole)
