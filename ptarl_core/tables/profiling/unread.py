"""Warns of a column that is left as text because we cannot read its numbers, dates or durations."""

import numpy as np
import pyarrow as pa

from ptarl_core.errors import quote
from ptarl_core.tables.cells.dates import parse_dates
from ptarl_core.tables.cells.durations import parse_durations
from ptarl_core.tables.cells.text import holds, matching
from ptarl_core.tables.profiling.subject import MANY_VALUES, Subject

_SAMPLE = 500
_YEAR = r"(?:19|20)\d\d"
_LETTER = r"[a-zA-Z\x{a1}-\x{ffff}]"  # roughly: \p{L} takes milliseconds to compile
_WORD = rf"{_LETTER}+\.?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DAY = "|".join(
    [
        rf"{_YEAR}[-/.:_ ]+\d\d?[-/.:_ ]+\d\d?",
        rf"\d\d?[-/._ ]+\d\d?[-/._ ]+{_YEAR}",
        r"\d\d?/\d\d?/\d\d|\d\d-\d\d-\d\d|\d\d\.\d\d\.\d\d",
        rf"\d\d?\.?[- ](?:de )?{_LETTER}{_WORD}[- ](?:de )?(?:{_YEAR}|\d\d)",
        rf"{_LETTER}{_LETTER}{_WORD},? (?:\d\d?\w*,? )?{_YEAR}",
        rf"\d\d?[- ]{_MONTH}[a-z]*|{_MONTH}[a-z]* \d\d?|{_YEAR}-?W\d\d(?:-\d)?",
    ]
)
_DATE = (
    rf"^(?:{_WORD},? |\d+:\S+ (?:[AP]M )?)?(?:{_DAY})\.?(?:,?[ T_]\S+(?: \S+)?(?: \S+)?|[+Z]\S*)?$"
    rf"|^/Date\(|^{_YEAR}[년年]"
)
_TIME = (
    rf"^-?[\d.]+:\d\d?(?:[:.,]\d+)* ?{_LETTER}*$|^\d+['h]\d\d\W*$|^\d\d? ?(?i:[ap]m)$"
    rf"|^(?:[\d.,]+ ?{_WORD},? )+[\d.,]+ ?{_WORD}$"
)
_NUMBER = (
    r"^(?:[<>~≈≤≥±=$€£¥'(\x{2212} +-]|[A-Z]{3} |ca\. |kr\.?|R )*"
    r"(?:\d+(?:[.,' _]\d\d\d)*(?:[.,]\d*-?)?|[.,]\d+)"
    r"""(?:[dD][+-]\d+|(?: \d)?/\d+| ?[±(] ?[\d.]+%?\)?|['°][\d.'" ]+[NSEW]?)?"""
    rf"(?:[KMB]|[a-z%$\x{{a1}}-\x{{ffff}}](?:{_LETTER}|[/.])*| [$%]| (?:sq |cu |per )?{_WORD})?"
    rf"(?:/{_WORD})?[*+)]*$"
)
# Each is loose enough for spellings that no parser of ours takes, and has its remedy.
_LOOKS = {
    "dates": (_DATE, "Write them as 2024-01-31 or 2024-01-31 13:45"),
    "numbers": (_NUMBER, "Write plain numbers, and name in `missing_values` what means no value"),
    "times or durations": (_TIME, "Write them as 13:45:00, or as plain numbers"),
}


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
    if 2 * matching(cells, r"\d").sum() <= len(cells):
        return
    if _warn_of_both_orders(subject, cells) or len(cells) < MANY_VALUES:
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
