"""The formats of ARFF's dates, which are those of Java's SimpleDateFormat."""

import re
from datetime import datetime

from ptarl_core.errors import TableError, quote
from ptarl_core.tables.schema import DateOrder

_PART = re.compile(r"'(?:[^']|'')*'|([A-Za-z])\1*|.")
_DIRECTIVES = {
    "yy": "%y", "y": "%Y", "YY": "%y", "Y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d",
    "D": "%j", "EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S",
    "S": "%f", "z": "%z", "Z": "%z", "X": "%z",
}  # fmt: skip
_UTC = re.compile(r"\b(?:UTC|GMT)(?:([+-][\d:]+)|\b)")


class DateFormat:
    def __init__(self, written: str, century_start: int) -> None:
        self.written, self._century_start = written, century_start
        parts = [_directive(found[0], written) for found in _PART.finditer(written)]
        self._has_time = "%H" in parts or "%I" in parts
        if not self._has_time and "%Y" in map(str.upper, parts):
            # Among dates alone, mm is a slip for MM; and so is DD for dd, beside a month.
            parts = ["%m" if part == "%M" else part for part in parts]
        if "%m" in parts:
            parts = ["%d" if part == "%j" else part for part in parts]
        if "%p" not in parts:  # Java lets hh go up to 23
            parts = ["%H" if part == "%I" else part for part in parts]
        self._parts, self._format = parts, "".join(parts)
        self._has_date = not {"%Y", "%y"}.isdisjoint(parts)
        self.is_whole = self._has_date or {"%m", "%b", "%B", "%d", "%j"}.isdisjoint(parts)
        """Whether it tells a date or a time: with no year, 31/01 does not."""

    @property
    def order(self) -> DateOrder | None:
        """In which its dates would be read as text, if that is open."""
        letters = [part[1].lower() for part in self._parts if part in ("%d", "%m", "%y", "%Y")]
        orders: tuple[DateOrder, ...] = (
            ("dmy", "mdy", "ymd") if "%y" in self._parts else ("dmy", "mdy")
        )
        return next((order for order in orders if list(order) == letters), None)

    def as_iso(self, cell: str) -> str:
        """A ValueError if the cell is not of this format."""
        if "%z" in self._parts:
            cell = _UTC.sub(lambda found: found[1] or "Z", cell)
        try:
            moment = datetime.strptime(cell, self._format)
        except re.error:  # a part stands twice
            raise ValueError(cell) from None
        if "%y" in self._parts:
            start = self._century_start
            moment = moment.replace(year=start + (moment.year - start) % 100)
        if not self._has_date:
            return moment.timetz().isoformat()
        return moment.isoformat() if self._has_time else moment.date().isoformat()


def _directive(part: str, written: str) -> str:
    if not (part[0].isascii() and part[0].isalpha()) or part == "T":
        text = part[1:-1].replace("''", "'") or "'" if part[0] == "'" else part
        return text.replace("%", "%%")
    if directive := _DIRECTIVES.get(part) or _DIRECTIVES.get(part[0]):
        return directive
    raise TableError(
        f"The ARFF date format {quote(written)} has {quote(part)}, which is not read. Write the "
        "dates as yyyy-MM-dd HH:mm:ss, or make the attribute a string."
    )
