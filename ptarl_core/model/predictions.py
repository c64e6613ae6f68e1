from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ptarl_core.model.segments import Segments
from ptarl_core.tables.table import Floats, Indices


class Deferred:
    """An array that is worked out once it is read, since most callers never do."""

    def __init__(self, compute: Callable[[], np.ndarray]) -> None:
        self._value: Callable[[], np.ndarray] | np.ndarray = compute

    def __getitem__(self, rows: Indices | slice) -> "Deferred":
        return Deferred(lambda: np.asarray(self)[rows])

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        value = self._value
        self._value = value = value() if callable(value) else value
        return value


@dataclass(frozen=True)
class Predictions:
    values: np.ndarray
    """Numbers, or positions in the model's classes."""
    probabilities: Floats | None
    coordinates: Floats | None
    spread: Floats | None = None
    """A factor on each row's usual error."""
    segments: Deferred | Indices | None = None
    """(n_rows, 2): each row's segment, and 1 if only its name in full is true of the row."""

    def __getitem__(self, rows: Indices | slice) -> "Predictions":
        return replace(self, **{name: x[rows] for name, x in vars(self).items() if x is not None})

    @classmethod
    def joined(cls, parts: list["Predictions"]) -> "Predictions":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        values, *more = (None if x[0] is None else np.concatenate(x) for x in columns)
        assert values is not None
        return cls(values, *more)

    @property
    def answers(self) -> Floats:
        """(n_rows, n_outputs): the probabilities, or the number."""
        return self.values[:, None] if self.probabilities is None else self.probabilities

    def leads(self) -> Indices:
        """Each row's segment, which need not have its largest coordinate."""
        assert self.segments is not None
        return np.asarray(self.segments)[:, 0]

    def names(self, segments: Segments) -> list[str]:
        assert self.segments is not None
        return segments.names_of(*np.asarray(self.segments).T)

    def leanings(self) -> Indices:
        """The prototype with each row's largest coordinate, or -1 where that is its segment."""
        assert self.coordinates is not None
        largest = self.coordinates.argmax(axis=1)
        return np.where(largest == self.leads(), -1, largest)
