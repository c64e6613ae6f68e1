from dataclasses import dataclass, replace

import numpy as np

from ptarl_core.tables.table import Floats, Indices


@dataclass(frozen=True)
class Predictions:
    values: np.ndarray
    """Numbers, or positions in the model's classes."""
    probabilities: Floats | None
    coordinates: Floats | None
    spread: Floats | None = None
    """A factor on each row's usual error."""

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
        """The prototype on which each row has its largest coordinate."""
        assert self.coordinates is not None
        return self.coordinates.argmax(axis=1)
