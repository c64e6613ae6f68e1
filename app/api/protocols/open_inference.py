"""One request of the Open Inference Protocol (KServe V2), and its reply."""

from collections.abc import Callable
from typing import Any

import numpy as np
from fastapi import Response

from app.api.bodies.rows import JsonRows
from app.api.protocols import tensors
from app.api.protocols.output_tensors import OutputTensors
from app.api.protocols.positions import names_by_position
from app.api.replies import Reply
from app.services.serving.model_cache import LoadedModel
from app.services.serving.predictions import Answers
from app.settings import Settings
from ptarl_core.model import Predictions
from ptarl_core.preprocessing import Target
from ptarl_core.tables import Columns, match_names


class Inference:
    _request: tensors.InferRequest

    def __init__(
        self, name: str, loaded: LoadedModel, settings: Settings, header_length: str | None
    ) -> None:
        self._name, self._loaded_model, self._settings = name, loaded, settings
        self._header_length = header_length

    def read(self, body: bytes, _: Callable[[int], None] | None = None) -> JsonRows | Columns:
        settings = self._settings
        self._request, rows = tensors.read_request(
            body,
            self._header_length,
            settings.max_json_depth,
            settings.max_predict_rows,
            settings.max_json_values,
            self._columns_of,
        )
        return rows

    def render(self, answers: Answers, reply: Reply) -> Response:
        request, loaded = self._request, self._loaded_model
        head: dict[str, Any] = {"model_name": self._name, "parameters": {"model_id": loaded.id}}
        if loaded.version:
            head["model_version"] = str(loaded.version)
        if request.id is not None:
            head["id"] = request.id
        if answers.warnings:
            head["parameters"]["warnings"] = " ".join(answers.warnings)
        outputs = OutputTensors(request, answers.n_rows, reply)
        for answer in answers.parts:
            outputs.add(output_tensors(answer.target, answer.predictions))
        return outputs.response(head)

    def _columns_of(self, name: str, width: int) -> list[str]:
        """Of a request's only tensor."""
        predictor = self._loaded_model.model.predictor
        if width == 1 and (
            sum(not column.optional for column in predictor.features) > 1
            or match_names([c.name for c in predictor.spec.columns], [name])
        ):
            return [name]
        return names_by_position(predictor, width)


def output_tensors(target: Target, predictions: Predictions) -> dict[str, np.ndarray]:
    outputs = {"prediction": predictions.values}
    if predictions.probabilities is not None:
        outputs["prediction"] = target.label_array()[predictions.values]
        outputs["probabilities"] = predictions.probabilities
    if predictions.coordinates is not None:
        outputs["coordinates"] = predictions.coordinates
    return outputs
