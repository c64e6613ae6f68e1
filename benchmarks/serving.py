"""The default model behind `ptarl serve`, beside XGBoost behind MLServer, measured with wrk.

PEERS is a virtual environment with mlserver, mlserver-xgboost and xgboost. The table must be all
numbers, with the target last, after `split`. Linux only.
"""

import argparse
import io
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.csv
import xgboost

from benchmarks import runs
from benchmarks.load import Target, timed
from benchmarks.processes import PTARL, free_port, memory_mb, ptarl_service, serving, train_on
from benchmarks.runs import markdown_table
from ptarl_core.config.training import TrainConfig
from ptarl_core.model.file import Model
from ptarl_core.training.run import train

_BULK_ROWS = 100_000
_PREDICT = "/v1/models/m/predict?coordinates=true"


def start_mlserver(stack: ExitStack, peers: Path, folder: Path, x: np.ndarray, y: Any) -> Target:
    folder.mkdir()
    xgboost.XGBRegressor(n_estimators=300).fit(x, y).save_model(folder / "model.json")
    model = {
        "name": "m",
        "implementation": "mlserver_xgboost.XGBoostModel",
        "parameters": {"uri": "./model.json"},
    }
    (folder / "model-settings.json").write_text(json.dumps(model))
    port = free_port()
    # Its quickest set-up for one process: no pool of workers, and no log of requests.
    settings = {
        "host": "127.0.0.1",
        "http_port": port,
        "grpc_port": free_port(),
        "metrics_port": free_port(),
        "parallel_workers": 0,
        "debug": False,
    }
    (folder / "settings.json").write_text(json.dumps(settings))
    command = [peers.resolve() / "bin" / "mlserver", "start", folder]
    client, _ = stack.enter_context(
        serving(command, port, "/v2/models/m/ready", folder, OMP_NUM_THREADS=1)
    )
    tensor = {"name": "x", "shape": [1, x.shape[1]], "datatype": "FP32", "data": x[0].tolist()}
    return Target(client, "/v2/models/m/infer", {"inputs": [tensor]})


def single_rows(targets: dict[str, Target], seconds: int) -> None:
    """Three rounds in turn, so that a change in the machine's speed falls on all alike."""
    rounds: dict[str, list[tuple[float, float, float]]] = {name: [] for name in targets}
    for target in targets.values():
        target.load(16, 1)
    for _ in range(3):
        for name, target in targets.items():
            rounds[name].append((*target.load(16, seconds)[1:], target.load(1, 1)[2]))
    rows = []
    for name, figures in rounds.items():
        rate, crowded, alone = np.median(figures, axis=0)
        rows.append([name, f"{rate:,.0f}", f"{crowded:.2f}", f"{alone:.2f}"])
    print(markdown_table(["", "requests/s", "median ms", "median ms, one connection"], rows))


def everyday_rows(client: httpx.Client, seconds: int) -> None:
    """Requests that are not quite plain, to the default network on a table of mixed columns."""
    rng, lines = np.random.default_rng(0), ["id,plan,joined,calls,spend,y"]
    for number in range(1000):
        plan, day, calls, spend = rng.integers([3, 700, 40, 500]).tolist()
        joined = date(2023, 1, 1) + timedelta(day)
        lines.append(f"c{number},plan {plan},{joined:%d/%m/%Y},{calls},{spend},{day + spend}")
    train_on(client, "\n".join(lines), target="y", name="mixed", max_epochs=1)
    row = {"id": "c1", "plan": "plan 1", "joined": "2024-03-02", "calls": 7, "spend": 120.5}
    kinds: dict[str, tuple[str, dict[str, Any]]] = {
        "plain": ("", {}),
        "an unseen category": ("", {"plan": "gold"}),
        "a date that is not ISO": ("", {"joined": "02/03/2024"}),
        "a number outside the range": ("", {"spend": 1e6}),
        "`keep`": ("?keep=id", {}),
    }
    targets = [
        Target(client, f"/v1/models/mixed/predict{query}", {"rows": [row | cells]})
        for query, cells in kinds.values()
    ]
    targets[0].load(16, 1)
    rates = np.array([[target.load(16, seconds)[1] for target in targets] for _ in range(3)])
    figures = zip(
        kinds, np.median(rates, axis=0), np.median(rates / rates[:, :1], axis=0), strict=True
    )
    rows = [[kind, f"{rate:,.0f}", f"{share:.2f}"] for kind, rate, share in figures]
    print("\n" + markdown_table(["one row with", "requests/s", "of the plain rate"], rows))


def meanwhile(what: str, action: Callable[[], Any], small: Target) -> None:
    seconds, latencies = small.during(action, 0.005)
    print(
        f"During {what} ({seconds:.2f} s), one row took "
        f"{statistics.median(latencies):.1f} ms, and at worst {max(latencies):.0f} ms"
    )


