"""Networks with their optimisers and the moving average of their weights."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ptarl_core.base.tensor_file import prefixed
from ptarl_core.networks.params import TrainingParams
from ptarl_core.training.loop.optimizers import AdamW, Muon
from ptarl_core.training.loop.rows import TensorRows

Tensors = dict[str, Tensor]
Losses = dict[str, Tensor]
"""By name. `total` is the one to descend."""
Objective = Callable[[TensorRows], Losses]


class Learner:
    def __init__(
        self, network: nn.Module, objective: Objective, params: TrainingParams, rows: TensorRows
    ) -> None:
        self.network, self._objective, self.rows = network, objective, rows
        self._weights: Tensors = {
            name: weight for name, weight in network.named_parameters() if weight.requires_grad
        }
        self._optimizers = _optimizers(network, params)
        self._decay = params.ema_decay
        # The average starts at zero, and `current_weights` takes that bias out.
        averaged = self._weights if self._decay else {}
        self._average = {name: torch.zeros_like(weight) for name, weight in averaged.items()}
        self._n_steps = torch.zeros((), dtype=torch.int64)
        self._loss_names: list[str] = []
        self._loss_sums: Tensor | None = None

    def step(self, row_numbers: Tensor) -> None:
        losses = self._objective(self.rows[row_numbers])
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

    def end_epoch(self, n_steps: int) -> dict[str, float]:
        """The mean losses of its steps. This waits for the device."""
        assert self._loss_sums is not None
        means = (self._loss_sums / n_steps).tolist()
        self._loss_sums.zero_()
        self._n_steps += n_steps
        return dict(zip(self._loss_names, means, strict=True))

    def current_weights(self) -> Tensors:
        """A copy of the weights to judge and keep."""
        weights = {name: value.clone() for name, value in self.network.state_dict().items()}
        if n_steps := int(self._n_steps):
            share = 1 - self._decay**n_steps
            weights |= {name: average / share for name, average in self._average.items()}
        return weights

    def state(self) -> Tensors:
        """Not a copy."""
        of_optimizers = (tensor for optimizer in self._optimizers for tensor in optimizer.state)
        return (
            prefixed("network", self.network.state_dict())
            | prefixed("average", self._average)
            | {f"optimizer/{number}": tensor for number, tensor in enumerate(of_optimizers)}
            | {"n_steps": self._n_steps}
        )

    def restore(self, tensors: Tensors) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(tensors[name])


def _optimizers(network: nn.Module, params: TrainingParams) -> list[AdamW | Muon]:
    matrices: list[Tensor] = []
    if params.optimizer == "muon":
        parts = (part for name, part in network.named_modules() if ".backbone." in f".{name}.")
        layers = (part for part in parts if isinstance(part, nn.Linear))
        matrices = [layer.weight for layer in layers if layer.weight.requires_grad]
    taken = {id(matrix) for matrix in matrices}
    rest: list[Tensor] = [w for w in network.parameters() if w.requires_grad and id(w) not in taken]
    rate, decay = params.learning_rate, params.weight_decay
    dtype = torch.bfloat16 if params.bfloat16 else torch.float32
    return [AdamW(rest, rate, decay), Muon(matrices, rate, decay, dtype)]
