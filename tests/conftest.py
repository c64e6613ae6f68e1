import os

import pytest

from tests.servers import Postgres

# Before torch loads: the tests' many processes share few cores.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server
