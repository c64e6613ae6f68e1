"""What a CSV file's quotes say beyond where its cells end."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.errors import quote
from ptarl_core.tables.cells.text import holds
from ptarl_core.tables.files.dialect import sample_lines
from ptarl_core.tables.files.records import Dialect

_QUOTED = "\0quoted"


def quoted_na_fields(
    head: str, dialect: Dialect, fields: list[str], warnings: list[str]
) -> set[str]:
    """R writes NA for no value, and "NA" for the text. These fields have the text."""
    edge = rf"[{re.escape(dialect.delimiter)}\r\n]"
    if '"NA"' not in head or not re.search(rf"{edge}NA{edge}", head):
        return set()
    lines = sample_lines(re.sub(rf'(?<={edge})"NA"(?={edge})', _QUOTED, head), dialect, 1)
    rows = [line.cells for line in lines if len(line.cells) == len(fields)]
    columns = dict(zip(fields, zip(*rows, strict=True), strict=False))
    found = {field for field, cells in columns.items() if _QUOTED in cells}
    warnings += [
        f"Column {quote(field)} has NA both with and without quotes, and both are read as the "
        "category 'NA'. To tell them apart, save missing values as empty cells."
        for field, cells in columns.items()
        if field in found and "NA" in cells
    ]
    return found


def tell_of_swallowed_rows(
    batches: Iterator[pa.Table], delimiter: str, warnings: list[str]
) -> Iterator[pa.Table]:
    """Two stray quotes make one cell of all between them, and the file is still good CSV."""
    n_before, is_told = 0, False
    for batch in batches:
        for column, chunks in enumerate(() if is_told else batch.columns):
            if found := _swallowed(chunks.combine_chunks(), column, batch.num_columns, delimiter):
                place, cell = found
                warnings.append(
                    f"Row {n_before + place + 1}, column {quote(batch.column_names[column])}: a "
                    f"quoted cell holds what look like {len(cell.splitlines())} rows "
                    f"({quote(cell)}), and was read as one. If its quotes are strays, remove them "
                    "or set `quote=none`."
                )
                is_told = True
                break
        n_before += len(batch)
        yield batch


def _swallowed(cells: pa.Array, column: int, width: int, delimiter: str) -> tuple[int, str] | None:
    """The first cell whose lines have just the delimiters that rows of the table would."""
    if width == 1 or not holds(cells, "\r\n"):
        return None
    n_breaks = pc.count_substring_regex(cells, r"\r\n?|\n")
    is_broken = pc.greater(n_breaks, 0)
    fits = pc.equal(pc.count_substring(cells, delimiter), pc.multiply(n_breaks, width - 1))
    # Where many cells have line breaks, as addresses do, a few will fit by chance.
    fewest = 4 if 4 * pc.sum(is_broken).as_py() > max(len(cells), 8) else 1
    for place in pc.indices_nonzero(pc.and_(is_broken, fits))[:1000].to_pylist():
        cell = cells[place].as_py()
        counts = [line.count(delimiter) for line in re.split(r"\r\n?|\n", cell)]
        as_rows = [width - 1 - column, *[width - 1] * (len(counts) - 2), column]
        if counts == as_rows and sum(counts) >= fewest:
            return place, cell
    return None
