"""The ways in which people write "no value"."""

import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.infinities import INFINITE

# Among categories too, these are never meant as values.
CERTAIN = frozenset({"?", "\\n", "<na>", "#n/a", "#na", "nan", "nat", "null", "(null)"})
_ERRORS = {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
# Among numbers or dates these mean no value; among categories they may be one.
_POSSIBLE = {"na", "n/a", "n.a.", "none", "nil", "missing", "unknown", "undefined", "-nan"}
_SIGNS = {"-", "--", "\u2013", "\u2014", ".", "..", "0000-00-00", "0000-00-00 00:00:00"}
_EUROSTAT = {":", ": c", ": u", ": z"}
MARKERS = CERTAIN | INFINITE | _ERRORS | _POSSIBLE | _SIGNS | _EUROSTAT

_MARKER_ARRAY = pa.array(sorted({"", *MARKERS}))


def is_marker(text: str) -> bool:
    return text.lower() in MARKERS


def marks_missing(trimmed: pa.Array, also: list[str]) -> pa.Array:
    """For a column of numbers or dates: whether each cell is empty or a marker."""
    found = pc.or_(trimmed.is_null(), pc.is_in(pc.ascii_lower(trimmed), _MARKER_ARRAY))
    return pc.or_(found, pc.is_in(trimmed, pa.array(also, pa.string()))) if also else found
