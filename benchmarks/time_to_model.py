"""Seconds from upload to finished job, and the error on unseen rows, beside another `ptarl`.

Each table's test rows are kept back, and only the target is named.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas

from benchmarks.processes import PTARL, finished_job, ptarl_service, upload, warm_up
from benchmarks.runs import print_table


def measure(program: Path | str, source: Path, seed: int) -> tuple[float, float]:
    cells = pandas.read_csv(source, dtype=str, keep_default_na=False)
    is_test, target = cells.pop("split") == "test", cells.columns[-1]
    with tempfile.TemporaryDirectory() as name, ptarl_service(Path(name), program) as (client, _):
        cells[~is_test].to_csv(path := Path(name) / "table.csv", index=False)
        warm_up(client, Path(name))
        started = time.perf_counter()
        job, _ = finished_job(client, dataset_id=upload(client, path), target=target, seed=seed)
        seconds, unseen = time.perf_counter() - started, cells[is_test].to_csv(index=False)
        reply = client.post(f"/v1/models/{job['model_id']}/evaluate", content=unseen)
        metrics = reply.raise_for_status().json()["metrics"]
    return seconds, metrics.get("rmse") or metrics["log_loss"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--other", type=Path, required=True, help="the other's program")
    parser.add_argument(
        "--datasets", nargs="+", default=["credit_g", "california_housing", "adult"]
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments, rows = parser.parse_args(), []
    for name in arguments.datasets:
        source = arguments.data / f"{name}.csv.gz"
        ours, theirs = (measure(x, source, arguments.seed) for x in (PTARL, arguments.other))
        row = {"table": name, "seconds: this, the other": f"{ours[0]:.0f}, {theirs[0]:.0f}"}
        row["ratio"] = f"{ours[0] / theirs[0]:.2f}"
        rows.append(row | {"error: this, the other": f"{ours[1]:.4f}, {theirs[1]:.4f}"})
    print_table(rows)


if __name__ == "__main__":
    main()
