"""The loop from a monitor's labels to the next version, over several rounds."""

import itertools

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow

NUMBERS = itertools.count()
LINEAR = {"algorithm": "linear"}
BY_HEART = {"algorithm": "cart", "params": {"min_samples_leaf": 1, "max_depth": 40}}


class Loop:
    """A monitored model. `rows(n)` makes the next labelled rows."""

    def __init__(self, api, rows, n_rows, **settings):
        self.api, self.rows, self.name, self.n_made = api, rows, f"loop-{next(NUMBERS)}", 0
        self.live, self.monitor = f"{self.name}@live", f"/v1/monitors/{self.name}"
        self.first = api.upload(self.fresh(n_rows).to_csv(index=False))
        self.promote(self.train(self.first, target="y", **settings))
        api.ok("PUT", self.monitor, json={"id_column": "id"})

    def fresh(self, n_rows):
        self.n_made += n_rows
        ids = [f"c{i}" for i in range(self.n_made - n_rows, self.n_made)]
        return self.rows(n_rows).assign(id=ids)

    def train(self, dataset, **fields):
        request = {"dataset_id": dataset["id"], "name": self.name} | fields
        job = self.api.finish(self.api.ok("POST", "/v1/jobs", 202, json=request))
        return self.api.ok("GET", f"/v1/models/{job['model_id']}")

    def promote(self, model):
        return self.api.ok("PUT", f"/v1/models/{model['id']}/aliases/live")

    def serve(self, n_rows, unsent=()):
        """Gives the monitor's dataset, which holds the earlier rounds too."""
        rows = self.fresh(n_rows)
        self.api.predict(self.live, rows.drop(columns=["y", *unsent]).to_csv(index=False))
        self.api.ok("POST", f"{self.monitor}/labels", content=rows.to_csv(index=False))
        return self.api.ok("POST", f"{self.monitor}/datasets", 201)

    def join(self, *parts):
        request = {"dataset_ids": [part["id"] for part in parts]}
        return self.api.ok("POST", "/v1/datasets/join", 201, json=request)

    def challenge(self, dataset):
        model = self.train(dataset, settings_from=self.live)
        path, rows = f"/v1/models/{model['id']}/evaluate", {"dataset_id": dataset["id"]}
        found = self.api.ok("POST", path, params={"against": self.live}, json=rows)["comparison"]
        direct = self.api.services.models.compare(model["id"], self.live)
        assert found == {"model_id": found["model_id"], **direct.model_dump(mode="json")}
        return model, found

    def accuracy(self, model):
        content = self.rows(10_000).to_csv(index=False)
        found = self.api.ok("POST", f"/v1/models/{model['id']}/evaluate", content=content)
        return found["metrics"]["accuracy"]


def world(slopes, seed):
    rng = np.random.default_rng(seed)

    def rows(n_rows):
        x = rng.normal(size=(n_rows, 3)).round(4)
        is_yes = x @ slopes + rng.logistic(size=n_rows) > 0
        return pd.DataFrame(x, columns=list("abc")).assign(y=np.where(is_yes, "yes", "no"))

    return rows


def five_rounds(loop, change_in=None, changed=None):
    """Each round's verdict, and by how many of its interval's radii the stated score is off."""
    dataset, verdicts, misses = loop.first, [], []
    for number in range(1, 6):
        loop.rows = changed if number == change_in else loop.rows
        dataset = loop.join(dataset, loop.serve(800))
        assert (dataset["n_rows"], dataset["n_new_rows"]) == (1000 + 800 * number, 800)
        model, found = loop.challenge(dataset)
        low, high = model["metrics"]["test_intervals"]["accuracy"]
        misses.append(abs(loop.accuracy(model) - (low + high) / 2) / ((high - low) / 2))
        verdicts.append(found["verdict"])
        if found["verdict"] == "better" or not changed:
            loop.promote(model)
    return verdicts, misses


def are_within(misses):
    """One interval in twenty misses by chance, and then not by much."""
    return sorted(misses)[-2] < 1 and max(misses) < 1.5


def test_five_rounds_on_noise_learn_nothing(api):
    verdicts, misses = five_rounds(Loop(api, world([0, 0, 0], 0), 1000, **BY_HEART))
    assert "better" not in verdicts and are_within(misses)


def test_five_rounds_follow_a_real_change(api):
    loop = Loop(api, world([3, 2, 0], 1), 1000, **LINEAR)
    before = loop.accuracy({"id": loop.live})
    verdicts, misses = five_rounds(loop, 2, world([-3, 2, 0], 2))
    assert verdicts[:2] == ["unclear", "better"] and are_within(misses)
    assert loop.accuracy({"id": f"{loop.name}:3"}) > before - 0.02  # it followed at once
    model = api.ok("GET", f"/v1/models/{loop.live}")
    assert "an older row counts as" in model["split"]["reason"]
    assert model["metrics"]["test_known"]["accuracy"] < model["metrics"]["test"]["accuracy"]


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}, {"weight_column": "w"}])
def test_a_default_model_follows_a_change_and_is_judged_on_every_new_row(api, options):
    def weighed(rows):
        return lambda n: rows(n).assign(w=1 + np.arange(n) % 2)

    loop = Loop(api, weighed(world([3, 2, 0], 1)), 1000, max_epochs=5, **options)
    loop.rows = weighed(world([-3, 2, 0], 2))
    model, found = loop.challenge(loop.join(loop.first, loop.serve(500)))
    assert (found["verdict"], found["n_rows"]) == ("better", 500) and loop.accuracy(model) > 0.8
    held = api.ok("GET", f"/v1/models/{model['id']}/held-out/evaluation?part=validation")
    assert held["metrics"] == pytest.approx(model["metrics"]["validation"], rel=1e-4)
    assert held["n_rows"] < 150


