import os
import signal

import pytest

from tests.servers import Postgres

# Before torch loads: the tests' many processes share few cores.
os.environ["OMP_NUM_THREADS"] = "1"
# A shell's background job ignores Ctrl-C, and would pass that on to the processes under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = getattr(item, "callspec", None) and item.callspec.params.values()
        on_postgres = any(isinstance(x, str) and x == "postgres" for x in parameters or ())
        if item.path.parent.name == "system" or on_postgres or "postgres" in item.fixturenames:
            item.add_marker("server")
