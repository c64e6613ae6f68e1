"""The service's processes in a container with a quota, and after a GPU has failed."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.servers import wait_for
from tests.system.processes import Service, environment
from tests.toys import toy_csv

# Every process of the service runs this as it starts.
SITECUSTOMIZE = """
import atexit, json, os, pathlib, signal, sys

def report(name):
    import pyarrow, threadpoolctl, torch
    from torch._native.common_utils import check_native_jit_disabled
    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    threads = {*pools, pyarrow.cpu_count(), torch.get_num_threads()}
    found = {"threads": [*threads], "compiles": not check_native_jit_disabled()}
    pathlib.Path("part").write_text(json.dumps(found))
    os.rename("part", name)

signal.signal(signal.SIGUSR1, lambda *_: report("api"))
if sys.orig_argv[-2:] == ["-m", "worker"]:
    atexit.register(report, "worker")
if "spawn_main" in " ".join(sys.orig_argv):
    import torch, worker.training
    train, is_spoilt = worker.training.train_one, False

    def train_or_fail(context):
        global is_spoilt
        is_spoilt |= context.attempt.job.name == "spoils"
        if is_spoilt:  # for the rest of the process, as in CUDA
            raise torch.AcceleratorError("CUDA error: an illegal memory access\\nadvice")
        return train(context)

    worker.training.train_one = train_or_fail
"""


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    """joblib takes LOKY_MAX_CPU_COUNT as it does a quota, and no other library reads it."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
    variables = environment() | {"LOKY_MAX_CPU_COUNT": "1"}
    del variables["OMP_NUM_THREADS"]
    path = os.pathsep.join(filter(None, [str(folder), variables.get("PYTHONPATH")]))
    return variables | {"PYTHONPATH": path}


@pytest.fixture(scope="module")
def service(tmp_path_factory, variables):
    with Service(tmp_path_factory.mktemp("machines"), env=variables) as service:
        yield service


def test_the_api_keeps_to_the_quota(service):
    service.process.send_signal(signal.SIGUSR1)
    wait_for((service.folder / "api").exists, "its report")
    assert json.loads((service.folder / "api").read_text())["threads"] == [1]


def test_a_worker_keeps_to_the_quota_and_needs_no_compiler(variables, tmp_path):
    subprocess.run(  # with no database it soon ends
        [sys.executable, "-m", "worker"], cwd=tmp_path, env=variables, capture_output=True
    )
    assert json.loads((tmp_path / "worker").read_text()) == {"threads": [1], "compiles": False}


def test_the_job_after_a_cuda_error_gets_a_fresh_process(service):
    api, content = service.api, toy_csv("binary", 100)
    spoiler, later = (api.submit(content, algorithm="cart", name=n) for n in ("spoils", "later"))
    error = api.finish(spoiler, "failed")["error"]
    assert error["code"] == "device_unavailable"
    assert "(CUDA error: an illegal memory access)" in error["detail"]
    assert api.finish(later)["attempt"] == 1
