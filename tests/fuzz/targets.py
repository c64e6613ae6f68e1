"""The parsers that we wrote. Each takes any bytes, and may raise only a refusal in words."""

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
    with suppress(PTaRLError):
        file = as_file(data)
        info = inspect_table(file)
        assert len(read_page(file, info, 0, info.n_rows)) == info.n_rows


def tensors(data):
    """The first line is the header's JSON; the rest is the binary part."""
    with suppress(ServiceError):
        head, _, rest = data.partition(b"\n")
        request, rows = read_request(head + rest, str(len(head)), 32, 1000)
        assert len(rows) == request.inputs[0].shape[0]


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
    if len(data) < 5:
        return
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
    with suppress(PTaRLError):
        predictor = Model.from_bytes(
            tensor_file.pack(FORMAT, FORMAT_VERSION, content, held)
        ).predictor
        read = rows_from_json(rows(), expected_of(predictor, Extras()))
        spell_labels(as_table(answer_rows(predictor, read, Extras())))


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


SEEDS = {
    table: [
        mixed_csv("binary", 4).encode(),
        b"sep=;\nTitle\n\n'a';b\r\n'x\\'y';1,5\r\n",
        b'a\tb\n"1\n2"\t$3\n',
        '{"a": 1}\n{"a": "é"}'.encode("utf-16"),
    ],
    tensors: [
        _infer("FP64", bytes(16)),
        _infer("BOOL", b"\0\1"),
        _infer("BYTES", b"\1\0\0\0x\0\0\0\0"),
    ],
    model_file: [bytes([n, 1, 7, 0, 3]) for n in range(3)],
}
