"""The three ways in which a request brings rows: as JSON, as a file, or as a stored dataset."""

from collections.abc import Callable
from typing import IO, Any

from app.settings import Settings
from app.store import blobs, datasets
from app.store.database import Database
from ptarl_core.tables import (
    Expected,
    FileOptions,
    ParsedRows,
    TableInfo,
    check_count,
    join_tables,
    rows_from_file,
    rows_from_json,
    stored_batches,
)

Reader = Callable[[Expected], ParsedRows]


class Readers:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._limits = database, settings.predict_limits

    def of_json(self, rows: list[dict[str, Any]]) -> Reader:
        return lambda expected: rows_from_json(rows, expected)

    def of_file(self, file: IO[bytes], options: FileOptions) -> Reader:
        return lambda expected: rows_from_file(file, expected, options, self._limits)

    def of_dataset(self, ref: str) -> Reader:
        def read(expected: Expected) -> ParsedRows:
            dataset = datasets.get_by_id_or_name(self._database, ref)
            info = TableInfo(**dataset.info)
            check_count(info.n_rows, expected)
            with blobs.open_blob(self._database, dataset.blob_id) as file:
                batches = [rows.table for rows in stored_batches(file, info, expected)]
            return ParsedRows(join_tables(batches), {})

        return read
