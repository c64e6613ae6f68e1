"""A row means the same however it reaches a model."""

import csv
import io
import json
import warnings
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ptarl_core import load_model
from tests.ptarl_core.tables.making import json_lines, xls, xlsx

NAMES = ["day", "price", "rate", "brand"]
BRANDS = ["Blue", "Red", "Total"]


def training_csv():
    """Day first, with a decimal comma."""
    rng, lines = np.random.default_rng(0), ["day;price;rate;brand;y"]
    for _ in range(120):
        days, price, rate, brand = rng.integers([360, 900, 100, 3]).tolist()
        day, y = date(2024, 1, 1) + timedelta(days), days + price + rate + 50 * brand
        lines.append(f"{day:%d/%m/%Y};{price // 100},{price % 100:02};{rate}%;{BRANDS[brand]};{y}")
    return "\n".join(lines)


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue().encode()


@pytest.fixture(scope="module")
def model(api, tmp_path_factory):
    model = api.train(training_csv(), algorithm="linear", params={}, max_epochs=None)
    file = tmp_path_factory.mktemp("one-rule") / "model.ptarl"
    file.write_bytes(api.get(f"/v1/models/{model['id']}/file").content)
    return model["id"], load_model(file)


def predicted(api, model_id, content, **params):
    reply = api.ok("POST", f"/v1/models/{model_id}/predict", content=content, params=params)
    return [item["prediction"] for item in reply["predictions"]], reply["warnings"]


def scored(api, model_id, content, **options):
    dataset = api.ok("POST", "/v1/datasets", 201, content=content, params=options)
    request = {"kind": "score", "dataset_id": dataset["id"], "model_id": model_id}
    job = api.finish(api.ok("POST", "/v1/jobs", 202, json=request))
    result = api.get(f"/v1/jobs/{job['id']}/result").content
    return pd.read_csv(io.BytesIO(result))["prediction"].tolist(), job["warnings"]


# Each cell reads two ways to one who does not know the model.
ROWS = st.lists(
    st.tuples(
        st.dates(date(2024, 1, 1), date(2024, 12, 31)).map(lambda d: d.replace(day=d.day % 12 + 1)),
        st.integers(1000, 8999),
        st.none() | st.integers(0, 99),
        st.sampled_from([*BRANDS, "Green"]),
    ),
    min_size=1,
    max_size=4,
)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=12,
    suppress_health_check=list(HealthCheck),
)
@given(ROWS)
def test_the_same_rows_get_the_same_answers_and_warnings(api, model, drawn):
    model_id, estimator = model
    typed = [[day, price / 1000, rate, brand] for day, price, rate, brand in drawn]
    clear = [dict(zip(NAMES, [str(row[0]), *row[1:]], strict=True)) for row in typed]
    rows = [
        dict(zip(NAMES, [f"{d:%d/%m/%Y}", f"{p:,}", r if r is None else f"{r}%", b], strict=True))
        for d, p, r, b in drawn
    ]
    values, told = predicted(api, model_id, json.dumps({"rows": clear}))
    frame, sheet = pd.DataFrame(rows), [NAMES, *(list(row.values()) for row in rows)]
    shown = [NAMES, *([d, p, r and r / 100, b] for d, p, r, b in typed)]
    files = {
        "rows": json.dumps({"rows": rows}),
        "csv": as_csv(rows),
        "parquet": frame.to_parquet(),
        "typed parquet": pd.DataFrame(typed, columns=NAMES).to_parquet(),
        "xlsx": xlsx(sheet),
        "typed xlsx": xlsx(shown, {2: "0%"}),
        "typed xls": xls(shown, {0: "dd/mm/yy", 2: "0%"}),
        "json lines": json_lines(rows),
        "array": json.dumps(rows),
    }
    answers = {name: predicted(api, model_id, content) for name, content in files.items()}
    answers["dataset"] = scored(api, model_id, files["csv"], total_rows="keep")
    reply = api.post(f"/v1/models/{model_id}/invocations", json={"dataframe_records": rows})
    answers["invocations"] = (
        reply.json()["predictions"],
        json.loads(reply.headers["PTaRL-Warnings"]),
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        answers["frame"] = estimator.predict(frame).tolist(), [str(w.message) for w in caught]
    for name, (others, others_told) in answers.items():
        assert others == pytest.approx(values), name
        assert [warning for warning in others_told if "totals" not in warning] == told, name
    tensors = [
        {
            "name": name,
            "shape": [len(rows)],
            "datatype": "BYTES",
            "data": [r[name] or "" for r in rows],
        }
        for name in NAMES
    ]
    reply = api.ok("POST", f"/v2/models/{model_id}/infer", json={"inputs": tensors})
    assert reply["outputs"][0]["data"] == pytest.approx(values)
    assert reply["parameters"].get("warnings", "") == " ".join(told)


def test_an_option_beats_the_model_on_every_way_in(api, model):
    row = {"day": "03/04/2024", "price": "1.250", "rate": 5, "brand": "Red"}
    options, path = {"date_order": "mdy", "decimal": "."}, f"/v1/models/{model[0]}"
    clear = json.dumps({"rows": [row | {"day": "2024-03-04", "price": 1.25}]})
    wanted = pytest.approx(predicted(api, model[0], clear)[0])
    assert predicted(api, model[0], as_csv([row]))[0] != wanted
    assert predicted(api, model[0], as_csv([row]), **options)[0] == wanted
    assert predicted(api, model[0], json.dumps({"rows": [row]}), **options)[0] == wanted
    assert scored(api, model[0], as_csv([row]), **options)[0] == wanted

    labelled = as_csv([row | {"y": y} for y in (200, 300, 400)])
    dataset = {"dataset_id": api.ok("POST", "/v1/datasets", 201, content=labelled)["id"]}
    for params in ({}, options):
        of_file = api.ok("POST", f"{path}/evaluate", content=labelled, params=params)
        of_dataset = api.ok("POST", f"{path}/evaluate", json=dataset, params=params)
        assert of_dataset["metrics"] == of_file["metrics"]


def test_a_row_that_looks_like_a_total_gets_its_answer(api, model):
    rows = [
        {"brand": brand, "day": "2024-01-01", "price": price, "rate": price}
        for brand, price in zip(BRANDS, [1, 2, 3], strict=True)
    ]
    values, told = predicted(api, model[0], as_csv(rows))
    assert values == predicted(api, model[0], json.dumps({"rows": rows}))[0]
    assert "`total_rows=skip`" in told[0]
    assert len(predicted(api, model[0], as_csv(rows), total_rows="skip")[0]) == 2
