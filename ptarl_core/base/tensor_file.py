"""A safetensors file with one JSON document in its header. Models and checkpoints are these."""

import hashlib
import json
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ptarl_core.errors import ModelFileError

Arrays = dict[str, np.ndarray]
T = TypeVar("T")

_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
_A_TENSOR = 200  # of the header, at most


def pack(kind: str, version: int, content: dict[str, Any], tensors: Arrays) -> bytes:
    dense = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    document = json.dumps({"format": kind, "format_version": version, **content})
    _check_header(len(json.dumps(document)) + _A_TENSOR * (len(dense) + 1))
    return safetensors.numpy.save(dense, {"ptarl": document, "sha256": _digest(document, dense)})


def unpack(kind: str, version: int, data: bytes, oldest: int = 1) -> tuple[dict[str, Any], Arrays]:
    if (size := int.from_bytes(data[:8], "little")) <= len(data):
        _check_header(size)
    try:
        tensors = safetensors.numpy.load(data)
        metadata = json.loads(data[8 : 8 + size])["__metadata__"]
        content = json.loads(metadata["ptarl"])
        found_kind, found_version = content.pop("format"), int(content.pop("format_version"))
        is_whole = metadata.get("sha256") == _digest(metadata["ptarl"], tensors)
    except (
        SafetensorError,
        KeyError,
        ValueError,
        TypeError,
        AttributeError,
        RuntimeError,
    ) as error:
        raise ModelFileError(f"This is not a {kind} file, or it is damaged.") from error
    if found_kind != kind:
        raise ModelFileError(f"This is not a {kind} file.")
    if found_version > version:
        raise ModelFileError(
            f"The file has format version {found_version}, and this ptarl reads up to {version}. "
            "Upgrade ptarl."
        )
    if found_version < oldest:
        raise ModelFileError(f"The file has format version {found_version}, which is too old.")
    if not is_whole:
        raise ModelFileError("The file is damaged: it does not match its checksum. Copy it again.")
    return content, tensors


def _check_header(n_bytes: int) -> None:
    if n_bytes > _MAX_HEADER_BYTES:
        raise ModelFileError(
            f"The model's description takes {n_bytes:,} bytes, and a model file has room for "
            f"{_MAX_HEADER_BYTES:,}. Train again without the columns that have the most or the "
            "longest categories, or with fewer `prototype_examples`."
        )


def _digest(document: str, tensors: Arrays) -> str:
    digest = hashlib.sha256(document.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


def prefixed(prefix: str, tensors: dict[str, T]) -> dict[str, T]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: dict[str, T]) -> dict[str, T]:
    start = f"{prefix}/"
    return {name[len(start) :]: value for name, value in tensors.items() if name.startswith(start)}
