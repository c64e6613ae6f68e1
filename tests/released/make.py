"""Records what this checkout stores, for later ones to open: python -m tests.released.make NAME

It speaks only HTTP, so it also runs against an older checkout. Never make a folder again.
"""

import gzip
import json
import signal
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.system.processes import Service, run_ptarl
from tests.toys import as_csv, mixed_csv

TINY = {"n_blocks": 1, "d_block": 8, "d_estimator": 4, "n_bins": 4, "n_prototypes": 3}
NETWORKS = {
    "tabm": {"d_embedding": 2, "n_members": 2},
    "ft_transformer": {"n_heads": 2},
    **{name: {"d_embedding": 2} for name in ("mlp", "resnet", "snn", "dcnv2", "autoint")},
}
FEW_PARTS = {"n_folds": 2, "trees": False}  # from format 4 on, which would else make large files
METHODS = {
    **{name: {"min_samples_leaf": 8} for name in ("c45", "cart")},
    **{
        name: {"n_estimators": 3}
        for name in (
            "random_forest",
            "adaboost",
            "gradient_boosting",
            "xgboost",
            "lightgbm",
            "catboost",
        )
    },
    "linear": {},
}


def smooth_csv(n_rows):
    x = np.random.default_rng(0).normal(size=(8, n_rows)).round(3)
    y = 2 * np.sin(x[:3].sum(axis=0)) + np.abs(x[3:]).sum(axis=0)
    return as_csv({f"x{i}": cells for i, cells in enumerate(x)} | {"y": y})


