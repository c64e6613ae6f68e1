"""Tables as CSV that is safe to open in a spreadsheet. Arrow does the work, free of the GIL."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.text import PLAIN_NUMBER

_FORMULA = r"^([\s\p{Z}]*[=+\-@]|[\t\r\n])"
_ROWS_AT_ONCE = 8_192


def csv_header(table: pa.Table) -> bytes:
    names = _text_cells(pa.array(table.column_names, pa.string()))
    return ",".join(names.to_pylist()).encode() + b"\r\n"


def csv_rows(table: pa.Table) -> bytes:
    parts = []
    for batch in table.to_batches(_ROWS_AT_ONCE):
        cells = [
            _text_cells(column) if column.type == pa.string() else column.cast(pa.string())
            for column in batch.columns
        ]
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        lines = pc.binary_join_element_wise(lines, "", "\r\n")
        _, offsets, data = lines.buffers()
        parts.append(data[: int(np.frombuffer(offsets, np.int32)[len(lines)])])
    return b"".join(parts)


def _text_cells(texts: pa.Array) -> pa.Array:
    """What a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    is_number = pc.match_substring_regex(texts, f"^(?:{PLAIN_NUMBER.pattern})$")
    is_formula = pc.and_not(pc.match_substring_regex(texts, _FORMULA), is_number)
    texts = pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, r'[",\r\n]'), quoted, texts)
