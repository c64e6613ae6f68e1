"""The members on splines and on a kernel."""

import numpy as np
import pytest
from scipy.special import softmax

from ptarl_core.insight import verify
from ptarl_core.model import Model, to_onnx
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.members import kernel, lines, members_of
from ptarl_core.training.members.fitting import fit_members
from ptarl_core.training.members.kernel import Kernel
from ptarl_core.training.members.splines import Splines
from ptarl_core.training.run import train
from ptarl_core.training.trained import weigh
from tests.onnx_client import run_onnx
from tests.toys import NARROW, TASKS, as_csv, data_of, json_rows, mixed_csv, prepare, toy_csv

pytestmark = pytest.mark.slow

COLUMNS = {"both": [], "numbers": ["colour"], "categories": ["a", "b", "noise"]}


def alone(member, data):
    budget = Budget.start(np.inf, None, None)
    return weigh(data, fit_members(data, [member], budget), budget)


def table_of(signal, n_rows=800):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8, n_rows)).round(3)
    y = signal(x) + rng.normal(0, 0.1, n_rows)
    return as_csv({f"x{i}": cells for i, cells in enumerate(x)} | {"y": y})


@pytest.mark.parametrize("ignored", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("member", [Splines, Kernel])
def test_the_graph_answers_as_the_fitted_line_does(member, task, ignored, monkeypatch):
    answers, fit_line = {}, lines.fit_line

    def follow(part, penalty):
        line = fit_line(part, penalty)
        if part.validation:
            answers.setdefault(penalty, []).append(line.answer(part.validation.x))
        return line

    monkeypatch.setattr(lines, "fit_line", follow)
    options = {"params": {"calibrate": False}, "ignore_columns": ignored, "split_by": "random"}
    data = data_of(toy_csv(task, 200), **options)
    found = alone(member(), data)
    (fitted,) = found.members.values()
    folds = [fold for fold in data.folds.validating if len(fold.choosing)]
    for fold, expected in zip(folds, answers[fitted.chosen["penalty"]], strict=True):
        outputs = found.outputs(fold.choosing)
        served = outputs if task == "regression" else softmax(outputs, axis=1)
        assert served == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("options", [{}, {"refit": True}])
@pytest.mark.parametrize(
    ("name", "signal"),
    [("splines", lambda x: np.abs(x).sum(axis=0)), ("kernel", lambda x: np.sin(x[:3].sum(axis=0)))],
)
def test_each_answers_where_it_wins_also_from_a_file_and_in_onnx(name, signal, options):
    content = table_of(signal)
    table, config = prepare(content, params=NARROW, max_epochs=3, **options)
    model = Model.from_bytes(train(table, config, device="cpu").to_bytes())
    verify(model)
    assert max(model.card.blend, key=model.card.blend.get) == name
    assert model.card.metrics.test["r2"] > 0.8
    expected = model.predictor.predict(table).values[:20]
    found = run_onnx(to_onnx(model.predictor), json_rows(content)[:20])["prediction"]
    assert np.ravel(found) == pytest.approx(expected, abs=1e-3)


def test_landmarks_are_means_of_five_rows_or_more_and_no_row_is_in_two(monkeypatch):
    monkeypatch.setattr(kernel, "_GRID", 1e-9)
    shares = kernel._landmarks(np.eye(103))  # each row has a column of its own
    assert shares.max() == pytest.approx(1 / 5) and (shares > 0).sum(axis=0).max() == 1


def test_all_folds_hold_the_same_landmarks_and_none_is_a_row():
    data = data_of(table_of(lambda x: x[0] * x[1]))
    (fitted,) = alone(Kernel(), data).members.values()
    first, *others = (arrays["landmarks"] for arrays in fitted.arrays)
    assert len(others) == 4 and all(np.array_equal(first, other) for other in others)
    gaps = np.abs(first[:, None] - data.encoded.numbers).max(axis=2)
    assert gaps.min() > 0.1


@pytest.mark.parametrize(
    "options", [{"loss": "quantile"}, {"time_column": "when"}, {"params": {"trees": False}}]
)
def test_they_stay_out_where_they_do_not_suit(options):
    def names(**options):
        return {member.name for member in members_of(data_of(mixed_csv("regression"), **options))}

    assert {"splines", "kernel"} <= names() and not {"splines", "kernel"} & names(**options)
