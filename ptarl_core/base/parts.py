"""Parts of one job, which other workers may do while its own worker goes on.

A part is only ever offered. Whatever no helper has taken by the time that it is needed, or has
failed at, is done here, so a job never waits for a queue and gives the same result with any help.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ptarl_core.base import tensor_file
from ptarl_core.base.tensor_file import Arrays

# Raise it when a recipe, a member, a stage or a part changes. Runs and searches then start over,
# and workers of two releases do not help each other.
WORK_VERSION = 7

_FORMAT = "ptarl-part"
_POLL_S = 0.05


class Bundle(NamedTuple):
    """What a part is given or gives, and what a stage leaves in the checkpoint."""

    facts: dict[str, Any]
    """As JSON."""
    arrays: Arrays

    def pack(self) -> bytes:
        return tensor_file.pack(_FORMAT, WORK_VERSION, {"facts": self.facts}, self.arrays)

    @classmethod
    def unpack(cls, data: bytes) -> "Bundle":
        content, arrays = tensor_file.unpack(_FORMAT, WORK_VERSION, data, WORK_VERSION)
        return cls(content["facts"], arrays)


class Helpers:
    """The other workers. Here there are none."""

    def count(self, *, on_gpu: bool) -> int:
        """Those that are idle, or are helping this job."""
        return 0

    def offer(self, request: Bundle, *, on_gpu: bool) -> str | None:
        """The part's key, or None if it could not be offered."""
        return None

    def withdraw(self, key: str) -> bool:
        """False if a helper is doing the part, or has done it."""
        return True

    def collect(self, key: str) -> Bundle | None:
        """The part's result, once only."""
        return None


@dataclass(eq=False)
class JobPart:
    do: Callable[[], Bundle]
    """Does it here."""
    key: str | None = None
    """While it is on offer."""
    result: Bundle | None = None


class Parts:
    def __init__(self, helpers: Helpers, poll: Callable[[], None]) -> None:
        self.helpers, self._poll = helpers, poll
        self._offered: list[JobPart] = []

    def offer(self, request: Bundle, do: Callable[[], Bundle], *, on_gpu: bool = False) -> JobPart:
        """`request` is all that a helper needs beside the job, to give what `do` gives."""
        part = JobPart(do, self.helpers.offer(request, on_gpu=on_gpu))
        self._offered += [part] if part.key else []
        return part

    def result(self, part: JobPart) -> Bundle:
        while (result := self.advance(part)) is None:
            pass
        return result

    def advance(self, part: JobPart) -> Bundle | None:
        """Its result, if there is one yet. While a helper has it, this does another part."""
        self._poll()
        if part.key and (result := self.helpers.collect(part.key)):
            self._offered.remove(part)
            part.key, part.result = None, result
        if part.result is None:
            if free := next(filter(self._withdraw, [part, *self._offered]), None):
                free.result = free.do()
            else:
                time.sleep(_POLL_S)
        return part.result

    def _withdraw(self, part: JobPart) -> bool:
        if part.key and self.helpers.withdraw(part.key):
            self._offered.remove(part)
            part.key = None
        return part.key is None
