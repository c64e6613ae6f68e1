"""Measures a JSON text by its brackets and commas, at a small part of the cost of parsing it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_SCAN_BYTES = 2**18
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


class JsonShape(NamedTuple):
    depth: int
    n_values: int
    n_rows: int
    """The length of the longest list that is in no other list."""


def shapes(body: bytes) -> Iterator[JsonShape]:
    """Of ever more of `body`, so that one who has seen too much can stop."""
    depth = n_lists = deepest = n_values = n_rows = 0
    list_depth = n_commas = 0  # of the outermost list that opened last
    for codes in _marks(body):
        steps, is_opening = _STEPS[codes], codes == ord("[")
        depths = depth + np.cumsum(steps)
        lists = n_lists + np.cumsum(is_opening.view(np.int8) - (codes == ord("]")))
        opens = is_opening & (lists == 1)
        owners, list_depths = np.cumsum(opens), np.append(list_depth, depths[opens])
        is_item_comma = (steps == 0) & (lists == 1) & (depths == list_depths[owners])
        counts = np.bincount(owners[is_item_comma], minlength=len(list_depths))
        counts[0] += n_commas
        depth, n_lists, list_depth, n_commas = depths[-1], lists[-1], list_depths[-1], counts[-1]
        deepest, n_rows = max(deepest, depths.max()), max(n_rows, counts.max() + 1)
        n_values += int(np.count_nonzero(steps >= 0))
        yield JsonShape(deepest, n_values, n_rows)


def _marks(body: bytes) -> Iterator[np.ndarray]:
    """The brackets and commas outside strings, a stretch at a time."""
    is_in_string, carried = False, b""
    for start in range(0, len(body), _SCAN_BYTES):
        text, carried = carried + body[start : start + _SCAN_BYTES], b""
        if b"\\" in text:
            text = text.replace(b"\\\\", b"")
            carried = b"\\" if text.endswith(b"\\") else b""
            text = text.replace(b'\\"', b"")
        codes = np.frombuffer(text.translate(None, _NOT_STRUCTURE), np.uint8)
        if not len(codes):
            continue
        is_quote = codes == ord('"')
        is_inside = np.logical_xor.accumulate(is_quote) ^ is_in_string
        is_in_string = is_inside[-1]
        if len(codes := codes[~(is_inside | is_quote)]):
            yield codes
