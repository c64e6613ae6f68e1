"""A typed table in memory."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ptarl_core.base.mapped import empty_arrays
from ptarl_core.tables.schema import Column

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Categories:
    """Text cells, as positions in `labels`. A missing cell is -1."""

    codes: NDArray[np.int32]
    labels: list[str]

    @classmethod
    def of(cls, cells: Iterable[str | None]) -> "Categories":
        known: dict[str, int] = {}
        codes = [-1 if cell is None else known.setdefault(cell, len(known)) for cell in cells]
        return cls(np.array(codes, np.int32), list(known))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Indices | slice) -> "Categories":
        return Categories(self.codes[rows], self.labels)

    def compact(self) -> "Categories":
        """Without the labels that no row has."""
        used, codes = np.unique(np.append(self.codes, -1), return_inverse=True)
        return Categories(codes[:-1].astype(np.int32) - 1, [self.labels[k] for k in used[1:]])

    def counts(self) -> Indices:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.labels))


# Numbers, and times as seconds since 1970, are floats with NaN for a missing cell.
Values = Floats | Categories


def is_missing(values: Values) -> NDArray[np.bool_]:
    return values.codes < 0 if isinstance(values, Categories) else np.isnan(values)


def all_missing(column: Column, n_rows: int) -> Values:
    if column.is_quantity:
        return np.full(n_rows, np.nan)
    return Categories(np.full(n_rows, -1, np.int32), [])


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    """Every column of the source, in its order."""
    values: dict[str, Values]
    """The columns that were loaded."""
    n_rows: int
    warnings: list[str] = field(default_factory=list)
    part_starts: list[int] = field(default_factory=list)
    """Of a whole join: the rows at which a newer part starts."""

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def take(self, rows: Indices | slice) -> "Table":
        values = {name: column[rows] for name, column in self.values.items()}
        return Table(self.columns, values, self.count(rows), self.warnings)

    def compact(self) -> "Table":
        """After `take`, without the other rows' labels."""
        values = {
            k: v.compact() if isinstance(v, Categories) else v for k, v in self.values.items()
        }
        return Table(self.columns, values, self.n_rows, self.warnings)

    @property
    def n_bytes(self) -> int:
        """About what it holds in memory."""
        texts = (v.labels for v in self.values.values() if isinstance(v, Categories))
        return (8 * self.n_rows + 200) * len(self.values) + sum(
            sum(map(sys.getsizeof, labels)) for labels in texts
        )

    def count(self, rows: Indices | slice) -> int:
        return len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)


class TableBuilder:
    """Takes a table's values a batch at a time. A large table's are in a mapped file."""

    def __init__(self, columns: list[Column], n_rows: int) -> None:
        arrays = empty_arrays([((n_rows,), "f8" if c.is_quantity else "i4") for c in columns])
        self._arrays = {column.name: x for column, x in zip(columns, arrays, strict=True)}
        self._labels = {c.name: dict[str, int]() for c in columns if not c.is_quantity}

    def add(self, values: dict[str, Values], start: int) -> None:
        for name, part in values.items():
            cells = _recoded(part, self._labels[name]) if isinstance(part, Categories) else part
            self._arrays[name][start : start + len(cells)] = cells

    def values(self) -> dict[str, Values]:
        return {
            name: Categories(x, list(self._labels[name])) if name in self._labels else x
            for name, x in self._arrays.items()
        }


def _recoded(part: Categories, known: dict[str, int]) -> NDArray[np.int32]:
    """Its codes by `known`, which gains its new labels."""
    return np.array([*(known.setdefault(x, len(known)) for x in part.labels), -1], "i4")[part.codes]


def join_values(parts: list[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    if not (texts := [part for part in parts if isinstance(part, Categories)]):
        return np.concatenate([np.asarray(part) for part in parts])
    known: dict[str, int] = {}
    codes = [_recoded(part, known) for part in texts]
    return Categories(np.concatenate(codes), list(known))


def join_tables(tables: list[Table]) -> Table:
    """Batches with the same columns, one after another."""
    values = {name: join_values([t.values[name] for t in tables]) for name in tables[0].values}
    return Table(tables[0].columns, values, sum(t.n_rows for t in tables), tables[0].warnings)
