"""Numbers as people write them: 1.234,5 or $1,234.50 or (12) or 7%."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.text import groups_of, holds, matching, plain_forms
from ptarl_core.tables.schema import DecimalMark
from ptarl_core.tables.table import Floats

OTHER_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}

_SIGN = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?)"
_JOINED_UNIT = "[km]g|[kcm]m|m[lL]|lbs?|oz|ft|[KMGT]B|kWh?|[kMG]?Hz|hp|cc|mph|km/h|ms|px"
# Any other unit follows a space, since 5A and 3rd are no quantities.
_UNIT = rf" ?(?:{_SIGN}|%|°[CF]?)|{_JOINED_UNIT}| [a-zA-Z°\x{{3bc}}][a-zA-Z/.23]{{0,7}}"
_ACCOUNTING_ZERO = rf"^({_SIGN}) *-$|^- *({_SIGN})$"
# A stored column may list these as cells that it could not read. They stand for no number.
_STRAY = re.compile(rf"^\D*$|\d(?:{_JOINED_UNIT})[)-]?$")


def _pattern(decimal: DecimalMark) -> str:
    point, group = "[" + decimal + "]", "[" + OTHER_MARK[decimal] + " '\u2019]"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return (
        rf"^(?P<before>\(?[+-]?)(?:(?P<prefix>{_SIGN}|%) ?)?(?P<sign>[+(-]?)"
        rf"(?:(?P<grouped>(?:{grouped})(?:{point}\d*)?)"
        rf"|(?P<plain>(?:\d+(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?))"
        rf"(?P<suffix>{_UNIT})?(?P<after>[)-]?)$"
    )


_PATTERNS = {mark: _pattern(mark) for mark in OTHER_MARK}


@dataclass(frozen=True)
class Numbers:
    values: Floats
    """NaN for a cell that is null or no finite number."""
    grouped: bool = False
    """Whether any has a thousands separator."""
    units: pa.Array | None = None
    """Each cell's unit or "", if any has one."""


def parse_bare(cells: pa.Array, decimal: DecimalMark) -> Floats | None:
    """The quick way, for cells that are all bare finite numbers or null. Else None."""
    if decimal == ",":
        if holds(cells, "."):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        cells.slice(0, 16).cast(pa.float64())  # a cast that fails costs as much as ten that work
        values: Floats = cells.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values).sum() == len(cells) - cells.null_count else None


def parse_numbers(cells: pa.Array, decimal: DecimalMark) -> Numbers:
    """`cells` are trimmed strings."""
    if (bare := parse_bare(cells, decimal)) is not None:
        return Numbers(bare)
    cells = plain_forms(cells)
    if holds(cells, "-"):
        cells = pc.replace_substring_regex(cells, _ACCOUNTING_ZERO, r"0\1\2")
    if not holds(cells, "0123456789"):
        return Numbers(np.full(len(cells), np.nan))
    parts = groups_of(pc.extract_regex(cells, _PATTERNS[decimal]))

    def joined(*names: str) -> pa.Array:
        return pc.binary_join_element_wise(*(parts[name] for name in names), "")

    def signed(pattern: str) -> np.ndarray:
        return matching(joined("before", "sign", "after"), pattern)

    digits = pc.replace_substring_regex(joined("grouped", "plain"), rf"[^\deE+{decimal}-]", "")
    values = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    values = values.to_numpy(zero_copy_only=False, writable=True)
    values[signed(r"^(-|\(\))$")] *= -1
    values[~signed(r"^([+-]|\(\))?$") | np.isinf(values)] = np.nan
    units = pc.utf8_trim_whitespace(joined("prefix", "suffix")).fill_null("")
    return Numbers(
        values,
        grouped=bool(pc.any(pc.not_equal(parts["grouped"], "")).as_py()),
        units=units if pc.any(pc.not_equal(units, "")).as_py() else None,
    )


def two_way_numbers(cells: pa.Array, thousands: DecimalMark) -> np.ndarray:
    """Whether each cell is like 1,234, whose one mark may part thousands or decimals."""
    return matching(cells, rf"^[^\d.,]*[1-9]\d{{0,2}}[{thousands}]\d{{3}}[^\d.,]*$")


def blank_out(values: Floats, missing_values: list[str], decimal: DecimalMark) -> np.ndarray:
    """Whether each value is a number that stands for no value, however spelled: -999, -999.0."""
    numbers = numbers_among(tuple(missing_values), decimal)
    return np.isin(values, numbers) if numbers else np.zeros(len(values), bool)


@lru_cache(maxsize=1024)
def numbers_among(texts: tuple[str, ...], decimal: DecimalMark) -> list[float]:
    cells = pa.array([text for text in texts if not _STRAY.search(text)], pa.string())
    values = parse_numbers(cells, decimal).values
    return values[~np.isnan(values)].tolist()