def record(api, folder):
    document, tables = api.ok("GET", "/openapi.json"), {}
    for task in ("regression", "multiclass"):
        tables[task] = api.upload(mixed_csv(task, 80), name=task)["id"]
    requests = [
        {"name": name, "backbone": name, "max_epochs": 2, "params": TINY | own}
        for name, own in NETWORKS.items()
    ]
    if "pspace" in json.dumps(document):  # each form of P-Space that came with it
        own = {name: x for name, x in TINY.items() if name != "n_prototypes"} | NETWORKS["tabm"]
        requests += [
            {
                "name": f"{pspace}-{task}",
                "backbone": "tabm",
                "max_epochs": 2,
                "params": own | {"pspace": pspace},
            }
            for pspace in ("segments", "learned")
            for task in ("multiclass", "regression")  # as the tables alternate below
        ]
    if "text_columns" in json.dumps(document):  # what came with format 4, in the tables' turn
        for request in requests:
            if request["backbone"] == "tabm" and request["params"].get("pspace") != "learned":
                request["params"] |= FEW_PARTS
        own |= FEW_PARTS | {"trees": True}
        requests += [
            {"name": "trees", "backbone": "tabm", "max_epochs": 2, "params": own},
            {
                "name": "quantile",
                "algorithm": "lightgbm",
                "loss": "quantile",
                "params": METHODS["lightgbm"],
            },
            {"name": "text", "algorithm": "linear", "text_columns": ["city"]},
            {
                "name": "log",
                "backbone": "tabm",
                "max_epochs": 2,
                "loss": "log",
                "params": own | FEW_PARTS,
            },
            {"name": "blend", "kind": "compare", "algorithms": ["linear", "cart"], "blend": True},
            {"name": "rate", "algorithm": "linear", "loss": "poisson"},
        ]
    has_methods = (
        "cart"
        in document["components"]["schemas"]["TrainRequest"]["properties"]["algorithm"]["enum"]
    )
    if has_methods:
        requests += [
            {"name": name, "algorithm": name, "params": own} for name, own in METHODS.items()
        ]
        requests += [
            {"name": "best", "kind": "compare", "algorithms": ["linear", "cart"]},
            {"name": "tuned", "kind": "tune", "algorithm": "cart", "n_trials": 2},
        ]
    if "split_by" in json.dumps(document):  # from format 6 on; each is of one task, in turn
        tiny = {"backbone": "tabm", "max_epochs": 2, "params": own | FEW_PARTS}
        requests += [
            {"name": f"{by}-{number}", **given, column: name}
            for by, column, name in (
                ("time", "time_column", "when"),
                ("group", "group_column", "city"),
            )
            for number, given in enumerate([tiny, tiny, {"algorithm": "linear"}])
        ]
    rows, replies = mixed_csv("regression", 6, seed=1), []

    def note(method, path, content=None):
        replies.append(
            {
                "method": method,
                "path": path,
                "content": content,
                "reply": api.ok(method, path, content=content),
            }
        )

    for number, request in enumerate(requests):
        dataset_id = tables[("regression", "multiclass")[number % 2]]
        job = api.finish(
            api.ok(
                "POST", "/v1/jobs", 202, json={"dataset_id": dataset_id, "target": "y"} | request
            )
        )
        extras = "?coordinates=true" if "backbone" in request else ""
        note("POST", f"/v1/models/{request['name']}/predict{extras}", rows)
        listing = {"train": "metrics", "compare": "leaderboard", "tune": "trials"}[job["kind"]]
        note("GET", f"/v1/jobs/{job['id']}/{listing}")
    if has_methods:
        api.finish(
            api.ok(
                "POST",
                "/v1/jobs",
                202,
                json={"kind": "score", "dataset_id": "regression", "model_id": "tabm"},
            )
        )
    api.ok("PUT", "/v1/models/tabm/aliases/production")
    note("POST", "/v1/models/tabm@production/predict?interval=0.5", rows)
    if "/v1/monitors" in document["paths"]:  # from format 5 on
        api.ok("PATCH", "/v1/models/tabm", json={"description": "The first.", "tags": {"a": "b"}})
        note("GET", "/v1/models/tabm/aliases/production/history")
        for name, task in (("tabm", "regression"), ("mlp", "multiclass")):
            # The longest that there is: in ten years these rows expire as the test opens them.
            api.ok("PUT", f"/v1/monitors/{name}", json={"id_column": "id", "retention_days": 3660})
            api.predict(name, mixed_csv(task, 30, seed=2))
            api.ok("POST", f"/v1/monitors/{name}/labels", content=mixed_csv(task, 20, seed=2))
            for part in ("", "/rows", "/report"):
                note("GET", f"/v1/monitors/{name}{part}")
    if "/v1/audit" in document["paths"]:  # from folder 7 on
        tiny = {"max_epochs": 2, "params": own | {"n_folds": 2, "trees": True}}
        model = api.train(smooth_csv(400), name="smooth", **tiny)
        assert {"splines", "kernel"} <= model["blend"].keys(), model["blend"]
        note("POST", "/v1/models/smooth/predict?segment=true&coordinates=true", smooth_csv(6))
        api.ok("PUT", "/v1/pipelines/tabm", json={"approval": True})
        run = api.ok("POST", "/v1/pipelines/tabm/runs", 202)
        assert api.ok("GET", f"/v1/pipelines/tabm/runs/{run['id']}?wait=120")["outcome"]
        for path in ("pipelines", "pipelines/tabm/runs", "audit?action=alias.set"):
            note("GET", f"/v1/{path}")
    for path in (
        "datasets",
        "jobs",
        "models",
        "models/tabm/prototypes",
        f"datasets/{tables['regression']}/rows",
    ):
        note("GET", f"/v1/{path}")
    (folder / "model.ptarl").write_bytes(api.get("/v1/models/tabm/file").content)
    return {"replies": replies, "openapi": document}


def main(name):
    folder = Path(__file__).parent / name
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        with Service(Path(scratch)) as service:
            recorded = record(service.api, folder)
            service.stop(signal.SIGTERM)
        recorded["key"] = run_ptarl("keys", "create", cwd=scratch).stdout.strip()
        with closing(sqlite3.connect(f"{scratch}/ptarl-data/ptarl.sqlite")) as database:
            database.execute("VACUUM INTO ?", [f"{scratch}/copy"])
        (folder / "ptarl.sqlite.gz").write_bytes(gzip.compress(Path(scratch, "copy").read_bytes()))
    (folder / "recorded.json.gz").write_bytes(gzip.compress(json.dumps(recorded).encode()))


if __name__ == "__main__":
    main(sys.argv[1])
