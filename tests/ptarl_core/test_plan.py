import numpy as np
import pytest

from ptarl_core.errors import ConfigError
from ptarl_core.training.plan import plan_run
from tests.toys import plan_of, prepare, toy_csv


def table_of(labels, **columns):
    columns = {"x": [f"{i}.5" for i in range(len(labels))], **columns, "y": labels}
    rows = zip(*columns.values(), strict=True)
    return "\n".join([",".join(columns), *(",".join(map(str, row)) for row in rows)])


@pytest.mark.parametrize(
    ("labels", "task", "classes"),
    [
        (["Yes", "No"] * 10, "binary", ["No", "Yes"]),
        ([3, 10, 4] * 10, "multiclass", [3, 4, 10]),
        (["007", "010"] * 10, "binary", ["007", "010"]),
        (["0.0", "1.0"] * 10, "binary", [0.0, 1.0]),
        (["TRUE", "FALSE"] * 10, "binary", [False, True]),
        (list(range(1, 41)) * 6, "multiclass", list(range(1, 41))),
        ([i * i % 37 for i in range(200)], "regression", None),
        ([0.5, 1.5, 2.5] * 10, "regression", None),
    ],
)
def test_the_task_is_inferred_and_labels_keep_their_type(labels, task, classes):
    target = plan_of(table_of(labels)).target
    assert (target.task, repr(target.classes)) == (task, repr(classes))


def test_the_task_can_be_stated():
    assert plan_of(table_of([3, 10, 4] * 10), task="regression").target.classes is None
    assert plan_of(table_of([0.5, 1.5, 2.5] * 10), task="multiclass").target.classes == [
        0.5,
        1.5,
        2.5,
    ]


def test_the_split_is_seeded_and_stratified():
    content = table_of(["a"] * 80 + ["b"] * 20)
    plan = plan_of(content)
    assert [np.bincount(plan.y[rows]).tolist() for rows in plan.rows.values()] == [
        [48, 12],
        [16, 4],
        [16, 4],
    ]
    assert plan.rows["test"].tolist() == plan_of(content).rows["test"].tolist()
    assert plan.rows["test"].tolist() != plan_of(content, seed=1).rows["test"].tolist()


@pytest.mark.parametrize("n_before", range(20, 25))
def test_a_class_with_one_row_stays_in_training(n_before):
    plan = plan_of(table_of(["a"] * n_before + ["rare", "", "", *["z"] * 10]))
    assert n_before in plan.rows["train"]
    assert sum(map(len, plan.rows.values())) == n_before + 11
    assert "one row each, too few to learn well: 'rare'" in plan.warnings[0]
    assert "2 rows have no 'y'" in plan.warnings[1]


def test_a_split_by_time_tests_on_the_newest_rows():
    days = [f"2024-01-{20 - i // 2:02}" for i in range(20)]
    rows = plan_of(table_of([0, 1] * 10, day=days), time_column="day").rows
    assert [part.tolist() for part in rows.values()] == [
        list(range(10, 20)),
        list(range(4, 10)),
        [0, 1, 2, 3],
    ]


def test_a_split_by_group_keeps_groups_whole():
    plan = plan_of(
        table_of([0, 1] * 50, patient=[f"p{i // 10}" for i in range(100)]), group_column="patient"
    )
    assert [len(set(rows // 10)) for rows in plan.rows.values()] == [6, 2, 2]
    assert plan.features == ["x"]


def test_columns_that_teach_nothing_are_left_out():
    columns = {
        "same": [1] * 30,
        "id": range(30),
        "note": [f"a b {i}" for i in range(30)],
        "z": [1, 2, 3] * 10,
    }
    plan = plan_run(*prepare(table_of([0, 1] * 15, **columns), ignore_columns=["z"]))
    assert {item.name: item.reason for item in plan.ignored} == {
        "same": "constant",
        "id": "identifier",
        "note": "text",
        "z": "requested",
    }


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (toy_csv("binary"), {"target": "Colour"}, "no column 'Colour'. Did you mean 'colour'"),
        (toy_csv("binary"), {"ignore_columns": ["zzz"]}, "`ignore_columns`.*'zzz'"),
        (toy_csv("binary"), {"task": "regression"}, "Regression needs numbers"),
        (toy_csv("binary"), {"target": "id"}, "too many to be classes"),
        (toy_csv("binary"), {"split_column": "colour"}, "train, validation or test"),
        (toy_csv("binary"), {"time_column": "colour"}, "dates or numbers"),
        (toy_csv("binary"), {"group_column": "colour"}, "missing in 10 rows"),
        (toy_csv("multiclass"), {"task": "binary"}, "has 3"),
        (table_of(["a"] * 20), {}, "only one value, 'a'"),
        (table_of([0, 1] * 4), {}, "Too few rows"),
        (table_of([0, 1] * 10, s=["train"] * 20), {"split_column": "s"}, "0 for validation"),
        (table_of([0, 1] * 10), {"ignore_columns": ["x"]}, "No column is left"),
    ],
    ids=lambda value: "" if not isinstance(value, str) or "\n" in value else value,
)
def test_what_cannot_train_is_refused_with_its_cause(content, options, cause):
    with pytest.raises(ConfigError, match=cause):
        plan_of(content, **options)
