"""What a model keeps of the rows behind its scores: their numbers and answers, and no cell."""

from dataclasses import dataclass

import numpy as np

from ptarl_core.base.tensor_file import Arrays, prefixed, under
from ptarl_core.model.intervals import REPORTED_LEVEL, highest_level
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.tables.table import Floats, Indices


@dataclass(frozen=True)
class HeldOutPart:
    """Rows of the training table, each answered by a fold that did not learn it."""

    rows: Indices
    answers: Floats
    """(n_rows, n_outputs): the probabilities, or the number."""
    leads: Indices | None = None
    """Each row's segment."""
    is_covered: np.ndarray | None = None
    """Whether its true value lay inside its interval."""

    @classmethod
    def of(
        cls, predictor: Predictor, rows: Indices, found: Predictions, y: np.ndarray
    ) -> "HeldOutPart":
        return cls(
            rows.astype(np.int32),
            found.answers,
            None if found.coordinates is None else found.leads().astype(np.int16),
            covered(predictor, found, y),
        )

    def __getitem__(self, places: Indices) -> "HeldOutPart":
        return HeldOutPart(**{k: x[places] for k, x in vars(self).items() if x is not None})

    def predictions(self, predictor: Predictor) -> Predictions:
        answers = self.answers
        if not predictor.spec.target.classes:
            return Predictions(answers[:, 0], None, None)
        return Predictions(predictor.decide(answers, predictor.spec.threshold), answers, None)


@dataclass(frozen=True)
class HeldOut:
    folds: Indices
    """For each row of the table, the fold that held it out, or -1."""
    parts: dict[str, HeldOutPart]
    """`validation`; `test` if there is one; `known`, the rows behind `test_known`; and `train`,
    if folds answered the other rows too."""
    keys: np.ndarray | None = None
    """For each row of the table, its `row_keys` if the served model learned it."""
    changed_at: int = 0
    """The row before which the table's rows are unlike the next ones."""

    def tensors(self) -> Arrays:
        tensors = {"folds": self.folds.astype(np.int8), "changed_at": np.array([self.changed_at])}
        tensors |= {} if self.keys is None else {"keys": self.keys}
        for name, part in self.parts.items():
            tensors |= prefixed(name, {k: x for k, x in vars(part).items() if x is not None})
        return prefixed("held_out", tensors)

    @classmethod
    def load(cls, tensors: Arrays) -> "HeldOut | None":
        if not (tensors := under("held_out", tensors)):
            return None
        names = [name.partition("/")[0] for name in tensors if name.endswith("/rows")]
        parts = {name: HeldOutPart(**under(name, tensors)) for name in names}
        (changed_at,) = tensors.get("changed_at", [0])
        return cls(tensors["folds"], parts, tensors.get("keys"), int(changed_at))


def covered(predictor: Predictor, found: Predictions, y: np.ndarray) -> np.ndarray | None:
    intervals = predictor.spec.intervals
    if not intervals or highest_level(intervals) < REPORTED_LEVEL:
        return None
    low, high = predictor.intervals(found, REPORTED_LEVEL).T
    return (low <= y) & (y <= high)
