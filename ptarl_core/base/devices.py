import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ptarl_core.errors import DeviceError, quote

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)


def resolve_device(name: str) -> "torch.device":
    """`auto` takes a GPU that works. Asking for one that is absent or does not is an error."""
    import torch

    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,2})?", name):
        raise DeviceError(f"Unknown device {quote(name)}. Use auto, cpu, cuda or cuda:N.")
    if name == "cpu":
        return torch.device("cpu")
    n_gpus, index = torch.cuda.device_count(), int(name.partition(":")[2] or 0)
    if name == "auto" and not n_gpus:
        return torch.device("cpu")
    if index >= n_gpus:
        found = f"sees {n_gpus} GPUs" if torch.version.cuda else "is a build without CUDA"
        raise DeviceError(
            f"Device {name} is not available: torch {torch.__version__} {found}. Use auto or cpu."
        )
    device = torch.device("cuda", index)
    try:
        _run_kernel(device)
    except Exception as error:  # torch raises several kinds as it starts CUDA
        fall_back(name, f"torch {torch.__version__} cannot run on it ({first_line(error)})")
        return torch.device("cpu")
    return device


def fall_back(name: str, cause: str) -> None:
    """Says that `auto` takes the CPU, or refuses if a GPU was asked for."""
    remedy = "Update the NVIDIA driver, or install a build of torch that suits it and the card"
    if name != "auto":
        raise DeviceError(f"Device {name} is not available: {cause}. {remedy}, or use cpu.")
    log.warning("Using the CPU, not the GPU: %s. %s.", cause, remedy)


def first_line(error: BaseException) -> str:
    """CUDA's errors go on for lines about how to debug them."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _run_kernel(device: "torch.device") -> None:
    # A card is listed even if its driver is too old, or the build has no code for it.
    import torch

    ones = torch.ones(2, 2, device=device)
    (ones @ ones).sum().item()


def has_bfloat16(device: "torch.device") -> bool:
    """Whether it multiplies 16-bit floats itself. Emulated, they are slower than 32 bits."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


@contextmanager
def torch_threads(n_threads: int) -> Iterator[None]:
    """Of this thread, and of any that it starts."""
    import torch

    if (before := torch.get_num_threads()) == n_threads:
        yield
        return
    torch.set_num_threads(n_threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def isolated_torch(device: "torch.device") -> Iterator[None]:
    """Leaves the caller's random generators and precision as they were."""
    import torch

    if device.type == "cpu":
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
        return
    matmul = torch.backends.cuda.matmul
    precision, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        with torch.cuda.device(device), torch.random.fork_rng([device]), torch.enable_grad():
            yield
    finally:
        matmul.fp32_precision = precision
