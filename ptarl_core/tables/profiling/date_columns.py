"""Whether a column holds dates, in which order, and of which century."""

from datetime import date

import numpy as np
import pyarrow as pa

from ptarl_core.errors import RowsError, quote
from ptarl_core.tables.cells.conversion import to_floats
from ptarl_core.tables.cells.date_forms import DOTTED_TIME, NEEDS_ORDER
from ptarl_core.tables.cells.dates import years_of
from ptarl_core.tables.cells.moments import DAY_NUMBERS, DAY_S, parse_counts, zone_name
from ptarl_core.tables.cells.numbers import parse_numbers
from ptarl_core.tables.cells.text import holds, matching
from ptarl_core.tables.profiling.conventions import best_ways
from ptarl_core.tables.profiling.identifiers import (
    is_named_as_birth,
    is_named_as_date,
    is_named_as_moment,
)
from ptarl_core.tables.profiling.subject import Subject
from ptarl_core.tables.profiling.tally import YEAR_S, ParseTally
from ptarl_core.tables.schema import (
    DATE_ORDERS,
    POSIX_CENTURY_START,
    ColumnProfile,
    DateOrder,
    Resolution,
)

_YEARS_AHEAD = 10
_YEAR_2001 = 978_307_200


def are_digits_dates(subject: Subject) -> bool:
    """Every number is a date such as 20240131, and that is no accident."""
    found = next(iter(subject.survey.evidence.dates.values()), None)
    if not found or not found.n_read or found.n_failed or subject.is_named_as_code:
        return False
    is_spread = len(subject.survey.tally) >= 10 and found.high - found.low > YEAR_S / 12
    return is_spread or is_named_as_date(subject.name)


def as_dates(subject: Subject) -> ColumnProfile | None:
    tallies = subject.survey.evidence.dates
    if not (orders := best_ways(tallies)):
        return None
    order, rivals = _likeliest_order(subject, orders)
    found = tallies[order]
    if 0 < found.n_times < found.n_read or not subject.forgives_strays(found, "dates"):
        return None
    if rivals and len(doubtful := subject.cells.filter(matching(subject.cells, r"^\d\d?[-/.]"))):
        subject.warn(
            f"has dates like {quote(doubtful[0])}, which can be read in more than one way. The "
            f"order {order} was taken; set `date_order` to {' or '.join([order, *rivals])} to "
            "settle it."
        )
    resolution: Resolution = "time" if found.n_times else "date" if found.is_whole else "datetime"
    zone = _zone(subject, found)
    if resolution == "date" and zone not in (None, "local", "+00:00"):
        resolution = "datetime"  # only in UTC are they midnights
    declared = subject.declared if subject.declared in DATE_ORDERS else None
    column = subject.column(
        found,
        type="datetime",
        date_order=order if found.mattered else declared,
        resolution=resolution,
        zone=zone,
        century_start=subject.given.century_start or _century_start(subject, found),
    )
    edges = to_floats(pa.array(found.edges, pa.string()), column)
    return subject.profile(column, found, subject.values(column), (edges.min(), edges.max()))


def as_counted_dates(subject: Subject) -> ColumnProfile | None:
    """Days, seconds or milliseconds, in a column that is named or typed as dates."""
    found = subject.survey.evidence.numbers.get(".")
    if not found or not found.n_read or found.n_failed or found.mattered or found.units != {""}:
        return None
    if not (subject.is_forced or is_named_as_moment(subject.name)):
        return None
    is_exact, numbers = (
        subject.survey.is_exact,
        parse_numbers(subject.cells.drop_null(), ".").values,
    )
    are_days = is_exact and not (numbers % (1000 * DAY_S)).any()
    if 6e8 < found.low <= found.high < 2.2e9:
        what = "seconds since 1970"
    elif 1e11 < found.high < 5e12 and found.low > (-5e12 if are_days else 1e11):
        what = "milliseconds since 1970"
    elif DAY_NUMBERS[0] < found.low <= found.high < DAY_NUMBERS[1] and (
        subject.is_forced or is_named_as_date(subject.name)
    ):
        what = "a spreadsheet's day numbers"
    else:
        return None
    ends = parse_counts(pa.array([f"{found.low:f}", f"{found.high:f}"]), POSIX_CENTURY_START)
    start = int(years_of(np.nan_to_num(ends)).mean()) - 50
    column = subject.column(found, type="datetime", resolution="datetime", century_start=start)
    try:
        values = subject.values(column)
    except RowsError:
        return None
    if is_exact and not (values % DAY_S > 0).any():
        column = column.model_copy(update={"resolution": "date"})
    if not subject.is_forced:
        subject.warn(f"was read as dates, from {what}. If not, make it numeric in `column_types`.")
    ends = np.append(values, [] if is_exact else ends)
    return subject.profile(column, found, values, (np.nanmin(ends), np.nanmax(ends)))


