"""What a monitor costs a prediction, and how long its report takes, on both databases."""

import argparse
import json
import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas
from starlette.testclient import TestClient

from app.api.application import create_asgi
from app.services.container import Services
from app.settings import Settings
from app.store.database import Database
from app.store.migrate import migrate
from benchmarks import runs
from benchmarks.load import Target, timed
from benchmarks.processes import postgres, ptarl_service
from ptarl_core.config.training import TrainConfig
from ptarl_core.training.run import train

_HOURS = 29 * 24  # within the default retention
_WINDOWS = ("1d", "1h")


def throughput(folder: Path, url: str, file: bytes, row: dict[str, Any], seconds: int) -> list[str]:
    """One model under two names, in turn. A round lasts until its rows are in the database."""
    variables = {"PTARL_DATABASE_URL": url, "PTARL_BROKER_URL": "memory://"}
    with ptarl_service(folder, **variables) as (client, _):
        targets, body = [], {"rows": [row | {"id": "<unique>"}]}
        for name in ("plain", "watched"):
            client.post(f"/v1/models?name={name}", content=file).raise_for_status()
            targets.append(Target(client, f"/v1/models/{name}/predict", body))
        client.put("/v1/monitors/watched", json={"id_column": "id"}).raise_for_status()

        def report() -> Any:
            return client.get("/v1/monitors/watched/report").raise_for_status().json()

        def rate(target: Target) -> float:
            n_requests, per_s, _ = target.load(16, seconds)
            started = time.perf_counter()
            while report()["warnings"]:
                pass
            return n_requests / (n_requests / per_s + time.perf_counter() - started)

        rates = np.array([[rate(target) for target in targets] for _ in range(6)])[1:]
        plain, watched = np.median(rates, axis=0)
        share = np.median(rates[:, 1] / rates[:, 0])
        return [f"{plain:,.0f}, {watched:,.0f}", f"{share:.2f}", str(report()["n_dropped"])]


def reports(url: str, file: bytes, table: pandas.DataFrame, n_rows: int) -> list[str]:
    """In this process, whose clock can spread the rows over a month. Half get a label."""
    settings = Settings(database_url=url, broker_url="memory://", access_log=False)
    with closing(Services(settings)) as services:
        services.start()
        with TestClient(create_asgi(services), base_url="http://localhost") as client:
            client.post("/v1/models?name=month", content=file).raise_for_status()
            client.put("/v1/monitors/month", json={"id_column": "id"}).raise_for_status()
            rng = np.random.default_rng(0)
            rows = table.sample(n_rows, replace=True, random_state=rng)
            rows.insert(0, "id", [f"r{number}" for number in rng.permutation(n_rows)])
            started = time.perf_counter()
            for hour, part in enumerate(np.array_split(np.arange(n_rows), _HOURS)):
                then = partial(float, time.time() - 3600 * (_HOURS - hour))
                clock = SimpleNamespace(time=then, monotonic=time.monotonic)
                with patch("app.services.monitoring.log.time", clock):
                    client.post(
                        "/v1/models/month/predict", content=rows.iloc[part].to_csv(index=False)
                    ).raise_for_status()
                services.monitor_log.drain(600)
            logging_s = time.perf_counter() - started
            labels = rows.iloc[::2, [0, -1]].to_csv(index=False)
            labelling_s = timed(lambda: client.post("/v1/monitors/month/labels", content=labels))

            def report(window: str) -> None:
                total = client.get(f"/v1/monitors/month/report?window={window}").json()["total"]
                if (total["n_rows"], total["n_labelled"]) != (n_rows, (n_rows + 1) // 2):
                    raise RuntimeError(f"The report lacks rows: {total}")

            slowest = [max(timed(partial(report, w)) for _ in range(3)) for w in _WINDOWS]
    return [f"{logging_s:.0f}", f"{labelling_s:.0f}", ", ".join(f"{s:.2f}" for s in slowest)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME.csv.gz")
    parser.add_argument("--dataset", default="adult")
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    table, data = runs.load(arguments.data, arguments.dataset)
    file = train(table, TrainConfig(**dict(data), max_epochs=2), device="cpu").to_bytes()
    frame = pandas.read_csv(arguments.data / f"{arguments.dataset}.csv.gz").drop(columns="split")
    row, found = json.loads(frame.iloc[0, :-1].to_json()), []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        urls = {"SQLite": f"sqlite:///{folder}/db", "Postgres": stack.enter_context(postgres())[0]}
        for name, url in urls.items():
            with closing(Database(url)) as database:
                migrate(database)
            figures = throughput(folder, url, file, row, arguments.seconds)
            found.append([name, *figures, *reports(url, file, frame, arguments.rows)])
    header = ["", "requests/s: without, with", "ratio", "rows dropped"]
    header += ["predict and log, s", "label half, s", "report by day, by hour, s"]
    print(runs.markdown_table(header, found))


if __name__ == "__main__":
    main()
