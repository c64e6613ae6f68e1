"""The numbers and categories that a column becomes."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Literal

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.tables.cells.labels import loosely, respellings
from ptarl_core.tables.cells.moments import offset_of
from ptarl_core.tables.cells.text import PLAIN_NUMBER
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Categories, Floats, Values

Part = Literal[
    "value", "is_missing", "year", "month", "day", "weekday", "day_of_year", "hour", "score",
    "trend",
]  # fmt: skip
"""`trend` is the value again, on a scale that goes on beyond the training range."""

MAX_CATEGORIES = 10_000
SEVERAL_ROWS = 5
"""What so many rows have in common is no one's own."""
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
    is_time: bool = False
    """Its column orders the rows, so later values are to be expected."""
    utc_offset: float = 0
    """In seconds. A time's hour and day are those of its column's own clock."""


class CategoryFeature(Record):
    column: str
    categories: list[str]
    has_missing: bool
    has_rare: bool
    n_common: int = 0
    """So many of the first categories have several rows each, and may be named to anyone."""
    is_entity: bool = False
    """Its categories are ids, which no member learns from."""
    respellings: list[str] | None = None
    """Rare ways in which training spelled its categories. Null if no such way is to be read."""


def n_plain(numbers: list[NumberFeature], categories: list[CategoryFeature]) -> tuple[int, int]:
    return sum(x.part != "trend" for x in numbers), sum(not x.is_entity for x in categories)


def as_categories(values: Values) -> Categories:
    """Ids may have been read as whole numbers."""
    if isinstance(values, Categories):
        return values
    ids = np.unique(values[~np.isnan(values)])
    codes = np.where(np.isnan(values), -1, np.searchsorted(ids, values))
    return Categories(codes.astype(np.int32), [f"{x:.0f}" for x in ids])


def n_parts(column: Column) -> int:
    """About how many numbers a numeric or datetime column becomes."""
    return len(_PARTS[column.resolution])


def meaning(label: str) -> object:
    """What a label stands for, so that 3, 3.0 and 003, or true and TRUE, are one category."""
    if PLAIN_NUMBER.fullmatch(label):
        return Decimal(label)
    return {"true": Decimal(1), "false": Decimal(0)}.get(label.lower(), label)


def code_lookup(feature: CategoryFeature) -> Callable[[str], int]:
    """By a label's spelling, else its meaning, else as a respelling. The commonest comes first."""
    exact = {label: code for code, label in enumerate(feature.categories, FIRST_CATEGORY)}
    rising = list(reversed(exact.items()))
    meant = {meaning(label): code for label, code in rising}
    loose = {loosely(label): code for label, code in rising if feature.respellings is not None}
    return lambda x: exact.get(x) or meant.get(meaning(x)) or loose.get(loosely(x), OTHER)


def fit_categories(name: str, values: Categories) -> CategoryFeature:
    counts = {x: n for x, n in zip(values.labels, values.counts().tolist(), strict=True) if n}
    respelled = respellings(counts)
    seen = sorted(counts.keys() - respelled.keys(), key=lambda label: (-counts[label], label))
    # Among many categories, those with one row can only be memorised; pooled, they teach "other".
    fewest = 2 if len(seen) > 100 else 1
    kept = [label for label in seen[:MAX_CATEGORIES] if counts[label] >= fewest]
    return CategoryFeature(
        column=name,
        categories=kept,
        has_missing=bool((values.codes < 0).any()),
        has_rare=len(kept) < len(seen),
        n_common=sum(counts[label] >= SEVERAL_ROWS for label in kept),
        respellings=list(respelled)[:MAX_CATEGORIES],
    )


def varying_parts(values: Floats, column: Column) -> Iterator[tuple[Part, Floats]]:
    parts: tuple[Part, ...] = (*_PARTS[column.resolution], "is_missing")
    for part in parts:
        derived = part_of(values, part, offset_of(column.zone))
        known = derived[~np.isnan(derived)]
        if len(known) and known.min() < known.max():
            yield part, known


def part_of(values: Floats, part: Part, utc_offset: float = 0) -> Floats:
    if part in ("value", "trend"):
        return values
    missing, values = np.isnan(values), values + utc_offset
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
