"""Writes the tensors of an Open Inference reply, which come a few rows at a time."""

from typing import Any

import numpy as np
from fastapi import Response
from pydantic_core import to_json

from app.api.protocols.tensors import HEADER_LENGTH, LENGTH, Datatype, InferRequest
from app.api.replies import Piece, Reply

_DATATYPES: dict[str, Datatype] = {"b": "BOOL", "i": "INT64", "f": "FP64", "O": "BYTES"}
_CELLS_AT_ONCE = 16_384  # between these, other threads get a turn


class OutputTensors:
    def __init__(self, request: InferRequest, n_rows: int, reply: Reply) -> None:
        self._request, self._n_rows, self._reply = request, n_rows, reply
        self._tensors: list[tuple[dict[str, Any], bool, list[Piece]]] = []
        """Each one's description, whether it is binary, and its data."""
        self._n_done = 0

    def add(self, outputs: dict[str, np.ndarray]) -> None:
        if not self._n_done:
            for name, is_binary in self._request.wanted(list(outputs)).items():
                shape = self._n_rows, *outputs[name].shape[1:]
                tensor = {"name": name, "datatype": datatype_of(outputs[name]), "shape": shape}
                self._tensors.append((tensor, is_binary, []))
        for described, is_binary, pieces in self._tensors:
            flat = outputs[described["name"]].ravel()
            if is_binary:
                pieces.append(self._reply.hold(_pack(flat)))
                continue
            for start in range(0, len(flat), _CELLS_AT_ONCE):
                cells = flat[start : start + _CELLS_AT_ONCE].tolist()
                data = to_json(cells, inf_nan_mode="null")[1:-1]
                pieces.append(self._reply.hold(b"," + data if pieces else data))
        self._n_done += len(outputs["prediction"])
        self._reply.reached(self._n_done / self._n_rows)

    def response(self, head: dict[str, Any]) -> Response:
        document: list[Piece] = [to_json(head)[:-1], b',"outputs":[']
        blocks: list[Piece] = []
        for tensor, is_binary, pieces in self._tensors:
            if is_binary:
                parameters = {"binary_data_size": sum(map(len, pieces))}
                document += to_json(tensor | {"parameters": parameters}), b","
                blocks += pieces
            else:
                document += to_json(tensor)[:-1], b',"data":[', *pieces, b"]}", b","
        document[-1] = b"]}"
        if not blocks:
            return self._reply.response(document)
        headers = {HEADER_LENGTH: str(sum(map(len, document)))}
        return self._reply.response(document + blocks, "application/octet-stream", headers)


def datatype_of(array: np.ndarray) -> Datatype:
    return _DATATYPES[array.dtype.kind]


def _pack(flat: np.ndarray) -> bytes:
    if flat.dtype != object:
        return flat.astype(flat.dtype.newbyteorder("<")).tobytes()
    texts = (text.encode() for text in flat)
    return b"".join(LENGTH.pack(len(text)) + text for text in texts)
