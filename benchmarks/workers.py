"""Seconds to train, tune and score with one worker and with two, each held to a core of its own.

It needs Linux, Debian's Postgres and `redis-server`. With `--other`, it times the same jobs on the
embedded service instead, beside another `ptarl`'s.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import httpx

from benchmarks.generated import write_table
from benchmarks.processes import (
    PTARL,
    finished_job,
    free_port,
    postgres,
    ptarl_service,
    upload,
    warm_up,
)
from benchmarks.runs import print_table


@contextmanager
def running(command: list[Any], folder: Path, **variables: str) -> Iterator[None]:
    options: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        list(map(str, command)), cwd=folder, env=os.environ | variables, **options
    ) as process:
        try:
            yield
        finally:
            process.terminate()


def measure(client: httpx.Client, learned: str, scored: str) -> dict[str, tuple[float, Any]]:
    """Each kind's seconds, and what it gave."""
    found: dict[str, tuple[float, Any]] = {}
    of_kinds: dict[str, dict[str, Any]] = {
        "train": {"dataset_id": learned, "target": "y"},
        "tune": {"dataset_id": learned, "target": "y", "algorithm": "lightgbm"},
        "score": {"dataset_id": scored},
    }
    for kind, fields in of_kinds.items():
        job, seconds = finished_job(client, kind=kind, **fields)
        of_kinds["score"].setdefault("model_id", job["model_id"])
        result = client.get(f"/v1/jobs/{job['id']}/result").content if kind == "score" else None
        found[kind] = seconds, result or job["result"]["metrics"]
    return found


def upload_tables(client: httpx.Client, folder: Path, sizes: list[int]) -> list[str]:
    ids = []
    for n_rows in sizes:
        write_table(folder / "table.csv", 20, 2, n_rows.__le__)
        ids.append(upload(client, folder / "table.csv"))
    return ids


def one_and_two_workers(sizes: list[int]) -> list[dict[str, str]]:
    port, rounds = free_port(), []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        urls = {
            "PTARL_DATABASE_URL": stack.enter_context(postgres())[0],
            "PTARL_BROKER_URL": f"redis://127.0.0.1:{port}/0",
        }
        stack.enter_context(
            running(["redis-server", "--bind", "127.0.0.1", "--port", port], folder)
        )
        subprocess.run([PTARL, "migrate"], env=os.environ | urls, check=True, capture_output=True)
        client = stack.enter_context(ptarl_service(folder, **urls))[0]
        ids = upload_tables(client, folder, sizes)
        for n_workers, core in enumerate(sorted(os.sched_getaffinity(0))[:2], 1):
            command = ["taskset", "-c", core, PTARL, "worker", "--device", "cpu"]
            stack.enter_context(running(command, folder, **urls))
            while len(client.get("/v1/workers").json()["items"]) < n_workers:
                time.sleep(0.5)
            warm_up(client, folder, n_workers)
            rounds.append(measure(client, *ids))
    rows = []
    for kind, (one, result) in rounds[0].items():
        two, other = rounds[1][kind]
        row = {"job": kind, "one worker, s": f"{one:.0f}", "two, s": f"{two:.0f}"}
        rows.append(
            row | {"ratio": f"{one / two:.2f}", "same result": str(result == other).lower()}
        )
    return rows


def embedded(other: Path, sizes: list[int]) -> list[dict[str, str]]:
    """Each program twice, in mirrored order, so that a drift in speed falls on both alike."""
    rounds = []
    for program in PTARL, other, other, PTARL:
        with tempfile.TemporaryDirectory() as name, ptarl_service(Path(name), program) as server:
            ids = upload_tables(server[0], Path(name), sizes)
            warm_up(server[0], Path(name))
            rounds.append(measure(server[0], *ids))
    rows = []
    for kind in rounds[0]:
        first, second, third, last = (found[kind][0] for found in rounds)
        row = {"job": kind, "this, s": f"{first:.0f}, {last:.0f}"}
        row["the other, s"] = f"{second:.0f}, {third:.0f}"
        rows.append(row | {"ratio": f"{(first + last) / (second + third):.2f}"})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=40_000, help="to learn from")
    parser.add_argument("--scored-rows", type=int, default=1_000_000)
    parser.add_argument("--other", type=Path, help="the other's program")
    arguments = parser.parse_args()
    sizes = [arguments.rows, arguments.scored_rows]
    print_table(embedded(arguments.other, sizes) if arguments.other else one_and_two_workers(sizes))


if __name__ == "__main__":
    main()
