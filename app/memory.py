"""Gives freed memory back to the system."""

import pyarrow as pa


def release_memory() -> None:
    """Allocators keep what a thread has freed for that thread, and the next may be another."""
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):  # the last is malloc's heap
        pool.release_unused()
