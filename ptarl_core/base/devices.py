import re
from typing import TYPE_CHECKING

from ptarl_core.errors import DeviceError, quote

if TYPE_CHECKING:
    import torch


def resolve_device(name: str) -> "torch.device":
    """`auto` takes a GPU where there is one. Asking for one that is absent is an error."""
    import torch

    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,2})?", name):
        raise DeviceError(f"Unknown device {quote(name)}. Use auto, cpu, cuda or cuda:N.")
    if name == "cpu":
        return torch.device("cpu")
    n_gpus = torch.cuda.device_count()
    if name == "auto":
        return torch.device("cuda:0" if n_gpus else "cpu")
    index = int(name.partition(":")[2] or 0)
    if index >= n_gpus:
        found = f"sees {n_gpus} GPUs" if torch.version.cuda else "is a build without CUDA"
        raise DeviceError(
            f"Device {name} is not available: torch {torch.__version__} {found}. Use auto or cpu."
        )
    return torch.device("cuda", index)
