"""What is left of a comparison after deletions, and what a scoring job's download is called."""

import pytest
from sqlalchemy import delete

from app.store.tables import JobRow
from tests.toys import toy_csv


@pytest.fixture
def comparison(api):
    job = api.submit(toy_csv("binary", 150), kind="compare", algorithms=["cart", "linear", "id3"])
    return f"/v1/jobs/{api.finish(job)['id']}/leaderboard"


def test_deleted_candidates_keep_their_places(api, comparison):
    first, second, third = api.ok("GET", comparison)["items"]
    api.ok("DELETE", f"/v1/jobs/{first['job_id']}", 204)
    api.ok("DELETE", f"/v1/models/{first['model_id']}", 204)
    api.ok("DELETE", f"/v1/jobs/{third['job_id']}", 204)
    assert api.ok("GET", comparison)["items"] == [
        first | {"job_deleted": True, "model_deleted": True},
        second,
        third | {"job_deleted": True},
    ]


def test_a_winner_that_an_earlier_release_deleted_is_still_first(api, comparison):
    first, *others = api.ok("GET", comparison)["items"]
    with api.services.database.write() as session:
        session.execute(delete(JobRow).where(JobRow.id == first["job_id"]))
    winner, *rest = api.ok("GET", comparison)["items"]
    assert rest == others
    assert winner["job_deleted"]
    assert (winner["algorithm"], winner["metrics"]) == (first["algorithm"], first["metrics"])


@pytest.mark.parametrize(
    ("dataset", "plain", "encoded"),
    [
        ('../June "sales".csv.gz', "June-sales-predictions.csv", "June-sales-predictions.csv"),
        ("März.xlsx", "predictions.csv", "M%C3%A4rz-predictions.csv"),
    ],
)
def test_a_result_is_named_after_its_dataset(api, trained, dataset, plain, encoded):
    dataset_id = api.upload(toy_csv("binary", 20), name=dataset)["id"]
    request = {"kind": "score", "dataset_id": dataset_id, "model_id": trained("binary")["id"]}
    job = api.finish(api.ok("POST", "/v1/jobs", 202, json=request))
    disposition = api.get(f"/v1/jobs/{job['id']}/result").headers["content-disposition"]
    assert disposition == f"attachment; filename=\"{plain}\"; filename*=UTF-8''{encoded}"