def with_roles(seed):
    rng, plain, days = np.random.default_rng(seed), world([3, 2, 0], seed), itertools.count()

    def rows(n_rows):
        table, first = plain(n_rows), next(days) * n_rows
        return table.assign(
            leak=table["y"].str.upper(),
            same="always",
            weight=rng.integers(100, 900, n_rows),
            household=[f"h{(first + i) // 4}" for i in range(n_rows)],
            part=rng.choice(["Train", "Train", "validation", "test"], n_rows),
            day=np.datetime64("2020-01-01") + (first + np.arange(n_rows)) // 4,
        )

    return rows


ROLES = {"weight": "weight_column", "household": "group_column", "part": "split_column"}
ROLES |= {"day": "time_column", "leak": None}


@pytest.mark.parametrize("column", ROLES)
def test_columns_that_callers_do_not_send_stop_no_round(api, column):
    unsent = [name for name in ROLES if name != column or name == "day"] + ["leak"]
    role = {ROLES[column]: column} if ROLES[column] else {}
    settings = LINEAR | role | {"ignore_columns": unsent, "column_types": {"leak": "text"}}
    loop = Loop(api, with_roles(0), 400, **settings)
    dataset, champion = loop.first, api.ok("GET", f"/v1/models/{loop.live}")
    for number in (1, 2):
        traffic = loop.serve(400, [*ROLES, "same"])
        dataset = loop.join(dataset, traffic)
        model, found = loop.challenge(dataset)
        assert (dataset["n_rows"], dataset["n_new_rows"]) == (400 + 400 * number, 400)
        assert found["n_rows"] > 100 and found["verdict"] == "unclear"
        assert model["training"]["n_learned_rows"] > champion["training"]["n_learned_rows"] + 200
        assert not role or f"{400 * number} rows came with no '{column}'" in str(model["warnings"])
        assert model["split"]["by"] == champion["split"]["by"]
        assert loop.promote(model)["differences"] == []
    alone = loop.train(traffic, settings_from=loop.live)
    assert loop.promote(alone)["differences"] == [] and loop.accuracy(alone) > 0.8


def test_a_row_with_no_weight_counts_as_an_average_one(api):
    rng = np.random.default_rng(0)

    def rows(level):
        return lambda n: pd.DataFrame(
            {"x": rng.normal(size=n), "w": 500, "y": level + rng.random(n)}
        )

    loop = Loop(api, rows(0), 300, **LINEAR, weight_column="w", split_by="random")
    loop.rows = rows(10)
    model = loop.train(loop.join(loop.first, loop.serve(300, ["w"])), settings_from=loop.live)
    (answer,) = api.predict(model["id"], "x\n0\n")["predictions"]
    assert answer["prediction"] == pytest.approx(5.5, abs=0.2)


def test_a_table_without_ids_joins_its_traffic(api):
    loop = Loop(api, world([3, 2, 0], 0), 100, **LINEAR)
    dataset = api.upload(loop.rows(100).to_csv(index=False))
    for number in (1, 2):
        dataset = loop.join(dataset, loop.serve(50))
        assert (dataset["n_rows"], dataset["n_new_rows"]) == (100 + 50 * number, 50)


@pytest.mark.parametrize("way", ["json", "file", "job"])
def test_the_weights_and_entities_that_callers_send_are_trained_with(api, way):
    roles = {"weight_column": "weight", "group_column": "household", "algorithm": "cart"}
    loop = Loop(api, with_roles(0), 200, **roles, ignore_columns=["leak", "part", "day"])
    rows = loop.fresh(12).drop(columns="day").astype({"weight": object})
    rows.loc[:2, "weight"] = ["heavy", None, 2.5]
    if way == "job":
        dataset = api.upload(rows.to_csv(index=False))
        request = {"kind": "score", "dataset_id": dataset["id"], "model_id": loop.live}
        api.finish(api.ok("POST", "/v1/jobs", 202, json=request))
    else:
        as_json = f'{{"rows": {rows.to_json(orient="records")}}}'
        api.predict(loop.live, as_json if way == "json" else rows.to_csv(index=False))
    api.ok("POST", f"{loop.monitor}/labels", content=rows.to_csv(index=False))
    traffic = api.ok("POST", f"{loop.monitor}/datasets", 201)
    logged = api.ok("GET", f"/v1/datasets/{traffic['id']}/rows")["rows"]
    assert [row["weight"] for row in logged] == [None, None, *rows["weight"][2:]]
    assert [row["household"] for row in logged] == list(rows["household"])
    assert {row["leak"] for row in logged} == {None}
    model = loop.train(loop.join(loop.first, traffic), settings_from=loop.live)
    (told,) = [warning for warning in model["warnings"] if "came with no" in warning]
    assert told == "2 rows came with no 'weight', so each has the mean weight."


def test_entities_that_the_plan_found_stay_apart_and_show_no_change(api):
    rng, starts = np.random.default_rng(0), itertools.count(1000, 1000)

    def rows(n_rows):
        who = np.arange(n_rows) // 5
        height, level = rng.normal(size=(2, n_rows))[:, who].round(3)
        x, noise = rng.normal(size=(2, n_rows)).round(3)
        cells = {"patient_id": who + next(starts), "height": height, "x": x}
        return pd.DataFrame(cells | {"y": x + 2 * level + noise})

    loop = Loop(api, rows, 800, **LINEAR)
    dataset = loop.first
    for _ in range(2):
        dataset = loop.join(dataset, loop.serve(600))
        model = loop.train(dataset, settings_from=loop.live)
        assert model["split"]["column"] == "patient_id" and "newest" not in model["split"]["reason"]
        assert loop.promote(model)["differences"] == [] and "one type" not in str(
            dataset["warnings"]
        )
