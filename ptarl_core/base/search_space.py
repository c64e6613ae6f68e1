"""Where a search may look for a hyper-parameter."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Range:
    """Of whole numbers, if `low` is an int."""

    low: float
    high: float
    log: bool = False


SearchSpace = dict[str, Range | list[bool | int | str]]
