"""A trained model of any algorithm, on the CPU: typed rows in, predictions and coordinates out."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.base.tensor_file import Arrays, prefixed
from ptarl_core.errors import ConfigError, NotSupportedError
from ptarl_core.model.intervals import interval_bounds, spread_of
from ptarl_core.model.links import from_link
from ptarl_core.model.manifest import Spec
from ptarl_core.model.predictions import Deferred, Predictions
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.model.scorers.graph import GraphScorer
from ptarl_core.model.segments import Segments
from ptarl_core.preprocessing.encoder import Encoded, Encoder
from ptarl_core.tables.table import Floats, Indices, Table


class Prototype(Record):
    index: int
    name: str
    """Made from its rule, in the table's own words and units."""
    vector: list[float]
    output: list[float]
    """One number in the target's units, or of the model's `link`; or a logit for each class."""
    share: float
    """Its mean coordinate over the training rows."""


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

    @cached_property
    def segments(self) -> Segments:
        return Segments(self.spec, self.encoder.plain, self.require_pspace())

    @property
    def prototype_names(self) -> list[str]:
        return [] if self.prototype_outputs is None else self.segments.names

    def amended(self, **changes: Any) -> "Predictor":
        """The same with other fields in its spec."""
        return Predictor(self.spec.model_copy(update=changes), self.encoder, self.scorer)

    def first_network(self) -> "Predictor":
        """The same with only its first network answering."""
        assert isinstance(self.scorer, GraphScorer)
        return Predictor(self.spec, self.encoder, self.scorer.first_network)

    def tensors(self) -> Arrays:
        """All that a file needs, beside the spec."""
        tensors = dict(self.scorer.arrays)
        if not self.spec.members:  # a blend's encoder is made of theirs
            tensors |= {f"knots/{i}": np.stack(knots) for i, knots in enumerate(self.encoder.knots)}
            for i, text in enumerate(self.encoder.texts):
                arrays = {"rarities": text.vocabulary.rarities, "weights": text.weights}
                tensors |= prefixed(f"texts/{i}", arrays)
        return tensors

    def predict(self, table: Table, rows: Indices | slice = slice(None)) -> Predictions:
        return self.predict_encoded(self.encoder.encode(table, rows))

    def predict_encoded(self, encoded: Encoded) -> Predictions:
        found = self.interpret(self.scorer.score(encoded), encoded)
        spread = spread_of(self.spec.intervals, encoded)
        return found if spread is None else replace(found, spread=spread)

    def account(self, encoded: Encoded, outputs: Floats) -> Predictions:
        """The predictions, had the ensemble given these outputs."""
        if self.prototype_outputs is None:
            return self.interpret(outputs)
        assert isinstance(self.scorer, GraphScorer)
        coordinates = self.scorer.coordinates_for(encoded, outputs)
        if self.spec.segments is not None:
            return self.interpret(coordinates, encoded)
        return self._predictions(
            self._in_units(outputs), coordinates / coordinates.sum(1)[:, None], encoded
        )

    def interpret(self, scores: Floats, encoded: Encoded | None = None) -> Predictions:
        if self.prototype_outputs is None:
            outputs, bounds = self._in_units(scores), self.spec.target_bounds
            return self._predictions(outputs.clip(*bounds) if bounds else outputs, None)
        # The promise, taken literally: the answer comes from the very numbers that we return.
        coordinates = scores / scores.sum(axis=1, keepdims=True)
        # Unlike BLAS, einsum adds a row up in one order whatever rows come with it.
        outputs = np.einsum("nk,kc->nc", coordinates, self.prototype_outputs)
        return self._predictions(outputs, coordinates, encoded)

    def _predictions(
        self, outputs: Floats, coordinates: Floats | None, encoded: Encoded | None = None
    ) -> Predictions:
        segments = None
        if coordinates is not None and encoded is not None:
            segments = Deferred(partial(self._segments_of, encoded, coordinates, outputs))
        if not self.spec.target.classes:
            return Predictions(
                from_link(outputs[:, 0], self.spec.link), None, coordinates, None, segments
            )
        probabilities = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        values = self.decide(probabilities, self.spec.threshold)
        return Predictions(values, probabilities, coordinates, None, segments)

    def _segments_of(self, encoded: Encoded, coordinates: Floats, outputs: Floats) -> Indices:
        leads = self.segments.find(encoded, coordinates, outputs)
        return np.column_stack([leads, self.segments.needs_full_name(encoded, leads)])

    def decide(self, probabilities: Floats, threshold: float | None) -> Indices:
        if threshold is None:
            return probabilities.argmax(axis=1)
        positive = self.spec.positive
        return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)

    def at_threshold(self, predictions: Predictions, threshold: float) -> Predictions:
        """In place of the model's own."""
        if self.spec.target.task != "binary" or predictions.probabilities is None:
            raise NotSupportedError(
                f"`threshold` needs a binary task, not {self.spec.target.task}."
            )
        if not 0 <= threshold <= 1:
            raise ConfigError(f"`threshold` is a probability, from 0 to 1, and not {threshold}.")
        return replace(predictions, values=self.decide(predictions.probabilities, threshold))

    def intervals(self, predictions: Predictions, level: float) -> Floats:
        """(n_rows, 2): bounds that hold the true value for a share `level` of new rows."""
        if self.spec.intervals is None:
            raise NotSupportedError("Intervals are for regression. Use `probabilities` instead.")
        return interval_bounds(self.spec.intervals, predictions, level, self.spec.link)

    def prototypes(self) -> list[Prototype]:
        outputs = self.require_pspace()
        assert isinstance(self.scorer, GraphScorer) and self.spec.shares is not None
        vectors = self.scorer.prototypes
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
