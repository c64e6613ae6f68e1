import warnings

import pytest

from ptarl_client import Client, ServiceWarning
from tests.system.processes import QUICK, Service
from tests.toys import toy_csv


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("client"), max_upload_bytes=3_000_000) as service:
        yield service


@pytest.fixture(scope="session")
def client(service):
    with Client(service.url, "") as client:
        yield client


@pytest.fixture(scope="session")
def network(client):
    """A binary PTaRL model, named `network`."""
    with warnings.catch_warnings(action="ignore", category=ServiceWarning):
        return client.train(toy_csv("binary").encode(), "y", name="network", **QUICK)
