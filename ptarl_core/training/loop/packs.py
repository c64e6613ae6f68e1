"""Networks that take their steps together. No pack's steps depend on another's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ptarl_core.base.devices import torch_threads
from ptarl_core.base.parts import Bundle
from ptarl_core.base.tensor_file import Arrays, prefixed, under
from ptarl_core.networks.modules.dropout import PooledDropout
from ptarl_core.networks.params import TrainingParams
from ptarl_core.training.loop.cuda_graphs import fastest
from ptarl_core.training.loop.learner import Learner, Objective, Tensors
from ptarl_core.training.loop.rows import TensorRows


class PackEpoch(NamedTuple):
    losses: dict[str, float]
    weights: Tensors
    """To judge and keep."""


@dataclass(frozen=True)
class EpochPlan:
    """What all packs of a phase have in common."""

    rows: TensorRows
    n_rows: int
    """Of the smallest pool."""
    params: TrainingParams
    use_graphs: bool = True

    @property
    def n_slices(self) -> int:
        """The epochs that make one pass over the rows."""
        return math.ceil(self.n_rows / (self.params.epoch_rows or self.n_rows))


class Pack:
    def __init__(
        self,
        module: nn.Module,
        objective: Objective,
        pools: list[Tensor],
        schedule: EpochPlan,
        seed: tuple[int, ...],
    ) -> None:
        """`pools` are sets of the rows. A batch has an equal part from each, in turn."""
        self.learner = Learner(module.train(), objective, schedule.params, schedule.rows)
        self._schedule, self._seed = schedule, seed
        step, device = self.learner.step, schedule.rows.y.device
        self._step = fastest(step, device) if schedule.use_graphs else step
        # Its own, as packs may run side by side.
        self._generator = torch.Generator(device).manual_seed(_seed_of(*seed, 0))
        for part in module.modules():
            if isinstance(part, PooledDropout):
                part.generator = self._generator
        self._pools = pools if schedule.n_slices == 1 else list(map(self._shuffled, pools))

    def run(self, epoch: int, has_time: Callable[[], bool]) -> PackEpoch:
        reseed(*self._seed, epoch, 1)
        self._generator.manual_seed(_seed_of(*self._seed, epoch))
        n_steps, batches = 0, self._batches(epoch)
        if self._schedule.n_slices > 1 and batches.is_cpu:  # a mapped file is best read in order
            needed, batches = batches.unique(return_inverse=True)
            self.learner.rows = self._schedule.rows[needed]
        for batch in batches:
            self._step(batch)
            n_steps += 1
            if not has_time():
                break
        return PackEpoch(self.learner.end_epoch(n_steps), self.learner.current_weights())

    def run_part(self, request: Bundle, has_time: Callable[[], bool]) -> Bundle:
        """The request's `epochs`, from its state. It gives the same on any worker."""
        self.learner.restore(as_tensors(request.arrays))
        losses, tensors = [], Tensors()
        for number, epoch in enumerate(request.facts["epochs"]):
            with torch_threads(request.facts["n_threads"]):
                done = self.run(epoch, has_time)
            losses.append(done.losses)
            tensors |= prefixed(str(number), done.weights)
        tensors |= prefixed("state", self.learner.state())
        return Bundle({"losses": losses}, as_arrays(tensors))

    def take_part(self, result: Bundle) -> list[PackEpoch]:
        tensors = as_tensors(result.arrays)
        self.learner.restore(under("state", tensors))
        return [PackEpoch(x, under(str(k), tensors)) for k, x in enumerate(result.facts["losses"])]

    def _batches(self, epoch: int) -> Tensor:
        """Of one size: no lone last row, and one shape for a CUDA graph."""
        schedule, n_slices = self._schedule, self._schedule.n_slices
        n_rows = schedule.n_rows // n_slices
        n_batches = max(1, min(math.ceil(n_rows / schedule.params.batch_size), n_rows // 2))
        n_used = n_rows // n_batches * n_batches
        slices = (pool[epoch % n_slices :: n_slices] for pool in self._pools)
        return torch.cat([self._shuffled(x)[:n_used].view(n_batches, -1) for x in slices], dim=1)

    def _shuffled(self, rows: Tensor) -> Tensor:
        return rows[torch.randperm(len(rows), generator=self._generator, device=rows.device)]


def reseed(*keys: int) -> None:
    """Randomness depends on where the run is, so a checkpoint needs no generator's state."""
    torch.manual_seed(_seed_of(*keys))


def as_arrays(tensors: Tensors) -> Arrays:
    return {name: tensor.numpy(force=True) for name, tensor in tensors.items()}


def as_tensors(arrays: Arrays) -> Tensors:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _seed_of(*keys: int) -> int:
    return int(np.random.SeedSequence(keys).generate_state(1)[0])
