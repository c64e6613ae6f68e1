"""What each earlier format stored still opens, whole, and documented calls still work."""

import copy
import gzip
import json
from contextlib import ExitStack, closing
from pathlib import Path

import pandas
import pytest
from alembic import command
from sqlalchemy import MetaData, func, select, text

from app.api.application import create_app
from app.services.container import Services
from app.settings import Settings
from app.store.database import Database
from app.store.migrate import alembic_config
from ptarl_core import load_model
from tests.released.breaks import breaking_changes
from tests.servers import Redis
from tests.system.processes import Service, run_ptarl
from tests.toys import as_file

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/recorded.json.gz"))
RELEASED = Path(__file__).parent / "5"
each_format = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def recorded(folder):
    return json.loads(gzip.decompress((folder / "recorded.json.gz").read_bytes()))


def assert_holds(now, then, place=""):
    """Fields may have been added; numbers may differ as two CPUs' do."""
    if "/report" in str(place) and place.endswith(".columns") and "importance" not in str(then):
        now, then = ({column["name"]: column for column in x} for x in (now, then))  # now ranked
        for date in ("day", "when"):  # whose later values no longer count
            assert now[date]["score"] <= then[date].pop("score") + 1e-9
    if "/report" in str(place) and place.endswith(".prototypes") and then:  # now by their rules
        now, then = (
            [sum(p[name] for p in x) for name in ("n_rows", "n_labelled")] for x in (now, then)
        )
    is_cards = str(place).endswith("/prototypes.prototypes")
    if is_cards and now[0]["kind"] == "segment" and "n_rows" not in then[0]:
        assert sum(card["n_rows"] for card in now) == 80  # counted again, by their rules
        then = [{x: card[x] for x in ("index", "vector", "output", "share")} for card in then]
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{place}.{key}")
    elif isinstance(then, list):
        for number, (one, other) in enumerate(zip(now, then, strict=True)):
            assert_holds(one, other, f"{place}[{number}]")
    else:
        assert now == (pytest.approx(then, rel=1e-5, abs=1e-5) if type(then) is float else then), (
            place
        )


def copy_to_postgres(sqlite_url, postgres_url):
    """Row by row, into the schema of that time."""
    with (
        closing(Database(sqlite_url)) as source,
        closing(Database(postgres_url)) as target,
        source.read() as reading,
        target.write() as writing,
    ):
        config, old, new = alembic_config(), MetaData(), MetaData()
        config.attributes["connection"] = writing.connection()
        writing.execute(text("SET LOCAL TIME ZONE 'UTC'"))
        command.upgrade(config, reading.scalar(text("SELECT * FROM alembic_version")))
        old.reflect(reading.connection())
        new.reflect(writing.connection())
        for table in new.sorted_tables:
            for row in reading.execute(old.tables[table.name].select()).mappings():
                if table.name != "alembic_version":
                    writing.execute(table.insert(), {k: v for k, v in row.items() if v is not None})
            if (serial := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, serial.name)
                writing.execute(select(func.setval(sequence, func.max(serial))))


@each_format
@pytest.mark.server
@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_a_database_is_migrated_and_answers_as_it_did(folder, engine, tmp_path, request):
    then, file = recorded(folder), tmp_path / "ptarl-data" / "ptarl.sqlite"
    file.parent.mkdir()
    file.write_bytes(gzip.decompress((folder / "ptarl.sqlite.gz").read_bytes()))
    with ExitStack() as stack:
        settings = {}
        if engine == "postgres":
            url = request.getfixturevalue("postgres").new_database()
            copy_to_postgres(f"sqlite:///{file}", url)
            settings = {"database_url": url, "broker_url": stack.enter_context(Redis()).url}
            run_ptarl("migrate", **settings).check_returncode()
        api = stack.enter_context(Service(tmp_path, key=then["key"], **settings)).api
        # What only reads comes first, since a monitor logs the predictions.
        for call in sorted(then["replies"], key=lambda call: call["method"] != "GET"):
            assert_holds(
                api.ok(call["method"], call["path"], content=call["content"]),
                call["reply"],
                call["path"],
            )
        for monitor in api.items("/v1/monitors"):
            report = api.ok("GET", f"/v1/monitors/{monitor['name']}/report")
            assert report["total"]["n_rows"] > 30 and not report["n_dropped"]
        for model in api.items("/v1/models"):  # today's code must find the split of that time
            found = api.ok("GET", f"/v1/models/{model['id']}/held-out/evaluation")
            assert_holds(found["metrics"], model["metrics"]["test"], model["name"])
        for job in api.items("/v1/jobs", kind="score"):
            assert len(api.get(f"/v1/jobs/{job['id']}/result").text.splitlines()) == 81


@each_format
@pytest.mark.filterwarnings("ignore:.*training did not see")
def test_a_model_file_opens_and_predicts_the_same(folder):
    call = recorded(folder)["replies"][0]
    model, rows = load_model(folder / "model.ptarl"), pandas.read_csv(as_file(call["content"]))
    expected = call["reply"]["predictions"]
    assert_holds(model.predict(rows).tolist(), [item["prediction"] for item in expected])
    assert_holds(model.transform(rows).tolist(), [item["coordinates"] for item in expected])


@pytest.fixture(scope="module")
def document():
    return json.loads(json.dumps(create_app(Services(Settings())).openapi()))


def test_what_the_released_docs_show_still_works(document):
    assert breaking_changes(recorded(RELEASED)["openapi"], document) == []


def test_what_they_do_not_show_may_change(document):
    changed = copy.deepcopy(document)
    changed["components"]["schemas"]["Worker"]["properties"].pop("device_name")
    changed["paths"]["/v1/jobs"]["post"]["operationId"] = "start_job"
    assert breaking_changes(document, changed) == []


@pytest.mark.parametrize(
    ("schema", "spoil", "complaint"),
    [
        ("Job", lambda s: s["properties"].pop("status"), "status: is gone"),
        ("Dataset", lambda s: s["properties"]["n_rows"].update(type="string"), "type changed"),
        ("TrainRequest", lambda s: s["required"].append("seed"), "seed: is now required"),
        ("TrainRequest", lambda s: s["properties"]["device"]["enum"].pop(), "lost the values"),
        ("TuneRequest", lambda s: s["properties"]["seed"].update(minimum=1), "tighter"),
        ("TrainRequest", lambda s: s["properties"]["refit"].update(default=True), "default"),
    ],
)
def test_a_break_would_be_noticed(document, schema, spoil, complaint):
    spoiled = copy.deepcopy(document)
    spoil(spoiled["components"]["schemas"][schema])
    assert complaint in " ".join(breaking_changes(document, spoiled))
