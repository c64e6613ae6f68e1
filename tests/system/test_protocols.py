"""Other servers' protocols, each through its own client."""

import warnings
from contextlib import closing

import numpy as np
import pandas
import pytest

from tests.onnx_client import run_onnx
from tests.toys import TASKS, json_rows, toy_csv

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import tritonclient.http as triton
    from mlflow.pyfunc.scoring_server.client import ScoringServerClient
    from tritonclient.utils import InferenceServerException

FEATURES = ["a", "b", "noise", "colour"]
ROWS = [{name: row[name] for name in FEATURES} for row in json_rows(toy_csv("binary", 12, seed=3))]


def expected(api, model, field="prediction"):
    path = f"/v1/models/{model['id']}/predict?coordinates=true"
    return [item[field] for item in api.ok("POST", path, json={"rows": ROWS})["predictions"]]


@pytest.fixture
def client(embedded):
    with closing(triton.InferenceServerClient(f"127.0.0.1:{embedded.port}")) as client:
        yield client


def tensors(shape, **options):
    inputs = []
    for name in FEATURES:
        cells, is_text = [row[name] for row in ROWS], name == "colour"
        array = np.array([c or "" for c in cells], object) if is_text else np.array(cells, float)
        array = array.reshape(shape)
        tensor = triton.InferInput(name, array.shape, "BYTES" if is_text else "FP64")
        inputs.append(tensor.set_data_from_numpy(array, **options))
    return inputs


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_tritons_client_works_with_its_defaults(embedded, trained, client, task, shape):
    model, api = trained(task), embedded.api
    assert client.is_server_live() and client.is_server_ready()
    assert client.get_server_metadata()["name"] == "ptarl"
    assert client.is_model_ready(model["name"], "1") and not client.is_model_ready("nothing")
    metadata = client.get_model_metadata(model["name"])
    assert {tensor["name"] for tensor in metadata["inputs"]} == set(FEATURES)

    result = client.infer(model["name"], tensors(shape), request_id="7")
    assert result.get_response()["id"] == "7"
    labels = [x.decode() if task == "binary" else x for x in result.as_numpy("prediction")]
    assert labels == expected(api, model)
    assert result.as_numpy("coordinates").tolist() == expected(api, model, "coordinates")
    if model["classes"]:
        probabilities = [list(p.values()) for p in expected(api, model, "probabilities")]
        assert result.as_numpy("probabilities").tolist() == probabilities
    for output in metadata["outputs"]:
        given = result.get_output(output["name"])
        assert (given["datatype"], given["shape"][1:]) == (output["datatype"], output["shape"][1:])


def test_v2_takes_json_tensors_versions_and_compression(embedded, trained, client):
    model = trained("binary")
    outputs = [triton.InferRequestedOutput("prediction", binary_data=False)]
    for options in ({"model_version": "1"}, {"request_compression_algorithm": "gzip"}):
        result = client.infer(model["name"], tensors((-1,)), outputs=outputs, **options)
        assert result.as_numpy("prediction").tolist() == expected(embedded.api, model)
        assert result.as_numpy("coordinates") is None
    inputs = [
        {
            "name": name,
            "shape": [12, 1],
            "datatype": "BYTES" if name == "colour" else "FP32",
            "data": [[row[name]] for row in ROWS],
        }
        for name in FEATURES
    ]
    reply = embedded.api.ok("POST", f"/v2/models/{model['id']}/infer", json={"inputs": inputs})
    assert reply["outputs"][0]["data"] == expected(embedded.api, model)


