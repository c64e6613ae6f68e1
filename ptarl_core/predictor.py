"""A trained model, on the CPU: typed rows in, predictions and coordinates out."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax

from ptarl_core.calibration import interval_radius
from ptarl_core.errors import NotSupportedError
from ptarl_core.manifest import Spec
from ptarl_core.networks import map_rows
from ptarl_core.pspace import PlainNetwork, PSpaceNetwork
from ptarl_core.record import Record
from ptarl_core.tables.features import Encoded, Encoder
from ptarl_core.tables.table import Floats, Indices, Table


class Prototype(Record):
    index: int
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


class Predictor:
    def __init__(self, spec: Spec, encoder: Encoder, network: PlainNetwork) -> None:
        self.spec, self.encoder, self.network = spec, encoder, network.cpu().eval()
        used = {feature.column for feature in spec.numbers}
        used |= {feature.column for feature in spec.categories}
        self.features = [column for column in spec.columns if column.name in used]
        self._outputs: Floats | None = None
        if isinstance(network, PSpaceNetwork):
            with torch.no_grad():
                self._outputs = self._in_units(network.head(network.prototypes).double().numpy())

    def predict(self, table: Table, rows: Indices | slice = slice(None)) -> Predictions:
        return self.predict_encoded(self.encoder.encode(table, rows))

    def predict_encoded(self, encoded: Encoded) -> Predictions:
        network = self.network
        forward = network.coordinates if isinstance(network, PSpaceNetwork) else network
        inputs = torch.from_numpy(encoded.numbers), torch.from_numpy(encoded.categories)
        means = map_rows(lambda *chunk: forward(*chunk).mean(1), *inputs).double().numpy()
        if self._outputs is None:
            coordinates, outputs = None, self._in_units(means)
        else:
            # The promise, taken literally: the answer comes from the very numbers that we return.
            coordinates = means / means.sum(axis=1, keepdims=True)
            outputs = coordinates @ self._outputs
        if not self.spec.target.classes:
            return Predictions(outputs[:, 0], None, coordinates)
        probabilities = softmax(outputs, axis=1)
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
        self.require_pspace()
        assert isinstance(self.network, PSpaceNetwork)
        assert self._outputs is not None and self.spec.shares is not None
        parts = self.network.prototypes.tolist(), self._outputs.tolist(), self.spec.shares
        return [
            Prototype(index=index, vector=vector, output=output, share=share)
            for index, (vector, output, share) in enumerate(zip(*parts, strict=True))
        ]

    def require_pspace(self) -> None:
        if self._outputs is None:
            raise NotSupportedError(
                f"A model of algorithm {self.spec.config.algorithm!r} has no prototypes or "
                "coordinates. Train one with algorithm 'ptarl'."
            )

    def _in_units(self, outputs: Floats) -> Floats:
        return outputs * self.spec.target_scale + self.spec.target_mean
