"""Uploads large CSV files to a fresh `ptarl serve` on SQLite, while asking it for predictions.

The yardstick is Arrow's own read of the file on one thread, plus writing its bytes to the same
kind of database. Linux only: memory is read from /proc.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pyarrow.csv

from app.examples import example_csv
from app.store import blobs
from app.store.database import Database
from app.store.migrate import migrate
from benchmarks.generated import write_table
from benchmarks.processes import memory_mb, ptarl_service
from benchmarks.runs import markdown_table

_ROW = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}


@contextmanager
def service(folder: Path) -> Iterator[tuple[httpx.Client, int]]:
    with ptarl_service(folder) as (client, pid):
        client.post("/v1/datasets?name=iris", content=example_csv("iris")).raise_for_status()
        request = {"dataset_id": "iris", "target": "species", "name": "iris", "max_epochs": 3}
        client.get(f"/v1/jobs/{client.post('/v1/jobs', json=request).json()['id']}?wait=300")
        yield client, pid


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


def measure(path: Path, client: httpx.Client, pid: int) -> tuple[float, float, list[float]]:
    def upload() -> float:
        started = time.perf_counter()
        with path.open("rb") as file:
            chunks = iter(lambda: file.read(2**20), b"")
            client.post("/v1/datasets", content=chunks).raise_for_status()
        return time.perf_counter() - started

    def predict() -> float:
        started = time.perf_counter()
        client.post("/v1/models/iris/predict", json={"rows": [_ROW]}).raise_for_status()
        return time.perf_counter() - started

    predict()
    latencies = []
    with ThreadPoolExecutor(1) as pool:
        uploading = pool.submit(upload)
        while not uploading.done():
            latencies.append(predict())
            time.sleep(0.1)
    return uploading.result(), memory_mb(pid, "VmHWM"), latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    rows = []
    with tempfile.TemporaryDirectory() as name, service(Path(name)) as (client, pid):
        path = Path(name) / "table.csv"
        for megabytes in parser.parse_args().megabytes:
            size = megabytes * 10**6
            write_table(path, 20, 2, lambda _, size=size: path.stat().st_size >= size)  # type: ignore[misc]
            read, write = bare_seconds(path, Path(name))
            seconds, peak, latencies = measure(path, client, pid)
            rows.append(
                [
                    str(megabytes),
                    f"{seconds:.1f}",
                    f"{read:.1f} + {write:.1f}",
                    f"{seconds / (read + write):.1f}",
                    f"{peak:.0f}",
                    f"{statistics.median(latencies) * 1e3:.0f}, {max(latencies) * 1e3:.0f}",
                ]
            )
    header = [
        "MB",
        "upload, s",
        "bare read + write, s",
        "ratio",
        "API's peak MB",
        "a prediction meanwhile, ms: median, slowest",
    ]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
