"""One-row predictions and readiness, beside each kind of overload and beside all together.

It starts one `ptarl serve` with its default limits, on a Postgres of its own. The loads come from
a second process, so that they do not delay the client that measures. Linux only.
"""

import argparse
import gzip
import io
import json
import multiprocessing
import os
import socket
import subprocess
import tempfile
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import torch

from benchmarks.generated import write_table
from benchmarks.processes import PTARL, frozen, memory_mb, postgres, ptarl_service
from benchmarks.runs import markdown_table
from ptarl_core import PTaRLClassifier, PTaRLWarning

_MODELS = {"plain": (20, 3, 1000), "wide": (200, 3, 500), "classes": (4, 1000, 3000)}
"""Columns, classes and training rows."""
_FROZEN = "frozen Postgres, 100 callers"
_PAUSE_S = 0.01
_GRACE_S = 2


@dataclass(frozen=True)
class Callers:
    """Each sends its request again and again, and heeds Retry-After."""

    n: int
    path: str
    body: bytes | None = None
    headers: tuple[tuple[str, str], ...] = ()
    gives_up_after_s: float = 60
    stalls: bool = False


def table(folder: Path, n_columns: int, n_classes: int, n_rows: int) -> pa.Table:
    write_table(folder / "table.csv", n_columns, n_classes, lambda n: n >= n_rows)
    return pyarrow.csv.read_csv(folder / "table.csv").slice(0, n_rows)


def written(write: Callable[..., None], rows: pa.Table, **options: Any) -> bytes:
    write(rows, file := io.BytesIO(), **options)
    return file.getvalue()


def as_json(rows: pa.Table) -> bytes:
    return json.dumps({"rows": rows.to_pylist()}).encode()


def make_loads(tables: dict[str, pa.Table]) -> dict[str, list[Callers]]:
    def many(name: str, n_rows: int) -> pa.Table:
        return tables[name].take(np.arange(n_rows) % len(tables[name]))

    def csv(name: str, n_rows: int) -> bytes:
        return written(pyarrow.csv.write_csv, many(name, n_rows))

    predict, packed = "/v1/models/plain/predict", (("Content-Encoding", "gzip"),)
    first = np.zeros(65_536, np.int32)
    note = pa.DictionaryArray.from_arrays(first, ["x" * 30_000])
    shared = tables["plain"].take(first).append_column("note", note)
    parquet = written(pq.write_table, shared, compression="zstd", store_schema=False)
    too_many = b'{"rows": [%b]}' % b",".join([b'{"x0": 1}'] * 4_500_000)
    explain, to_explain = "/v1/models/wide/explain", csv("wide", 1000)
    return {
        "none": [],
        "Parquet that decodes to 2 GB": [
            Callers(2, predict, parquet),
            Callers(1, "/v1/datasets", parquet),
        ],
        "1,000 classes, 5,000 and 500,000 rows": [
            Callers(2, "/v1/models/classes/predict", csv("classes", n)) for n in (5000, 500_000)
        ],
        "45 MB of JSON over the row limit": [Callers(4, predict, too_many)],
        "small gzip bodies that unpack large": [
            Callers(8, predict, gzip.compress(too_many), packed),
            Callers(8, predict, gzip.compress(as_json(shared.drop(["note"])[:30_000])), packed),
        ],
        "explanations of 200 columns, most abandoned": [
            Callers(2, explain, to_explain, gives_up_after_s=0.5),
            Callers(1, explain, to_explain),
            Callers(1, explain, csv("wide", 10)),
        ],
        "200 stalled bodies": [Callers(200, predict, b'{"rows": [', stalls=True)],
        "60 uploads of 8 MB": [Callers(60, "/v1/datasets", csv("plain", 50_000))],
        _FROZEN: [Callers(100, "/v1/jobs")],
    }


def apply_load(url: str, load: list[Callers], seconds: float) -> Counter[str]:
    """How the load's own requests ended."""
    deadline, outcomes = time.monotonic() + seconds, list[str]()

    def call(callers: Callers) -> None:
        method = "GET" if callers.body is None else "POST"
        while (left := deadline - time.monotonic()) > 0:
            timeout, wait = min(callers.gives_up_after_s, left + _GRACE_S), 0.5
            options: dict[str, Any] = {"content": callers.body, "headers": callers.headers}
            try:
                with client.stream(method, callers.path, timeout=timeout, **options) as reply:
                    for _ in reply.iter_raw():
                        pass
                outcomes.append(str(reply.status_code))
                wait = float(reply.headers.get("Retry-After", wait))
            except httpx.TimeoutException:
                outcomes.append("left")
            time.sleep(max(0, min(wait, deadline - time.monotonic())))

    def stall(callers: Callers) -> None:
        head = f"POST {callers.path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 999\r\n\r\n"
        with socket.create_connection(("127.0.0.1", httpx.URL(url).port or 0)) as connection:
            connection.sendall(head.encode() + (callers.body or b""))
            time.sleep(max(0, deadline - time.monotonic()))
        outcomes.append("left")

    everyone = [callers for callers in load for _ in range(callers.n)]
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    with (
        httpx.Client(base_url=url, limits=limits, trust_env=False) as client,
        ThreadPoolExecutor(len(everyone) + 1) as pool,
    ):
        list(pool.map(lambda callers: (stall if callers.stalls else call)(callers), everyone))
    return Counter(outcomes)


