"""Dates and times as seconds since 1970. An offset gives UTC."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.date_forms import MAY_BE_DATE, MONTHS, ORDERED, TIME, patterns
from ptarl_core.tables.cells.moments import DAY_S, offset_of, zone_info
from ptarl_core.tables.cells.text import first_matches, holds, plain_forms
from ptarl_core.tables.schema import POSIX_CENTURY_START, Column, DateOrder, Resolution
from ptarl_core.tables.table import Floats

_EPOCH = datetime(1970, 1, 1)
_RANGE = (
    (datetime.min - _EPOCH).total_seconds(),
    (datetime(9999, 12, 31, 23, 59, 59) - _EPOCH).total_seconds(),
)
_ISO_OFFSET = r"(Z|[+-]\d\d(:?\d\d)?)$"
_ISO = re.compile(r"[1-9]\d{3}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d:\d\d)?", re.ASCII)


@dataclass(frozen=True)
class Dates:
    values: Floats
    """NaN for a cell that is null or no date."""
    is_time: np.ndarray
    """Whether each cell is a time of day alone."""
    is_short: np.ndarray
    """Whether each cell's year has two digits."""
    offsets: Floats
    """Each cell's from UTC, in seconds. NaN where it has none."""
    used_order: bool = False
    """Whether any cell was of a form that the order decides."""


def parse_dates(
    cells: pa.Array, order: DateOrder | None, century_start: int = POSIX_CENTURY_START
) -> Dates:
    """`cells` are trimmed strings. With no `order`, forms such as 01/02/2024 are not read."""
    is_time, is_short = np.zeros((2, len(cells)), bool)
    values, offsets = np.full((2, len(cells)), np.nan)
    if (iso := _parse_iso(cells)) is not None:
        return Dates(iso, is_time, is_short, offsets)
    if (iso := _parse_iso(cells, "UTC")) is not None:
        on_clock = _parse_iso(pc.replace_substring_regex(cells, _ISO_OFFSET, ""))
        if on_clock is not None:
            return Dates(iso, is_time, is_short, (on_clock - iso).round())
    cells, used_order = pc.ascii_lower(plain_forms(cells)), False
    if not holds(cells, "0123456789"):
        return Dates(values, is_time, is_short, offsets)
    for pattern, read, parts in first_matches(cells, MAY_BE_DATE, patterns(order)):
        values[read], offsets[read] = _seconds(parts, len(read), century_start)
        if pattern is TIME:
            is_time[read] = True
        else:
            is_short[read] = np.asarray(pc.binary_length(parts["year"])) == 2
        used_order |= pattern in ORDERED[order]
    return Dates(values, is_time, is_short, offsets, used_order)


def parse_date(text: str, column: Column, order: DateOrder | None) -> float:
    """`parse_dates` for one cell, a hundred times quicker. A ValueError leaves the cell to it."""
    is_time = column.resolution == "time"
    if not is_time and column.zone != "mixed" and _ISO.fullmatch(text):
        return (datetime.fromisoformat(text) - _EPOCH).total_seconds() - offset_of(column.zone)
    text = text.lower() if text.isascii() else ""
    forms = _compiled(order)
    match = next(filter(None, (form.fullmatch(text) for form in forms)), None)
    if match is None or (match.re is forms[-1]) != is_time:
        raise ValueError(text)
    parts = {name: part for name, part in match.groupdict().items() if part}
    year, month = int(parts.get("year", 1970)), int(parts.get("month", 1))
    if len(parts.get("year", "")) == 2:
        year = column.century_start + (year - column.century_start) % 100
    if "name" in parts:
        month = MONTHS.index(parts["name"][:3]) + 1
    elif "quarter" in parts:
        month = 3 * int(parts["quarter"]) - 2
    days = (date(year, month, int(parts.get("day", 1))) - _EPOCH.date()).days
    hour, minute, half = int(parts.get("hour", 0)), int(parts.get("minute", 0)), parts.get("half")
    second = float(parts.get("second", "0").replace(",", "."))
    if hour > (12 if half else 23) or minute >= 60 or second >= 60 or not 1700 < year < 2250:
        raise ValueError(text)
    hour = hour % 12 + 12 * (half == "p") if half else hour
    zone = int(parts.get("zone_hours", 0)) * 3600 + int(parts.get("zone_minutes", 0)) * 60
    has_zone = "utc" in parts or "zone_sign" in parts
    if column.zone == ("local" if has_zone else "mixed"):
        raise ValueError(text)
    zone = zone if has_zone else int(offset_of(column.zone))
    seconds = days * DAY_S + hour * 3600 + minute * 60 + second
    seconds += zone if parts.get("zone_sign") == "-" else -zone
    return seconds % DAY_S if is_time else seconds


