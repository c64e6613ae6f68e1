"""Warnings of what may have been misread, where only the user can know."""

import re

import numpy as np

from ptarl_core.errors import quote
from ptarl_core.tables.cells.numbers import OTHER_MARK, two_way_numbers
from ptarl_core.tables.cells.text import matching
from ptarl_core.tables.profiling.identifiers import is_named_as_date
from ptarl_core.tables.profiling.subject import MANY_VALUES, Subject
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Floats

_DAY, _MONTH, _YEAR = r"(?:0[1-9]|[12]\d|3[01])", r"(?:0[1-9]|1[0-2])", r"(?:19|20)\d\d"
# A program may have dropped the first zero.
_DIGIT_DATE = rf"^(?:(?:[1-9]|{_MONTH}){_DAY}|(?:[1-9]|{_DAY}){_MONTH}){_YEAR}$|^{_YEAR}-[0-3]\d\d$"
_SHORT_DIGIT_DATE = rf"{_DIGIT_DATE}|^\d\d{_MONTH}{_DAY}$|^(?:{_DAY}{_MONTH}|{_MONTH}{_DAY})\d\d$"


def warn_of_lone_separators(subject: Subject, column: Column, values: Floats) -> None:
    """2,125 among 1.88 and 4.36 is more likely a slip of the decimal mark than two thousand."""
    cells, other = subject.cells, OTHER_MARK[column.decimal]
    is_read = ~np.isnan(values)
    is_doubtful, is_grouped = two_way_numbers(cells, other) & is_read, matching(cells, f"[{other}]")
    rest = np.abs(values[is_read & ~is_grouped])
    if not is_doubtful.any() or (is_read & is_grouped & ~is_doubtful).any() or len(rest) < 2:
        return
    is_far = np.abs(values[is_doubtful]).min() / 10 > rest.max()
    are_fractions = len(rest) > 5 and (rest % 1 != 0).mean() > 0.8
    if not (is_far or are_fractions or rest.max() >= 1000):
        return
    place = int(is_doubtful.argmax())
    subject.warn(
        f"has {quote(cells[place])} among numbers with no thousands separator, and it was "
        f"read as {values[place]:.10g}. If it is a fraction, mend it; if not, set "
        f"`decimal={column.decimal}`."
    )


def warn_of_digit_dates(subject: Subject) -> None:
    """31012024 and 240131 do not say in which order they are."""
    is_named, first = is_named_as_date(subject.name), subject.survey.cells()[:3].to_pylist()
    if subject.warnings or not any(re.fullmatch(r"[-\d]{6,8}", cell or "") for cell in first):
        return
    cells = subject.cells.drop_null()[:1000]
    if len(cells) >= (1 if is_named else MANY_VALUES) and (
        matching(cells, _SHORT_DIGIT_DATE if is_named else _DIGIT_DATE).all()
    ):
        subject.warn(
            f"seems to hold dates, but {quote(cells[0])} is not read as one. Write them as "
            "2024-01-31."
        )
