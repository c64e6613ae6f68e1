"""Reads the tensors of an Open Inference request, as JSON or with Triton's binary extension."""

import re
import struct
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from app.api.bodies.json import SMALL_BYTES, parse_json
from app.api.problems import describe
from app.errors import InvalidRequestError, TooLargeError
from app.services.serving.rows import SCORING_JOB
from ptarl_core.errors import listing, quote
from ptarl_core.tables import Columns, widened

HEADER_LENGTH = "Inference-Header-Content-Length"
LENGTH = struct.Struct("<I")

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip
_LETTERS = {"UINT": "u", "INT": "i", "FP": "f"}
_NARROW = {"FP16": np.float16, "FP32": np.float32}
_FIRST_SHAPE = re.compile(rb'"shape"\s*:\s*\[\s*([0-9]{1,18})')
_MOST_CELLS_AS_ROWS = 4_096


class InputParameters(BaseModel):
    binary_data_size: int | None = Field(None, ge=0)


class Input(BaseModel):
    name: str = Field(description="A column; any name for a lone tensor of all features.")
    shape: list[Annotated[int, Field(ge=0)]] = Field(
        description="[n] or [n, 1]; or [n, d] for a lone tensor of all features.", fail_fast=True
    )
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
    inputs: list[Input] = Field(min_length=1, fail_fast=True)
    outputs: Annotated[list[RequestedOutput], Field(fail_fast=True)] | None = None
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
            is_binary = output.parameters.binary_data if output.parameters else None
            wanted[output.name] = usual if is_binary is None else is_binary
        return wanted


def read_request(
    body: bytes,
    header_length: str | None,
    max_depth: int,
    max_rows: int,
    max_values: int | None = None,
    columns_of: Callable[[str, int], list[str]] = lambda name, _: [name],
) -> tuple[InferRequest, list[dict[str, Any]] | Columns]:
    """The request, and its tensors as rows.

    `columns_of` names the columns of a lone tensor, given its name and its width.
    """
    end = len(body)
    if header_length is not None:
        is_number = header_length.isascii() and header_length.isdigit() and len(header_length) < 19
        if not is_number or int(header_length) > len(body):
            raise InvalidRequestError(f"{HEADER_LENGTH} must be a length within the body.")
        end = int(header_length)
    if end > SMALL_BYTES and (shape := _FIRST_SHAPE.search(body, 0, end)):
        _check_count(int(shape[1]), max_rows)
    try:
        request = InferRequest.model_validate(parse_json(body[:end], max_depth, max_values))
    except ValidationError as error:
        raise InvalidRequestError(describe(error.errors(include_input=False))) from None
    columns: dict[str, list[Any] | np.ndarray] = {}
    first, is_lone = request.inputs[0], len(request.inputs) == 1
    for tensor in request.inputs:
        n_rows, width = _check_shape(tensor, first, is_lone, max_rows)
        names = columns_of(tensor.name, width) if is_lone else [tensor.name]
        if len(names) != width:
            raise _refusal(
                tensor, f"has {width} columns, and needs these {len(names)}: {listing(names, 20)}"
            )
        if tensor.name in columns:
            raise _refusal(tensor, "stands twice")
        if tensor.parameters and (size := tensor.parameters.binary_data_size) is not None:
            if size > len(body) - end:
                raise _refusal(
                    tensor, f"claims {size} bytes, and the body has {len(body) - end} left"
                )
            cells = _unpack(tensor, memoryview(body)[end : end + size], n_rows * width)
            end += size
        elif isinstance(tensor.data, list):
            cells = _as_meant(_flat(tensor, width), tensor.datatype)
        else:
            raise _refusal(tensor, "has neither a list of `data` nor `binary_data_size`")
        if len(cells) != n_rows * width:
            raise _refusal(tensor, f"has {len(cells)} values, and its shape says {n_rows * width}")
        if width == 1:
            columns[names[0]] = cells
        else:
            columns |= {name: cells[place::width] for place, name in enumerate(names)}
    if end < len(body):
        raise InvalidRequestError(f"The body has {len(body) - end} bytes that no input claims.")
    if first.shape[0] * len(columns) > _MOST_CELLS_AS_ROWS:
        return request, Columns(columns)
    lists = (cells if isinstance(cells, list) else cells.tolist() for cells in columns.values())
    return request, [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _check_shape(tensor: Input, first: Input, is_lone: bool, max_rows: int) -> tuple[int, int]:
    shape = tensor.shape
    if not (len(shape) == 1 or (len(shape) == 2 and (is_lone or shape[1] == 1))):
        raise _refusal(
            tensor,
            "must have the shape [n] or [n, 1]. Send a tensor for each column, or a lone one of "
            "shape [n, d] in the order of the model's features",
        )
    if shape[0] != first.shape[0]:
        raise _refusal(tensor, f"has {shape[0]} rows, and the first input {first.shape[0]}")
    _check_count(shape[0], max_rows)
    return shape[0], shape[1] if len(shape) == 2 else 1


def _check_count(n_rows: int, max_rows: int) -> None:
    if n_rows > max_rows:
        raise TooLargeError(f"There are over {max_rows} rows (max_predict_rows). {SCORING_JOB}")


def _flat(tensor: Input, width: int) -> list[Any]:
    data = tensor.data
    if width == 1:
        return [x[0] if type(x) is list and len(x) == 1 else x for x in data]
    if not data or type(data[0]) is not list:
        return data
    for number, row in enumerate(data, 1):
        if type(row) is not list or len(row) != width:
            raise _refusal(tensor, f"needs a list of {width} values in row {number}")
    return [cell for row in data for cell in row]


def _as_meant(cells: list[Any], datatype: Datatype) -> list[Any]:
    """Clients write an FP32 0.1 into JSON as 0.10000000149011612. Any other number stays."""
    if datatype in _NARROW and (places := [i for i, x in enumerate(cells) if type(x) is float]):
        written = np.array([cells[place] for place in places])
        with np.errstate(all="ignore"):
            narrow = written.astype(_NARROW[datatype])
        fitting = np.flatnonzero(narrow == written)
        for k, value in zip(fitting.tolist(), widened(narrow[fitting]).tolist(), strict=True):
            cells[places[k]] = value
    return cells


def _unpack(tensor: Input, data: memoryview, n_values: int) -> list[Any] | np.ndarray:
    if tensor.datatype != "BYTES":
        family = tensor.datatype.rstrip("0123456789")
        bits = tensor.datatype.removeprefix(family)
        dtype = np.dtype(f"<{_LETTERS[family]}{int(bits) // 8}" if bits else "u1")
        if len(data) != n_values * dtype.itemsize:
            raise _refusal(tensor, f"has {len(data)} bytes, and needs {n_values * dtype.itemsize}")
        values = np.frombuffer(data, dtype)
        if tensor.datatype in _NARROW:
            return widened(values)
        return values if bits else values != 0
    texts, start = list[str](), 0
    while start < len(data) and len(texts) <= n_values:
        first = start + LENGTH.size
        if first > len(data) or (start := first + LENGTH.unpack_from(data, start)[0]) > len(data):
            raise _refusal(tensor, "ends in the middle of a value")
        try:
            texts.append(str(data[first:start], "utf-8"))
        except UnicodeError:
            raise _refusal(tensor, f"is not UTF-8 in value {len(texts) + 1}") from None
    return texts


def _refusal(tensor: Input, what: str) -> InvalidRequestError:
    return InvalidRequestError(f"Input {quote(tensor.name)} {what}.")
