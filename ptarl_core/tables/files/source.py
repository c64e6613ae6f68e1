"""An open table file, which gives its rows as batches of text cells."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from typing import IO

import pyarrow as pa

from ptarl_core.errors import TableError
from ptarl_core.tables.files.arff import read_arff
from ptarl_core.tables.files.delimited import read_delimited
from ptarl_core.tables.files.json_lines import read_jsonl
from ptarl_core.tables.files.parquet import read_parquet
from ptarl_core.tables.files.quotes import tell_of_swallowed_rows
from ptarl_core.tables.files.tidying import tidy, without_rows
from ptarl_core.tables.files.totals import Policy, Totals
from ptarl_core.tables.files.typed import check_cell_lengths
from ptarl_core.tables.files.unpacking import check_unpacked_size
from ptarl_core.tables.files.workbooks.sheet import Sheet
from ptarl_core.tables.options import Limits
from ptarl_core.tables.polling import poll
from ptarl_core.tables.schema import Declared, Reading


class EmptyTableError(TableError):
    """The file is sound, but has no rows."""


@dataclass
class OpenTable:
    file: IO[bytes]
    reading: Reading
    limits: Limits
    warnings: list[str] = field(default_factory=list)
    """Grows while the batches are read."""
    sheet: Sheet | None = None
    declared: dict[str, Declared] = field(default_factory=dict)
    """What the file itself says of its fields."""
    totals: Policy = "skip_sums"
    skipped_rows: list[int] = field(default_factory=list)
    """Grows while the batches of a new file are read."""
    n_rows: int | None = None
    """Of a file that was read before, and whose rows are therefore known."""

    def batches(self, only: Iterable[str] = (), raw: Set[str] | None = None) -> Iterator[pa.Table]:
        """Every field, or `only` those, as strings, with null or blank for an empty cell.

        Typed values in the `raw` fields are spelled as they are stored. No batch is empty.
        """
        wanted = list(dict.fromkeys(only)) or self.reading.fields
        return self.checked(self._read(wanted, self.stored_raw() if raw is None else raw), wanted)

    def checked(self, batches: Iterable[pa.Table], wanted: list[str]) -> Iterator[pa.Table]:
        reading = self.reading
        is_sparse = reading.format in ("jsonl", "json", "arff") or reading.ragged_rows == "pad"
        n_before = 0
        for whole in batches:
            poll()
            batch = whole.select(wanted)
            for name, cells in zip(wanted, batch.columns, strict=True):
                check_cell_lengths(name, cells, self.limits.max_cell_length, n_before)
            n_before += len(batch)
            if is_sparse:  # cells that the file leaves out cost as much as empty ones
                check_unpacked_size(n_before * whole.num_columns, self.limits)
            if len(batch):
                yield batch
        if not n_before:
            raise EmptyTableError(
                "The file has a header but no rows. Add some, or set `has_header=false`."
                if reading.has_header
                else "The file has no rows."
            )

    def stored_raw(self) -> set[str]:
        """The fields that the reading's version spells as they are stored."""
        reading = self.reading
        if reading.version > 2:
            return set()
        if reading.version == 1 or reading.format == "arff":
            return set(reading.fields)
        return {name for name, kind in self.declared.items() if kind in ("float16", "zoned")}

    def _read(self, wanted: list[str], raw: Set[str]) -> Iterator[pa.Table]:
        file, reading = self.file, self.reading
        if reading.format == "parquet":
            return read_parquet(file, reading.fields, wanted, raw, self.limits)
        assert reading.encoding
        if reading.format == "arff":
            return read_arff(file, reading, raw, self.limits)
        if reading.format in ("jsonl", "json"):
            keys = dict(zip(reading.fields, reading.header, strict=True))
            encoding = reading.encoding if reading.format == "jsonl" else "utf-8"
            return read_jsonl(
                file, encoding, {name: keys[name] for name in wanted}, raw, self.limits
            )
        if self.sheet:
            file = self.sheet.as_csv({i for i, name in enumerate(reading.fields) if name in raw})
        batches = tidy(read_delimited(file, reading, self.warnings), reading.header, self.warnings)
        if self.n_rows is not None:  # version 1 lists none, and skipped only at the end
            return without_rows(batches, reading.skipped_rows, self.n_rows)
        if reading.quote and reading.delimiter and not self.sheet:
            batches = tell_of_swallowed_rows(batches, reading.delimiter, self.warnings)
        return Totals(self.totals, self.skipped_rows, self.warnings).sift(batches)