def format_date(seconds: float, resolution: Resolution | None, zone: str | None = None) -> str:
    on_clock = min(max(seconds + offset_of(zone), _RANGE[0]), _RANGE[1])
    moment = (_EPOCH + timedelta(seconds=on_clock)).replace(tzinfo=zone_info(zone))
    if resolution == "time":
        return "24:00:00" if seconds == DAY_S else moment.timetz().isoformat()
    return moment.date().isoformat() if resolution == "date" else moment.isoformat()


def years_of(seconds: Floats) -> np.ndarray:
    return (
        seconds.astype(np.int64).astype("datetime64[s]").astype("datetime64[Y]").view("i8") + 1970
    )


@cache
def _compiled(order: DateOrder | None) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.ASCII) for pattern in patterns(order)]


def _parse_iso(cells: pa.Array, zone: str | None = None) -> Floats | None:
    """With a `zone`, every cell needs an offset. Without, none may have one."""
    try:
        cells.slice(0, 16).cast(pa.timestamp("us", zone))
        microseconds = cells.cast(pa.timestamp("us", zone)).cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return _in_range(microseconds.to_numpy(zero_copy_only=False) / 1e6)


def _seconds(parts: dict[str, pa.Array], n_cells: int, century_start: int) -> tuple[Floats, Floats]:
    """And the offsets."""

    def number(name: str, default: float = 0) -> Floats:
        if name not in parts:
            return np.full(n_cells, float(default))
        text = pc.replace_substring(parts[name], ",", ".")
        return np.asarray(pc.if_else(pc.equal(text, ""), str(default), text).cast(pa.float64()))

    def equals(name: str, text: str) -> np.ndarray:
        return np.asarray(pc.equal(parts[name], text)) if name in parts else np.zeros(n_cells, bool)

    year, month, day = number("year", 1970), number("month", 1), number("day", 1)
    if "name" in parts:
        names = pc.utf8_slice_codeunits(parts["name"], 0, 3)
        month = np.asarray(pc.index_in(names, pa.array(MONTHS))) + 1
    elif "quarter" in parts:
        month = 3 * number("quarter") - 2
    if "year" in parts:
        is_short = np.asarray(pc.binary_length(parts["year"])) == 2
        year = np.where(is_short, century_start + (year - century_start) % 100, year)
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    first, following = (m.astype("datetime64[D]").astype(np.int64) for m in (months, months + 1))

    hour, minute, second = number("hour"), number("minute"), number("second")
    is_am, is_pm = equals("half", "a"), equals("half", "p")
    ends_day = (hour == 24) & (minute + second == 0)
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    valid &= (hour <= np.where(is_am | is_pm, 12, 23 + ends_day)) & (minute < 60) & (second < 61)
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    zone = number("zone_hours") * 3600 + number("zone_minutes") * 60
    zone = np.where(equals("zone_sign", "-"), -zone, zone)
    is_bare = (equals("utc", "") & equals("zone_sign", "")) | ("utc" not in parts)
    seconds = (first + day - 1) * DAY_S + hour * 3600 + minute * 60 + second - zone
    if "year" not in parts:
        seconds = np.where(ends_day & (zone == 0), seconds, seconds % DAY_S)
    return _in_range(np.where(valid, seconds, np.nan)), np.where(is_bare, np.nan, zone)


def _in_range(seconds: Floats) -> Floats:
    return np.where((seconds >= _RANGE[0]) & (seconds <= _RANGE[1]), seconds, np.nan)
