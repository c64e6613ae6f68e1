from contextlib import ExitStack
from functools import cache

import pytest

from tests.servers import Redis
from tests.system.processes import PTARL, Process, Service, environment, run_ptarl
from tests.toys import toy_csv

LIMITS = {"max_upload_bytes": 5_000_000, "max_predict_rows": 2000}


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("embedded"), **LIMITS) as service:
        yield service


@pytest.fixture(scope="session")
def deployed(tmp_path_factory, postgres):
    """The API and a worker, each in a folder of its own."""
    with ExitStack() as stack:
        urls = {
            "database_url": postgres.new_database(),
            "broker_url": stack.enter_context(Redis()).url,
        }
        run_ptarl("migrate", **urls).check_returncode()
        folder = tmp_path_factory.mktemp("worker")
        stack.enter_context(Process([PTARL, "worker"], folder, environment(**urls)))
        yield stack.enter_context(Service(tmp_path_factory.mktemp("api"), **urls, **LIMITS))


@pytest.fixture(scope="session")
def trained(embedded):
    """A PTaRL model of each task, on the embedded service."""
    return cache(lambda task: embedded.api.train(toy_csv(task), name=f"toy-{task}"))


@pytest.fixture(scope="session", params=["embedded", "deployed"])
def api(request):
    return request.getfixturevalue(request.param).api
