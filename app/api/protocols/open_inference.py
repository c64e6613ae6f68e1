"""One request of the Open Inference Protocol (KServe V2), and its reply."""

from typing import Any

import numpy as np
from fastapi import Response

from app.api.bodies.rows import JsonRows
from app.api.protocols import tensors
from app.services.model_cache import LoadedModel
from app.settings import Settings
from ptarl_core.model import Answer, Predictions
from ptarl_core.preprocessing import Target


class Inference:
    _request: tensors.InferRequest

    def __init__(self, name: str, loaded: LoadedModel, settings: Settings) -> None:
        self._name, self._loaded_model, self._settings = name, loaded, settings

    def read(self, body: bytes, header_length: str | None) -> JsonRows:
        limits = self._settings.max_json_depth, self._settings.max_predict_rows
        self._request, rows = tensors.read_request(body, header_length, *limits)
        return rows

    def render(self, answer: Answer) -> Response:
        request, loaded = self._request, self._loaded_model
        head: dict[str, Any] = {"model_name": self._name, "parameters": {"model_id": loaded.id}}
        if loaded.version:
            head["model_version"] = str(loaded.version)
        if request.id is not None:
            head["id"] = request.id
        if answer.warnings:
            head["parameters"]["warnings"] = " ".join(answer.warnings)
        outputs = output_tensors(answer.target, answer.predictions)
        data, length = tensors.write_response(head, outputs, request.wanted(list(outputs)))
        if length is None:
            return Response(data, media_type="application/json")
        return Response(data, 200, {tensors.HEADER_LENGTH: str(length)}, "application/octet-stream")


def output_tensors(target: Target, predictions: Predictions) -> dict[str, np.ndarray]:
    outputs = {"prediction": predictions.values}
    if predictions.probabilities is not None:
        outputs["prediction"] = target.label_array()[predictions.values]
        outputs["probabilities"] = predictions.probabilities
    if predictions.coordinates is not None:
        outputs["coordinates"] = predictions.coordinates
    return outputs
