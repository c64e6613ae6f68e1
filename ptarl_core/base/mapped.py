"""Arrays that need no memory of their own."""

import mmap
import os
import sys
from collections.abc import Sequence
from itertools import accumulate
from math import prod
from tempfile import TemporaryFile

import numpy as np
from numpy.typing import DTypeLike

MAPPED_FROM_BYTES = 256 * 2**20


def empty_arrays(layouts: Sequence[tuple[tuple[int, ...], DTypeLike]]) -> list[np.ndarray]:
    """Of these shapes and types. Large ones lie in a temporary file that has no name.

    The system keeps as much of that in memory as there is room for.
    """
    sizes = [-(-prod(shape) * np.dtype(kind).itemsize // 64) * 64 for shape, kind in layouts]
    if sum(sizes) < MAPPED_FROM_BYTES:
        return [np.empty(shape, kind) for shape, kind in layouts]
    with TemporaryFile() as file:
        file.truncate(sum(sizes))
        if sys.platform == "linux":  # else a full disk would kill the process at some later write
            os.posix_fallocate(file.fileno(), 0, sum(sizes))
        pages = mmap.mmap(file.fileno(), 0)
    starts = accumulate(sizes[:-1], initial=0)
    return [np.ndarray(*x, pages, start) for x, start in zip(layouts, starts, strict=True)]
