"""The parsers that we wrote. Each takes any bytes, and gives their rows, or None for a refusal."""

import json
import struct
from contextlib import suppress
from functools import cache

import numpy as np

from app.api.protocols.tensors import read_request
from app.errors import ServiceError
from ptarl_core.base import tensor_file
from ptarl_core.errors import PTaRLError
from ptarl_core.model.answers import Extras, answer_rows, as_table, expected_of, spell_labels
from ptarl_core.model.file import FORMAT, FORMAT_VERSION, Model
from ptarl_core.tables.reader import inspect_table, read_page
from ptarl_core.tables.rows import rows_from_json
from ptarl_core.training.run import train
from tests.toys import as_file, json_rows, mixed_csv, prepare

TINY = {
    "n_blocks": 1,
    "d_block": 4,
    "d_estimator": 4,
    "n_bins": 3,
    "n_members": 2,
    "n_prototypes": 2,
}
ODD_VALUES = [
    None,
    0,
    -1,
    1,
    10**12,
    1e308,
    -0.5,
    "",
    "x",
    True,
    [],
    [0],
    [[]],
    {},
    "datetime",
    "mlp",
]


def table(data):
    file = as_file(data)
    try:
        info = inspect_table(file)
    except PTaRLError:
        return None
    # What an upload took must not be refused later, and must be as its profile says.
    rows = read_page(file, info, 0, info.n_rows)
    assert len(rows) == info.n_rows
    assert len({tuple(row.values()) for row in rows}) == info.n_rows - info.n_duplicate_rows
    for column in info.columns:
        assert column.n_missing == sum(row[column.name] is None for row in rows)
    return rows


def tensors(data):
    """The first line is the header's JSON; the rest is the binary part."""
    head, _, rest = data.partition(b"\n")
    try:
        request, rows = read_request(head + rest, str(len(head)), 32, 1000)
    except ServiceError:
        return None
    assert len(rows) == request.inputs[0].shape[0]
    return rows


@cache
def model_files():
    choices = [
        ("regression", {"params": TINY, "max_epochs": 1}),
        ("multiclass", {"algorithm": "c45"}),
        ("binary", {"algorithm": "linear"}),
    ]
    return [
        train(*prepare(mixed_csv(task, 60), **options), device="cpu").to_bytes()
        for task, options in choices
    ]


@cache
def rows():
    return json_rows(mixed_csv("binary", 4, seed=1))


def model_file(data):
    """The bytes as they are; then as edits to a real file, whose checksum is made right again."""
    with suppress(PTaRLError):
        Model.from_bytes(data)
    if not data:
        return None
    content, held = tensor_file.unpack(FORMAT, FORMAT_VERSION, model_files()[data[0] % 3])
    for kind, where, what in struct.iter_unpack(
        "<BHB", data[1 : 1 + min(12, (len(data) - 1) // 4 * 4)]
    ):
        if kind % 2:
            places = list(_places(content["spec"]))
            parent, key = places[where % len(places)]
            parent[key] = json.loads(json.dumps(ODD_VALUES[what % len(ODD_VALUES)]))
            continue
        name = sorted(held)[where % len(held)]
        tensor = held[name]
        with np.errstate(all="ignore"):
            edits = [
                tensor.flatten()[1:],
                tensor[None],
                tensor.astype(np.int8),
                tensor.astype(np.float64),
                np.flip(tensor, -1 if tensor.ndim else None),
                np.full_like(tensor, np.nan, np.float16),
                tensor * 9,
                tensor.astype(np.int64) - 2,
            ]
        held[name] = edits[what % len(edits)]
    try:
        model = Model.from_bytes(tensor_file.pack(FORMAT, FORMAT_VERSION, content, held))
        return answers(model)
    except PTaRLError:
        return None


def answers(model):
    read = rows_from_json(rows(), expected_of(model.predictor, Extras()))
    found = spell_labels(as_table(answer_rows(model.predictor, read, Extras()))).to_pylist()
    assert len(found) == len(rows())
    return found


def _places(node):
    keys = node if isinstance(node, dict) else range(min(len(node), 3))
    for key in keys:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def _infer(datatype, data):
    tensor = {
        "name": "a",
        "shape": [2],
        "datatype": datatype,
        "parameters": {"binary_data_size": len(data)},
    }
    plain = {"name": "b", "shape": [2, 1], "datatype": "FP32", "data": [[1], [2.5]]}
    return (
        json.dumps({"inputs": [tensor, plain], "outputs": [{"name": "prediction"}]}).encode()
        + b"\n"
        + data
    )


def _pairs(a, b):
    return [{"a": x, "b": y} for x, y in zip(a, b, strict=True)]


# Each input, and what it holds.
SEEDS = {
    table: {
        b"a,b\n1.5,2024-01-31\n?,2024-02-01\n": _pairs([1.5, None], ["2024-01-31", "2024-02-01"]),
        b"sep=;\nTitle\n\na;b\r\nx,y;1,5\r\nz;2\r\n": _pairs(["x,y", "z"], [1.5, 2]),
        b'a\tb\n"x\ny"\t$3\n': _pairs(["x\ny"], [3]),
        '{"a": 1}\n{"a": "é"}'.encode("utf-16"): [{"a": "1"}, {"a": "é"}],
        b"@relation r\n@attribute a {x,y}\n@attribute b date 'd/M/yy'\n@data\n"
        b"'y'\t1/2/24 % one\n{1 3/4/24}\n": _pairs(["y", "x"], ["2024-02-01", "2024-04-03"]),
    },
    tensors: {
        _infer("FP64", bytes(16)): _pairs([0, 0], [1, 2.5]),
        _infer("FP32", struct.pack("<2f", 0.1, -2)): _pairs([0.1, -2], [1, 2.5]),
        _infer("BOOL", b"\0\1"): _pairs([False, True], [1, 2.5]),
        _infer("BYTES", b"\1\0\0\0x\0\0\0\0"): _pairs(["x", ""], [1, 2.5]),
    },
    model_file: [bytes([n, 1, 7, 0, 3]) for n in range(3)],
}
