"""Which rows a join keeps."""

import numpy as np
import pandas as pd
import pytest


def people(ids, seed=0):
    rng = np.random.default_rng([seed, ids[0]])
    cells = {"age": rng.integers(18, 90, len(ids)), "spend": rng.normal(size=len(ids)).round(5)}
    return pd.DataFrame({"customer_id": list(ids), **cells, "y": rng.choice(["u", "v"], len(ids))})


def few_kinds(n_rows, seed):
    """Of 240 possible rows, so that most have twins by chance."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.integers([40, 3, 2], size=(n_rows, 3)), columns=["a", "b", "y"])


def join(api, *parts, status=201, **fields):
    ids = [
        x["id"] if isinstance(x, dict) else api.upload(x.to_csv(index=False))["id"] for x in parts
    ]
    return api.ok("POST", "/v1/datasets/join", status, json={"dataset_ids": ids} | fields)


def counts(dataset):
    return dataset["n_rows"], dataset["n_dropped_rows"], dataset["n_new_rows"]


def rows_of(api, dataset):
    return pd.DataFrame(api.ok("GET", f"/v1/datasets/{dataset['id']}/rows?limit=10000")["rows"])


@pytest.mark.parametrize("name", ["customer_id", "customer"])
def test_an_id_keeps_its_newest_row(api, name):
    every = people(range(300)).assign(customer_id=lambda x: "c" + x["customer_id"].astype(str))
    every = every.rename(columns={"customer_id": name})
    later = every[150:].copy()
    later.loc[160:169, "y"] = "w"
    joined = join(api, every[:200], later)
    assert counts(joined) == (300, 50, 110)
    assert rows_of(api, joined).set_index(name)["y"].to_dict() == dict(
        zip(every[name], [*every["y"][:150], *later["y"]], strict=True)
    )
    assert joined["warnings"] == [
        "The join dropped 40 rows that an earlier dataset has too.",
        f"The join dropped 10 rows for a newer one with the same '{name}'.",
    ]
    assert counts(join(api, joined, later)) == (300, 150, 0)
    corrected = join(api, joined, every[:5].assign(y="w"))
    assert (joined["part_starts"], corrected["part_starts"]) == ([190], [185])


def test_a_whole_table_that_is_fetched_again_gives_only_its_changes(api):
    old = people(range(1, 101)).assign(updated_at="2024-01-01")
    old["hours_per_week"] = 40
    new = old.assign(age=old["age"] + 1, updated_at="2024-02-01", hours_per_week=30)
    assert counts(join(api, old, old.sample(frac=1, random_state=0))) == (100, 100, 0)
    assert rows_of(api, join(api, old, new)).equals(new)


@pytest.mark.parametrize(
    ("column", "times"),
    [("on", ["2024-01-31", "2024-02-29", "2024-03-31"]), ("visit_no", [1, 2, 3])],
)
def test_an_id_has_a_row_for_each_time(api, column, times):
    first, second, third = (people(range(5, 55)).assign(**{column: time}) for time in times)
    both = join(api, first, second)
    assert (counts(both), both["warnings"]) == ((100, 0, 50), [])
    corrected = pd.concat([second.assign(y="w")[:5], third])
    assert counts(join(api, both, corrected)) == (150, 5, 55)
    assert counts(join(api, both, third, id_column="Customer_ID")) == (50, 100, 50)


def test_an_id_that_repeats_within_an_extract_names_no_row(api):
    visits = pd.concat([people(range(40), seed) for seed in range(4)])
    assert counts(join(api, visits[:100], visits[80:])) == (160, 20, 60)


def test_row_numbers_are_no_ids(api):
    one, two = people(range(1, 61)), people(range(1, 81), seed=1)
    joined = join(api, one, two)
    assert counts(joined) == (140, 0, 80) and "row number" in joined["warnings"][0]
    assert counts(join(api, one, two, id_column="customer_id")) == (80, 60, 80)
    plain = two.drop(columns="customer_id")
    saved = [api.upload(x.reset_index(drop=True).to_csv()) for x in (plain[:50], plain[30:])]
    assert counts(join(api, *saved)) == (80, 20, 30)


def test_copies_within_an_extract_stay(api):
    rows = people(range(200)).drop(columns="customer_id")
    first = pd.concat([rows[:120], rows[:30], rows[100:110]])
    later = pd.concat([rows[100:], rows[100:105], rows[190:]]).sample(frac=1, random_state=0)
    joined = join(api, first, later)
    assert (counts(joined), joined["n_duplicate_rows"]) == ((250, 25, 90), 50)


def test_twins_by_chance_are_no_overlap(api):
    rows = few_kinds(1500, 0)
    assert counts(join(api, rows[:800], rows[800:])) == (1500, 0, 700)
    assert rows_of(api, join(api, rows[:800], rows[700:])).equals(rows)
    assert counts(join(api, rows[:800], rows.sample(frac=1, random_state=0))) == (1500, 800, 700)


def test_the_options_are_checked(api):
    rows = people(range(20))
    assert counts(join(api, rows, rows, keep_all=True)) == (40, 0, 20)
    assert "'customer_id'" in join(api, rows, rows, status=422, id_column="customer")["detail"]
    assert "only one" in join(api, rows, rows, status=422, id_column="y", keep_all=True)["detail"]
