"""Imports a Postgres table into a fresh `ptarl serve`, and writes as wide a table of scores back.

The yardstick is psql's \\copy of the same rows, to a file and from it. A job's time is all of it:
an import also profiles and stores the dataset, and a write also reads it and predicts, with one
tree. The worker has trained nothing, so it has not loaded torch. Linux only: memory is read
from /proc.
"""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

from benchmarks.processes import memory_mb, postgres, ptarl_service
from benchmarks.runs import print_table, read_table
from ptarl_client import Client, ServiceWarning
from ptarl_core.config import TrainConfig
from ptarl_core.training import train

_COLUMNS = {
    "id": "i",
    "y": "random() * 100",
    "flag": "random() < 0.5",
    "day": "date '2020-01-01' + (random() * 2000)::int",
    "seen": "timestamptz '2020-01-01' + (random() * 1e8)::int * interval '1 s'",
    **{f"price{k}": "(random() * 1000)::numeric(10, 2)" for k in range(5)},
    **{f"count{k}": "nullif((random() * 1000)::int, 0)" for k in range(10)},
    **{f"label{k}": "'label ' || (random() * 50)::int" for k in range(10)},
    **{f"x{k}": "random()" for k in range(20)},
}


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def job_process(pid: int) -> int:
    """The largest of the descendants that have no children."""
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    family = [job_process(int(child)) for task in tasks for child in task.read_text().split()]
    return max(family, default=pid, key=lambda member: memory_mb(member, "VmRSS"))


def measure(url: str, folder: Path, client: Client, pid: int, n_rows: int) -> list[dict[str, str]]:
    def psql(command: str) -> None:
        subprocess.run(["psql", "-qX", url, "-c", command], check=True, cwd=folder)

    def row(direction: str, job: Callable[[], object], copy: Callable[[], float]) -> dict[str, str]:
        Path(f"/proc/{worker}/clear_refs").write_text("5")  # forgets the peak so far
        before, ours = memory_mb(worker, "VmRSS"), seconds_of(job)
        peak, theirs = memory_mb(worker, "VmHWM"), copy()
        return {
            "direction": direction,
            "job, s": f"{ours:.1f}",
            "\\copy, s": f"{theirs:.1f}",
            "ratio": f"{ours / theirs:.1f}",
            "worker's MB: before, peak": f"{before:.0f}, {peak:.0f}",
        }

    def copy_in() -> float:
        psql("\\copy scores TO rows.csv csv")
        psql("CREATE TABLE copied (LIKE scores)")
        return seconds_of(lambda: psql("\\copy copied FROM rows.csv csv"))

    cells = ", ".join(f"{cell} AS {name}" for name, cell in _COLUMNS.items())
    psql(f"CREATE TABLE source AS SELECT {cells} FROM generate_series(1, {n_rows}) i")
    psql("VACUUM source")
    client.import_dataset("warehouse", query="SELECT y FROM source LIMIT 1")  # starts the worker
    psql("\\copy (SELECT y, x0, x1 FROM source LIMIT 1000) TO sample.csv csv header")
    config = TrainConfig(target="y", algorithm="cart")
    tree = train(read_table(folder / "sample.csv", config), config)
    model, worker = client.import_model(tree.to_bytes()), job_process(pid)
    keep = [name for name in _COLUMNS if name != "y"]
    destination = {"connection": "warehouse", "table": "scores"}
    return [
        row(
            "in",
            lambda: client.import_dataset("warehouse", table="source"),
            lambda: seconds_of(lambda: psql("\\copy source TO rows.csv csv")),
        ),
        row(
            "out",
            lambda: client.score(
                model, client.get_dataset("source"), keep=keep, destination=destination
            ),
            copy_in,
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    n_rows = parser.parse_args().rows
    warnings.simplefilter("ignore", ServiceWarning)  # of a model that has nothing to learn
    with tempfile.TemporaryDirectory() as name, postgres() as (url, _):
        connections = json.dumps({"warehouse": {"url": url, "write": True}})
        with (
            ptarl_service(Path(name), PTARL_CONNECTIONS=connections) as (service, pid),
            Client(str(service.base_url), progress=False, trust_env=False) as client,
        ):
            print_table(measure(url, Path(name), client, pid, n_rows))


if __name__ == "__main__":
    main()
