"""What a real API process has loaded. Its memory is a benchmark; the cause of it is tested here."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ptarl_core.training import train
from tests.servers import free_port, wait_for
from tests.system.processes import Service
from tests.toys import SMALL, json_rows, prepare, toy_csv

SERVE = """
import os, pathlib, signal, sys

def report(*_):
    pathlib.Path("part").write_text(" ".join(sys.modules))
    os.rename("part", "modules")

signal.signal(signal.SIGUSR1, report)
from app.cli import main
main()
"""
# As on a machine with no libgomp of its own.
NO_OPENMP = """
import ctypes, sys
load = ctypes.cdll.LoadLibrary

def load_beside_openmp(path):
    if "lightgbm" in path and "torch/lib/libgomp" not in open("/proc/self/maps").read():
        raise OSError("libgomp.so.1: cannot open shared object file")
    return load(path)

ctypes.cdll.LoadLibrary = load_beside_openmp
from ptarl_core.model import Model
print(Model.from_bytes(sys.stdin.buffer.read()).card.algorithm, "torch" in sys.modules)
"""
CSV = toy_csv("binary", 60)
ROWS = json_rows(CSV)[:2]
RELEASED = sorted((Path(__file__).parents[1] / "released").glob("*/model.ptarl"))


def model_file(**options):
    return train(*prepare(CSV, **options), device="cpu").to_bytes()


def modules_of(service):
    report = service.folder / "modules"
    report.unlink(missing_ok=True)
    service.process.send_signal(signal.SIGUSR1)
    wait_for(report.exists, "its report")
    return set(report.read_text().split())


def use_every_route(api, model, dataset):
    path = f"/v1/models/{model['id']}"
    api.predict(model["id"], CSV)
    api.ok("POST", f"{path}/invocations", json={"dataframe_records": ROWS})
    cells = [ROWS[0][feature["name"]] for feature in model["features"]]
    tensor = {"name": "input-0", "shape": [1, len(cells)], "datatype": "BYTES", "data": cells}
    api.ok("POST", f"/v2/models/{model['id']}/infer", json={"inputs": [tensor]})
    for route in ("explain", "what-if?column=a", f"neighbours?dataset_id={dataset['id']}"):
        api.ok("POST", f"{path}/{route}", json={"rows": ROWS})
    for route in ("evaluate", "drift"):
        api.ok("POST", f"{path}/{route}", content=CSV)
    for route in ("file", *(["prototypes", "figures", "onnx"] if model["n_prototypes"] else [])):
        assert api.get(f"{path}/{route}").status_code == 200


def test_the_api_never_loads_torch_and_predicts_without_the_scientific_libraries(tmp_path):
    files = [model_file(max_epochs=1, params=SMALL), model_file(algorithm="cart")]
    port = free_port()
    command = [sys.executable, "-c", SERVE, "serve", "--port", port]
    with Service(tmp_path, command=command, port=port) as service:
        api = service.api
        models = [api.ok("POST", "/v1/models", 201, content=data) for data in files]
    with Service(tmp_path, command=command, port=port) as service:  # an import tries drift
        api = service.api
        api.ok("GET", "/openapi.json")
        for model in models:
            api.predict(model["id"], CSV)
            api.ok("POST", f"/v1/models/{model['id']}/predict", json={"rows": ROWS})
        loaded = modules_of(service)
        assert "onnxruntime" in loaded
        assert not {"torch", "sklearn", "scipy.stats", "scipy.optimize"} & loaded

        for algorithm in ("linear", "lightgbm", "xgboost"):
            data = model_file(algorithm=algorithm)
            models.append(api.ok("POST", "/v1/models", 201, content=data))
        for path in RELEASED:
            api.ok("POST", "/v1/models", 201, content=path.read_bytes())
        dataset = api.upload(CSV)
        for model in models:
            use_every_route(api, model, dataset)
        api.submit(CSV, max_epochs=1)
        assert "torch" not in modules_of(service)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_lightgbm_is_served_where_only_torch_has_brought_openmp():
    command = [sys.executable, "-c", NO_OPENMP]
    printed = subprocess.check_output(command, input=model_file(algorithm="lightgbm"))
    assert printed.split() == [b"lightgbm", b"False"]
