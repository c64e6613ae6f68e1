from functools import cache

import pytest

from tests.app.in_process import serving
from tests.toys import toy_csv


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("in-process")) as api:
        yield api


@pytest.fixture(scope="session")
def trained(api):
    """A PTaRL model of each task."""
    return cache(lambda task: api.train(toy_csv(task), name=f"toy-{task}"))
