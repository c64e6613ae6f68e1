"""The same moment, written with another offset from UTC, or counted from 1970."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.text import matching
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Floats

DAY_S = 86_400
YEAR_S = 365.25 * DAY_S
DAY_NUMBERS = (20_000, 60_000)
"""Those of a spreadsheet, from 1954 to 2064."""
_DAY_NUMBER_OF_1970 = 25_569
_COUNT = r"^(?:-?[1-9]\d{4,18}|0)(?:\.\d+)?$"


def zone_name(offset_s: float) -> str:
    return datetime.now(timezone(timedelta(seconds=offset_s))).isoformat()[-6:]


@cache
def zone_info(zone: str | None) -> tzinfo | None:
    """In which a column's times are shown."""
    if zone in (None, "local"):
        return None
    return UTC if zone == "mixed" else datetime.strptime(str(zone), "%z").tzinfo


def offset_of(zone: str | None) -> float:
    info = zone_info(zone)
    return info.utcoffset(None).total_seconds() if info else 0.0  # type: ignore[union-attr]


def in_zone(values: Floats, offsets: Floats, column: Column) -> Floats:
    """`values` took a time with no offset (NaN) for UTC. NaN where the column cannot place one."""
    is_bare = np.isnan(offsets)
    if column.zone == "local":  # a day is the one that is written, wherever that was
        return np.where(
            is_bare, values, values + offsets if column.resolution == "date" else np.nan
        )
    if column.zone == "mixed":
        return np.where(is_bare, np.nan, values)
    if not (offset := offset_of(column.zone)):
        return values
    values = np.where(is_bare, values - offset, values)
    return values % DAY_S if column.resolution == "time" else values


def parse_counts(cells: pa.Array, century_start: int) -> Floats:
    """Day numbers; or seconds since 1970, or their thousandths and so on. Size tells which."""
    counts = pc.if_else(matching(cells, _COUNT), cells, None).cast(pa.float64())
    counts = counts.to_numpy(zero_copy_only=False)
    size, middle = np.abs(counts), (century_start + 50 - 1970) * YEAR_S
    # The first days of 1970, in milliseconds, are as small as other dates are in seconds.
    is_near_1970 = (counts % (1000 * DAY_S) == 0) & (
        np.abs(counts / 1000 - middle) <= np.abs(counts - middle)
    )
    is_near_1970 &= century_start <= 1970
    is_unit = [size >= 1e16, size >= 1e13, (size >= 1e10) | is_near_1970, size >= 1e8]
    return np.where(
        (counts > DAY_NUMBERS[0]) & (counts < DAY_NUMBERS[1]),
        ((counts - _DAY_NUMBER_OF_1970) * DAY_S).round(),
        counts / np.select(is_unit, [1e9, 1e6, 1e3, 1], np.nan),
    )
