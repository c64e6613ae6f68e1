"""AdamW and Muon. Their state is plain tensors, made at once, so a checkpoint is only a copy."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.adamw import adamw

_MOMENTUM = 0.95
# Minimax quintics, which take singular values from 0.01 to 1 into 0.7 to 1.3. Muon's usual five
# iterations also lift smaller ones, and gave no better model.
_NEWTON_SCHULZ = [(8.017, -22.941, 16.611), (3.612, -2.652, 0.512), (2.661, -1.945, 0.436)]
_NEGLIGIBLE = 1e-7  # of a matrix's norm


class AdamW:
    """torch's class would spend two seconds on loading its compiler."""

    def __init__(self, weights: list[Tensor], rate: float | Tensor, decay: float) -> None:
        self._weights, self._rate, self._decay = weights, rate, decay
        self._states = [
            (torch.zeros_like(w), torch.zeros_like(w), w.new_zeros(())) for w in weights
        ]
        self.state = [tensor for state in self._states for tensor in state]

    @torch.no_grad()
    def step(self) -> None:
        pairs = zip(self._weights, self._states, strict=True)
        rows = [(w, w.grad.contiguous(), *state) for w, state in pairs if w.grad is not None]
        weights, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
        adamw(
            weights, gradients, means, squares, [], steps, fused=True, amsgrad=False, beta1=0.9,
            beta2=0.999, lr=self._rate, weight_decay=self._decay, eps=1e-8, maximize=False,
        )  # fmt: skip


class Muon:
    """Momentum whose update is made nearly orthogonal (Jordan et al. 2024), sized like AdamW's.

    torch.optim.Muon always works in bfloat16, which most CPUs emulate many times more slowly.
    """

    def __init__(
        self, weights: list[Tensor], rate: float, decay: float, dtype: torch.dtype
    ) -> None:
        self._rate, self._decay, self._dtype = rate, decay, dtype
        shapes = dict.fromkeys(weight.shape for weight in weights)
        self._alike = [[w for w in weights if w.shape == shape] for shape in shapes]
        self.state = [alike[0].new_zeros(len(alike), *alike[0].shape) for alike in self._alike]

    @torch.no_grad()
    def step(self) -> None:
        for weights, momentum in zip(self._alike, self.state, strict=True):
            gradients = torch.stack([w * 0 if w.grad is None else w.grad for w in weights])
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            updates = orthogonalise(gradients.lerp_(momentum, _MOMENTUM), self._dtype)
            size = self._rate * 0.2 * max(weights[0].shape) ** 0.5
            torch._foreach_mul_(weights, 1 - self._rate * self._decay)
            torch._foreach_add_(weights, updates.contiguous().unbind(), alpha=-size)


def orthogonalise(matrices: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """(n, rows, columns). Moves the singular values towards 1 by a Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, dtype).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    # A dead unit's momentum fades until its products are denormal, which a CPU is slow at.
    x = F.hardshrink(x, _NEGLIGIBLE).to(dtype)
    for a, b, c in _NEWTON_SCHULZ:
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrices.dtype)
