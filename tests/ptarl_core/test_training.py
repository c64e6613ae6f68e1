import numpy as np
import pytest
import torch
from pydantic import ValidationError

from ptarl_core.config.training import TrainConfig
from ptarl_core.errors import ConfigError, DeviceError, DivergedError, NotSupportedError
from ptarl_core.preprocessing.plan import make_plan
from ptarl_core.training.ensemble import fit_weights
from ptarl_core.training.loop.optimizers import orthogonalise
from ptarl_core.training.run import train
from tests.toys import SMALL, TASKS, Recorder, has_learned, prepare, targets_of, toy_csv

pytestmark = pytest.mark.slow

PAPER = {"recipe": "paper", "max_epochs": 3}


def run(task="binary", n_rows=100, params=None, callback=None, checkpoint=None, **options):
    table, config = prepare(toy_csv(task, n_rows), params=SMALL | (params or {}), **options)
    return train(table, config, device="cpu", callback=callback, checkpoint=checkpoint)


def same_weights(one, other):
    ones, others = (model.predictor.scorer.arrays for model in (one, other))
    return ones.keys() == others.keys() and all(np.array_equal(ones[k], others[k]) for k in ones)


@pytest.mark.parametrize("task", TASKS)
def test_the_paper_recipe_learns_with_all_four_losses(task):
    recorder = Recorder()
    table, config = prepare(toy_csv(task, 1500), recipe="paper", max_epochs=25)
    model = train(table, config, device="cpu", callback=recorder)
    assert model.card.config.backbone == "mlp"
    assert model.card.n_prototypes == 2  # ceil(log2(4 features))
    assert model.card.metrics.test["r2" if task == "regression" else "roc_auc"] > 0.8
    last = recorder.epochs[-1].losses
    constraints = last["projection"] + last["diversity"] + last["orthogonality"]
    assert last["total"] == pytest.approx(last["task"] + 0.25 * constraints, rel=1e-4)
    assert set(recorder.epochs[0].losses) == {"total", "task"}


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_the_seed_decides_the_model_and_spares_the_callers_generator(recipe):
    before = torch.get_rng_state()
    first, again, other = (run(recipe=recipe, max_epochs=2, seed=seed) for seed in (1, 1, 2))
    assert same_weights(first, again)
    assert not same_weights(first, other)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("options", [{"refit": True}, {"recipe": "paper", "backbone": "resnet"}])
def test_a_run_resumed_from_any_checkpoint_gives_the_same_model(options):
    whole = Recorder()
    expected = run(max_epochs=2, callback=whole, **options)
    assert len(whole.checkpoints) >= 6
    for checkpoint in whole.checkpoints:
        rest = Recorder()
        assert same_weights(
            run(max_epochs=2, callback=rest, checkpoint=checkpoint, **options), expected
        )
        assert len(rest.epochs) < len(whole.epochs)


def test_early_stopping_keeps_the_best_epoch():
    recorder = Recorder()
    params = {"patience": 3, "learning_rate": 0.03}
    model = run("regression", recipe="paper", params=params, callback=recorder)
    for summary, scores in zip(
        model.card.training.phases, (model.card.phase1_metrics, model.card.metrics), strict=True
    ):
        curve = [e.validation["rmse"] for e in recorder.epochs if e.phase == summary.phase]
        assert summary.stopped_by == "patience"
        assert summary.best_epoch == np.argmin(curve) + 1 == len(curve) - 3
        assert scores.validation["rmse"] == pytest.approx(min(curve), rel=1e-4)


def test_a_slight_gain_is_kept_but_does_not_renew_patience():
    params = {"patience": 3, "min_delta": 0.9, "learning_rate": 1e-4}
    summary = run("regression", recipe="paper", params=params).card.training.phases[0]
    assert (summary.n_epochs, summary.best_epoch, summary.stopped_by) == (4, 4, "patience")


