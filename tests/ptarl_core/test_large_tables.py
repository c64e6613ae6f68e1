"""What lets a long table train: mapped files, short epochs, and passes that do less work."""

import copy
import mmap

import numpy as np
import pytest
import torch
from rtdl_num_embeddings import PiecewiseLinearEmbeddings

from ptarl_core.base import mapped
from ptarl_core.model import fingerprints
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.backbones.tabm import TabMParams
from ptarl_core.networks.modules.dropout import PooledDropout, use_pooled_dropout
from ptarl_core.networks.modules.embedding import BinEmbeddings
from ptarl_core.networks.modules.stacked import Stacked
from ptarl_core.networks.modules.tabm import TabMModule
from ptarl_core.networks.params import TrainingParams
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.preprocessing import encoder
from ptarl_core.training import train, trainer
from ptarl_core.training.algorithm import phase1_objective
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.loop.packs import EpochPlan, Pack
from ptarl_core.training.loop.rows import TensorRows
from tests.toys import NARROW, TASKS, data_of, has_learned, mixed_csv, prepare, toy_csv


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
    monkeypatch.setattr(fingerprints, "_ROWS_AT_ONCE", 37)
    data = data_of(content, **options)
    for array in data.encoded.numbers, data.table.values["a"], data.table.values["city"].codes:
        assert isinstance(array.base, mmap.mmap)
    model = train(*prepare(content, **options), device="cpu")
    assert model.card.metrics == expected.card.metrics
    assert model.reference.fingerprints == expected.reference.fingerprints
    np.testing.assert_array_equal(model.held_out.keys, expected.held_out.keys)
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


@pytest.mark.parametrize(("asked", "n_rows", "n"), [(1, 7, 1), (2, 7, 2), (1, 2, 3), (None, 7, 5)])
def test_rows_take_the_members_in_turn_and_all_members_answer(asked, n_rows, n):
    params = TabMParams(n_members=5, members_a_row=asked, dropout=0, d_block=32)
    module = TabMModule(inputs=Inputs(n_numbers=3, cardinalities=[]), params=params)
    use_pooled_dropout(module)
    cells = torch.randn(n_rows, 3), torch.zeros(n_rows, 0)
    learning, answering = module.train()(*cells), module.eval()(*cells)
    assert answering.shape == (n_rows, 5, 32)
    members = torch.arange(n_rows * n).view(n_rows, n) % 5
    torch.testing.assert_close(learning, answering[torch.arange(n_rows)[:, None], members])
    learning.square().sum().backward()
    assert module.output_scale.grad.any(dim=1).all()


@pytest.mark.parametrize("more", [{}, {"n_members": 3, "members_a_row": 1}])
@pytest.mark.parametrize("task", TASKS)
def test_stacked_folds_learn_as_each_would_alone(task, more):
    data = data_of(mixed_csv(task), params=NARROW | {"dropout": 0, "bfloat16": False} | more)
    fit = trainer.Trainer(data, data.folds.validating, Budget.start(np.inf, None, None), 1, None)
    networks, objective = [x.train() for x in fit.new_networks(PlainNetwork)], phase1_objective(fit)
    others, batch = copy.deepcopy(networks), fit.rows[: 20 * len(networks)]
    objective(Stacked(networks), batch)["total"].backward()
    for network, other, rows in zip(networks, others, batch.split(len(networks)), strict=True):
        (objective(other, rows)["total"] / len(networks)).backward()
        torch.testing.assert_close(*([w.grad for w in x.parameters()] for x in (network, other)))


def test_stacked_folds_learn_in_16_bits(monkeypatch):
    monkeypatch.setattr(trainer, "has_bfloat16", lambda device: True)
    params = NARROW | {"trees": False, "n_folds": 2}
    assert has_learned(train(*prepare(mixed_csv("binary"), max_epochs=20, params=params)))


@pytest.mark.parametrize("more", [{}, {"pspace": "learned"}])
def test_a_larger_regression_learns_with_one_member_a_row(more):
    content = toy_csv("regression", 4000)
    model = train(*prepare(content, max_epochs=15, params={"trees": False, "d_block": 32} | more))
    assert model.card.config.params["members_a_row"] == 1
    assert model.card.metrics.test["r2"] > 0.9
