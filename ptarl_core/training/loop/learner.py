"""A network with its optimisers and the moving average of its weights."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ptarl_core.base.tensor_file import prefixed, under
from ptarl_core.networks.params import TrainingParams
from ptarl_core.training.loop.muon import Muon
from ptarl_core.training.loop.rows import TensorRows

Tensors = dict[str, Tensor]
Losses = dict[str, Tensor]
"""By name. `total` is the one to descend."""
Objective = Callable[[TensorRows], Losses]


class Learner:
    def __init__(
        self, network: nn.Module, objective: Objective, params: TrainingParams, rows: TensorRows
    ) -> None:
        self.network, self._objective, self._rows = network, objective, rows
        self._weights: dict[str, Tensor] = {
            name: weight for name, weight in network.named_parameters() if weight.requires_grad
        }
        self._optimizers = make_optimizers(network, params)
        self._decay = params.ema_decay
        # The average starts at zero, and `current_weights` takes that bias out.
        averaged = self._weights if self._decay else {}
        self._average = {name: torch.zeros_like(weight) for name, weight in averaged.items()}
        self._loss_names: list[str] = []
        self._loss_sums: Tensor | None = None

    def step(self, row_numbers: Tensor) -> None:
        losses = self._objective(self._rows[row_numbers])
        for weight in self._weights.values():
            weight.grad = None
        losses["total"].backward()
        for optimizer in self._optimizers:
            optimizer.step()
        with torch.no_grad():
            if self._average:
                averages, weights = list(self._average.values()), list(self._weights.values())
                torch._foreach_lerp_(averages, weights, 1 - self._decay)
            values = torch.stack(list(losses.values()))
            if self._loss_sums is None:
                self._loss_names, self._loss_sums = list(losses), torch.zeros_like(values)
            self._loss_sums += values

    def take_losses(self, n_steps: int) -> dict[str, float]:
        """The mean losses since the last call. This waits for the device."""
        assert self._loss_sums is not None
        means = (self._loss_sums / n_steps).tolist()
        self._loss_sums.zero_()
        return dict(zip(self._loss_names, means, strict=True))

    def current_weights(self, n_steps: int) -> Tensors:
        """A copy of the weights to judge and keep, after `n_steps` steps in all."""
        weights = {name: value.clone() for name, value in self.network.state_dict().items()}
        if n_steps:
            share = 1 - self._decay**n_steps
            weights |= {name: average / share for name, average in self._average.items()}
        return weights

    def state(self) -> Tensors:
        tensors = prefixed("network", self.network.state_dict()) | prefixed(
            "average", self._average
        )
        for number, optimizer in enumerate(self._optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= prefixed(f"optimizer{number}/{index}", state)
        return tensors

    def restore(self, tensors: Tensors) -> None:
        self.network.load_state_dict(under("network", tensors))
        for name, value in under("average", tensors).items():
            self._average[name].copy_(value)
        for number, optimizer in enumerate(self._optimizers):
            states: dict[int, Tensors] = {}
            for name, value in under(f"optimizer{number}", tensors).items():
                index, key = name.split("/")
                states.setdefault(int(index), {})[key] = value.clone()
            optimizer.load_state_dict(optimizer.state_dict() | {"state": states})


def make_optimizers(network: nn.Module, params: TrainingParams) -> list[torch.optim.Optimizer]:
    matrices: list[Tensor] = []
    if params.optimizer == "muon":
        parts = (part for name, part in network.named_modules() if ".backbone." in f".{name}.")
        layers = (part for part in parts if isinstance(part, nn.Linear))
        matrices = [layer.weight for layer in layers if layer.weight.requires_grad]
    taken = {id(matrix) for matrix in matrices}
    rest = [w for w in network.parameters() if w.requires_grad and id(w) not in taken]
    rate, decay = params.learning_rate, params.weight_decay
    optimizers: list[torch.optim.Optimizer] = [adamw(rest, rate, decay)]
    if matrices:
        dtype = torch.bfloat16 if params.bfloat16 else torch.float32
        optimizers.append(Muon(matrices, lr=rate, weight_decay=decay, dtype=dtype))
    return optimizers


def adamw(weights: list[nn.Parameter], rate: float, decay: float) -> torch.optim.AdamW:
    on_gpu = weights[0].is_cuda
    optimizer = torch.optim.AdamW(weights, rate, weight_decay=decay, fused=True, capturable=on_gpu)
    # The steps before a graph's capture are eager on purpose.
    optimizer._warned_capturable_if_run_uncaptured = True
    return optimizer
