import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from ptarl_core.base.callback import Callback
from ptarl_core.errors import DeviceError
from ptarl_core.model.file import Model
from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.training.loop import packs as loop
from ptarl_core.training.run import train
from tests.toys import NARROW, SMALL, TASKS, Recorder, has_learned, prepare, toy_csv

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]
PARAMS = SMALL | {"learning_rate": 2e-3, "batch_size": 32, "n_prototypes": 6}


@pytest.mark.parametrize(("number", "backbone"), list(enumerate(BACKBONES)))
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_every_backbone_trains_resumes_and_serves_on_a_cpu(number, backbone, recipe):
    options = {"backbone": backbone, "recipe": recipe, "max_epochs": 25, "params": PARAMS}
    table, config = prepare(toy_csv(TASKS[number % 3]), **options)
    first, second = Recorder(), Recorder()
    model = train(table, config, device="cuda", callback=first)
    assert model.card.training.device == torch.cuda.get_device_name()
    assert has_learned(model)

    resumed = train(table, config, device="cuda", callback=second, checkpoint=first.checkpoints[1])
    assert (second.epochs[0].phase, second.epochs[0].epoch) == (1, 3)
    assert second.epochs[0].losses == pytest.approx(first.epochs[2].losses, rel=0.05)
    assert has_learned(resumed)

    loaded = Model.from_bytes(resumed.to_bytes())
    assert all(isinstance(x, np.ndarray) for x in loaded.predictor.scorer.arrays.values())
    expected = resumed.predictor.predict(table).coordinates
    np.testing.assert_array_equal(loaded.predictor.predict(table).coordinates, expected)


@pytest.mark.parametrize("task", TASKS)
def test_folds_and_trees_train_and_resume(task):
    table, config = prepare(toy_csv(task), max_epochs=25, params=NARROW)
    recorder = Recorder()
    assert has_learned(train(table, config, device="cuda", callback=recorder))
    for checkpoint in recorder.checkpoints[1], recorder.checkpoints[-2]:
        assert has_learned(train(table, config, device="cuda", checkpoint=checkpoint))


def test_a_file_from_a_gpu_loads_where_none_is_visible(tmp_path):
    table, config = prepare(toy_csv("binary"), max_epochs=2, params=PARAMS)
    (tmp_path / "m.ptarl").write_bytes(train(table, config).to_bytes())
    code = (
        "import sys, ptarl_core as p; print(p.load_model(sys.argv[1]).model_.card.training.device)"
    )
    command = [sys.executable, "-c", code, tmp_path / "m.ptarl"]
    printed = subprocess.check_output(
        command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, text=True
    )
    assert printed.strip() == torch.cuda.get_device_name()


@pytest.mark.parametrize(("made_on", "resumed_on"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_checkpoint_moves_between_devices(made_on, resumed_on):
    table, config = prepare(toy_csv("regression"), max_epochs=15, params=PARAMS)
    recorder = Recorder()
    train(table, config, device=made_on, callback=recorder)
    assert has_learned(train(table, config, device=resumed_on, checkpoint=recorder.checkpoints[2]))


def test_a_graph_trains_as_eager_steps_do(monkeypatch):
    params = PARAMS | {"dropout": 0}
    table, config = prepare(toy_csv("multiclass"), recipe="paper", max_epochs=3, params=params)
    graphed, eager = Recorder(), Recorder()
    train(table, config, device="cuda", callback=graphed)
    monkeypatch.setattr(loop, "fastest", lambda step, device: step)
    train(table, config, device="cuda", callback=eager)
    for one, other in zip(graphed.epochs, eager.epochs, strict=True):
        assert one.losses == pytest.approx(other.losses, rel=1e-2)


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_the_step_loop_never_waits_for_the_device():
    class Guard(Callback):
        """Makes any wait an error from the first step of an epoch to its last."""

        n_steps = n_guarded = 0
        is_on = False

        def poll(self):
            self.n_steps += 1
            guarded = self.is_on and self.n_steps < 10  # 300 rows make 10 batches
            self.n_guarded += guarded
            torch.cuda.set_sync_debug_mode("error" if guarded else "default")

        def epoch_ended(self, record):
            self.n_steps, self.is_on = 0, record.epoch < record.max_epochs

    guard = Guard()
    table, config = prepare(toy_csv("regression"), max_epochs=3, params=PARAMS)
    try:
        train(table, config, device="cuda", callback=guard)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert guard.n_guarded == 4 * 9


def test_an_absent_gpu_is_named():
    with pytest.raises(DeviceError, match="cuda:63 is not available"):
        train(*prepare(toy_csv("binary")), device="cuda:63")
