"""Refuses a job that this worker has too little memory for, before it is killed for trying."""

import os
import resource
from contextlib import suppress
from pathlib import Path

from app.errors import OutOfMemoryError
from ptarl_core.config import TrainConfig, least_memory
from ptarl_core.tables import TableInfo

_OF_CONTAINERS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def usable_memory() -> int:
    """In bytes: the least of the machine's, the container's and the process's own limit."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits.append(resource.getrlimit(resource.RLIMIT_DATA)[0])
    for name in _OF_CONTAINERS:
        with suppress(OSError, ValueError):  # there is none, or it says "max"
            limits.append(int(Path(name).read_text()))
    return min(limit for limit in limits if limit > 0)


def require_room(config: TrainConfig, info: TableInfo) -> None:
    if (needed := least_memory(config, info)) <= (usable := usable_memory()):
        return
    remedy = "Give workers more, or train on fewer rows."
    if config.method:
        remedy = (
            f"{config.algorithm} holds every cell in memory, and the default algorithm does not. "
            "Use that, give workers more, or train on fewer rows or columns."
        )
    raise OutOfMemoryError(
        f"Training on {info.n_rows:,} rows of {len(info.columns):,} columns takes at least "
        f"{needed / 1e9:.1f} GB of memory, and the worker has {usable / 1e9:.1f} GB. {remedy}"
    )