@pytest.mark.parametrize("refit", [False, True])
def test_a_time_limit_is_shared_between_the_phases(monkeypatch, refit):
    class Clock(Recorder):
        """A second passes at each step."""

        now = 0.0

        def poll(self):
            self.now += 1

        def monotonic(self):
            return self.now

    clock = Clock()
    monkeypatch.setattr("ptarl_core.training.checkpoint.time", clock)
    model = run(recipe="paper", time_limit_s=100, refit=refit, callback=clock)
    assert 85 < clock.now <= 100
    assert [phase.stopped_by for phase in model.card.training.phases[:2]] == ["time_limit"] * 2
    assert all(phase.n_epochs >= 1 for phase in model.card.training.phases)
    assert any("time_limit_s" in warning for warning in model.card.warnings)


def test_even_no_time_gives_a_model():
    assert run(time_limit_s=1e-6).card.metrics.test["log_loss"] > 0


def test_divergence_is_named():
    with pytest.raises(DivergedError, match=r"phase 1.*learning_rate"):
        run(params={"learning_rate": 10, "weight_decay": 10})


def test_preprocessing_sees_only_training_rows():
    rows = [f"{i},a{i % 2},train,{i % 2}" for i in range(100, 120)]
    rows += ["1e6,new,validation,0", "-1e6,newer,test,1"]
    table, config = prepare("\n".join(["x,c,part,y", *rows]), split_column="part", **PAPER)
    encoder = train(table, config, device="cpu").predictor.encoder
    assert encoder.knots[0].x[[0, -1]].tolist() == [100, 119]
    assert encoder.categories[0].categories == ["a0", "a1"]


def test_257_training_rows_at_batch_256():
    lines = toy_csv("binary", 300).splitlines()
    parts = ["part"] + ["train"] * 257 + ["validation"] * 43
    content = "\n".join(f"{line},{part}" for line, part in zip(lines, parts, strict=True))
    options = {"backbone": "resnet", "split_column": "part", "params": {"batch_size": 256}}
    card = train(*prepare(content, **options, **PAPER), device="cpu").card
    assert card.training.n_rows == {"train": 257, "validation": 43, "test": 0}
    assert card.metrics.test is None


def test_each_switch_of_the_paper_changes_the_model():
    plain = run(**PAPER)
    switches = [
        {"task_weight": 2},
        {"projection_weight": 0},
        {"diversity_weight": 0},
        {"orthogonality_weight": 0},
        {"prototype_init": "random"},
        {"distance": "manhattan"},
        {"distance": "euclidean"},
        {"n_prototypes": 5},
        {"n_blocks": 4},
        {"diversity_reduction": "sum"},
        {"scaling": "standard"},
    ]
    for switch in switches:
        changed = run(params=switch, **PAPER)
        assert switch.items() <= changed.card.config.params.items()
        assert not same_weights(changed, plain), switch


def test_the_plain_backbone_is_phase_1():
    plain = run(algorithm="backbone", **PAPER)
    assert plain.card.metrics == run(**PAPER).card.phase1_metrics
    assert (plain.card.phase1_metrics, plain.card.n_prototypes, plain.figures) == (None, None, None)
    with pytest.raises(NotSupportedError, match="no prototypes"):
        plain.predictor.prototypes()


def test_a_warm_start_spreads_over_orthogonal_prototypes():
    model = run("multiclass", 500, {"pspace": "learned"}, max_epochs=15)
    shares, cosines = (
        np.array(model.predictor.spec.shares),
        np.array(model.figures.prototype_cosines),
    )
    assert (shares >= 0.2 / len(shares)).sum() >= 3
    assert np.abs(cosines - np.eye(len(shares))).max() <= 0.1
    assert [row.label for row in model.figures.mean_coordinates] == [3, 4, 5]
    assert len(model.figures.map.before) == len(model.figures.map.after) == 100


def test_a_refit_learns_from_every_row_and_keeps_the_held_out_scores():
    table, config = prepare(toy_csv("regression", 300), params=SMALL, max_epochs=25)
    before = train(table, config, device="cpu")
    model = train(table, config.model_copy(update={"refit": True}), device="cpu")
    # Its folds' numbers are scaled by all rows, so the scores are near, and not the same.
    assert model.card.metrics.test == pytest.approx(before.card.metrics.test, rel=0.15)
    assert (before.card.metrics_of, model.card.metrics_of) == ("this_model", "model_before_refit")
    plan = make_plan(table, config, 0)
    errors = model.predictor.predict(table, plan.rows["test"]).values - plan.y[plan.rows["test"]]
    assert np.sqrt(np.mean(errors**2)) < before.card.metrics.test["rmse"]


