"""A real API process under requests that once took gigabytes, and with its Postgres frozen."""

import gzip
import json
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks.processes import frozen, memory_mb
from ptarl_core.training.run import train
from tests.ptarl_core.tables import packed
from tests.servers import Postgres, wait_for
from tests.system.processes import Service, run_ptarl
from tests.toys import prepare

N_CLASSES = 500
TINY = {"d_block": 8, "n_blocks": 1, "d_estimator": 8, "n_members": 2, "n_prototypes": 40}
MOST_ADDED_MB = 250
TOO_MANY = b'{"rows": [%b]}' % b",".join([b'{"a": 1}'] * 5_000_000)


def table(n_rows):
    return "a,y\n" + "".join(f"{i % N_CLASSES}.5,c{i % N_CLASSES}\n" for i in range(n_rows))


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    model = train(*prepare(table(3 * N_CLASSES), max_epochs=1, params=TINY), device="cpu")
    with Postgres() as postgres:  # of its own, to freeze
        urls = {"database_url": postgres.new_database(), "broker_url": "memory://"}
        run_ptarl("migrate", **urls).check_returncode()
        with Service(tmp_path_factory.mktemp("overload"), **urls) as service:
            service.postgres = postgres
            service.api.ok("POST", "/v1/models?name=m", 201, content=model.to_bytes())
            service.api.predict("m", table(1))
            resource.prlimit(service.process.pid, resource.RLIMIT_DATA, (6 * 2**30,) * 2)
            yield service


def tensor(n_rows):
    parameters = {"binary_data_size": n_rows}
    given = {"name": "a", "datatype": "UINT8", "shape": [n_rows], "parameters": parameters}
    head = json.dumps({"inputs": [given], "parameters": {"binary_data_output": True}}).encode()
    return head + bytes(n_rows), {"Inference-Header-Content-Length": str(len(head))}


CASES = {
    "json": ("predict", lambda: (table(8000), {}), 100e6),
    "csv": ("predict", lambda: (table(10_000), {"Accept": "text/csv"}), 100e6),
    "mlflow": ("invocations", lambda: (table(60_000), {}), 3e5),
    "tensors": ("infer", lambda: tensor(40_000), 160e6),
    "explain": ("explain", lambda: (table(300), {}), 100e6),
    "what-if": ("what-if?column=a", lambda: (table(150), {}), 100e6),
    "parquet": ("invocations", lambda: (packed.shared_text("list", 65_536, a=1), {}), 3e5),
    "reply": ("predict", lambda: (table(500_000), {}), "scoring job"),
    "evaluate": ("evaluate", lambda: (table(500_000), {}), "max_predict_cells"),
    "drift": ("drift", lambda: (table(500_000), {}), 1e3),
    "inputs": ("infer", lambda: (b'{"inputs": [%b1]}' % (b"1," * 2_000_000), {}), "inputs.0"),
    "rows": ("predict", lambda: (TOO_MANY, {}), "max_predict_rows"),
    "gzip": ("predict", lambda: (gzip.compress(TOO_MANY, 1), {"Content-Encoding": "gzip"}), "rows"),
}


@pytest.mark.timeout(300)
@pytest.mark.parametrize("case", CASES)
def test_memory_stays_flat(service, case):
    """`expected` is the least size of the reply, or words of its refusal."""
    (route, make, expected), pid = CASES[case], service.process.pid
    content, headers = make()
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # the peak starts afresh
    before = memory_mb(pid, "VmHWM")
    path = f"/v{2 if route == 'infer' else 1}/models/m/{route}"
    with service.api.stream("POST", path, content=content, headers=headers) as reply:
        if isinstance(expected, str):
            assert expected.encode() in reply.read()
            assert reply.status_code == (422 if case == "inputs" else 413)
        else:
            assert reply.status_code == 200
            assert sum(map(len, reply.iter_raw())) > expected
    assert memory_mb(pid, "VmHWM") - before < MOST_ADDED_MB


def test_a_frozen_database_holds_up_neither_readiness_nor_predictions(service):
    api, large = service.api, "a,note\n" + f"1,{'x' * 10_000}\n" * 200
    paths = [
        "/v1/jobs",
        "/v1/jobs/job_00000000000000000000",
        "/v1/datasets/ds_" + "0" * 20 + "/rows",
    ]
    api.predict("m", table(1))
    with ThreadPoolExecutor(90) as pool:
        with frozen(service.postgres.process.pid):
            stuck = [pool.submit(api.get, path) for path in paths * 30]
            wait_for(lambda: any(request.done() for request in stuck), "the first refusal")
            refusal = next(request for request in stuck if request.done()).result()
            assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "5")
            for _ in range(3):
                assert api.ok("GET", "/health/ready") == {"status": "degraded"}
                assert api.ok("GET", "/v2/health/ready") == {"ready": True}
            assert api.metrics()["ptarl_database_up",] == 0
            api.ok("GET", "/v2/models/m")
            api.predict("m", table(1))
            api.ok("POST", "/v1/models/m/predict", files={"file": large.encode()})
            assert not all(request.done() for request in stuck)
        assert {request.result().status_code for request in stuck} <= {200, 404, 503}
    wait_for(lambda: api.ok("GET", "/health/ready") == {"status": "ok"}, "readiness")
