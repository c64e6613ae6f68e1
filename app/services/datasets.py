import hashlib
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import IO, Any

from app.settings import Settings
from app.store import blobs, datasets
from app.store.database import Database
from app.store.idempotency import Once, make_once
from app.store.lookup import RowPage
from app.store.tables import DatasetRow
from ptarl_core.errors import RowsError, quote
from ptarl_core.tables import (
    Cell,
    Column,
    ColumnType,
    ReadOptions,
    RowSpec,
    Table,
    TableInfo,
    inspect_table,
    joined_columns,
    read_page,
    stored_batches,
    write_derived,
)

MAX_NAME_LENGTH = 200
_LATER_OPTIONS = ("total_rows", "century_start")


class Datasets:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._limits = database, settings.upload_limits
        self._max_page_bytes = settings.max_page_bytes

    def create(
        self, name: str | None, file: IO[bytes], options: ReadOptions, key: str | None
    ) -> DatasetRow:
        once = None
        if key is not None:
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
            # A key from before these options were added must still match.
            unset = {name for name in _LATER_OPTIONS if getattr(options, name) is None}
            once = Once.of(
                key, "upload", _printable(name), options.model_dump(exclude=unset), digest
            )
        return make_once(
            self._database, once, DatasetRow, lambda: self._make(name, file, options, {}, once)
        )

    def reread(
        self, ref: str, name: str | None, changes: dict[str, Any], key: str | None
    ) -> DatasetRow:
        """`changes` go over the dataset's own options and `column_types`."""
        once = Once.of(key, "reread", ref, name, changes)

        def make() -> DatasetRow:
            old = datasets.get_by_id_or_name(self._database, ref)
            own_types = TableInfo(**old.info).reading.given.column_types
            options = {**old.options, "column_types": own_types, **changes}
            types = options.pop("column_types") or {}
            with blobs.open_blob(self._database, old.blob_id) as file:
                return self._make(name or old.name, file, ReadOptions(**options), types, once)

        return make_once(self._database, once, DatasetRow, make)

    def join(
        self, refs: list[str], name: str | None, key: str | None, *, only_shared: bool
    ) -> DatasetRow:
        once = Once.of(key, "join", refs, name, only_shared)

        def make() -> DatasetRow:
            found = [datasets.get_by_id_or_name(self._database, ref) for ref in refs]
            infos = [TableInfo(**dataset.info) for dataset in found]
            names = [dataset.name for dataset in found]
            columns, warnings = joined_columns(infos, names, only_shared=only_shared)
            tables = (table for own in found for table in self._batches(own, columns))
            return self.derive(name or f"{names[0]} (joined)", columns, tables, warnings, once)

        return make_once(self._database, once, DatasetRow, make)

    def derive(
        self,
        name: str,
        columns: list[Column],
        tables: Iterable[Table],
        warnings: list[str],
        once: Once | None,
    ) -> DatasetRow:
        """A dataset of rows that have been read before."""
        with TemporaryFile() as file:
            options, info = write_derived(file, columns, tables, warnings, self._limits)
            return datasets.create(
                self._database, _printable(name) or "dataset", file, options, info, once
            )

    def _batches(self, dataset: DatasetRow, columns: list[Column]) -> Iterator[Table]:
        info, expected = TableInfo(**dataset.info), RowSpec(columns, columns)
        with blobs.open_blob(self._database, dataset.blob_id) as file:
            try:
                yield from (rows.table for rows in stored_batches(file, info, expected))
            except RowsError as error:
                raise RowsError(f"In dataset {quote(dataset.name)}: {error}") from None

    def _make(
        self,
        name: str | None,
        file: IO[bytes],
        options: ReadOptions,
        types: dict[str, ColumnType],
        once: Once | None,
    ) -> DatasetRow:
        """The whole file is understood before any of it is stored."""
        info = inspect_table(file, options, self._limits, types)
        return datasets.create(
            self._database, _printable(name) or "dataset", file, options, info, once
        )

    def get(self, dataset_id: str) -> DatasetRow:
        return datasets.get(self._database, dataset_id)

    def page(self, limit: int, cursor: int | None) -> RowPage[DatasetRow]:
        return datasets.page(self._database, limit, cursor)

    def rows(self, dataset_id: str, offset: int, limit: int) -> list[dict[str, Cell]]:
        dataset = self.get(dataset_id)
        with blobs.open_blob(self._database, dataset.blob_id) as file:
            return read_page(file, TableInfo(**dataset.info), offset, limit, self._max_page_bytes)

    def remove(self, dataset_id: str) -> None:
        datasets.remove(self._database, dataset_id)


def _printable(name: str | None) -> str:
    return "".join(filter(str.isprintable, name or "")).strip()[:MAX_NAME_LENGTH]
