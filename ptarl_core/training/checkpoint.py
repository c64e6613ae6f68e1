"""All that a run has done so far. Packed, it is the checkpoint."""

import time
from collections.abc import Callable
from typing import Any

import torch
from pydantic import BaseModel

from ptarl_core.base import tensor_file
from ptarl_core.base.callback import Callback
from ptarl_core.base.tensor_file import prefixed, under
from ptarl_core.errors import ModelFileError
from ptarl_core.model.manifest import StopReason
from ptarl_core.networks.ensemble import Ensemble
from ptarl_core.networks.segments import Segment
from ptarl_core.training.calibration import Blend

Tensors = dict[str, torch.Tensor]

_FORMAT = "ptarl-checkpoint"
# Raise it when a recipe or a network changes. Runs and searches then start over.
_FORMAT_VERSION = 3


def pack_state(kind: str, content: dict[str, Any], tensors: Tensors) -> bytes:
    arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
    return tensor_file.pack(kind, _FORMAT_VERSION, content, arrays)


def unpack_state(
    kind: str, data: bytes | None, callback: Callback
) -> tuple[dict[str, Any], Tensors] | None:
    """None if there is nothing that this release can go on from."""
    if not data:
        return None
    try:
        content, arrays = tensor_file.unpack(kind, _FORMAT_VERSION, data, _FORMAT_VERSION)
    except ModelFileError:
        callback.started_over()
        return None
    return content, {name: torch.from_numpy(array) for name, array in arrays.items()}


class Phase1Outcome(BaseModel):
    refits_head: bool = False
    ensemble: Ensemble | None = None
    n_rounds: int = 0
    """Of boosting."""
    is_cut_short: bool = False
    """Whether the time limit stopped the trees."""
    warnings: list[str] = []


class Stage(BaseModel):
    """One phase of the run, or of its refit."""

    phase: int
    refit: bool
    epoch: int = 0
    n_steps: int = 0
    best_epoch: int = 0
    best_loss: float | None = None
    best_metrics: dict[str, float] | None = None
    blend: Blend = Blend()
    stopped_by: StopReason | None = None
    outcome: Phase1Outcome | None = None
    """Once it is set, the stage's best weights are those of the finished network."""
    segments: list[Segment] | None = None

    @property
    def is_cut_short(self) -> bool:
        return self.stopped_by == "time_limit" or bool(self.outcome and self.outcome.is_cut_short)


class Checkpoint:
    def __init__(self, data: bytes | None, callback: Callback) -> None:
        self.stages: list[Stage] = []
        self.best: list[Tensors] = []
        """The best weights of each stage."""
        self.learner_state: Tensors = {}
        """Of the last stage, if the checkpoint was taken inside it."""
        self._started = time.monotonic()
        if saved := unpack_state(_FORMAT, data, callback):
            content, tensors = saved
            self._started -= content["elapsed_s"]
            self.stages = [Stage(**stage) for stage in content["stages"]]
            self.best = [under(f"best{index}", tensors) for index in range(len(self.stages))]
            self.learner_state = under("learner", tensors)

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._started

    def packer(self, learner_state: Callable[[], Tensors]) -> Callable[[], bytes]:
        def pack() -> bytes:
            tensors = prefixed("learner", learner_state())
            for index, weights in enumerate(self.best):
                tensors |= prefixed(f"best{index}", weights)
            stages = [stage.model_dump() for stage in self.stages]
            content = {"elapsed_s": self.elapsed_s, "stages": stages}
            return pack_state(_FORMAT, content, tensors)

        return pack
