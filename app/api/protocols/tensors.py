"""Tensors of the Open Inference Protocol, as JSON or with Triton's binary extension."""

import struct
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json

from app.api.bodies.json import parse_json
from app.api.problems import describe
from app.errors import InvalidRequestError, TooLargeError
from ptarl_core.errors import quote

HEADER_LENGTH = "Inference-Header-Content-Length"

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip
_LETTERS = {"UINT": "u", "INT": "i", "FP": "f"}
_DATATYPES: dict[str, Datatype] = {"b": "BOOL", "i": "INT64", "f": "FP64", "O": "BYTES"}
_LENGTH = struct.Struct("<I")
_CELLS_AT_ONCE = 16_384


class InputParameters(BaseModel):
    binary_data_size: int | None = Field(None, ge=0)


class Input(BaseModel):
    name: str = Field(description="A column.")
    shape: list[Annotated[int, Field(ge=0)]] = Field(description="[n] or [n, 1].")
    datatype: Datatype
    data: Any = None
    parameters: InputParameters | None = None


class OutputParameters(BaseModel):
    binary_data: bool | None = None


class RequestedOutput(BaseModel):
    name: str
    parameters: OutputParameters | None = None


class RequestParameters(BaseModel):
    binary_data_output: bool = False


class InferRequest(BaseModel):
    id: str | None = None
    inputs: list[Input] = Field(min_length=1)
    outputs: list[RequestedOutput] | None = None
    parameters: RequestParameters | None = None

    def wanted(self, available: list[str]) -> dict[str, bool]:
        """The outputs to give, and whether each is to be binary."""
        usual = bool(self.parameters and self.parameters.binary_data_output)
        wanted = {}
        for output in self.outputs or [RequestedOutput(name=name) for name in available]:
            if output.name not in available:
                raise InvalidRequestError(
                    f"The model has no output {quote(output.name)}, only {', '.join(available)}."
                )
            own = output.parameters.binary_data if output.parameters else None
            wanted[output.name] = usual if own is None else own
        return wanted


def read_request(
    body: bytes, header_length: str | None, max_depth: int, max_rows: int
) -> tuple[InferRequest, list[dict[str, Any]]]:
    """The request, and its tensors as rows."""
    end = len(body)
    if header_length is not None:
        is_number = header_length.isascii() and header_length.isdigit() and len(header_length) < 19
        if not is_number or int(header_length) > len(body):
            raise InvalidRequestError(f"{HEADER_LENGTH} must be a length within the body.")
        end = int(header_length)
    try:
        request = InferRequest.model_validate(parse_json(body[:end], max_depth))
    except ValidationError as error:
        raise InvalidRequestError(describe(error.errors(include_input=False))) from None
    columns: dict[str, list[Any]] = {}
    for tensor in request.inputs:
        n_rows = _check_shape(tensor, request.inputs[0], max_rows)
        if tensor.name in columns:
            raise _refusal(tensor, "stands twice")
        if tensor.parameters and (size := tensor.parameters.binary_data_size) is not None:
            if size > len(body) - end:
                raise _refusal(
                    tensor, f"claims {size} bytes, and the body has {len(body) - end} left"
                )
            cells = _unpack(tensor, body[end : end + size], n_rows)
            end += size
        elif isinstance(tensor.data, list):
            cells = [x[0] if type(x) is list and len(x) == 1 else x for x in tensor.data]
        else:
            raise _refusal(tensor, "has neither a list of `data` nor `binary_data_size`")
        if len(cells) != n_rows:
            raise _refusal(tensor, f"has {len(cells)} values, and its shape says {n_rows}")
        columns[tensor.name] = cells
    if end < len(body):
        raise InvalidRequestError(f"The body has {len(body) - end} bytes that no input claims.")
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return request, rows


def write_response(
    head: dict[str, Any], outputs: dict[str, np.ndarray], wanted: dict[str, bool]
) -> tuple[bytes, int | None]:
    """The body, and the length of its JSON if binary tensors follow it."""
    described, blocks = [], []
    for name, is_binary in wanted.items():
        array = outputs[name]
        tensor = {"name": name, "datatype": datatype_of(array), "shape": array.shape}
        if is_binary:
            blocks.append(_pack(array))
            described.append(
                to_json(tensor | {"parameters": {"binary_data_size": len(blocks[-1])}})
            )
            continue
        flat = array.ravel()
        chunks = (flat[i : i + _CELLS_AT_ONCE] for i in range(0, len(flat), _CELLS_AT_ONCE))
        data = b",".join(to_json(chunk.tolist(), inf_nan_mode="null")[1:-1] for chunk in chunks)
        described.append(b'%b,"data":[%b]}' % (to_json(tensor)[:-1], data))
    document = b'%b,"outputs":[%b]}' % (to_json(head)[:-1], b",".join(described))
    return b"".join([document, *blocks]), len(document) if blocks else None


def datatype_of(array: np.ndarray) -> Datatype:
    return _DATATYPES[array.dtype.kind]


def _check_shape(tensor: Input, first: Input, max_rows: int) -> int:
    if not tensor.shape or tensor.shape[1:] not in ([], [1]):
        raise _refusal(tensor, "must have the shape [n] or [n, 1]. Send a tensor for each column")
    if tensor.shape[0] != first.shape[0]:
        raise _refusal(tensor, f"has {tensor.shape[0]} rows, and the first input {first.shape[0]}")
    if tensor.shape[0] > max_rows:
        raise TooLargeError(
            f"The request has over {max_rows} rows (max_predict_rows). Send them in parts."
        )
    return tensor.shape[0]


def _unpack(tensor: Input, data: bytes, n_rows: int) -> list[Any]:
    if tensor.datatype != "BYTES":
        family = tensor.datatype.rstrip("0123456789")
        bits = tensor.datatype.removeprefix(family)
        dtype = np.dtype(f"<{_LETTERS[family]}{int(bits) // 8}" if bits else "u1")
        if len(data) != n_rows * dtype.itemsize:
            raise _refusal(tensor, f"has {len(data)} bytes, and needs {n_rows * dtype.itemsize}")
        values = np.frombuffer(data, dtype)
        with np.errstate(invalid="ignore"):
            return (values if bits else values != 0).tolist()
    texts, start = list[str](), 0
    while start < len(data) and len(texts) <= n_rows:
        first = start + _LENGTH.size
        if first > len(data) or (start := first + _LENGTH.unpack_from(data, start)[0]) > len(data):
            raise _refusal(tensor, "ends in the middle of a value")
        try:
            texts.append(data[first:start].decode())
        except UnicodeError:
            raise _refusal(tensor, f"is not UTF-8 in row {len(texts) + 1}") from None
    return texts


def _pack(array: np.ndarray) -> bytes:
    if array.dtype != object:
        return array.astype(array.dtype.newbyteorder("<")).tobytes()
    texts = (text.encode() for text in array.ravel())
    return b"".join(_LENGTH.pack(len(text)) + text for text in texts)


def _refusal(tensor: Input, what: str) -> InvalidRequestError:
    return InvalidRequestError(f"Input {quote(tensor.name)} {what}.")
