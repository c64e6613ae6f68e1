"""The client against a running service."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor

import httpx
import pandas as pd
import pytest

from ptarl_client import ApiError, Client, ClientError, JobFailedError, ServiceWarning
from tests.ptarl_client.marks import ON_A_SERVICE
from tests.servers import wait_for
from tests.system.processes import ENDLESS, QUICK, Service, run_ptarl
from tests.toys import toy_csv

pytestmark = ON_A_SERVICE

TOY = toy_csv("binary", 200).encode()


def toy_frame(n_rows, seed):
    frame = pd.read_csv(io.StringIO(toy_csv("binary", n_rows, seed)))
    return frame.assign(id=[f"{seed}{i:04}" for i in range(n_rows)])


class LosesReplies(httpx.HTTPTransport):
    """Every other request is carried out, and its reply lost."""

    n_requests = 0

    def handle_request(self, request):
        response = super().handle_request(request)
        self.n_requests += 1
        if self.n_requests % 2:
            response.close()
            raise httpx.ReadError("lost")
        return response


def test_from_a_first_model_to_a_promoted_challenger(client):
    first = client.upload(toy_frame(100, 0), "first")
    champion = client.train(first, "y", name="loop", algorithm="cart", params={"max_depth": 1})
    assert client.set_alias(champion, "live")["aliases"] == ["live"]
    monitor = client.set_monitor("loop", id_column="id")
    assert monitor == client.get_monitor("loop") and monitor in client.list_monitors()

    later = toy_frame(300, 1)
    client.predict("loop@live", later.drop(columns="y").set_index("id"))
    assert client.send_labels("loop", later[["id", "y"]])["n_matched"] == 300
    assert client.send_labels("loop", client.upload(later))["n_matched"] == 300
    assert client.logged_rows("loop", id="10007")[0]["label"] == later.y[7]
    erased = client.erase("loop", "10007")
    assert (erased["n_rows"], erased["n_labels"], erased["datasets"]) == (1, 1, [])
    report = client.report("loop", window="1h")
    assert (report["window_s"], report["total"]["n_labelled"]) == (3600, 299)

    both = client.join_datasets([first, client.labelled_dataset("loop")], columns="shared")
    assert both["n_rows"] == 399
    with pytest.warns(ServiceWarning, match="dataset"):
        erased = client.erase("loop", later.id[:3])
    assert erased["n_rows"] == 3 and both["id"] in [found["id"] for found in erased["datasets"]]
    challenger = client.train(both, name="loop", settings_from=champion, params={"max_depth": 6})
    assert (challenger["version"], challenger["algorithm"]) == (2, "cart")
    found = client.evaluate(challenger, toy_frame(600, 2), against="loop@live")["comparison"]
    assert found["model_id"] == champion["id"] and found["score"] != found["other_score"]
    client.set_alias(challenger, "live", strict=True, if_model_id=champion)
    assert [move["version"] for move in client.alias_history("loop", "live")] == [2, 1]

    other = client.train(first, "y", name="loop", algorithm="linear", positive_class="no")
    with pytest.raises(ApiError) as caught:
        client.set_alias(other, "live")
    assert (caught.value.code, caught.value.status) == ("incompatible_model", 409)
    with pytest.warns(ServiceWarning, match="Unlike version 2") as told:
        client.set_alias(other, "live", force=True, if_model_id="loop:2")
    assert told[0].filename == __file__
    with pytest.raises(ApiError, match="points to version 3"):
        client.delete_alias("loop", "live", if_model_id="loop:2")
    client.delete_alias("loop", "live", if_model_id="loop:3")
    client.delete_monitor("loop")
    assert client.get_model("loop")["aliases"] == []
    assert monitor not in client.list_monitors()


def test_datasets(client, tmp_path):
    (path := tmp_path / "levels é.csv").write_text("level;zip\n-200;10115\n-1;75001\n5;1\n")
    old = client.upload(path, missing_values=["-200", "-1"])
    assert [row["level"] for row in client.dataset_rows(path.name, offset=1)] == [None, 5]
    new = client.reread(path.name, column_types={"zip": "identifier"})
    assert client.list_datasets(limit=2) == [new, old]
    client.delete_dataset(path.name)
    assert client.get_dataset(path.name) == old
    with pytest.raises(FileNotFoundError):  # and not the dataset of that name
        client.train(path.name, "zip")
    with pytest.raises(ApiError, match="max_upload_bytes"):
        client.upload(TOY * 2000)


def test_models(client, network, tmp_path):
    client.download_model(network, tmp_path / "m.ptarl")
    imported = client.import_model(tmp_path / "m.ptarl", "copies")
    copy = client.register_model("network", "copies")
    assert client.list_models("copies") == [copy, imported]
    changed = client.update_model("copies:1", description="First.", tags={"team": "risk"})
    assert (changed["description"], changed["tags"]) == ("First.", {"team": "risk"})
    assert client.update_model(changed, tags={"team": None})["tags"] == {}
    client.delete_model("copies")
    assert client.get_model("copies")["id"] == imported["id"]
    client.download_onnx(network, onnx := io.BytesIO())
    assert b"colour" in onnx.getvalue()


def test_insight(client, network, tmp_path):
    rows, n_prototypes = toy_frame(60, 3), network["n_prototypes"]
    assert len(client.prototypes(network)) == n_prototypes
    assert len(client.figures(network)["prototype_cosines"]) == n_prototypes
    (explained,) = client.explain(network, rows.head(1), for_class="no")["explanations"]
    assert explained["explained_class"] == "no"
    assert len(client.what_if(network, rows.head(1), "b", n_points=4)["curves"][0]["points"]) == 4
    client.upload(rows, "nearby")
    (found,) = client.neighbours(network, rows.head(1), k=2, dataset="nearby")["rows"]
    assert found["neighbours"][0]["distance"] == pytest.approx(0, abs=1e-3)
    assert client.drift(network, rows.assign(b=rows.b + 3))["drifted"]
    n_test_rows = network["metrics"]["n_test_rows"]
    assert len(client.held_out(network)["rows"]) == n_test_rows
    assert client.evaluate_held_out(network)["n_rows"] == n_test_rows
    client.download_held_out(network, tmp_path / "rows.parquet")
    assert len(pd.read_parquet(tmp_path / "rows.parquet")) == n_test_rows


def test_the_other_kinds_of_job(client, network):
    board = client.compare(TOY, "y", algorithms=["linear", "cart"])
    models = {item["algorithm"]: item["model_id"] for item in board["items"]}
    assert len(client.rules(models["cart"])) > 1
    tuned = client.tune(TOY, "y", algorithm="linear", n_trials=2)
    assert len(client.trials(tuned["job_id"])["items"]) == 2
    client.download_result(client.score(network, TOY, keep="id"), result := io.BytesIO())
    scored = list(csv.DictReader(result.getvalue().decode().splitlines()))
    assert [row["id"] for row in scored] == [f"r{i}" for i in range(200)]


def test_a_job_is_followed_and_shown(service, capsys):
    with Client(service.url, "", progress=True) as client:
        job = client.submit(TOY, "y", **QUICK)
        events = list(client.events(job))
        assert [e["data"] for e in events if e["event"] == "epoch"] == client.epochs(job)
        assert client.wait(job)["model_id"] == events[-1]["data"]["model_id"]
    assert "phase 2" in capsys.readouterr().err


def test_a_job_that_gives_no_model_raises(client):
    job = client.submit(TOY, "y", **ENDLESS)
    try:
        with pytest.raises(ClientError, match="is still") as caught:
            client.wait(job, timeout_s=0.2)
        assert caught.value.code == "timeout"
    finally:
        client.cancel_job(job)
    with pytest.raises(JobFailedError) as caught:
        client.wait(job)
    assert (caught.value.code, caught.value.job["id"]) == ("cancelled", job["id"])
    client.delete_job(job)
    assert client.list_jobs(status="cancelled") == []


def test_a_refused_job_leaves_no_dataset(client):
    before = client.list_datasets()
    with pytest.raises(ApiError, match="no column 'why'") as caught:
        client.train(TOY, "why")
    assert (caught.value.code, caught.value.status) == ("invalid_config", 422)
    assert client.list_datasets() == before


def test_lost_replies_make_nothing_twice(service, client):
    def counts():
        return len(client.list_datasets()), len(client.list_jobs()), len(client.list_models())

    before = counts()
    with Client(service.url, "", transport=LosesReplies()) as unlucky:
        model = unlucky.train(TOY, "y", name="once", algorithm="linear")
        assert unlucky.register_model(model, "once")["version"] == 2
        unlucky.delete_model("once")
    assert counts() == tuple(count + 1 for count in before)
    assert client.get_model("once")["id"] == model["id"]


def test_a_prediction_whose_reply_was_lost_is_logged_once(service, client, network):
    client.register_model(network, "logged")
    client.set_monitor("logged", id_column="id")
    row = {"a": 1.0, "b": 0.5, "noise": 0.0, "colour": "red"}
    with Client(service.url, "", transport=LosesReplies()) as unlucky:
        for _ in range(2):
            unlucky.predict("logged", [row | {"id": "twice"}])
        unlucky.predict("logged", toy_frame(5, 4))
    assert len(client.logged_rows("logged")) == 7


def test_other_protocols_and_status(client, network):
    row = {"a": 1.0, "b": 0.5, "noise": 0.0, "colour": "red"}
    (expected,) = client.predict(network, [row])["predictions"]
    invoked = client.mlflow_invoke(network, {"dataframe_records": [row]})
    inputs = client.v2_model("network", 1)["inputs"]
    request = {"inputs": [own | {"shape": [1], "data": [row[own["name"]]]} for own in inputs]}
    inferred = client.v2_infer("network", request)["outputs"][0]["data"]
    assert invoked["predictions"] == inferred == [expected["prediction"]]
    assert client.mlflow_version(network) == client.v2_server()["version"]
    assert client.v2_ready(network)["ready"] and client.ready() == {"status": "ok"}
    assert len(client.list_workers()) == 1
    assert "ptarl_" in client.prometheus_metrics()
    with pytest.raises(ApiError, match="nothing") as caught:
        client.v2_model("nothing")
    assert caught.value.status == 404


def test_keys_and_a_restart(tmp_path, monkeypatch, caplog):
    key = run_ptarl("keys", "create", cwd=tmp_path).stdout.strip()
    with Service(tmp_path) as service:
        monkeypatch.setenv("PTARL_URL", service.url)
        monkeypatch.setenv("PTARL_API_KEY", key)
        with Client(api_key="wrong") as client, pytest.raises(ApiError) as caught:
            client.list_jobs()
        assert caught.value.code == "unauthorized"
        with Client() as client, ThreadPoolExecutor(1) as pool:
            dataset = client.upload(TOY)
            service.stop()
            listing = pool.submit(client.list_datasets)
            wait_for(lambda: "Waiting" in caplog.text, "the first failure")
            service.start()
            assert listing.result() == [dataset]
