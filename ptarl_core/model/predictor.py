"""A trained model of any algorithm, on the CPU: typed rows in, predictions and coordinates out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.errors import NotSupportedError
from ptarl_core.model.calibration import interval_radius
from ptarl_core.model.manifest import Spec
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.model.scorers.network import NetworkScorer
from ptarl_core.preprocessing.encoder import Encoded, Encoder
from ptarl_core.tables.table import Floats, Indices, Table


class Prototype(Record):
    index: int
    name: str
    """Made from its rule, in the table's own words and units."""
    vector: list[float]
    output: list[float]
    """One number in the target's units, or one logit for each of the model's `classes`."""
    share: float
    """Its mean coordinate over the training rows."""


@dataclass(frozen=True)
class Predictions:
    values: np.ndarray
    """Numbers, or positions in the model's classes."""
    probabilities: Floats | None
    coordinates: Floats | None

    def __getitem__(self, rows: Indices | slice) -> "Predictions":
        return Predictions(
            self.values[rows],
            None if self.probabilities is None else self.probabilities[rows],
            None if self.coordinates is None else self.coordinates[rows],
        )

    def leads(self) -> Indices:
        """The prototype on which each row has its largest coordinate."""
        assert self.coordinates is not None
        return self.coordinates.argmax(axis=1)


class Predictor:
    def __init__(self, spec: Spec, encoder: Encoder, scorer: Scorer) -> None:
        self.spec, self.encoder, self.scorer = spec, encoder, scorer
        used = {feature.column for feature in spec.numbers}
        used |= {feature.column for feature in spec.categories}
        self.features = [column for column in spec.columns if column.name in used]
        outputs = scorer.prototype_outputs
        self.prototype_outputs = None if outputs is None else self._in_units(outputs)
        if self.prototype_outputs is not None and spec.segments is not None and spec.target_bounds:
            self.prototype_outputs = self.prototype_outputs.clip(*spec.target_bounds)  # rounding
        numbered = [] if outputs is None else [f"prototype {k}" for k in range(len(outputs))]
        self.prototype_names = spec.prototype_names or numbered

    def amended(self, **changes: Any) -> "Predictor":
        """The same with other fields in its spec."""
        return Predictor(self.spec.model_copy(update=changes), self.encoder, self.scorer)

    def predict(self, table: Table, rows: Indices | slice = slice(None)) -> Predictions:
        return self.predict_encoded(self.encoder.encode(table, rows))

    def predict_encoded(self, encoded: Encoded) -> Predictions:
        return self.interpret(self.scorer.score(encoded))

    def interpret(self, scores: Floats) -> Predictions:
        if self.prototype_outputs is None:
            coordinates, outputs = None, self._in_units(scores)
            if self.spec.target_bounds:
                outputs = outputs.clip(*self.spec.target_bounds)
        else:
            # The promise, taken literally: the answer comes from the very numbers that we return.
            coordinates = scores / scores.sum(axis=1, keepdims=True)
            # Unlike BLAS, einsum adds a row up in one order whatever rows come with it.
            outputs = np.einsum("nk,kc->nc", coordinates, self.prototype_outputs)
        if not self.spec.target.classes:
            return Predictions(outputs[:, 0], None, coordinates)
        probabilities = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return Predictions(self.decide(probabilities), probabilities, coordinates)

    def decide(self, probabilities: Floats) -> Indices:
        if self.spec.threshold is None:
            return probabilities.argmax(axis=1)
        return (probabilities[:, 1] >= self.spec.threshold).astype(np.int64)

    def intervals(self, predictions: Predictions, level: float) -> Floats:
        """(n_rows, 2): bounds that hold the true value for a share `level` of new rows."""
        if self.spec.intervals is None:
            raise NotSupportedError("Intervals are for regression. Use `probabilities` instead.")
        radius = interval_radius(self.spec.intervals, predictions.coordinates, level)
        return np.stack([predictions.values - radius, predictions.values + radius], axis=1)

    def prototypes(self) -> list[Prototype]:
        outputs = self.require_pspace()
        assert isinstance(self.scorer, NetworkScorer) and self.spec.shares is not None
        vectors = self.scorer.arrays["prototypes"]
        parts = self.prototype_names, vectors.tolist(), outputs.tolist(), self.spec.shares
        return [
            Prototype(index=index, name=name, vector=vector, output=output, share=share)
            for index, (name, vector, output, share) in enumerate(zip(*parts, strict=True))
        ]

    def require_pspace(self) -> Floats:
        """The prototypes' outputs."""
        if self.prototype_outputs is None:
            raise NotSupportedError(no_pspace(self.spec.config.algorithm))
        return self.prototype_outputs

    def _in_units(self, outputs: Floats) -> Floats:
        return outputs * self.spec.target_scale + self.spec.target_mean


def no_pspace(algorithm: str) -> str:
    return (
        f"A model of algorithm {algorithm!r} has no prototypes or coordinates. Train one with "
        "algorithm 'ptarl'."
    )
