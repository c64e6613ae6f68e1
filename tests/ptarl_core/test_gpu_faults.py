"""GPUs that do not work. CUDA is a stand-in here; test_gpu.py has the tests for a real one."""

from contextlib import contextmanager
from unittest.mock import Mock

import pytest
import torch

from ptarl_core.base import device_probe, probe_device
from ptarl_core.errors import DeviceError
from ptarl_core.training.loop.cuda_graphs import fastest
from ptarl_core.training.run import train
from tests.toys import SMALL, prepare, toy_csv

FAKE_TORCH = """
import os, time, types, unittest.mock
__version__ = "9.9"
cuda = types.SimpleNamespace(device_count=lambda: 1, get_device_name=lambda device: "Card")

class device(str):
    def __new__(cls, kind, index=None):
        return super().__new__(cls, kind if index is None else f"{kind}:{index}")
    type = property(lambda self: self.partition(":")[0])

def ones(*shape, device):
    KERNEL
    return unittest.mock.MagicMock()
"""


@pytest.fixture
def fake_torch(tmp_path, monkeypatch):
    """For child processes."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    return lambda kernel: (tmp_path / "torch.py").write_text(FAKE_TORCH.replace("KERNEL", kernel))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine where CUDA fails")
def test_auto_trains_on_the_cpu_beside_a_gpu_that_is_only_listed(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    table, config = prepare(toy_csv("binary", 100), max_epochs=1, recipe="paper", params=SMALL)
    assert train(table, config, device="auto").card.training.device == "cpu"
    (line,) = caplog.messages
    assert line.startswith("Using the CPU, not the GPU: torch")
    with pytest.raises(DeviceError, match=r"cuda is not available: .* cannot run on it"):
        train(table, config, device="cuda")


def test_the_probe_takes_a_gpu_that_works(fake_torch, caplog):
    fake_torch("pass")
    assert probe_device("auto") == ("cuda:0", "Card")
    assert not caplog.messages


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (r"raise RuntimeError('driver is too old\nadvice')", "(driver is too old)"),
        ("os.kill(os.getpid(), 9)", "crashed torch (signal 9)"),
        ("time.sleep(60)", "gave no answer"),
    ],
    ids=["fails", "crashes", "hangs"],
)
def test_the_probe_passes_over_a_gpu_that_does_not(kernel, cause, fake_torch, monkeypatch, caplog):
    fake_torch(kernel)
    if "sleep" in kernel:
        monkeypatch.setattr(device_probe, "_TIMEOUT_S", 0.3)
    assert probe_device("auto") == ("cpu", "cpu")
    (line,) = caplog.text.splitlines()
    assert cause in line and "Update the NVIDIA driver" in line
    with pytest.raises(DeviceError) as raised:
        probe_device("cuda:0")
    assert cause in str(raised.value)


def test_a_torch_that_does_not_load_is_no_reason_to_take_the_cpu(fake_torch):
    fake_torch("(")
    with pytest.raises(DeviceError, match=r"torch does not start \(SyntaxError"):
        probe_device("auto")


@pytest.mark.parametrize("fails", [False, True])
def test_every_step_runs_once_whether_or_not_capture_fails(fails, monkeypatch, caplog):
    ran, captured, state = (
        [],
        [],
        {"stream": "default", "is_capturing": False, "generator": "ready"},
    )

    @contextmanager
    def stream(entered):
        before, state["stream"] = state["stream"], entered
        try:
            yield
        finally:
            state["stream"] = before

    @contextmanager
    def graph(_, stream):
        before = state["stream"]
        state.update(stream=stream, is_capturing=True, generator="capturing")
        yield
        state["is_capturing"] = False
        if fails:  # before it leaves its stream, as torch's does
            raise torch.AcceleratorError("CUDA error: operation not permitted\nadvice")
        state.update(stream=before, generator="ready")

    def step(rows):
        if state["is_capturing"]:
            captured.append(rows)
        else:
            assert state["generator"] == "ready"  # or dropout would raise
            ran.append(int(rows))

    graphs = Mock(**{"return_value.replay.side_effect": lambda: ran.append(int(captured[0]))})
    generator = Mock(clone_state=lambda: state["generator"])
    generator.graphsafe_set_state = lambda saved: state.update(generator=saved)
    monkeypatch.setattr(torch.cuda, "default_generators", [generator])
    fakes = {"Stream": lambda: Mock(device_index=0), "current_stream": Mock(), "CUDAGraph": graphs}
    for name, fake in (fakes | {"stream": stream, "graph": graph}).items():
        monkeypatch.setattr(torch.cuda, name, fake)
    run = fastest(step, torch.device("cuda"))
    for number in range(8):
        run(torch.tensor(number))
    assert (ran, len(captured), state["stream"]) == (list(range(8)), 1, "default")
    assert graphs.return_value.replay.call_count == (0 if fails else 5)
    assert caplog.text.count("steps run eagerly") == fails