def bulk(model: Model, rows: pa.Table, small: Target, data: argparse.Namespace) -> None:
    picked = np.resize(np.arange(len(rows)), _BULK_ROWS)
    encoded = model.predictor.encoder.encode(runs.load(data.data, data.dataset)[0], picked)
    pyarrow.csv.write_csv(rows.take(picked), sink := io.BytesIO())
    as_csv, as_json = sink.getvalue(), json.dumps({"rows": rows.take(picked).to_pylist()})

    def send(content: bytes | str, accept: str, path: str = _PREDICT) -> None:
        small.client.post(path, content=content, headers={"Accept": accept}).raise_for_status()

    pairs = [
        (
            timed(lambda: send(as_csv, "text/csv")),
            timed(lambda: model.predictor.scorer.score(encoded)),
            timed(lambda: send(as_csv, "text/csv", "/v1/models/trees/predict")),
        )
        for _ in range(3)
    ]
    served, bare, of_trees = np.median(pairs, axis=0)
    print(
        f"\n{_BULK_ROWS:,} rows, CSV in and out: {served:.2f} s, "
        f"{served / bare:.2f} times the forward pass and {served / of_trees:.2f} times LightGBM's"
    )
    meanwhile("that request", lambda: send(as_csv, "text/csv"), small)
    meanwhile("the same as JSON", lambda: send(as_json, "application/json"), small)
    cold = small.client.post("/v1/models", content=model.to_bytes()).json()["id"]
    meanwhile("a cold load", lambda: small.client.get(f"/v2/models/{cold}/ready"), small)


def memory(folder: Path, file: bytes, program: Path) -> None:
    """An import tries all that a model can do, and so loads code that predictions never need."""
    folder.mkdir()
    for when in ("an import", "a restart"):
        with ptarl_service(folder, program.absolute()) as (client, pid):
            if when == "an import":
                client.post("/v1/models?name=m", content=file).raise_for_status()
            client.get("/v2/models/m/ready").raise_for_status()
            print(f"After {when}, with the model loaded: {memory_mb(pid, 'VmRSS'):.0f} MB\n")


def endurance(target: Target, pid: int, n_requests: int) -> None:
    done, readings = 0, [(0, memory_mb(pid, "VmRSS"))]
    while done < n_requests:
        done += target.load(16, 15)[0]
        readings.append((done, memory_mb(pid, "VmRSS")))
    print("\nMB after so many requests:", ", ".join(f"{mb:.1f} ({n:,})" for n, mb in readings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME.csv.gz")
    parser.add_argument("--dataset", default="california_housing")
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--ptarl", type=Path, default=PTARL, help="whose memory is measured")
    parser.add_argument("--seconds", type=int, default=4)
    parser.add_argument("--requests", type=int, default=1_000_000, help="for the memory's sake")
    arguments = parser.parse_args()
    table, data = runs.load(arguments.data, arguments.dataset)
    model = train(table, TrainConfig(**dict(data)), device="cpu")
    trees = train(table, TrainConfig(**dict(data), algorithm="lightgbm"))
    rows = pa.table({column.name: table.values[column.name] for column in model.predictor.features})
    row = rows.slice(0, 1).to_pylist()[0]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        memory(folder / "memory", model.to_bytes(), arguments.ptarl)
        client, pid = stack.enter_context(ptarl_service(folder))
        client.post("/v1/models?name=m", content=model.to_bytes()).raise_for_status()
        client.get("/v2/models/m/ready").raise_for_status()
        while not client.get("/v1/workers").json()["items"]:  # its start takes a core
            time.sleep(1)
        tensors = [
            {"name": k, "shape": [1], "datatype": "FP64", "data": [v]} for k, v in row.items()
        ]
        ours = Target(client, _PREDICT, {"rows": [row]})
        targets = {
            "ptarl, `predict` with coordinates": ours,
            "ptarl, `/v2`": Target(client, "/v2/models/m/infer", {"inputs": tensors}),
            "ptarl, `invocations`": Target(
                client, "/v1/models/m/invocations", {"instances": [row]}
            ),
            "ptarl, `/health/live`": Target(client, "/health/live"),
        }
        if arguments.peers:
            x, y = np.column_stack(rows.columns), table.values[data.target]
            targets["MLServer, XGBoost"] = start_mlserver(
                stack, arguments.peers, folder / "peer", x, y
            )
        single_rows(targets, arguments.seconds)
        everyday_rows(client, arguments.seconds)
        endurance(ours, pid, arguments.requests)
        client.post("/v1/models?name=trees", content=trees.to_bytes()).raise_for_status()
        bulk(model, rows, ours, arguments)


if __name__ == "__main__":
    main()
