"""A safetensors file with one JSON document in its header. Models and checkpoints are these."""

import json
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from ptarl_core.errors import ModelFileError

Tensors = dict[str, Tensor]

_KEY = "ptarl"


def pack(kind: str, version: int, content: dict[str, Any], tensors: Tensors) -> bytes:
    document = json.dumps({"format": kind, "format_version": version, **content})
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.save(copies, {_KEY: document})


def unpack(kind: str, version: int, data: bytes) -> tuple[dict[str, Any], Tensors]:
    try:
        tensors = safetensors.torch.load(data)
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        content = json.loads(header["__metadata__"][_KEY])
        found_kind, found_version = content.pop("format"), int(content.pop("format_version"))
    except (SafetensorError, KeyError, ValueError, TypeError, AttributeError) as error:
        raise ModelFileError(f"This is not a {kind} file, or it is damaged.") from error
    if found_kind != kind:
        raise ModelFileError(f"This is not a {kind} file.")
    if found_version > version:
        raise ModelFileError(
            f"The file has format version {found_version}, and this ptarl reads up to {version}. "
            "Upgrade ptarl."
        )
    return content, tensors


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Tensors) -> Tensors:
    start = f"{prefix}/"
    return {name[len(start) :]: value for name, value in tensors.items() if name.startswith(start)}