def test_intervals_cover_what_they_promise():
    model = run("regression", 3000, {"learning_rate": 0.02}, max_epochs=4)
    assert has_learned(model)
    assert model.card.metrics.test["coverage_90"] == pytest.approx(0.9, abs=0.04)
    fresh = prepare(toy_csv("regression", 3000, seed=1))[0]
    low, high = model.predictor.intervals(model.predictor.predict(fresh), 0.5).T
    assert np.mean((low <= fresh.values["y"]) & (fresh.values["y"] <= high)) == pytest.approx(
        0.5, abs=0.05
    )
    with pytest.raises(NotSupportedError, match="600 validation rows"):
        model.predictor.intervals(model.predictor.predict(fresh), 0.9999)


@pytest.mark.parametrize("option", [{"class_weight": "balanced"}, {"tune_threshold": True}])
def test_a_rare_class_is_found_more_often_on_request(option):
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.06
    content = "x,y\n" + "\n".join(f"{rng.normal(label):.4f},{int(label)}" for label in y)

    def recall(**options):
        table, config = prepare(
            content, params=SMALL | {"learning_rate": 0.02}, max_epochs=4, **options
        )
        return train(table, config, device="cpu").predictor.predict(table).values[y].mean()

    assert recall(**option) > recall() + 0.1


def test_a_feature_that_gives_the_target_away_is_named():
    lines = toy_csv("binary", 200).splitlines()
    content = "\n".join(
        [lines[0] + ",refund", *(f"{line},{len(line.split(',')[-1])}" for line in lines[1:])]
    )
    warnings = train(*prepare(content, **PAPER), device="cpu").card.warnings
    assert [w.split()[1] for w in warnings if "away" in w] == ["'refund'"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"params": {"n_block": 2}}, "Did you mean 'n_blocks'"),
        ({"params": {"d_block": 10**9}}, "params.d_block"),
        ({"params": {"n_heads": 4}}, "no hyper-parameter"),
        ({"algorithm": "backbone", "params": {"n_prototypes": 4}}, "no hyper-parameter"),
        ({"backbone": "ft_transformer", "params": {"n_heads": 5}}, "multiple of n_heads"),
        ({"backbone": "cnn"}, "'cnn' is unknown"),
        ({"split_column": "a", "group_column": "b"}, "only one"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(ValidationError, match=cause):
        TrainConfig(target="y", **options)


def test_options_that_do_not_suit_the_task_or_machine_are_named():
    with pytest.raises(ConfigError, match="needs classes"):
        run("regression", class_weight="balanced")
    with pytest.raises(DeviceError, match="cuda:63 is not available"):
        train(*prepare(toy_csv("binary")), device="cuda:63")


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_muon_evens_out_singular_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 1e-3
    values = torch.linalg.svdvals(orthogonalise(matrix[None]))
    assert 0.6 < values.min() <= values.max() < 1.3


def test_a_fitted_line_undoes_shrinkage_as_far_as_the_rows_show_it():
    def fit_line(outputs, y):
        line = fit_weights({"x": outputs[:, None].double().numpy()}, targets_of(y, "regression"))
        return line.weights["x"], *line.shift

    y = torch.randn(20_000, generator=torch.Generator().manual_seed(0))
    assert fit_line(y / 1.1 - 0.1, y) == pytest.approx((1.1, 0.11), abs=0.002)
    assert 1 < fit_line(y[:3] / 1.1 + torch.tensor([0.3, 0.3, 0.3]), y[:3])[0] < 1.05

    def rmse(calibrate):
        params = SMALL | {"n_blocks": 3, "learning_rate": 0.01, "calibrate": calibrate}
        table, config = prepare(
            toy_csv("regression", 2000), max_epochs=10, params=params, algorithm="backbone"
        )
        return train(table, config, device="cpu").card.metrics.test["rmse"]

    assert rmse(True) < 0.95 * rmse(False)
