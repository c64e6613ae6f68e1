"""Times the default recipe through a real worker: two published splits, and a long table."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import httpx

from benchmarks.generated import write_table
from benchmarks.processes import finished_job, ptarl_service, upload, warm_up
from benchmarks.runs import print_table

_METRICS = {"california_housing": "rmse", "adult": "accuracy"}


def measure(client: httpx.Client, name: str, metric: str, **fields: Any) -> dict[str, str]:
    job, seconds = finished_job(client, **fields)
    if job["error"]:
        raise RuntimeError(job["error"]["detail"])
    model = client.get(f"/v1/models/{job['model_id']}").json()
    epochs = client.get(f"/v1/jobs/{job['id']}/metrics").json()["items"]
    return {
        "table": name,
        "device": model["training"]["device"],
        "seed": str(model["config"]["seed"]),
        "job, s": f"{seconds:.1f}",
        "of which epochs": f"{sum(epoch['seconds'] for epoch in epochs):.1f}",
        "test": f"{metric} {model['metrics']['test'][metric]:.4f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the long table")
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder, ptarl_service(Path(folder)) as (client, _):
        warm_up(client, Path(folder))
        for name, metric in _METRICS.items():
            dataset_id = upload(client, arguments.data / f"{name}.csv.gz")
            target = client.get(f"/v1/datasets/{dataset_id}").json()["columns"][-1]["name"]
            fields = {"dataset_id": dataset_id, "target": target, "split_column": "split"}
            rows += [
                measure(client, name, metric, **fields, device=arguments.device, seed=seed)
                for seed in range(arguments.seeds)
            ]
        write_table(path := Path(folder) / "table.csv", 50, 2, arguments.rows.__le__)
        fields = {"dataset_id": upload(client, path), "target": "y", "device": arguments.device}
        rows.append(measure(client, f"{arguments.rows:,} x 50", "log_loss", **fields))
    print_table(rows)


if __name__ == "__main__":
    main()
