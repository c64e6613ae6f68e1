"""Takes out the rows that are no part of the table: blank ones, headers again, and footers."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.errors import quote
from ptarl_core.tables.cells.text import trim

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt)\s*:?", re.IGNORECASE)
_NOTE = re.compile(r"(sources?|notes?|generated|exported|copyright)[: ]|©|\*+ ?\w", re.IGNORECASE)


def tidy(batches: Iterator[pa.Table], header: list[str], warnings: list[str]) -> Iterator[pa.Table]:
    n_blank = n_headers = 0
    last = None
    for batch in batches:
        filled = _without(batch, [""] * batch.num_columns)
        rows = _without(filled, header) if len(header) > 1 else filled
        n_blank += len(batch) - len(filled)
        n_headers += len(filled) - len(rows)
        if len(rows):
            if last is not None:
                yield last
            last = rows
    if n_blank:
        warnings.append(f"{n_blank} rows with no value in any column were skipped.")
    if n_headers:
        warnings.append(
            f"The header is repeated {n_headers} times among the rows; those were skipped."
        )
    if last is not None:
        while len(last) > 1 and (footer := _footer_text(last)):
            warnings.append(f"A last row that starts with {quote(footer)} was skipped as a footer.")
            last = last.slice(0, len(last) - 1)
        yield last


def _without(batch: pa.Table, row: list[str]) -> pa.Table:
    same = None
    for column, cell in zip(batch.columns, row, strict=True):
        equal = pc.equal(trim(column).fill_null(""), cell.strip())
        same = equal if same is None else pc.and_(same, equal)
        if not pc.any(same).as_py():
            return batch
    return batch.filter(pc.invert(same))


def _footer_text(batch: pa.Table) -> str | None:
    cells = [(column[-1].as_py() or "").strip() for column in batch.columns]
    position, text = next(((i, cell) for i, cell in enumerate(cells) if cell), (0, ""))
    is_note = len(cells) > 1 and not any(cells[1:]) and _NOTE.match(text)
    is_total = _TOTAL.fullmatch(text) and pc.sum(pc.equal(trim(batch[position]), text)).as_py() == 1
    return text if is_note or is_total else None
