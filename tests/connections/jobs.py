"""Import and scoring jobs, run to their end."""

from tests.app.in_process import serving
from tests.toys import toy_csv


def importing(api, status="succeeded", connection="warehouse", **source):
    request = {"kind": "import", "source": {"connection": connection, **source}}
    return api.finish(api.ok("POST", "/v1/jobs", 202, json=request), status)


def imported(api, **source):
    """The dataset, its columns by name, and its rows."""
    path = f"/v1/datasets/{importing(api, **source)['dataset_id']}"
    dataset = api.ok("GET", path)
    columns = {column["name"]: column for column in dataset["columns"]}
    return dataset, columns, api.ok("GET", f"{path}/rows")["rows"]


def failure(job, code="connection_failed"):
    assert job["error"]["code"] == code, job["error"]
    return job["error"]["detail"]


def submit_scoring(api, dataset="toy", connection="warehouse", keep=("id",), **destination):
    request = {"kind": "score", "model_id": "toy", "dataset_id": dataset, "keep": keep}
    request["destination"] = {"connection": connection, **destination}
    return api.ok("POST", "/v1/jobs", 202, json=request)


def scoring(api, status="succeeded", **fields):
    return api.finish(submit_scoring(api, **fields), status)


def add_toy(api):
    """The model `toy`, and 60 rows for it in the dataset `toy`."""
    api.finish(api.submit(toy_csv("binary", 200), name="toy", algorithm="cart"))
    api.upload(toy_csv("binary", 60), name="toy")


def with_toy(folder, connections):
    with serving(folder, connections=connections) as api:
        add_toy(api)
        yield api
