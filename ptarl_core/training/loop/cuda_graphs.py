"""Replays a training step as a CUDA graph. Its kernels are so small that launches cost most."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor

from ptarl_core.base.devices import first_line

log = logging.getLogger(__name__)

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
        if self._n_calls == _EAGER_STEPS + 1:
            self._rows = rows.clone()
            self._graph = self._capture()
        if self._graph is None:
            self._step(rows)
            return
        self._rows.copy_(rows)
        self._graph.replay()

    def _capture(self) -> torch.cuda.CUDAGraph | None:
        """Capture runs no kernel, so one that fails has left the weights as they were."""
        graph, generator = (
            torch.cuda.CUDAGraph(),
            torch.cuda.default_generators[self._stream.device_index],
        )
        state = generator.clone_state()
        try:
            # The outer block puts our stream back, which the inner does not when it fails.
            with torch.cuda.stream(self._stream), torch.cuda.graph(graph, stream=self._stream):
                self._step(self._rows)
        except RuntimeError as error:
            # torch 2.11 leaves the generator's state capturing, and its next draw would raise.
            generator.graphsafe_set_state(state)
            log.warning(
                "No CUDA graph could be captured (%s); steps run eagerly", first_line(error)
            )
            return None
        return graph


def fastest(step: Step, device: torch.device) -> Step:
    return GraphedStep(step) if device.type == "cuda" else step
