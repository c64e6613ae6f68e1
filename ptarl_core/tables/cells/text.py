import json
import re
import unicodedata
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Besides spaces: the padding of fixed-width exports, DOS's end mark, and a stray byte-order mark.
_BLANKS = " \t\r\n\x0b\x0c\x00\x1a\u00a0\u2009\u200b\u202f\u3000\ufeff"
_WHOLE_FLOAT = re.compile(r"-?[0-9]+\.00?")
PLAIN_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")


def clean_text(text: str) -> str:
    """Trimmed, and with accents composed, so that labels that look alike are equal."""
    text = text.strip(_BLANKS)
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def clean_texts(cells: pa.Array) -> pa.Array:
    """`clean_text` of each, and null for what is then empty."""
    cells = trim(cells)
    if pc.any(is_wide := pc.invert(pc.string_is_ascii(cells)).fill_null(False)).as_py():
        wide = cells.filter(is_wide).dictionary_encode()
        cleaned = pa.array(map(clean_text, wide.dictionary.to_pylist()), cells.type)
        cells = pc.replace_with_mask(cells, is_wide, cleaned.take(wide.indices))
    is_empty = pc.equal(pc.binary_length(cells), 0)
    return pc.if_else(is_empty, None, cells) if pc.any(is_empty).as_py() else cells


def id_text(text: str) -> str:
    """Cleaned, and 17 for the 17.0 that a gap in its column makes of an id."""
    text = clean_text(text)
    return text.partition(".")[0] if _WHOLE_FLOAT.fullmatch(text) else text


def trim(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, _BLANKS)


def holds(cells: pa.Array, characters: str) -> bool:
    """Whether any of these ASCII characters stands in any cell."""
    _, offsets, data = cells.buffers()
    if data is None or not len(cells):
        return False
    start, end = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]]
    text = data.slice(start, end - start).to_pybytes()
    return any(character in text for character in characters.encode())


def matching(cells: pa.Array, pattern: str) -> np.ndarray:
    """Whether the pattern is found in each cell."""
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def groups_of(found: pa.StructArray) -> dict[str, pa.Array]:
    """What `extract_regex` found, by the names of its groups."""
    return dict(zip((field.name for field in found.type), found.flatten(), strict=True))


def first_matches(
    cells: pa.Array, hint: str, patterns: Iterable[str]
) -> Iterator[tuple[str, np.ndarray, dict[str, pa.Array]]]:
    """Each pattern that is the first to match whole cells, with their places and its groups.

    Arrow compiles a pattern at each use, so cells without the `hint` are set aside first.
    """
    unread = np.flatnonzero(matching(cells, hint))
    for pattern in patterns:
        if not len(unread):
            return
        found = pc.extract_regex(cells.take(unread), f"^{pattern}$")
        if (matched := np.asarray(found.is_valid())).any():
            yield pattern, unread[matched], groups_of(found.drop_null())
            unread = unread[~matched]


def plain_forms(cells: pa.Array) -> pa.Array:
    """Full-width digits, odd spaces and the like, as their ASCII twins."""
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    return pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), "[\u2212\u2013]", "-")


def as_text(value: object) -> str | None:
    """A Python or JSON value as a file would write it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value != value else str(value)
