"""Replays a training step as a CUDA graph. Its kernels are so small that launches cost most."""

from collections.abc import Callable

import torch
from torch import Tensor

Step = Callable[[Tensor], None]

_EAGER_STEPS = 3


class GraphedStep:
    """`step` takes row numbers of one shape, and works only in place on the device."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._stream = torch.cuda.Stream()
        self._graph: torch.cuda.CUDAGraph | None = None
        self._n_calls = 0

    def __call__(self, rows: Tensor) -> None:
        self._n_calls += 1
        if self._n_calls <= _EAGER_STEPS:
            # Real steps, which create the optimiser's state; capture needs them on its stream.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step(rows)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._graph is None:
            self._rows, self._graph = rows.clone(), torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._step(self._rows)
        self._rows.copy_(rows)
        self._graph.replay()


def fastest(step: Step, device: torch.device) -> Step:
    return GraphedStep(step) if device.type == "cuda" else step
