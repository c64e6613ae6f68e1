"""Servers for a benchmark, on free loopback ports."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

PTARL = str(Path(sys.executable).with_name("ptarl"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(
    command: list[Any], port: int, health: str, folder: Path, **variables: Any
) -> Iterator[tuple[httpx.Client, int]]:
    """A client, once `health` answers, and the process's id. Its log goes to a file."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    log = folder / f"{port}.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=900, trust_env=False) as client,
    ):
        try:
            while not _answers(client, health):
                if process.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.2)
            yield client, process.pid
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


@contextmanager
def ptarl_service(folder: Path, *flags: Any) -> Iterator[tuple[httpx.Client, int]]:
    port = free_port()
    with serving([PTARL, "serve", "--port", port, *flags], port, "/health/ready", folder) as server:
        yield server


def memory_mb(pid: int, field: str) -> float:
    """Linux only. `field` is VmRSS, or VmHWM for the peak."""
    kilobytes = re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return int(kilobytes) * 1024 / 1e6


def _answers(client: httpx.Client, path: str) -> bool:
    try:
        return client.get(path).is_success
    except httpx.TransportError:
        return False
