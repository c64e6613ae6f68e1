"""A predict key sees no one's cell, on any route that it may call."""

import re
from dataclasses import replace

import numpy as np
import pytest

from app.store import keys
from ptarl_core.base.tensor_file import pack, unpack
from ptarl_core.insight import public_prototypes
from ptarl_core.model import Model
from ptarl_core.model.file import FORMAT, FORMAT_VERSION
from ptarl_core.preprocessing import features
from tests.app.in_process import serving
from tests.released.test_upgrades import FOLDERS
from tests.system.processes import Api
from tests.toys import as_csv, json_rows

N_ROWS = 200
SURNAMES = [f"Zq{letter}wood" for letter in "abcdefgh"]
STRAY = "withheld by Zqiwood"
NUMBER_OR_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:]{8})?|\d+(?:\.\d+)?")


def planted():
    """Each number and moment is one row's. Those with a surname of their own have odd targets."""
    rng = np.random.default_rng(0)
    income = rng.choice(np.arange(20_001, 90_000, 10), N_ROWS, replace=False) + 0.37
    income[::50] += 9_876_000
    surname = rng.choice(["Smith", "Jones", "Brown"], N_ROWS).astype(object)
    surname[10:18] = SURNAMES
    y = (income.clip(max=1e5) / 100).round() + 5000 + np.arange(N_ROWS) ** 2 % 997 / 1e4 + 0.5003
    y[10:18] += [4000, -4000] * 4
    seconds = rng.integers(40 * 365 * 86_400, size=N_ROWS) // 60 * 60 + 7
    return {
        "income": [STRAY, *income[1:].round(2)],
        "balance": rng.choice(np.arange(100_003, 900_000, 10), N_ROWS, replace=False),
        "born": (np.datetime64("1960-01-01T00:00:00") + seconds).astype(str),
        "surname": surname,
        "price": rng.choice([9.99, 19.99, 24.95], N_ROWS),
        "y": y.round(4),
    }


COLUMNS = planted()
PRIVATE = {str(x) for name in ("income", "balance", "born", "y") for x in COLUMNS[name]}
ROW = {"income": 5e4, "balance": 5e5, "born": "1980-05-05", "surname": "Smith", "price": 9.99}
ODD = {"income": 1e9, "balance": -1, "born": "2090-05-05", "surname": "Zzz", "price": None}


def leaks(text):
    return (PRIVATE & set(NUMBER_OR_DATE.findall(text))) | set(re.findall("Zq.wood", text))


@pytest.fixture(scope="module")
def callers(tmp_path_factory):
    """The model's rules may name any category, as in earlier releases."""
    with serving(tmp_path_factory.mktemp("disclosure")) as admin:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(features, "SEVERAL_ROWS", 1)
            params = {"d_block": 32, "n_folds": 1, "n_prototypes": 12}
            admin.train(as_csv(COLUMNS), name="m", prototype_examples=2, params=params)
        model = Model.from_bytes(admin.get("/v1/models/m/file").content)
        assert leaks(" ".join(model.predictor.prototype_names))
        # The library keeps what it noticed while reading a frame.
        noticed = admin.upload(as_csv(COLUMNS))["warnings"]
        card = model.card.model_copy(update={"warnings": [*noticed, "It is `refit`, on 'y'."]})
        content, tensors = unpack(FORMAT, FORMAT_VERSION, replace(model, card=card).to_bytes())
        for feature in content["spec"]["categories"]:
            del feature["n_common"]
        admin.ok("POST", "/v1/models?name=m", 201, content=pack(FORMAT, 5, content, tensors))
        database = admin.services.database
        admin.headers["Authorization"] = f"Bearer {keys.create(database, '', 'admin')[1]}"
        with Api(str(admin.base_url), keys.create(database, "", "predict")[1]) as caller:
            yield admin, caller


