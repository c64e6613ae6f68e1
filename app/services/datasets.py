import hashlib
from typing import IO, Any

from app.settings import Settings
from app.store import blobs, datasets
from app.store.database import Database
from app.store.idempotency import Once, make_once
from app.store.lookup import Page
from app.store.tables import Dataset
from ptarl_core.tables import Cell, ColumnType, ReadOptions, TableInfo, inspect_table, read_page

MAX_NAME_LENGTH = 200
_LATER_OPTIONS = ("total_rows", "century_start")


class Datasets:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._limits = database, settings.upload_limits
        self._max_page_bytes = settings.max_page_bytes

    def create(
        self, name: str | None, file: IO[bytes], options: ReadOptions, key: str | None
    ) -> Dataset:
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
            self._database, once, Dataset, lambda: self._make(name, file, options, {}, once)
        )

    def reread(
        self, ref: str, name: str | None, changes: dict[str, Any], key: str | None
    ) -> Dataset:
        """`changes` go over the dataset's own options and `column_types`."""
        once = Once.of(key, "reread", ref, name, changes)

        def make() -> Dataset:
            old = datasets.get_by_id_or_name(self._database, ref)
            own_types = TableInfo(**old.info).reading.given.column_types
            options = {**old.options, "column_types": own_types, **changes}
            types = options.pop("column_types") or {}
            with blobs.open_blob(self._database, old.blob_id) as file:
                return self._make(name or old.name, file, ReadOptions(**options), types, once)

        return make_once(self._database, once, Dataset, make)

    def _make(
        self,
        name: str | None,
        file: IO[bytes],
        options: ReadOptions,
        types: dict[str, ColumnType],
        once: Once | None,
    ) -> Dataset:
        """The whole file is understood before any of it is stored."""
        info = inspect_table(file, options, self._limits, types)
        return datasets.create(
            self._database, _printable(name) or "dataset", file, options, info, once
        )

    def get(self, dataset_id: str) -> Dataset:
        return datasets.get(self._database, dataset_id)

    def page(self, limit: int, cursor: int | None) -> Page[Dataset]:
        return datasets.page(self._database, limit, cursor)

    def rows(self, dataset_id: str, offset: int, limit: int) -> list[dict[str, Cell]]:
        dataset = self.get(dataset_id)
        with blobs.open_blob(self._database, dataset.blob_id) as file:
            return read_page(file, TableInfo(**dataset.info), offset, limit, self._max_page_bytes)

    def remove(self, dataset_id: str) -> None:
        datasets.remove(self._database, dataset_id)


def _printable(name: str | None) -> str:
    return "".join(filter(str.isprintable, name or "")).strip()[:MAX_NAME_LENGTH]
