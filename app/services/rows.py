"""The three ways in which a request brings rows: as JSON, as a file, or as a stored dataset."""

from collections.abc import Callable
from typing import IO, Any

from app.settings import Settings
from app.store import blobs, datasets
from app.store.database import Database
from ptarl_core.tables.options import FileOptions
from ptarl_core.tables.rows import Expected, Rows, check_count, rows_from_file, rows_from_json
from ptarl_core.tables.schema import TableInfo
from ptarl_core.tables.stored_rows import stored_batches
from ptarl_core.tables.table import join_tables

Reader = Callable[[Expected], Rows]


class Readers:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._limits = database, settings.predict_limits

    def of_json(self, rows: list[dict[str, Any]]) -> Reader:
        return lambda expected: rows_from_json(rows, expected)

    def of_file(self, file: IO[bytes], options: FileOptions) -> Reader:
        return lambda expected: rows_from_file(file, expected, options, self._limits)

    def of_dataset(self, ref: str) -> Reader:
        def read(expected: Expected) -> Rows:
            dataset = datasets.get_by_id_or_name(self._database, ref)
            info = TableInfo(**dataset.info)
            check_count(info.n_rows, expected)
            with blobs.open_blob(self._database, dataset.blob_id) as file:
                batches = [rows.table for rows in stored_batches(file, info, expected)]
            return Rows(join_tables(batches), {})

        return read