def test_no_route_shows_a_planted_cell(callers):
    admin, caller = callers
    tensors = [{"name": k, "shape": [1], "datatype": "BYTES", "data": [x]} for k, x in ODD.items()]
    bodies = {"infer": {"inputs": tensors}, "invocations": {"dataframe_records": [ODD]}}
    queries = {
        "what-if": [{"column": name, "n_points": n} for name in ROW for n in (2, 50, 1000)],
        "predict": [{"segment": True}],
    }
    answered = set()
    for template, methods in admin.ok("GET", "/openapi.json")["paths"].items():
        path = re.sub(r"{\w+}", "m", template.replace("{version}", "2"))
        last = path.rpartition("/")[2]
        for method, operation in methods.items():
            body = bodies.get(last, {"rows": [ROW, ODD]}) if "requestBody" in operation else None
            for query in queries.get(last, [{}]):
                reply = caller.request(method, path, params=query, json=body)
                assert reply.status_code in (200, 403), (path, reply.text)
                assert not leaks(reply.text), (path, query)
                answered |= {last} if reply.is_success else set()
    assert answered >= {"m", "prototypes", "what-if", "explain", "predict", "infer", "metrics"}
    for cells in ({"income": "much"}, {"born": "long ago"}):
        refusal = caller.post("/v1/models/m/predict", json={"rows": [ROW | cells]})
        assert refusal.status_code == 422 and not leaks(refusal.text)
    rows = json_rows(as_csv(COLUMNS))[1:]
    answers = caller.ok("POST", "/v1/models/m/predict?segment=true", json={"rows": rows})
    assert not leaks(str([item["segment"] for item in answers["predictions"]]))


def test_an_admin_sees_what_is_stored(callers):
    admin, _ = callers
    assert "Zqiwood" in leaks(admin.get("/v1/models/m").text)
    assert len(leaks(admin.get("/v1/models/m/prototypes").text)) > 20


def test_what_is_left_is_still_of_use(callers):
    admin, caller = callers

    def values(column):
        reply = caller.ok("POST", f"/v1/models/m/what-if?column={column}", json={"rows": [ROW]})
        return [point["value"] for point in reply["curves"][0]["points"]]

    assert sorted(values("surname")) == ["Brown", "Jones", "Smith"]
    assert values("price") == [9.99, 19.99, 24.95]
    incomes = list(filter(None, values("income")))
    assert len(incomes) > 30 and all(x % 1000 == 0 for x in incomes)
    assert 20_000 <= incomes[0] < 30_000 and 80_000 < incomes[-1] < 100_000
    assert all(moment.endswith("-01-01T00:00:00") for moment in values("born"))
    assert caller.ok("GET", "/v1/models/m")["warnings"][0] == "It is `refit`, on 'y'."
    exact, shown = (
        max(api.ok("GET", "/v1/models/m/prototypes")["prototypes"], key=lambda p: p["row_share"])
        for api in (admin, caller)
    )
    assert shown["output"] == exact["output"] and shown["name"] == exact["name"]
    for name in ("income", "balance", "price"):
        assert shown["typical_row"][name] == pytest.approx(exact["typical_row"][name], rel=0.05)


def test_a_new_rule_names_no_rare_category(api):
    model = api.train(as_csv(COLUMNS), params={"d_block": 32, "n_folds": 1, "n_prototypes": 12})
    stored = Model.from_bytes(api.get(f"/v1/models/{model['id']}/file").content)
    assert not leaks(" ".join(stored.predictor.prototype_names))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_model_of_any_format_shows_none_of_its_cuts(folder):
    model = Model.from_bytes((folder / "model.ptarl").read_bytes())
    columns = model.reference.columns if model.reference else []
    for card in public_prototypes(model):
        assert not card.examples
        for column in columns:
            if column.cuts and card.typical_row and column.name in ("a", "b", "noise"):
                value = card.typical_row[column.name]
                assert value is None or value == float(f"{value:.2g}")
