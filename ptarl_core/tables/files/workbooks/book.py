"""What is asked of a workbook in either format, and how its cells are spelled."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from ptarl_core.tables.schema import SECONDS

Row = list[tuple[Any, str]]
"""Each cell's value and number format."""


class Merge(NamedTuple):
    """Rows and columns count from 1."""

    first_row: int
    last_row: int
    first_column: int


@dataclass
class Findings:
    """What a sheet says beside its values. It is complete once the rows have been read."""

    merges: list[Merge] = field(default_factory=list)
    n_uncalculated: int = 0
    first_uncalculated: str = ""


class Book(Protocol):
    sheets: dict[str, bool]
    """Whether each is visible."""

    def rows(self, sheet: str, findings: Findings) -> Iterator[Row]: ...


def as_shown(value: Any, number_format: str) -> str | None:
    """A number whose format changes what it says: 40% for 0.4, 007 for 7. None for any other."""
    if type(value) is timedelta:
        return f"{Decimal(repr(value.total_seconds())).normalize():f} {SECONDS}"
    if type(value) not in (int, float) or number_format == "General":
        return None
    if _is_percent(number_format):
        return f"{Decimal(f'{value:.15g}').scaleb(2):f}%"
    is_padded = len(number_format) > 1 and not number_format.strip("0")
    return str(value).zfill(len(number_format)) if is_padded and type(value) is int else None


@lru_cache(maxsize=256)
def _is_percent(number_format: str) -> bool:
    """A sign in quotes or after a backslash is only text."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^]]*\]', "", number_format)