def as_dotted_times(subject: Subject) -> ColumnProfile | None:
    """Such as 10.00.00, in a column that they keep from being dates."""
    if not subject.survey.is_exact or not holds(subject.survey.cells(), "."):
        return None
    is_time = matching(subject.cells, DOTTED_TIME)
    if not 0 < is_time.sum() == len(subject.cells.drop_null()) or subject.is_named_as_code:
        return None
    subject.warnings.clear()  # that they are mostly dates
    found = ParseTally(n_read=int(subject.counts[is_time].sum()))
    column = subject.column(found, type="datetime", resolution="time", zone="local")
    values = subject.values(column)
    return subject.profile(column, found, values, (np.nanmin(values), np.nanmax(values)))


def _zone(subject: Subject, found: ParseTally) -> str | None:
    offsets = [offset for offset in found.offsets if offset is not None]
    if not offsets:
        return "local"
    zone = zone_name(offsets[0]) if len(offsets) == 1 and abs(offsets[0]) < DAY_S else "mixed"
    if None not in found.offsets:
        return zone
    subject.warn(
        "has times with and without an offset from UTC. Those without were taken to be at "
        f"{'+00:00' if zone == 'mixed' else zone}. If that is wrong, add their offsets."
    )
    return None if zone == "mixed" else zone


def _likeliest_order(
    subject: Subject, orders: list[DateOrder]
) -> tuple[DateOrder, list[DateOrder]]:
    """And the others that may as well be right."""
    tallies, conventions = subject.survey.evidence.dates, subject.conventions
    year_last: list[DateOrder] = [order for order in orders if order != "ymd"]
    if not year_last:
        return "ymd", []
    european = conventions.decimal == "," or conventions.delimiter == ";"
    dotted = any("." in (cell or "")[:3] for cell in subject.survey.cells()[:3].to_pylist())
    usual: DateOrder = conventions.date_order or ("dmy" if european or dotted else "mdy")
    order = usual if usual in year_last else year_last[0]
    found = tallies[order]
    is_open = found.mattered and conventions.date_order in (None, "ymd")
    rivals = [other for other in year_last if other != order and is_open]
    if "ymd" not in orders or not tallies["ymd"].mattered:
        return order, rivals
    first = tallies["ymd"]
    is_monthly = _YEAR_2001 <= first.low <= first.high < _YEAR_2001 + YEAR_S  # all on the 1st
    if (found.is_wider_than(first) and not is_monthly) or usual == "ymd":
        return "ymd", year_last
    is_clear = first.is_wider_than(found) or not matching(subject.cells, NEEDS_ORDER).any()
    return order, rivals if is_clear or is_monthly else [*rivals, "ymd"]


def _century_start(subject: Subject, found: ParseTally) -> int:
    """The hundred years around the column's own, so that later rows are read as these are."""
    if found.n_times:
        return POSIX_CENTURY_START
    this_year = date.today().year
    if not found.short_years:
        first, last = years_of(np.array([found.low, found.high])).tolist()
        is_usual = 1900 < first <= last < first + 100
        return max(1901, (first + last + 1) // 2 - 50) if is_usual else POSIX_CENTURY_START
    is_birth = is_named_as_birth(subject.name)
    # The years are one run, which starts after the widest gap between them.
    short = np.array(sorted(found.short_years))
    gaps = np.diff(short, prepend=short[-1] - 100)
    first = 2000 + int(short[gaps.argmax()])
    last = first + 100 - int(gaps.max())
    is_ahead = first <= this_year + _YEARS_AHEAD and last < POSIX_CENTURY_START + 100
    if is_birth or gaps.max() < _YEARS_AHEAD:  # none is to come, or the gap says nothing
        start = this_year - 99
    else:
        shift = 0 if is_ahead else 100
        start = max(min(1901, first - shift), (first + last + 1) // 2 - shift - 50)
    years = start + (short - start) % 100
    latest_sure = this_year + (0 if is_birth else _YEARS_AHEAD)
    if ((years < POSIX_CENTURY_START) | (years > latest_sure)).any():
        subject.warn(
            f"has years of two digits, which were read as {years.min()} to {years.max()}. If that "
            "is wrong, set `century_start` to the earliest year that they may mean."
        )
    return start
