"""Turns the estimator's shares of the segments into coordinates whose mix is phase 1's answer.

Both tilts have a closed form, in 64 bits, here in torch and in onnx/tilts.py to serve. Shapes:
shares q (batch, S), answers (batch, n_outputs), outputs (S + n_extremes, n_outputs), with the
extremes last; coordinates (batch, S + n_extremes), not yet divided by their sum.
"""

import torch
from torch import Tensor

from ptarl_core.networks.onnx.tilts import INSET, TINY


class LineTilt:
    """For a number, or the log-odds of two classes. The extremes are the line's two ends.

    With d_k = o_k - answer, r_k = q_k (1 + mu |d_k|) for the prototypes on the side that q falls
    short of, and q_k for the rest. sum_k r_k d_k = 0 is linear in mu.
    """

    def __init__(self, outputs: Tensor, extreme_prior: Tensor) -> None:
        self._axis = outputs.new_tensor([[1.0]] if outputs.shape[1] == 1 else [[-1.0], [1.0]])
        self._places = (outputs @ self._axis)[:, 0]
        low, high = self._places[-2:]
        self._bounds = low.lerp(high, INSET), high.lerp(low, INSET)
        self._prior = extreme_prior

    def __call__(self, shares: Tensor | None, answers: Tensor) -> Tensor:
        ends = self._prior.expand(len(answers), 2)
        q = ends if shares is None else torch.cat([shares, ends], dim=1)
        d = self._places - (answers @ self._axis).clamp(*self._bounds)
        excess = (q * d).sum(1, keepdim=True)
        far = (d * excess).clamp_max(-TINY)
        pulls = q * far
        return q - pulls * (excess * excess / (pulls * far).sum(1, keepdim=True))


class SimplexTilt:
    """For more classes. Extreme c has the logit 0 for class c, and -reach for every other.

    The extremes are a simplex's corners, and sparsemax gives the answer's place among them, after
    logits more than `floor` below the top one are raised to that. The segments then take as much
    of that place as they can, in the proportions q, and the extremes keep the rest.
    """

    def __init__(self, outputs: Tensor, floor: Tensor) -> None:
        n_classes = outputs.shape[1]
        self._floor, self._reach = floor, -outputs[-1, 0]
        segments = outputs[:-n_classes]
        self._places = (segments - segments.mean(1, keepdim=True)) / self._reach + 1 / n_classes
        self._counts = torch.arange(1, n_classes + 1).to(outputs)

    def __call__(self, shares: Tensor | None, answers: Tensor) -> Tensor:
        x = answers.maximum(answers.amax(1, keepdim=True) - self._floor) / self._reach
        levels = (x.sort(1, descending=True).values.cumsum(1) - 1) / self._counts
        place = (x - levels.amax(1, keepdim=True)).relu()
        if shares is None:
            return place
        theirs = shares @ self._places
        most = (place / theirs).amin(1, keepdim=True)
        return torch.cat([most * shares, (place - most * theirs).relu()], dim=1)
