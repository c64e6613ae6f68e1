"""A job that its worker's memory cannot hold."""

import pytest

from tests.toys import toy_csv
from worker import capacity


@pytest.fixture
def container(tmp_path, monkeypatch):
    """The file in which a container states its limit."""
    monkeypatch.setattr(capacity, "_OF_CONTAINERS", [tmp_path / "absent", tmp_path / "max"])
    return tmp_path / "max"


def test_a_containers_limit_counts_if_it_has_one(container):
    container.write_text("max\n")
    assert capacity.usable_memory() > 10**9
    container.write_text("123456789\n")
    assert capacity.usable_memory() == 123456789


def test_it_fails_at_once_and_names_an_algorithm_that_fits(api, container):
    content = toy_csv("binary", 1000)
    container.write_text(str(300_000_000 + 150 * 1000))
    for kind in "train", "tune":
        job = api.finish(api.submit(content, kind=kind, algorithm="lightgbm"), "failed")
        assert (job["attempt"], job["error"]["code"]) == (1, "out_of_memory")
        assert job["error"]["detail"].startswith("Training on 1,000 rows of 6 columns takes")
        assert "the default algorithm does not" in job["error"]["detail"]
    assert api.train(content)["algorithm"] == "ptarl"
