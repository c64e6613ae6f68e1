"""Reads Parquet in bounded memory.

Dictionaries, shared prefixes and runs let a few bytes stand for gigabytes, and the file states
none of it. So each row group is decoded in pieces that stay small even if every row is as long as
its longest.
"""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ptarl_core.errors import LimitError, TableError, quote
from ptarl_core.tables.files.typed import CELLS_A_BATCH, text_array
from ptarl_core.tables.files.unpacking import check_unpacked_size
from ptarl_core.tables.options import Limits
from ptarl_core.tables.polling import gathered

_PIECE_BYTES = 2**24
_BATCH_BYTES = 2**23
_MAX_ROW_BYTES = 2**28
_NUMBER_BYTES = 8
_LISTED_VALUE_BYTES = 64  # on its way to text it is a Python object


def parquet_schema(file: IO[bytes]) -> pa.Schema:
    with _named_faults():
        return _open(file).schema_arrow


def read_parquet(
    file: IO[bytes], fields: list[str], wanted: list[str], raw: Set[str], limits: Limits
) -> Iterator[pa.Table]:
    """`fields` names every column. Only the `wanted` are decoded, and count against the limits."""
    n_rows = max(256, min(65_536, CELLS_A_BATCH // len(wanted)))

    def share(piece: pa.RecordBatch) -> float:
        return float(max(2 * len(piece) / n_rows, piece.get_total_buffer_size() / _BATCH_BYTES))

    with _named_faults():
        reader = _Reader(file, fields, set(wanted), limits)
        n_bytes, is_raw = 0, [name in raw for name in reader.names]
        for decoded in map(pa.Table.from_batches, gathered(reader.pieces(n_rows), share)):
            texts = list(map(text_array, reader.names, decoded.columns, is_raw))
            for values, text in zip(decoded.columns, texts, strict=True):
                n_bytes += (values if pa.types.is_primitive(values.type) else text).nbytes
            check_unpacked_size(n_bytes, limits)
            yield pa.table(texts, reader.names)


class _Reader:
    """A leaf is a column as it is stored: a struct has several, and a list holds its values'."""

    def __init__(
        self, file: IO[bytes], fields: list[str], wanted: set[str], limits: Limits
    ) -> None:
        self._file, self._limits = file, limits
        self._parquet = _open(file)
        self._metadata = self._parquet.metadata
        kinds = self._parquet.schema_arrow.types
        owners = [
            (name, kind)
            for name, kind in zip(fields, kinds, strict=True)
            for _ in range(_n_leaves(kind))
        ]
        self._leaves = {leaf: owner for leaf, owner in enumerate(owners) if owner[0] in wanted}
        self.names = [name for name in fields if name in wanted]
        self._piece_bytes = min(_PIECE_BYTES, limits.max_unpacked_bytes)

    def pieces(self, most_rows: int) -> Iterator[pa.RecordBatch]:
        groups = [self._metadata.row_group(i) for i in range(self._metadata.num_row_groups)]
        chunks = (group.column(leaf) for group in groups for leaf in self._leaves)
        stated = sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks)
        check_unpacked_size(stated, self._limits)
        for index, group in enumerate(groups):
            if not group.num_rows:
                continue
            row_bytes = sum(self._row_bytes(index, leaf) for leaf in self._leaves)
            size = max(1, min(most_rows, self._piece_bytes // max(row_bytes, 1)))
            yield from map(_spelled_out, _decode(self._parquet, index, list(self._leaves), size))

    def _row_bytes(self, index: int, leaf: int) -> int:
        group, (name, kind) = self._metadata.row_group(index), self._leaves[leaf]
        chunk, n_bytes = group.column(leaf), _NUMBER_BYTES
        if chunk.physical_type == "BYTE_ARRAY":
            n_bytes = self._longest_text(index, leaf, chunk)
        elif chunk.physical_type == "FIXED_LEN_BYTE_ARRAY":
            n_bytes = self._metadata.schema.column(leaf).length
        if not pa.types.is_nested(kind):
            return n_bytes
        n_values, most = -(-chunk.num_values // group.num_rows), self._limits.max_cell_length
        # A row cannot be decoded in parts.
        if n_values > most or n_values * n_bytes > max(most, _MAX_ROW_BYTES):
            raise LimitError(
                f"Column {quote(name)}: its lists are over the limit of {most} characters "
                "(max_cell_length). Remove the column, or raise the limit."
            )
        return n_values * (n_bytes + _LISTED_VALUE_BYTES)

    def _longest_text(self, index: int, leaf: int, chunk: Any) -> int:
        """Where texts are stored whole, the file's size tells of them, and their mean will do."""
        size, n_values = max(chunk.total_uncompressed_size, 1), max(chunk.num_values, 1)
        if size * n_values * len(self._leaves) <= self._piece_bytes:
            return size
        longest = size // n_values
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            n_rows = max(16, self._piece_bytes // size)
            for piece in _decode(self._parquet, index, [leaf], n_rows):
                longest = max(longest, _longest_in(piece.column(0)))
                if longest * 2 > min(size, self._limits.max_cell_length):
                    return size
        elif any("DICTIONARY" in encoding for encoding in chunk.encodings):
            undecoded = _open(self._file, metadata=self._metadata, read_dictionary=[leaf])
            first_row = next(_decode(undecoded, index, [leaf], 1))  # with the whole dictionary
            longest = max(longest, _longest_in(first_row.column(0)))
        return longest


def _decode(
    parquet: pq.ParquetFile, group: int, leaves: list[int], n_rows: int
) -> Iterator[pa.RecordBatch]:
    """By position, since names may repeat."""
    return parquet.reader.iter_batches(n_rows, [group], leaves, use_threads=False)


def _spelled_out(piece: pa.RecordBatch) -> pa.RecordBatch:
    """A categorical comes as codes, whose size says nothing of its text's."""
    if not any(map(pa.types.is_dictionary, piece.schema.types)):
        return piece
    columns = [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in piece]
    return pa.record_batch(columns, piece.schema.names)


def _n_leaves(kind: pa.DataType) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_n_leaves(kind.field(i).type) for i in range(kind.num_fields)) or 1


def _longest_in(values: pa.Array) -> int:
    """Of the one leaf that `values` holds."""
    if isinstance(values, pa.ExtensionArray):
        return _longest_in(values.storage)
    if pa.types.is_dictionary(values.type):
        return _longest_in(values.dictionary)
    if pa.types.is_nested(values.type):
        return _longest_in(values.field(0) if pa.types.is_struct(values.type) else values.values)
    if pa.types.is_decimal(values.type):
        return values.type.byte_width
    return pc.max(pc.binary_length(values.cast(pa.large_binary()))).as_py() or 0


def _open(file: IO[bytes], **options: Any) -> pq.ParquetFile:
    return pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False, **options)


@contextmanager
def _named_faults() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise TableError(
            f"The Parquet file is damaged or cut short ({error}). Send it again."
        ) from error
