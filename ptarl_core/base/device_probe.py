"""Tries a device in a process of its own, for a process that will not compute on it.

A CUDA context lasts as long as its process. It holds the card's memory, and in exclusive mode the
whole card.
"""

import json
import logging
import subprocess
import sys

from ptarl_core.base.devices import fall_back, resolve_device
from ptarl_core.errors import DeviceError

log = logging.getLogger(__name__)

_TIMEOUT_S = 300
_CPU = ("cpu", "cpu")


def probe_device(name: str) -> tuple[str, str]:
    """The device that `resolve_device` gives, and its product name."""
    code = f"from {__name__} import _report; _report({name!r})"
    try:
        ended = subprocess.run(
            [sys.executable, "-P", "-c", code],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        fall_back(name, f"torch gave no answer in {_TIMEOUT_S} seconds")
        return _CPU
    if ended.returncode < 0:
        fall_back(name, f"trying it crashed torch (signal {-ended.returncode})")
        return _CPU
    if ended.returncode:
        last_line = "".join(ended.stderr.splitlines()[-1:])
        raise DeviceError(f"torch does not start ({last_line}). Install it again.")
    report = json.loads(ended.stdout.splitlines()[-1])
    if "error" in report:
        raise DeviceError(report["error"])
    for warning in report["warnings"]:
        log.warning("%s", warning)
    return report["device"], report["product"]


def _report(name: str) -> None:
    from logging.handlers import BufferingHandler

    import torch

    logging.getLogger("ptarl_core").addHandler(logged := BufferingHandler(capacity=100))
    try:
        device = resolve_device(name)
    except DeviceError as error:
        print(json.dumps({"error": str(error)}))
        return
    product = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    warnings = [record.getMessage() for record in logged.buffer]
    print(json.dumps({"device": str(device), "product": product, "warnings": warnings}))