def probe(url: str, path: str, body: bytes | None, pause_s: float, end: threading.Event) -> Any:
    """The seconds that each of one caller's requests took. All must succeed."""
    seconds = []
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        while not end.wait(pause_s):
            started = time.perf_counter()
            client.request("GET" if body is None else "POST", path, content=body).raise_for_status()
            seconds.append(time.perf_counter() - started)
    return seconds


@dataclass(frozen=True)
class Bench:
    url: str
    api_pid: int
    postgres_pid: int
    row: pa.Table
    loader: ProcessPoolExecutor

    def measure(self, load: list[Callers], seconds: float, frozen_share: float) -> list[str]:
        """Postgres is frozen for the last `frozen_share` of the time."""
        Path(f"/proc/{self.api_pid}/clear_refs").write_text("5")  # the peak starts afresh
        end, predict = threading.Event(), "/v1/models/plain/predict"
        asked = [
            (predict, as_json(self.row), _PAUSE_S),
            (predict, written(pyarrow.csv.write_csv, self.row), _PAUSE_S),
            ("/health/ready", None, 10 * _PAUSE_S),
        ]
        with ThreadPoolExecutor(len(asked)) as pool, ExitStack() as stack:
            stack.callback(end.set)
            loading = self.loader.submit(apply_load, self.url, load, seconds)
            probes = [pool.submit(probe, self.url, *request, end) for request in asked]
            time.sleep(seconds * (1 - frozen_share))
            if frozen_share:
                stack.enter_context(frozen(self.postgres_pid))
            time.sleep(seconds * frozen_share)
            end.set()
            outcomes = loading.result()
        of_json, of_csv, of_readiness = (probing.result() for probing in probes)
        return [
            *(f"{np.quantile(times, 0.99) * 1000:.0f}" for times in (of_json, of_csv)),
            f"{max(of_readiness):.2f}",
            f"{memory_mb(self.api_pid, 'VmHWM'):,.0f}",
            ", ".join(f"{name} x {n}" for name, n in sorted(outcomes.items())),
        ]


def import_model(client: httpx.Client, folder: Path, name: str, rows: pa.Table) -> None:
    """Barely trained, as only its size matters."""
    algorithm: Any = "backbone" if name == "classes" else "ptarl"
    estimator = PTaRLClassifier(algorithm=algorithm, max_epochs=1, progress=False)
    estimator.fit(rows.drop(["y"]), rows["y"].to_pylist()).save(folder / name)
    client.post(f"/v1/models?name={name}", content=(folder / name).read_bytes()).raise_for_status()
    client.get(f"/v2/models/{name}/ready").raise_for_status()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of each load")
    parser.add_argument("--only", default="", help="the loads whose names hold this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", PTaRLWarning)
    torch.set_num_threads(1)  # on a busy machine, several are far slower
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        loader = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        loader.submit(apply_load, "", [], 0)  # so that it has started before the first load
        database_url, postgres_pid = stack.enter_context(postgres())
        variables = {"PTARL_DATABASE_URL": database_url, "PTARL_BROKER_URL": "memory://"}
        subprocess.run([PTARL, "migrate"], env=os.environ | variables, check=True)
        client, api_pid = stack.enter_context(ptarl_service(folder, **variables))
        tables = {name: table(folder, *shape) for name, shape in _MODELS.items()}
        for name, rows in tables.items():
            import_model(client, folder, name, rows)
        bench = Bench(str(client.base_url), api_pid, postgres_pid, tables["plain"][:1], loader)

        loads = make_loads(tables)
        runs = [(name, load, 1, float(name == _FROZEN)) for name, load in loads.items()]
        runs.append(("all together", [c for load in loads.values() for c in load], 3, 0.5))
        lines = [
            [name, *bench.measure(load, length * arguments.seconds, frozen_share)]
            for name, load, length, frozen_share in runs
            if arguments.only in name
        ]
    header = ["load", "JSON row, p99 ms", "CSV row, p99 ms", "slowest readiness, s", "peak MB"]
    print(markdown_table([*header, "the load's own replies"], lines))


if __name__ == "__main__":
    main()
