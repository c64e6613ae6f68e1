import io
from datetime import time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from app.store import deliveries
from tests.app.in_process import serving
from tests.connections.jobs import failure, imported, importing, scoring, submit_scoring, with_toy
from tests.servers import S3

pytestmark = pytest.mark.server


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="module")
def api(tmp_path_factory, s3):
    connections = {
        "warehouse": s3.connection("team/", write=True),
        "locked": s3.connection("team", write=True, secret_access_key="hunter2"),
        "keyless": s3.connection("team", access_key_id=None, secret_access_key=None),
    }
    yield from with_toy(tmp_path_factory.mktemp("buckets"), connections)


def put(s3, path, content):
    with s3.files.open_output_stream(f"bucket/team/{path}", compression=None) as stream:
        if isinstance(content, bytes):
            stream.write(content)
        else:
            pq.write_table(pa.table(content), stream)


def get(s3, path):
    with s3.files.open_input_file(f"bucket/team/{path}") as file:
        return file.read()


def listed(s3, folder):
    selector = fs.FileSelector(f"bucket/team/{folder}", allow_not_found=True)
    return sorted(info.base_name for info in s3.files.get_file_info(selector))


def test_a_file_is_read_like_an_upload(api, s3):
    content = b"day;x\n01/02/2024;1,5\n03/02/2024;2,25\n"
    put(s3, "in/a b+é%2e.csv", content)
    dataset, _, rows = imported(api, path="in/a b+é%2e.csv", read={"date_order": "dmy"})
    assert rows == [{"day": "2024-02-01", "x": 1.5}, {"day": "2024-02-03", "x": 2.25}]
    uploaded = api.upload(content, date_order="dmy")
    assert (dataset["name"], dataset["columns"]) == ("a b+é%2e.csv", uploaded["columns"])
    put(s3, "in/none.csv", b"day,x\n")
    failure(importing(api, "failed", path="in/none.csv", read={"has_header": True}), "no_rows")


def test_a_folder_is_joined_with_its_partitions(api, s3):
    put(s3, "sales/year=2023/a.parquet", {"zip": ["12345"], "x": [1], "flag": [None]})
    put(s3, "sales/year=2024/b", {"flag": [True], "x": [2.5], "zip": ["90210"]})
    put(s3, "sales/_temporary/a.parquet", {"other": [1]})
    put(s3, "sales/.a.crc", b"x")
    put(s3, "sales2/a.parquet", {"other": [1]})
    dataset, _, rows = imported(api, path="sales/")
    assert dataset["name"] == "sales"
    assert rows == [
        {"zip": "12345", "x": 1, "flag": None, "year": 2023},
        {"zip": "90210", "x": 2.5, "flag": True, "year": 2024},
    ]
    put(s3, "sales/year=2025/a.parquet", {"zip": ["1"], "x": [1]})
    assert "'flag'" in failure(importing(api, "failed", path="sales"), "unreadable_table")
    put(s3, "sales/notes.txt", b"Not a table.")
    assert "'notes.txt'" in failure(importing(api, "failed", path="sales"), "unreadable_table")


def test_a_path_stays_inside_the_prefix(api, s3):
    with s3.files.open_output_stream("bucket/private.csv") as stream:
        stream.write(b"a\n1\n")
    for path in ("private.csv", "%2e%2e/private.csv", "..%2fprivate.csv"):
        failure(importing(api, "failed", path=path))


def test_only_the_operators_keys_are_used(api, s3, monkeypatch, caplog):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3.key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.secret)
    put(s3, "open.csv", b"a\n1\n2\n")
    jobs = [importing(api, "failed", name, path="open.csv") for name in ("locked", "keyless")]
    for job in (*jobs, scoring(api, "failed", connection="locked", path="a.csv")):
        assert "refuses access" in failure(job)
    assert "ACCESS_DENIED" in caplog.text
    assert "hunter2" not in caplog.text and s3.key_id not in caplog.text


def test_a_source_over_the_limit_is_refused(tmp_path, s3):
    put(s3, "big/a.parquet", {"x": range(100)})
    with serving(
        tmp_path, connections={"warehouse": s3.connection("team")}, max_upload_bytes=100
    ) as api:
        for path in ("big", "big/a.parquet"):
            assert "max_upload_bytes" in failure(importing(api, "failed", path=path), "too_large")


def test_scores_land_as_csv_or_typed_parquet(api, s3):
    put(
        s3,
        "new.parquet",
        {"id": [2**53 + 1], "a": [1.5], "b": [0], "noise": [0], "colour": ["red"]},
    )
    dataset = importing(api, path="new.parquet")["dataset_id"]
    for _ in range(2):
        job = scoring(api, path="out/scores.csv")
        scoring(api, dataset=dataset, path="out/scores.parquet")
    assert get(s3, "out/scores.csv") == api.get(f"/v1/jobs/{job['id']}/result").content
    assert pq.read_table(io.BytesIO(get(s3, "out/scores.parquet")))["id"].to_pylist() == [2**53 + 1]
    assert listed(s3, "out") == ["scores.csv", "scores.parquet"]


def test_a_kept_column_of_any_type_can_be_written(api, s3):
    row = {"a": [1.5], "b": [0], "noise": [0], "colour": pa.array(["red"]).dictionary_encode()}
    row |= {"took": [timedelta(hours=1)], "at": [time(9, 30)], "none": [None], "list": [[1]]}
    row |= {"seen": pa.array([10**9], pa.timestamp("s", "Asia/Kolkata")), "sum": [Decimal("1.10")]}
    put(s3, "odd.parquet", row)
    dataset = importing(api, path="odd.parquet")["dataset_id"]
    scoring(api, dataset=dataset, keep=["*"], path="odd/scores.parquet")
    (found,) = pq.read_table(io.BytesIO(get(s3, "odd/scores.parquet"))).to_pylist()
    assert (found["a"], found["none"], found["sum"]) == (1.5, None, "1.10")
    assert found["seen"].timestamp() == 10**9


def test_anothers_file_is_replaced_only_when_asked(api, s3):
    put(s3, "theirs/a.csv", b"mine")
    failure(scoring(api, "failed", path="theirs/a.csv"), "conflict")
    assert (listed(s3, "theirs"), get(s3, "theirs/a.csv")) == (["a.csv"], b"mine")
    scoring(api, path="theirs/a.csv", mode="replace")
    assert get(s3, "theirs/a.csv").startswith(b"id,prediction")
    put(s3, "theirs/spark.parquet/part-0", {"a": [1]})
    assert "is a folder" in failure(
        scoring(api, "failed", path="theirs/spark.parquet", mode="replace"), "conflict"
    )


def test_a_write_that_breaks_off_leaves_nothing_and_is_done_again(api, s3, monkeypatch):
    def die(*_):
        raise SystemExit

    job = submit_scoring(api, path="broken/a.csv")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr("worker.exporting.csv_rows", die)
        api.finish(job)
    assert listed(s3, "broken") == []
    put(s3, f"broken/.{job['id']}-1", b"as a kill would leave it")
    deliveries.forget_workers(api.services.database)
    api.finish(job)
    assert listed(s3, "broken") == ["a.csv"] and get(s3, "broken/a.csv").count(b"\n") == 61
