"""Warnings of what may have been misread, where only the user can know."""

import re

import numpy as np
import pyarrow as pa

from ptarl_core.errors import quote
from ptarl_core.tables.cells.dates import parse_dates
from ptarl_core.tables.cells.durations import parse_durations
from ptarl_core.tables.cells.numbers import OTHER_MARK, two_way_numbers
from ptarl_core.tables.cells.text import holds, matching
from ptarl_core.tables.profiling.subject import MANY_VALUES, Subject
from ptarl_core.tables.profiling.tally import ParseTally
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Floats

_LOW_SENTINEL = re.compile(r"-(9+|[1-9]00+|9+\.9+|9+[78]|(\d)\2\2+|32768)")
_HIGH_SENTINEL = re.compile(r"99+(\.9+)?")
_SAMPLE = 500
_YEAR = r"(?:19|20)\d\d"
# Each is loose enough for spellings that no parser of ours takes, with what to write instead.
_LOOKS = {
    "dates": (
        rf"^(?:\p{{L}}+\.?,? )?(?:{_YEAR}[-/. ]+\d\d?[-/. ]+\d\d?\b|\d\d?/\d\d?/\d\d\b"
        rf"|\d\d?[-/. ]+\d\d?[-/. ]+{_YEAR}\b"
        rf"|\d\d?\.?[- ](?:de )?\p{{L}}{{3,}}\.?[- ](?:de )?(?:{_YEAR}|\d\d)\b).{{0,25}}$"
        rf"|^\p{{L}}{{3,9}}\.?,? (?:\d\d?\w*,? )?{_YEAR}\b.{{0,15}}$|^{_YEAR}-?W\d\d|^{_YEAR}[년年]"
        r"|^\d\d?[- ](?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)$|^/Date\(",
        "Write them as 2024-01-31 or 2024-01-31 13:45",
    ),
    "times or durations": (
        r"^-?[\d.]+:\d\d?(?:[:.,]\d+)* ?\p{L}{0,4}$|^\d+['h]\d\d\W*$|^\d\d? ?(?i:[ap]m)$"
        r"|^(?:[\d.,]+ ?\p{L}{1,8}\.?,? )+[\d.,]+ ?\p{L}{1,8}\.?$",
        "Write times and durations as 13:45:00, and other quantities as plain numbers",
    ),
    "numbers": (
        r"^(?:[<>~≈≤≥±=\p{Sc}'(\x{2212}+-]|[A-Z]{3} |ca\. |\s)*(?:\d[\d.,' _]*|[.,]\d+)"
        r"(?:[dD][+-]\d+|(?: \d)?/\d\d?|[½¼¾]| ?[±(] ?[\d.]+%?\)?)?"
        r" ?(?:[kKMB]|[\p{Ll}%‰°µ\p{Sc}][\p{L}/²³.]{0,9}| \p{L}[\p{L}/²³. ]{0,12})?[*†+)\"]*$",
        "Write plain numbers in one spelling, and name in `missing_values` what means no value",
    ),
}


def warn_of_sentinels(subject: Subject, values: Floats) -> None:
    """A round number or a row of nines, far from all other values, often stands for none."""
    known = values[~np.isnan(values)]
    if len(known) <= 5 or (low := known.min()) == (high := known.max()):
        return
    suspects = []
    if _LOW_SENTINEL.fullmatch(f"{low:.10g}"):
        next_lowest = known[known > low].min()
        suspects += [low] if next_lowest >= 0 or next_lowest - low > high - next_lowest else []
    if _HIGH_SENTINEL.fullmatch(f"{high:.10g}"):
        rest = known[known < high]
        suspects += [high] if rest.max() > 0 and high > 3 * rest.max() else []
    for value in suspects:
        n_rows = int(subject.counts[values == value].sum())
        if n_rows > 1 or "999" in f"{value:.10g}":
            subject.warn(
                f"has {value:.10g} in {n_rows} rows, far from its other values. If that means no "
                f"value, set `missing_values={value:.10g}`."
            )


def warn_of_lone_separators(subject: Subject, column: Column, values: Floats) -> None:
    """2,125 among 1.88 and 4.36 is more likely a slip of the decimal mark than two thousand."""
    cells, other = subject.cells, OTHER_MARK[column.decimal]
    is_doubtful, is_grouped = two_way_numbers(cells, other), matching(cells, f"[{other}]")
    rest = np.abs(values[~is_grouped & ~np.isnan(values)])
    if not is_doubtful.any() or (is_grouped & ~is_doubtful).any() or not len(rest):
        return
    place = int(is_doubtful.argmax())
    subject.warn(
        f"has {quote(cells[place])} among numbers with {quote(column.decimal)} as their decimal "
        f"mark, and it was read as {values[place]:.10g}. If it is a fraction, mend it; if not, set "
        f"`decimal={column.decimal}`."
    )


def warn_of_serial_dates(subject: Subject, found: ParseTally) -> None:
    if "date" not in subject.name.lower():
        return
    if 20_000 < found.low <= found.high < 60_000:
        subject.warn("may hold a spreadsheet's day numbers. If so, save it with real dates.")
    elif 1e11 < found.low <= found.high < 5e12:
        subject.warn("may hold milliseconds since 1970. If so, save it with ISO dates.")


def warn_of_unread_values(subject: Subject) -> None:
    """For a column that is left as text, though it may have been meant as something else."""
    if subject.warnings or subject.is_named_as_code or subject.declared == "labels":
        return
    if not holds(subject.survey.cells()[:_SAMPLE], "0123456789"):
        return
    cells = subject.cells.drop_null()
    cells = cells.take(
        np.unique(np.linspace(0, len(cells) - 1, min(len(cells), _SAMPLE), dtype=int))
    )
    if not len(cells) or _warn_of_both_orders(subject, cells) or len(cells) <= MANY_VALUES:
        return
    is_digits = matching(cells, r"^\+?\d+$")  # kept as codes on purpose
    for what, (pattern, remedy) in _LOOKS.items():
        looks = matching(cells, pattern)
        if looks.mean() >= 0.85 and not is_digits.all():
            subject.warn(
                f"seems to hold {what}, but {quote(_unread(subject, cells, what))} cannot be read "
                f"as one of them, so it is read as text. {remedy}."
            )
            return


def _warn_of_both_orders(subject: Subject, cells: pa.Array) -> bool:
    if not matching(cells, r"^\d\d?[-/.]\d\d?[-/.]\d\d").all():
        return False
    day_first, month_first = (~np.isnan(parse_dates(cells, o).values) for o in ("dmy", "mdy"))
    if not (day_first | month_first).all():
        return False
    if day_first.all() or month_first.all():
        order = subject.given.date_order
        if order:
            subject.warn(f"has dates that are not in the order {order}. Change `date_order`.")
        return bool(order)
    subject.warn(
        f"has dates with the day first ({quote(cells[int(month_first.argmin())])}) and with the "
        f"month first ({quote(cells[int(day_first.argmin())])}), so it is read as text. Write "
        "them all in one order, or as 2024-01-31."
    )
    return True


def _unread(subject: Subject, cells: pa.Array, what: str) -> str:
    evidence = subject.survey.evidence
    if what == "numbers":
        strays = (x for tally in evidence.numbers.values() for x in tally.strays)
        is_read = matching(cells, r"^-?[\d.]+$")
        return next(strays, str(cells[int(is_read.argmin())]))
    values = parse_dates(cells, "dmy").values if what == "dates" else parse_durations(cells, "h:mm")
    return str(cells[int(np.isnan(values).argmax())])
