"""Lengths of time as seconds: 26:30:00, 1 day, 2:30:00, 1h 30m, PT90M."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.text import first_matches
from ptarl_core.tables.schema import DurationForm
from ptarl_core.tables.table import Floats

TWO_PARTS = r"^-?\d+:\d\d$"
THREE_PARTS = r"\d:\d\d:\d\d"
# 5m may be metres, and 80s a decade.
DOUBTFUL = r"^[\d.]+ ?[wdms]$|^[pP]\d+[wWdD]$|^[\d.]+ ?[A-Z]$"

_SIZES = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_WORDS = {
    "w": "w|wks?|weeks?",
    "d": "d|days?",
    "h": "h|hrs?|hours?",
    "m": "m|mins?|minutes?",
    "s": "s|secs?|seconds?",
    "ms": "ms",
}
_AMOUNT = r"\d{1,12}(?:\.\d+)?"
_SECONDS = r"(?P<s>[0-5]\d(?:\.\d+)?)"
_IN_WORDS = "".join(rf"(?:(?P<{n}>{_AMOUNT}) ?(?:{words})\.?,? ?)?" for n, words in _WORDS.items())
_W, _D, _H, _M, _S = (rf"(?:(?P<{name}>{_AMOUNT}){name})?" for name in "wdhms")
_PATTERNS = (
    rf"(?P<sign>-?)(?P<h>\d{{1,9}}):(?P<m>[0-5]\d):{_SECONDS}",
    # As Python and pandas write them: only the days have a sign.
    rf"(?P<d>-?\d{{1,9}}) days?,? \+?(?P<h>\d\d?):(?P<m>[0-5]\d)(?::{_SECONDS})?",
    r"(?P<sign>-?)(?P<m>\d{1,9}):(?P<s>[0-5]\d\.\d+)",
    rf"(?P<sign>-?){_IN_WORDS}",
    rf"(?P<sign>-?)p{_W}{_D}(?:t{_H}{_M}{_S})?",
)
_BY_FORM = {
    "h:mm": (r"(?P<sign>-?)(?P<h>\d{1,9}):(?P<m>[0-5]\d)",),
    "m:ss": (r"(?P<sign>-?)(?P<m>\d{1,9}):(?P<s>[0-5]\d)",),
    None: (),
}
_MAY_BE_DURATION = r"^-?(\d+:\d\d|[\d.]+ ?[wdhms]|pt?\d)"


def parse_durations(cells: pa.Array, form: DurationForm | None) -> Floats:
    """`cells` are trimmed strings; NaN for what is no duration, as 12:30 is without `form`."""
    values = np.full(len(cells), np.nan)
    patterns = (*_BY_FORM[form], *_PATTERNS)
    for _, read, parts in first_matches(pc.ascii_lower(cells), _MAY_BE_DURATION, patterns):
        values[read] = _seconds(parts)
    return values


def _seconds(parts: dict[str, pa.Array]) -> Floats:
    amounts = [
        size * np.asarray(pc.if_else(pc.equal(part, ""), "0", part).cast(pa.float64()))
        for name, part in parts.items()
        if (size := _SIZES.get(name))
    ]
    is_negative = "sign" in parts and np.asarray(pc.equal(parts["sign"], "-"))
    return np.where(is_negative, -1, 1) * np.sum(amounts, axis=0)
