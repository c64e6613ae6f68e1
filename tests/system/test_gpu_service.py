"""A job on a real GPU, through a real worker."""

import signal

import pytest
import torch

from tests.system.processes import Service, environment
from tests.toys import NARROW, toy_csv

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]
TOY = toy_csv("regression", 3000)
LONG = {"device": "cuda", "max_epochs": 300, "params": NARROW | {"patience": 300}}


def test_a_job_outlives_a_kill_and_its_model_is_served_with_no_gpu(tmp_path):
    with Service(tmp_path, lease_s=4, checkpoint_interval_s=0.3) as service:
        api = service.api
        api.reach(job := api.submit(TOY, **LONG), 1, 40)
        service.stop(signal.SIGKILL)
        service.start()
        job = api.finish(job)
        assert job["attempt"] == 2 and job["resumed_from"]["epoch"] > 0
        model = api.ok("GET", f"/v1/models/{job['model_id']}")
        assert model["training"]["device"] == torch.cuda.get_device_name()
        assert model["metrics"]["test"]["r2"] > 0.9
        answers = api.predict(model["id"], TOY, coordinates=True)
    with Service(tmp_path, env=environment() | {"CUDA_VISIBLE_DEVICES": ""}) as service:
        assert service.api.predict(model["id"], TOY, coordinates=True) == answers
