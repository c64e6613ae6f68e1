"""What `splines` and `kernel` cost a one-row prediction.

Each table's default model is served beside a copy of itself that lacks those two members.
"""

import argparse
import json
import tempfile
from contextlib import closing
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import httpx
import numpy as np
import pandas

from benchmarks.load import timed
from benchmarks.processes import finished_job, ptarl_service, upload
from benchmarks.runs import print_table
from ptarl_core.model.file import Model
from ptarl_core.model.loading import load_predictor

_MEMBERS = "splines", "kernel"


def without_members(model: Model) -> Model:
    spec, tensors = model.predictor.spec, model.predictor.tensors()
    weights = {name: x for name, x in spec.ensemble.weights.items() if name not in _MEMBERS}
    spec = spec.model_copy(
        update={"ensemble": spec.ensemble.model_copy(update={"weights": weights})}
    )
    tensors = {name: x for name, x in tensors.items() if name.split("/")[0] not in _MEMBERS}
    return replace(model, predictor=load_predictor(spec, tensors))


def median_ms(url: httpx.URL, model_ids: list[str], body: str, n_requests: int) -> np.ndarray:
    """The models take turns, so that the machine's changes of speed fall on all alike."""
    with closing(HTTPConnection(url.host, url.port)) as connection:  # httpx would hide the cost

        def ask(model_id: str) -> None:
            path = f"/v1/models/{model_id}/predict?coordinates=true"
            connection.request("POST", path, body.encode(), {"Content-Type": "application/json"})
            reply = connection.getresponse()
            if (text := reply.read()) and reply.status != 200:
                raise RuntimeError(text)

        seconds = [[timed(partial(ask, x)) for x in model_ids] for _ in range(n_requests)]
    return 1e3 * np.median(seconds, axis=0)


def measure(client: httpx.Client, source: Path, folder: Path, n_requests: int) -> dict[str, str]:
    cells = pandas.read_csv(source).drop(columns="split")
    cells.to_csv(path := folder / "table.csv", index=False)
    job, _ = finished_job(client, dataset_id=upload(client, path), target=cells.columns[-1])
    file = client.get(f"/v1/models/{job['model_id']}/file").raise_for_status().content
    model = Model.from_bytes(file)
    kept = [name for name in _MEMBERS if name in model.predictor.spec.ensemble.weights]
    copy = client.post("/v1/models", content=without_members(model).to_bytes()).raise_for_status()
    body = json.dumps({"rows": json.loads(cells.iloc[:1, :-1].to_json(orient="records"))})
    whole, bare = median_ms(client.base_url, [job["model_id"], copy.json()["id"]], body, n_requests)
    row = {"table": source.name.split(".")[0], "kept": ", ".join(kept)}
    return row | {"ms: with, without": f"{whole:.2f}, {bare:.2f}", "ratio": f"{whole / bare:.2f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME.csv.gz")
    parser.add_argument("--datasets", nargs="+", help="all if left out")
    parser.add_argument("--requests", type=int, default=3000, help="to each model")
    arguments = parser.parse_args()
    named = [arguments.data / f"{name}.csv.gz" for name in arguments.datasets or []]
    sources = named or sorted(arguments.data.glob("*.csv.gz"))
    with tempfile.TemporaryDirectory() as name, ptarl_service(Path(name)) as (client, _):
        print_table([measure(client, x, Path(name), arguments.requests) for x in sources])


if __name__ == "__main__":
    main()
