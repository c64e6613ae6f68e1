import pytest

from ptarl_core.config import SearchCallback
from ptarl_core.config.search import SearchConfig
from ptarl_core.training import run
from ptarl_core.training.search import run_search
from tests.toys import SMALL, prepare, toy_csv


class Keeper(SearchCallback):
    def __init__(self):
        self.checkpoints = []

    def offer_checkpoint(self, build, *, phase_ended):
        self.checkpoints.append(build())


def path(outcome):
    return [(trial.params, trial.validation_score) for trial in outcome.trials]


def test_a_resumed_search_goes_the_same_way():
    table, config = prepare(toy_csv("binary"), algorithm="cart")
    options, keeper = SearchConfig(n_trials=10, metric="roc_auc"), Keeper()
    whole = run_search(table, config, options, callback=keeper)
    resumed = run_search(table, config, options, checkpoint=keeper.checkpoints[6])
    assert path(whole) == path(resumed)
    assert whole.model.card.metrics.validation["roc_auc"] == max(s for _, s in path(whole))


def test_test_rows_have_no_say():
    head, *lines = toy_csv("regression").splitlines()
    parts = ["train", "train", "validation", "test"]

    def run(spoil):
        rows = [f"{parts[i % 4]},{line}{spoil * (i % 4 == 3)}" for i, line in enumerate(lines)]
        table, config = prepare(
            "\n".join([f"part,{head}", *rows]), algorithm="cart", split_column="part"
        )
        return run_search(table, config, SearchConfig(n_trials=8))

    clean, spoiled = run(""), run("e3")
    assert path(clean) == path(spoiled)
    assert clean.model.card.metrics.test != spoiled.model.card.metrics.test


@pytest.mark.parametrize(
    "options", [{"algorithm": "linear", "refit": True}, {"params": SMALL, "max_epochs": 2}]
)
def test_a_time_limit_ends_a_search(options):
    table, config = prepare(toy_csv("binary"), time_limit_s=2, **options)
    outcome = run_search(table, config, SearchConfig(), device="cpu")
    assert 1 <= len(outcome.trials) < 1000
    assert (outcome.model.card.metrics_of == "model_before_refit") == config.refit


def test_only_the_trial_that_is_kept_is_described_even_after_a_resume(monkeypatch):
    described = []
    describe = run.describe
    monkeypatch.setattr(run, "describe", lambda fit: described.append(1) or describe(fit))
    table, config = prepare(toy_csv("binary", 60), params=SMALL, max_epochs=1)
    keeper, options = Keeper(), SearchConfig(n_trials=3)
    whole = run_search(table, config, options, device="cpu", callback=keeper).model
    assert len(described) == 1
    resumed = run_search(table, config, options, checkpoint=keeper.checkpoints[-1]).model
    assert whole.figures.map and whole.profiles and whole.card.feature_importance
    assert (resumed.figures, resumed.profiles) == (whole.figures, whole.profiles)
