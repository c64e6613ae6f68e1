"""What lets a long table train: mapped files, short epochs, and passes that do less work."""

import copy
import mmap

import numpy as np
import pytest
import torch
from rtdl_num_embeddings import PiecewiseLinearEmbeddings

from ptarl_core.base import mapped
from ptarl_core.networks.modules.dropout import PooledDropout
from ptarl_core.networks.modules.embedding import BinEmbeddings
from ptarl_core.networks.modules.stacked import Stacked
from ptarl_core.networks.params import TrainingParams
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.preprocessing import encoder
from ptarl_core.training import train, trainer
from ptarl_core.training.algorithm import phase1_objective
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.loop.packs import EpochPlan, Pack
from ptarl_core.training.loop.rows import TensorRows
from tests.toys import NARROW, TASKS, data_of, has_learned, mixed_csv, prepare


@pytest.mark.parametrize(
    "options",
    [
        {"params": NARROW, "max_epochs": 2},
        {"params": NARROW, "max_epochs": 2, "time_column": "when"},
        {"algorithm": "lightgbm", "group_column": "city"},
    ],
)
def test_a_mapped_table_gives_the_model_of_one_in_memory(options, monkeypatch):
    content = mixed_csv("regression")
    expected = train(*prepare(content, **options), device="cpu")
    monkeypatch.setattr(mapped, "MAPPED_FROM_BYTES", 1)
    monkeypatch.setattr(encoder, "_CELLS_AT_ONCE", 500)
    data = data_of(content, **options)
    for array in data.encoded.numbers, data.table.values["a"], data.table.values["city"].codes:
        assert isinstance(array.base, mmap.mmap)
    model = train(*prepare(content, **options), device="cpu")
    assert model.card.metrics == expected.card.metrics
    answers = [x.predictor.predict(data.table).values for x in (model, expected)]
    np.testing.assert_array_equal(*answers)


def test_short_epochs_take_each_row_once_in_a_pass_whatever_the_files_order():
    seen, module = [], torch.nn.Linear(1, 1)
    rows = TensorRows(torch.zeros(1000, 1), torch.zeros(1000, 0), torch.arange(1000))

    def objective(batch):
        seen[-1] += batch.y.tolist()
        return {"total": module(batch.numbers).mean()}

    schedule = EpochPlan(rows, 800, TrainingParams(epoch_rows=200, batch_size=50))
    pack = Pack(module, objective, [torch.arange(200, 1000)], schedule, (0,))
    for epoch in range(1, 5):
        seen.append([])
        pack.run(epoch, lambda: True)
    assert sorted(row for rows in seen for row in rows) == list(range(200, 1000))
    assert all(len(rows) == 200 and np.bincount(np.array(rows) % 4).min() > 25 for rows in seen)


@pytest.mark.parametrize("sizes", [[2], [2, 2], [9, 9], [2, 3, 40, 7]])
def test_looked_up_bins_are_their_authors_embedding(sizes):
    torch.manual_seed(0)
    ours = BinEmbeddings([torch.randn(n).sort().values.tolist() for n in sizes], 4)
    torch.nn.init.normal_(ours.linear.weight)
    x = torch.cat([2 * torch.randn(200, len(sizes)), ours.ends.T.nan_to_num(posinf=0)])
    found = []
    for forward in BinEmbeddings.forward, PiecewiseLinearEmbeddings.forward:
        y = forward(ours, x)
        found.append([y, *torch.autograd.grad(y.sin().sum(), list(ours.parameters()))])
    torch.testing.assert_close(*found, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("n_rows", [500, 70_000])
def test_dropout_by_the_relu_is_dropout_after_it(n_rows):
    dropout, linear, x = PooledDropout(0.3), torch.nn.Linear(5, 32), torch.randn(n_rows, 2, 5)
    found = []
    for forward in dropout.after_relu, lambda linear, x: dropout(linear(x).relu()):
        dropout.generator = torch.Generator().manual_seed(0)
        y = forward(linear, x)
        found.append([y, *torch.autograd.grad(y.square().mean(), list(linear.parameters()))])
    torch.testing.assert_close(*found)
    assert (y == 0)[linear(x) > 0].float().mean() == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("task", TASKS)
def test_stacked_folds_learn_as_each_would_alone(task):
    data = data_of(mixed_csv(task), params=NARROW | {"dropout": 0, "bfloat16": False})
    fit = trainer.Trainer(data, data.folds.validating, Budget.start(np.inf, None, None), 1, None)
    networks, objective = fit.new_networks(PlainNetwork), phase1_objective(fit)
    others, batch = copy.deepcopy(networks), fit.rows[: 20 * len(networks)]
    objective(Stacked(networks), batch)["total"].backward()
    for network, other, rows in zip(networks, others, batch.split(len(networks)), strict=True):
        (objective(other, rows)["total"] / len(networks)).backward()
        torch.testing.assert_close(*([w.grad for w in x.parameters()] for x in (network, other)))


def test_stacked_folds_learn_in_16_bits(monkeypatch):
    monkeypatch.setattr(trainer, "has_bfloat16", lambda device: True)
    params = NARROW | {"trees": False, "n_folds": 2}
    assert has_learned(train(*prepare(mixed_csv("binary"), max_epochs=20, params=params)))
