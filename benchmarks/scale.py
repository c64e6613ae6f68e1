"""Time, memory and error on a large generated table, through the embedded service. Linux only."""

import argparse
import resource
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from benchmarks.generated import write_table
from benchmarks.processes import descendants, finished_job, memory_mb, ptarl_service, upload
from benchmarks.runs import print_table


@contextmanager
def peak_memory(service: int) -> Iterator[list[float]]:
    """The most MB that one of its workers' processes holds, leaving out the pages of files."""
    peak, has_ended = [0.0], threading.Event()

    def watch() -> None:
        while not has_ended.wait(0.2):
            with suppress(OSError, IndexError):  # one has just ended
                peak[0] = max(peak[0], *(memory_mb(x, "RssAnon") for x in descendants(service)))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        has_ended.set()


def measure(
    client: httpx.Client, service: int, dataset_id: str, algorithm: str, *, scores: bool
) -> dict[str, str]:
    with peak_memory(service) as peak:
        job, seconds = finished_job(client, dataset_id=dataset_id, target="y", algorithm=algorithm)
    row = {"algorithm": algorithm, "training, s": f"{seconds:.0f}", "peak MB": f"{peak[0]:,.0f}"}
    if job["error"]:
        return row | {"test log-loss": job["error"]["detail"], "scoring, s": ""}
    row |= {
        "test log-loss": f"{job['result']['metrics']['test']['log_loss']:.4f}",
        "scoring, s": "",
    }
    if scores:
        fields = {"kind": "score", "dataset_id": dataset_id, "model_id": job["model_id"]}
        row["scoring, s"] = f"{finished_job(client, **fields)[1]:.0f}"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=50)
    parser.add_argument("--classes", type=int, default=2)
    parser.add_argument("--algorithms", nargs="+", default=["ptarl", "lightgbm"])
    parser.add_argument("--cap-gb", type=float, help="the worker's RLIMIT_DATA; skips the scoring")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        ptarl_service(Path(name), PTARL_MAX_UPLOAD_BYTES=2**34) as (client, service),
    ):
        path = Path(name) / "table.csv"
        write_table(path, arguments.columns, arguments.classes, arguments.rows.__le__)
        dataset_id = upload(client, path)
        path.unlink()
        for pid in descendants(service) if arguments.cap_gb else []:
            resource.prlimit(pid, resource.RLIMIT_DATA, (int(arguments.cap_gb * 1e9),) * 2)
        scores = not arguments.cap_gb
        print_table(
            [measure(client, service, dataset_id, x, scores=scores) for x in arguments.algorithms]
        )


if __name__ == "__main__":
    main()
