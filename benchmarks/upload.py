"""Uploads large CSV files to a fresh `ptarl serve` on SQLite, while asking it for predictions.

The yardstick is Arrow's own read of the file on one thread, plus writing its bytes to the same
kind of database. Linux only: memory is read from /proc.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pyarrow.csv

from app.examples import example_csv
from app.store import blobs
from app.store.database import Database
from app.store.migrate import migrate
from benchmarks.generated import write_table
from benchmarks.load import Target
from benchmarks.processes import memory_mb, ptarl_service, train_on
from benchmarks.runs import print_table

_ROW = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}


def bare_seconds(path: Path, folder: Path) -> tuple[float, float]:
    started = time.perf_counter()
    for _ in pyarrow.csv.open_csv(
        path, pyarrow.csv.ReadOptions(use_threads=False, block_size=2**23)
    ):
        pass
    read = time.perf_counter() - started
    with closing(Database(f"sqlite:///{folder}/bare.sqlite")) as database, path.open("rb") as file:
        migrate(database)
        started = time.perf_counter()
        with blobs.staged(database, file):
            return read, time.perf_counter() - started


def measure(folder: Path, megabytes: int, one_row: Target, pid: int) -> dict[str, str]:
    def upload() -> None:
        with path.open("rb") as file:
            chunks = iter(lambda: file.read(2**20), b"")
            one_row.client.post("/v1/datasets", content=chunks).raise_for_status()

    path = folder / "table.csv"
    write_table(path, 20, 2, lambda _: path.stat().st_size >= megabytes * 10**6)
    read, write = bare_seconds(path, folder)
    one_row.ask()
    seconds, latencies = one_row.during(upload, 0.1)
    waits = f"{statistics.median(latencies):.0f}, {max(latencies):.0f}"
    return {
        "MB": str(megabytes),
        "upload, s": f"{seconds:.1f}",
        "bare read + write, s": f"{read:.1f} + {write:.1f}",
        "ratio": f"{seconds / (read + write):.1f}",
        "API's peak MB": f"{memory_mb(pid, 'VmHWM'):.0f}",
        "a prediction meanwhile, ms: median, slowest": waits,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    sizes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as name, ptarl_service(Path(name)) as (client, pid):
        train_on(client, example_csv("iris"), target="species", name="iris", max_epochs=3)
        one_row = Target(client, "/v1/models/iris/predict", {"rows": [_ROW]})
        print_table([measure(Path(name), megabytes, one_row, pid) for megabytes in sizes])


if __name__ == "__main__":
    main()
