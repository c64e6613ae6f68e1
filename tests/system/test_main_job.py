"""Upload, train, predict: on SQLite with the embedded worker, and on Postgres with Redis."""

import csv
import gzip
import io
import json

import numpy as np
import pytest
from scipy.special import softmax

from ptarl_core.networks.backbones import BACKBONES
from tests.servers import wait_for
from tests.system.processes import ENDLESS, QUICK
from tests.toys import TASKS, toy_csv

PARTS = ["train", "train", "train", "validation", "test"]


def with_split(content):
    header, *lines = content.splitlines()
    return "\n".join(
        [f"{header},part", *(f"{line},{PARTS[i % 5]}" for i, line in enumerate(lines))]
    )


@pytest.mark.parametrize("task", TASKS)
def test_the_main_job(api, task):
    content = with_split(toy_csv(task, 1000))
    files = {"file": ("toy.csv.gz", gzip.compress(content.encode()))}
    dataset = api.ok("POST", "/v1/datasets", 201, files=files)
    assert (dataset["name"], dataset["n_rows"]) == ("toy.csv.gz", 1000)
    assert [column["n_missing"] for column in dataset["columns"]] == [0, 20, 0, 0, 20, 0, 0]

    request = {"dataset_id": dataset["id"], "target": "y", "split_column": "part"} | QUICK
    job = api.ok("POST", "/v1/jobs", 202, json=request)
    assert (job["task"], job["model_id"]) == (task, None)
    job = api.finish(job)
    assert (job["attempt"], job["progress"]["phase"], job["error"]) == (1, 2, None)
    history = api.ok("GET", f"/v1/jobs/{job['id']}/metrics")["items"]
    assert [(e["phase"], e["epoch"]) for e in history] == [
        (p, e) for p in (1, 2) for e in range(1, 9)
    ]
    assert set(history[-1]["losses"]) == {
        "total",
        "task",
        "projection",
        "diversity",
        "orthogonality",
    }

    model = api.ok("GET", f"/v1/models/{job['model_id']}")
    assert (model["task"], model["target"], model["name"]) == (task, "y", None)
    assert model["metrics"]["test"].keys() == model["phase1_metrics"]["test"].keys()
    rows = api.ok("GET", f"/v1/datasets/{dataset['id']}/rows", params={"limit": 1000})["rows"]
    rows = [row for row in rows if row["part"] == "test"]
    path = f"/v1/models/{model['id']}"
    answers = api.ok("POST", f"{path}/predict?coordinates=true", json={"rows": rows})["predictions"]

    # The prediction is rebuilt from what the API returns, and scores as the stored metric says.
    outputs = [
        prototype["output"] for prototype in api.ok("GET", f"{path}/prototypes")["prototypes"]
    ]
    mix = np.array([answer["coordinates"] for answer in answers]) @ outputs
    predicted, truth = (
        np.array([a["prediction"] for a in answers]),
        np.array([r["y"] for r in rows]),
    )
    stored = model["metrics"]["test"]
    if task == "regression":
        np.testing.assert_allclose(predicted, mix[:, 0], rtol=1e-12)
        assert np.sqrt(np.mean((predicted - truth) ** 2)) == pytest.approx(stored["rmse"], rel=1e-6)
        assert stored["r2"] > 0.8
    else:
        assert model["classes"] == (["no", "yes"] if task == "binary" else [3, 4, 5])
        probabilities = [[a["probabilities"][str(c)] for c in model["classes"]] for a in answers]
        np.testing.assert_allclose(probabilities, softmax(mix, axis=1), rtol=1e-9)
        assert np.mean(predicted == truth) == stored["accuracy"] > 0.8

    reply = api.post(f"{path}/predict?keep=id", content=content, headers={"Accept": "text/csv"})
    written = list(csv.DictReader(io.StringIO(reply.text)))[4::5]
    assert [row["id"] for row in written] == [row["id"] for row in rows]
    in_csv = np.array([row["prediction"] for row in written], predicted.dtype).tolist()
    expected = predicted.tolist()
    assert in_csv == (pytest.approx(expected) if task == "regression" else expected)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_every_backbone_is_served_on_every_task(embedded, backbone):
    for task in TASKS:
        content = toy_csv(task, 35)
        model = embedded.api.train(content, backbone=backbone, recipe="paper", max_epochs=1)
        answers = embedded.api.predict(model["id"], content, coordinates=True)["predictions"]
        assert (model["config"]["backbone"], len(answers)) == (backbone, 35)
        assert sum(answers[0]["coordinates"]) == pytest.approx(1)


def test_events_tell_every_epoch_and_end_with_the_job(api):
    job = api.submit(toy_csv("binary", 60), **QUICK)

    def events(**headers):
        blocks = api.get(f"/v1/jobs/{job['id']}/events", headers=headers).text.strip().split("\n\n")
        fields = [dict(line.split(": ", 1) for line in block.splitlines()) for block in blocks]
        return [(f["event"], json.loads(f["data"])) for f in fields if "event" in f]

    told = events()
    assert (told[-1][0], told[-1][1]["status"]) == ("job", "succeeded")
    history = api.ok("GET", f"/v1/jobs/{job['id']}/metrics")["items"]
    assert [data for name, data in told if name == "epoch"] == history
    assert [data for _, data in events(**{"Last-Event-ID": "9"})[:-1]] == history[10:]


def test_cancel_and_what_a_live_job_protects(api):
    running = api.submit(toy_csv("binary"), **ENDLESS)
    api.reach(running, 1, 2)
    (worker,) = api.workers()
    assert worker["job_ids"] == [running["id"]]
    queued = api.submit(toy_csv("binary"), **ENDLESS)
    api.refused("DELETE", f"/v1/datasets/{running['dataset_id']}", 409, "conflict", running["id"])
    api.refused("DELETE", f"/v1/jobs/{running['id']}", 409, "conflict", "Cancel it")

    assert api.ok("POST", f"/v1/jobs/{queued['id']}/cancel")["status"] == "cancelled"
    assert api.ok("POST", f"/v1/jobs/{running['id']}/cancel")["cancel_requested"]
    assert api.finish(running, "cancelled")["model_id"] is None
    wait_for(lambda: not api.workers()[0]["job_ids"], "an idle worker")
    assert api.job(queued)["attempt"] == 0
    for path in (f"/v1/datasets/{running['dataset_id']}", f"/v1/jobs/{running['id']}"):
        api.ok("DELETE", path, 204)
        api.refused("GET", path, 404, "not_found")


def test_a_diverged_loss_fails_the_job_and_stores_no_model(api):
    before = api.ok("GET", "/v1/models")
    job = api.submit(
        toy_csv("regression"), recipe="paper", params={"learning_rate": 10, "weight_decay": 10}
    )
    error = api.finish(job, "failed")["error"]
    assert error["code"] == "diverged"
    assert "learning_rate" in error["detail"]
    assert api.ok("GET", "/v1/models") == before


def test_asking_for_an_absent_gpu_is_a_clear_error(embedded):
    if wait_for(embedded.api.workers, "a worker")[0]["device"] != "cpu":
        pytest.skip("this machine has a GPU")
    job = embedded.api.submit(toy_csv("binary"), device="cuda")
    assert "No live worker with a GPU" in job["warnings"][-1]
    assert embedded.api.finish(job, "failed")["error"]["code"] == "device_unavailable"
