"""One request of the Open Inference Protocol (KServe V2), and its reply."""

from typing import Any

import numpy as np
from fastapi import Response

from app.api.protocols import tensors
from app.api.row_bodies import JsonRows
from app.services.residents import Resident
from app.settings import Settings
from ptarl_core.answers import Answer
from ptarl_core.predictor import Predictions
from ptarl_core.tables.target import Target


class Inference:
    _request: tensors.InferRequest

    def __init__(self, name: str, resident: Resident, settings: Settings) -> None:
        self._name, self._resident, self._settings = name, resident, settings

    def read(self, body: bytes, header_length: str | None) -> JsonRows:
        limits = self._settings.max_json_depth, self._settings.max_predict_rows
        self._request, rows = tensors.read_request(body, header_length, *limits)
        return rows

    def render(self, answer: Answer) -> Response:
        request, resident = self._request, self._resident
        head: dict[str, Any] = {"model_name": self._name, "parameters": {"model_id": resident.id}}
        if resident.version:
            head["model_version"] = str(resident.version)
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
