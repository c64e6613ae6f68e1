import json
from contextlib import closing

from alembic import command
from sqlalchemy import text
from typer.testing import CliRunner

from app.cli import cli
from app.store import datasets
from app.store.database import Database
from app.store.migrate import alembic_config, migrate

CONTENT = "day,level,zip\n01/02/2024,-200,10115\n03/04/2024,5,75001\n"


def first_row(api, dataset):
    return api.ok("GET", f"/v1/datasets/{dataset['id']}/rows")["rows"][0]


def test_a_dataset_is_read_again_as_a_new_one(api):
    old = api.ok("POST", "/v1/datasets?name=levels&date_order=dmy", 201, content=CONTENT)
    changes = {"missing_values": ["-200"], "column_types": {"zip": "identifier"}}
    new = api.ok("POST", f"/v1/datasets/{old['id']}/reread", 201, json=changes)
    assert (new["name"], new["sha256"]) == ("levels", old["sha256"])
    assert api.ok("GET", f"/v1/datasets/{old['id']}") == old
    assert first_row(api, old) == {"day": "2024-02-01", "level": -200, "zip": 10115}
    api.delete(f"/v1/datasets/{old['id']}").raise_for_status()
    assert first_row(api, new) == {"day": "2024-02-01", "level": None, "zip": 10115}

    third = api.ok("POST", "/v1/datasets/levels/reread", 201, json={"date_order": None})
    assert first_row(api, third) == {"day": "2024-01-02", "level": None, "zip": 10115}
    assert third["columns"][2]["type"] == "identifier"


def test_a_stored_json_document_is_opened_again(api):
    old = api.ok("POST", "/v1/datasets", 201, content='{"a": {"0": 1, "1": 2}}')
    assert first_row(api, api.ok("POST", f"/v1/datasets/{old['id']}/reread", 201, json={})) == {
        "a": 1
    }


def test_a_key_makes_one_dataset_and_a_wrong_request_none(api):
    path = f"/v1/datasets/{api.ok('POST', '/v1/datasets', 201, content=CONTENT)['id']}/reread"
    made = [
        api.ok("POST", path, 201, json={}, headers={"Idempotency-Key": "again"}) for _ in range(2)
    ]
    assert made[0] == made[1]
    for body, cause in [
        ({"column_types": {"zipp": "text"}}, "Did you mean 'zip'"),
        ({"column_types": {"day": "numeric"}}, "cannot be numeric"),
        ({"format": "parquet"}, "Parquet"),
    ]:
        reply = api.post(path, json=body)
        assert reply.status_code == 422
        assert cause in reply.json()["detail"]
    assert api.ok("GET", "/v1/datasets")["items"][0]["id"] == made[0]["id"]
    assert api.post("/v1/datasets/nothing/reread", json={}).status_code == 404


def test_the_command(api):
    old = api.ok("POST", "/v1/datasets", 201, content=CONTENT)
    options = ["--read", "missing_values=-200", "--read", "date_order=dmy", "--type", "zip=text"]
    result = CliRunner().invoke(cli, ["reread", old["id"], *options, "--url", str(api.base_url)])
    new = api.ok("GET", f"/v1/datasets/{result.stdout.strip()}")
    assert first_row(api, new)["level"] is None
    assert (new["columns"][0]["date_order"], new["columns"][2]["type"]) == ("dmy", "text")


def test_the_options_of_an_earlier_upload_are_carried_into_its_reading(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/old.sqlite")) as database:
        with database.write() as session:
            config = alembic_config()
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "0002")
            session.execute(text("INSERT INTO blobs VALUES ('b', 1, 1, 's', 1, 0)"))
            session.execute(
                text(
                    "INSERT INTO datasets (id, created_at, name, blob_id, n_bytes, sha256, "
                    "options, info) VALUES (:id, '2026-01-01', 'old', 'b', 1, 's', :options, :info)"
                ),
                {
                    "id": "ds_old",
                    "options": json.dumps({"date_order": "dmy", "decimal": None, "sheet": "a"}),
                    "info": json.dumps({"reading": {"format": "csv"}, "n_rows": 1}),
                },
            )
        migrate(database)
        assert datasets.page(database, 1, None).rows[0].info == {
            "reading": {"format": "csv", "given": {"date_order": "dmy"}},
            "n_rows": 1,
        }
