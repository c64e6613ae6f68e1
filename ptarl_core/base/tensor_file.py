"""A safetensors file with one JSON document in its header. Models and checkpoints are these."""

import hashlib
import json
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from ptarl_core.errors import ModelFileError

Tensors = dict[str, Tensor]

_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
_A_TENSOR = 200  # of the header, at most


def pack(kind: str, version: int, content: dict[str, Any], tensors: Tensors) -> bytes:
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    document = json.dumps({"format": kind, "format_version": version, **content})
    _check_header(len(json.dumps(document)) + _A_TENSOR * (len(copies) + 1))
    return safetensors.torch.save(copies, {"ptarl": document, "sha256": _digest(document, copies)})


def unpack(kind: str, version: int, data: bytes, oldest: int = 1) -> tuple[dict[str, Any], Tensors]:
    if (size := int.from_bytes(data[:8], "little")) <= len(data):
        _check_header(size)
    try:
        tensors = safetensors.torch.load(data)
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


def _digest(document: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(document.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].numpy().tobytes())
    return digest.hexdigest()


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Tensors) -> Tensors:
    start = f"{prefix}/"
    return {name[len(start) :]: value for name, value in tensors.items() if name.startswith(start)}