def test_v2_takes_one_tensor_in_the_order_of_the_features(embedded, trained, client):
    api, model = embedded.api, trained("regression")
    assert [feature["name"] for feature in model["features"]] == FEATURES
    lists, path = [list(row.values()) for row in ROWS], f"/v2/models/{model['id']}/infer"
    tensor, answers = (
        {"name": "input-0", "shape": [12, 4], "datatype": "BYTES"},
        expected(api, model),
    )
    for data in (lists, [cell for row in lists for cell in row]):
        reply = api.ok("POST", path, json={"inputs": [tensor | {"data": data}]})
        assert reply["outputs"][0]["data"] == answers
    for shape, data, cause in (
        ([1, 3], [1, 2, 3], "needs these 4: 'a', 'b', 'noise', 'colour'"),
        ([2, 4], [[1, 2, 3], [1, 2, 3, 4, 5]], "4 values in row 1"),
        ([2, 4], [1, 2, 3, 4], "has 4 values, and its shape says 8"),
    ):
        body = {"inputs": [tensor | {"shape": shape, "data": data}]}
        assert cause in api.ok("POST", path, 422, json=body)["error"]

    texts = np.array([["" if cell is None else str(cell) for cell in row] for row in lists], object)
    given = triton.InferInput("x", texts.shape, "BYTES").set_data_from_numpy(texts)
    assert client.infer(model["id"], [given]).as_numpy("prediction").tolist() == answers
    for n_rows in (3, 1500):
        numbers = np.random.default_rng(0).normal(size=(n_rows, 4))
        rows = [dict(zip(FEATURES, row, strict=True)) for row in numbers.tolist()]
        by_name = api.ok("POST", f"/v1/models/{model['id']}/invocations", json={"inputs": rows})
        given = triton.InferInput("x", numbers.shape, "FP64").set_data_from_numpy(numbers)
        result = client.infer(model["id"], [given])
        assert result.as_numpy("prediction").tolist() == by_name["predictions"]


def test_v2_errors_reach_the_client_in_words(trained, client):
    name = trained("binary")["name"]
    for arguments, cause in (
        (("nothing", tensors((-1,))), "no model 'nothing'"),
        ((name, tensors((-1,))[1:]), "lacks the feature 'a'"),
        ((name, tensors((-1, 2))), r"shape \[n\] or \[n, 1\]"),
    ):
        with pytest.raises(InferenceServerException, match=cause):
            client.infer(*arguments)


@pytest.mark.filterwarnings("ignore")
def test_mlflows_client_changes_only_its_url(embedded, trained):
    api, model, frame = embedded.api, trained("binary"), pandas.DataFrame(ROWS)
    client = ScoringServerClient("127.0.0.1", embedded.port)
    client.url_prefix += f"/v1/models/{model['name']}"
    labels = expected(api, model)
    assert client.invoke(frame)["predictions"] == labels
    client.ping()
    assert client.get_version() == api.ok("GET", "/v2")["version"]
    assert api.get(f"/v1/models/{model['id']}/health").text == "\n"
    api.refused("GET", "/v1/models/nothing/ping", 404, "not_found")

    path, lists = f"/v1/models/{model['id']}/invocations", [list(row.values()) for row in ROWS]
    for body in (
        {"dataframe_split": {"columns": FEATURES, "data": lists, "index": list(range(12))}},
        {"dataframe_records": ROWS, "params": {}},
        {"instances": ROWS},
        {"instances": lists},
        {"inputs": {name: [row[name] for row in ROWS] for name in FEATURES}},
    ):
        assert api.ok("POST", path, json=body) == {"predictions": labels}
    as_csv = {"content": frame.to_csv(index=False), "headers": {"Content-Type": "text/csv"}}
    assert api.ok("POST", path, **as_csv) == {"predictions": labels}
    api.refused("POST", path, 422, "invalid_request", "needs 4", json={"inputs": [[1, 2]]})
    api.refused("POST", path, 422, "invalid_request", "exactly one", json={"rows": ROWS})


def test_the_onnx_download_answers_as_the_api_does(embedded, trained):
    api, model = embedded.api, trained("multiclass")
    given = run_onnx(api.get(f"/v1/models/{model['id']}/onnx").content, ROWS)
    assert given["prediction"].tolist() == expected(api, model)
    np.testing.assert_allclose(given["coordinates"], expected(api, model, "coordinates"), atol=1e-6)
