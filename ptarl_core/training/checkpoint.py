"""What a run has done so far, and the time that it has left."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from ptarl_core.base import tensor_file
from ptarl_core.base.callback import Callback
from ptarl_core.base.parts import WORK_VERSION, Bundle, Parts
from ptarl_core.base.tensor_file import Arrays, prefixed, under
from ptarl_core.errors import ModelFileError

_FORMAT = "ptarl-checkpoint"
_GRACE_S = 2  # past the time limit, for what describes the model


class Checkpoint:
    def __init__(self, data: bytes | None, callback: Callback) -> None:
        self.outputs: dict[str, Bundle] = {}
        """By the stage's name."""
        self.is_for_gpu: bool | None = None
        """Where the run began. Its recipe stays that device's, wherever it goes on."""
        self._started = time.monotonic()
        if not data:
            return
        try:
            content, arrays = tensor_file.unpack(_FORMAT, WORK_VERSION, data, WORK_VERSION)
        except ModelFileError:  # it is of another release
            callback.started_over()
            return
        self._started -= content["elapsed_s"]
        self.is_for_gpu = content["is_for_gpu"]
        for number, (name, facts) in enumerate(content["stages"].items()):
            self.outputs[name] = Bundle(facts, under(str(number), arrays))

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._started

    def pack(self, unfinished: dict[str, Bundle] | None = None) -> bytes:
        outputs, arrays = self.outputs | (unfinished or {}), Arrays()
        for number, output in enumerate(outputs.values()):
            arrays |= prefixed(str(number), output.arrays)
        stages = {name: output.facts for name, output in outputs.items()}
        content = {"elapsed_s": self.elapsed_s, "is_for_gpu": self.is_for_gpu, "stages": stages}
        return tensor_file.pack(_FORMAT, WORK_VERSION, content, arrays)


@dataclass(frozen=True)
class Budget:
    """A stage's part of a run: its time, its place in the checkpoint, and who follows it."""

    checkpoint: Checkpoint
    callback: Callback
    parts: Parts
    limit_s: float
    """Of the whole run. Like the deadline, it is on the checkpoint's clock."""
    deadline_s: float
    name: str = ""

    @classmethod
    def start(cls, limit_s: float, callback: Callback | None, checkpoint: bytes | None) -> "Budget":
        callback, limit_s = callback or Callback(), max(limit_s, 0.0)
        deadline_s = max(0.7 * limit_s, 0.95 * limit_s - 3)  # the rest is for the report
        parts = Parts(callback.helpers, callback.poll)
        return cls(Checkpoint(checkpoint, callback), callback, parts, limit_s, deadline_s)

    def part(self, name: str, share: float = 1.0) -> "Budget":
        """For a step of this stage, with a share of the time that is left."""
        now = min(self.checkpoint.elapsed_s, self.deadline_s)
        deadline_s = now + share * (self.deadline_s - now)
        return replace(self, deadline_s=deadline_s, name=f"{self.name}/{name}")

    def for_report(self) -> "Budget":
        return replace(self, deadline_s=self.limit_s + _GRACE_S)

    def seconds_left(self) -> float:
        """Call it often: it also raises if the run is cancelled."""
        self.callback.poll()
        return self.deadline_s - self.checkpoint.elapsed_s

    def has_time(self) -> bool:
        return self.seconds_left() > 0

    def has_helpers(self) -> bool:
        """For members and folds. A time limit could not hold for a part that waits in a queue."""
        return self.limit_s == math.inf and self.parts.helpers.count(on_gpu=False) > 0

    @property
    def is_spent(self) -> bool:
        return self.checkpoint.elapsed_s >= self.deadline_s

    @property
    def saved(self) -> Bundle | None:
        return self.checkpoint.outputs.get(self.name)

    def offer(self, unfinished: Callable[[], Bundle]) -> None:
        """From within the stage. Its state is only gathered if the caller wants a checkpoint."""
        self.callback.offer_checkpoint(
            lambda: self.checkpoint.pack({self.name: unfinished()}), phase_ended=False
        )

    def save(self, output: Bundle, *, phase_ended: bool = False) -> None:
        """The stage's output takes the place of its steps'."""
        outputs = self.checkpoint.outputs
        for name in [name for name in outputs if name.startswith(f"{self.name}/")]:
            del outputs[name]
        outputs[self.name] = output
        self.callback.offer_checkpoint(self.checkpoint.pack, phase_ended=phase_ended)

    def once(self, compute: Callable[[], Bundle]) -> Bundle:
        """A resumed run takes the output that it has."""
        if self.saved is None:
            self.save(compute())
        return self.checkpoint.outputs[self.name]
