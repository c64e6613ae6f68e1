"""Servers for a benchmark, on free loopback ports."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from ptarl_client import Client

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
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=3600, trust_env=False) as client,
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
def ptarl_service(
    folder: Path, program: Path | str = PTARL, **variables: Any
) -> Iterator[tuple[httpx.Client, int]]:
    port = free_port()
    command = [program, "serve", "--port", port]
    with serving(command, port, "/health/ready", folder, **variables) as server:
        yield server


def train_on(client: httpx.Client, csv: str, **fields: Any) -> None:
    with Client(str(client.base_url), progress=False, trust_env=False) as service:
        service.train(csv.encode(), **fields)


def upload(client: httpx.Client, path: Path) -> str:
    """The dataset's id."""
    with path.open("rb") as file:
        return str(client.post("/v1/datasets", content=file).raise_for_status().json()["id"])


def finished_job(client: httpx.Client, **fields: Any) -> tuple[dict[str, Any], float]:
    """With the seconds that it took."""
    started, job = (
        time.perf_counter(),
        client.post("/v1/jobs", json=fields).raise_for_status().json(),
    )
    while job["status"] in ("queued", "running"):
        job = client.get(f"/v1/jobs/{job['id']}", params={"wait": 60}).raise_for_status().json()
    return job, time.perf_counter() - started


def warm_up(client: httpx.Client, folder: Path, n_workers: int = 1) -> None:
    """Waits until the workers have started, and have loaded the libraries that train."""
    (path := folder / "warm-up.csv").write_text("x,y\n" + "1,2.5\n2,3.5\n3,1.5\n" * 30)
    fields = {"dataset_id": upload(client, path), "target": "y", "max_epochs": 1}
    with ThreadPoolExecutor(n_workers) as threads:
        list(threads.map(lambda _: finished_job(client, **fields), range(n_workers)))


@contextmanager
def postgres() -> Iterator[tuple[str, int]]:
    """The URL of an empty database, and the server's process id. For Debian's layout."""
    programs, port = max(Path("/usr/lib/postgresql").glob("*/bin")), str(free_port())
    with tempfile.TemporaryDirectory() as folder:
        owner: dict[str, Any] = {"cwd": folder}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            shutil.chown(folder, "postgres")
            owner["user"] = "postgres"
        initdb = [programs / "initdb", "--no-sync", "-U", "admin", "-A", "trust", "-E", "UTF8", "."]
        subprocess.run(list(map(str, initdb)), check=True, capture_output=True, **owner)
        command = [str(programs / "postgres"), "-D", ".", "-h", "127.0.0.1", "-p", port, "-k", ""]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **owner) as server:
            try:
                is_ready = [str(programs / "pg_isready"), "-q", "-h", "127.0.0.1", "-p", port]
                while subprocess.run(is_ready).returncode and server.poll() is None:
                    time.sleep(0.2)
                yield f"postgresql://admin@127.0.0.1:{port}/postgres", server.pid
            finally:
                server.send_signal(signal.SIGINT)


@contextmanager
def frozen(pid: int) -> Iterator[None]:
    """Stops a process and its children, whose sockets stay open and silent. Linux only."""
    os.kill(pid, signal.SIGSTOP)
    family = [pid]
    try:
        family += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        for child in family[1:]:
            os.kill(child, signal.SIGSTOP)
        yield
    finally:
        for member in reversed(family):
            os.kill(member, signal.SIGCONT)


def descendants(pid: int) -> list[int]:
    """Linux only."""
    files = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    return children + [other for child in children for other in descendants(child)]


def memory_mb(pid: int, field: str) -> float:
    """Linux only. `field` is VmRSS, or VmHWM for the peak."""
    kilobytes = re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return int(kilobytes) * 1024 / 1e6


def _answers(client: httpx.Client, path: str) -> bool:
    try:
        return client.get(path).is_success
    except httpx.TransportError:
        return False
