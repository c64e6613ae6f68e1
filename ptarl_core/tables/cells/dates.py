"""Dates and times in their usual spellings, as seconds since 1970. An offset gives UTC."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.text import plain_forms
from ptarl_core.tables.schema import DateOrder, Resolution
from ptarl_core.tables.table import Floats

_MONTHS = pa.array("jan feb mar apr may jun jul aug sep oct nov dec".split())  # noqa: SIM905
_NAME = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?P<zone_sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
_THEN_TIME = rf"(?:(?:t|,? +| at ){_TIME})?"
_UNAMBIGUOUS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)" + _THEN_TIME,
    r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日" + _THEN_TIME,
    rf"{_WEEKDAY}{_DAY}[-/ ]?{_NAME}[-/, ]*{_YEAR}{_THEN_TIME}",
    rf"{_WEEKDAY}{_NAME}[-/ ]{_DAY}[-/, ]+{_YEAR}{_THEN_TIME}",
    rf"(?P<year>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}{_THEN_TIME}",
    r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
    r"(?P<month>\d\d?)/(?P<year>(?:19|20)\d\d)",
    rf"{_NAME}[-/ ](?P<year>\d{{4}})",
    r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
)
_ORDERED: dict[str, tuple[str, ...]] = {
    order: (
        rf"(?P<{first}>\d\d?)[-/.](?P<{second}>\d\d?)[-/.](?P<year>\d{{4}}){_THEN_TIME}",
        rf"(?P<{first}>\d\d?)/(?P<{second}>\d\d?)/(?P<year>\d\d){_THEN_TIME}",
        # Unpadded, 1.2.10 is more likely a version.
        rf"(?P<{first}>\d\d)[-.](?P<{second}>\d\d)[-.](?P<year>\d\d){_THEN_TIME}",
    )
    for order, first, second in (("dmy", "day", "month"), ("mdy", "month", "day"))
} | {"ymd": (r"(?P<year>\d\d)[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)" + _THEN_TIME,)}
# Each pattern is compiled at each use, so cells that can match none are set aside first.
_MAY_BE_DATE = r"\d[-/.]\d+[-/.]\d|\d[:/]\d|^\d{4}(-\d\d|\d{4})$|年|[a-z]{3}.*\d\d"
_PIVOT_YEAR = 69  # as in POSIX: 68 is 2068, 69 is 1969
_EPOCH = datetime(1970, 1, 1)
_RANGE = (
    (datetime.min - _EPOCH).total_seconds(),
    (datetime(9999, 12, 31, 23, 59, 59) - _EPOCH).total_seconds(),
)


@dataclass(frozen=True)
class Dates:
    values: Floats
    """NaN for a cell that is null or no date."""
    is_time: np.ndarray
    """Whether each cell is a time of day alone."""
    used_order: bool = False
    """Whether any cell was of a form that the order decides."""


def parse_dates(cells: pa.Array, order: DateOrder | None) -> Dates:
    """`cells` are trimmed strings. With no `order`, forms such as 01/02/2024 are not read."""
    is_time = np.zeros(len(cells), bool)
    if (iso := _parse_iso(cells)) is not None:
        return Dates(iso, is_time)
    values = np.full(len(cells), np.nan)
    cells = pc.ascii_lower(plain_forms(cells))
    unread = np.flatnonzero(pc.match_substring_regex(cells, _MAY_BE_DATE).fill_null(False))
    ordered, used_order = _ORDERED[order] if order else (), False
    for pattern in (*ordered, *_UNAMBIGUOUS, _TIME):
        if not len(unread):
            break
        found = pc.extract_regex(cells.take(unread), f"^{pattern}$")
        matched = np.asarray(found.is_valid())
        if matched.any():
            values[unread[matched]] = _seconds(found.drop_null())
            is_time[unread[matched]] = pattern is _TIME
            used_order |= pattern in ordered
            unread = unread[~matched]
    return Dates(values, is_time, used_order)


def format_date(seconds: float, resolution: Resolution | None) -> str:
    moment = _EPOCH + timedelta(seconds=seconds)
    if resolution == "time":
        return moment.time().isoformat()
    return moment.date().isoformat() if resolution == "date" else moment.isoformat()


def _parse_iso(cells: pa.Array) -> Floats | None:
    try:
        cells.slice(0, 16).cast(pa.timestamp("us"))
        microseconds = cells.cast(pa.timestamp("us")).cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return _in_range(microseconds.to_numpy(zero_copy_only=False) / 1e6)


def _seconds(found: pa.StructArray) -> Floats:
    parts = dict(zip((field.name for field in found.type), found.flatten(), strict=True))

    def number(name: str, default: float = 0) -> Floats:
        if name not in parts:
            return np.full(len(found), float(default))
        text = pc.replace_substring(parts[name], ",", ".")
        return np.asarray(pc.if_else(pc.equal(text, ""), str(default), text).cast(pa.float64()))

    def equals(name: str, text: str) -> np.ndarray:
        return (
            np.asarray(pc.equal(parts[name], text)) if name in parts else np.zeros(len(found), bool)
        )

    year, month, day = number("year", 1970), number("month", 1), number("day", 1)
    if "name" in parts:
        month = np.asarray(pc.index_in(pc.utf8_slice_codeunits(parts["name"], 0, 3), _MONTHS)) + 1
    if "year" in parts:
        is_short = np.asarray(pc.binary_length(parts["year"])) == 2
        year = year + is_short * np.where(year < _PIVOT_YEAR, 2000, 1900)
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    first, following = (m.astype("datetime64[D]").astype(np.int64) for m in (months, months + 1))

    hour, minute, second = number("hour"), number("minute"), number("second")
    is_am, is_pm = equals("half", "a"), equals("half", "p")
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    valid &= (hour <= np.where(is_am | is_pm, 12, 23)) & (minute < 60) & (second < 61)
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    zone = number("zone_hours") * 3600 + number("zone_minutes") * 60
    seconds = (first + day - 1) * 86_400 + hour * 3600 + minute * 60 + second
    seconds += np.where(equals("zone_sign", "-"), zone, -zone)
    if "year" not in parts:
        seconds %= 86_400
    return _in_range(np.where(valid, seconds, np.nan))


def _in_range(seconds: Floats) -> Floats:
    return np.where((seconds >= _RANGE[0]) & (seconds <= _RANGE[1]), seconds, np.nan)
