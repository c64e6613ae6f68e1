"""The contract that every backbone keeps, on every task."""

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch import nn

from ptarl_core.model.file import Model
from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.backbones.base import Backbone
from ptarl_core.networks.backbones.mlp import MLP
from ptarl_core.networks.modules import MODULES
from ptarl_core.networks.modules.dropout import PooledDropout
from ptarl_core.networks.modules.mlp import MLPModule
from ptarl_core.training.run import train
from tests.toys import SMALL, TASKS, Recorder, has_learned, prepare, toy_csv


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.slow
def test_it_learns_keeps_the_promise_and_survives_saving(backbone, task):
    params = SMALL | {"learning_rate": 5e-3, "batch_size": 32}
    table, config = prepare(toy_csv(task, 400), backbone=backbone, max_epochs=12, params=params)
    model = train(table, config, device="cpu")
    assert model.card.task == task
    assert has_learned(model)

    predicted = model.predictor.predict(table)
    assert (predicted.coordinates >= 0).all()
    np.testing.assert_allclose(predicted.coordinates.sum(1), 1, atol=1e-12)
    mix = predicted.coordinates @ [prototype.output for prototype in model.predictor.prototypes()]
    if task == "regression":
        np.testing.assert_allclose(predicted.values, mix[:, 0], rtol=1e-12)
    else:
        np.testing.assert_allclose(predicted.probabilities, softmax(mix, axis=1), rtol=1e-9)

    loaded = Model.from_bytes(model.to_bytes())
    assert (loaded.card, loaded.figures) == (model.card, model.figures)
    np.testing.assert_array_equal(
        loaded.predictor.predict(table).coordinates, predicted.coordinates
    )


@pytest.mark.parametrize("features", [["a", "b", "noise"], ["colour"]])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_it_takes_numbers_alone_or_categories_alone(backbone, features):
    options = {"recipe": "paper", "backbone": backbone, "max_epochs": 1, "params": SMALL}
    table, config = prepare(toy_csv("binary", 30), ignore_columns=features, **options)
    predicted = train(table, config, device="cpu").predictor.predict(table)
    assert predicted.probabilities.shape == (30, 2)
    assert np.isfinite(predicted.probabilities).all()


def test_pooled_dropout_drops_each_unit_at_its_rate():
    torch.manual_seed(0)
    dropout, ones = PooledDropout(0.25), torch.ones(64, 32)
    masks = torch.stack([dropout(ones) for _ in range(2000)])
    assert masks.unique().tolist() == pytest.approx([0, 4 / 3])
    assert ((masks == 0).float().mean(0) - 0.25).abs().max() < 0.05
    assert torch.equal(dropout.eval()(ones), ones)


class NoGraph(MLP):
    emit = Backbone.emit


def with_layer(layer):
    class Longer(MLPModule):
        def __init__(self, **given):
            super().__init__(**given)
            self.layer = layer

        def represent(self, embedded):
            return self.layer(super().represent(embedded))

    return Longer


@pytest.mark.parametrize(
    ("backbone", "module", "cause"),
    [
        (NoGraph, MLPModule, "emit"),
        (MLP, with_layer(nn.PReLU()), "layer.weight has no place"),
        (MLP, with_layer(nn.Softsign()), "differs from its module"),
    ],
)
def test_a_backbone_with_no_true_graph_fails_before_its_first_epoch(
    monkeypatch, backbone, module, cause
):
    def register_and_train():
        monkeypatch.setitem(BACKBONES, "new", backbone())
        monkeypatch.setitem(MODULES, "new", module)
        train(*prepare(toy_csv("binary", 30), backbone="new"), device="cpu", callback=recorder)

    recorder = Recorder()
    with pytest.raises((TypeError, ValueError), match=cause):
        register_and_train()
    assert recorder.epochs == []
