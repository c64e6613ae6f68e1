"""Takes out the rows that are blank or repeat the header, and those that a reading lists."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.errors import counted, listing
from ptarl_core.tables.cells.text import trim

_MOST_NAMED = 20


class _Skipped:
    def __init__(self) -> None:
        self.count = 0
        self.first: list[int] = []

    def add(self, numbers: np.ndarray) -> None:
        self.count += len(numbers)
        self.first += numbers[: _MOST_NAMED - len(self.first)].tolist()

    def __str__(self) -> str:
        more = ", ..." if self.count > len(self.first) else ""
        return f"row {listing(self.first, _MOST_NAMED)}{more} of the file's rows"


def tidy(batches: Iterator[pa.Table], header: list[str], warnings: list[str]) -> Iterator[pa.Table]:
    blanks, headers = _Skipped(), _Skipped()
    n_seen = n_trailing = width = 0
    for batch in batches:
        width = batch.num_columns
        is_blank = _equals(batch, [""] * width)
        is_header = ~is_blank & (len(header) > 1 and _equals(batch, header))
        blanks.add(n_seen + 1 + np.flatnonzero(is_blank))
        headers.add(n_seen + 1 + np.flatnonzero(is_header))
        n_seen += len(batch)
        n_trailing = n_trailing + len(batch) if is_blank.all() else int(is_blank[::-1].argmin())
        is_row = ~(is_blank | is_header)
        if is_row.any():
            yield batch if is_row.all() else batch.filter(is_row)
    # In a file of one column an empty line is a row, unless it is one of those that end the file.
    if blanks.count > (n_trailing if width == 1 else 0):
        rows, were = counted(blanks.count, "row"), "was" if blanks.count == 1 else "were"
        warnings.append(f"{rows} with no value in any column {were} skipped: {blanks}.")
    if headers.count:
        times = counted(headers.count, "time")
        warnings.append(f"The header is repeated {times}; those were skipped: {headers}.")


def without_rows(batches: Iterator[pa.Table], skipped: list[int], most: int) -> Iterator[pa.Table]:
    """The first `most` rows whose numbers, from 1, are not `skipped`."""
    n_seen, numbers = 0, np.array(skipped, np.int64)
    for batch in batches:
        places = numbers[(numbers > n_seen) & (numbers <= n_seen + len(batch))] - n_seen - 1
        n_seen += len(batch)
        if len(places):
            batch = batch.take(np.delete(np.arange(len(batch)), places))
        yield batch.slice(0, most)
        most = max(0, most - len(batch))


def _equals(batch: pa.Table, row: list[str]) -> np.ndarray:
    same = np.ones(len(batch), bool)
    for column, cell in zip(batch.columns, row, strict=True):
        same &= np.asarray(pc.equal(trim(column).fill_null(""), cell.strip()))
        if not same.any():
            break
    return same
