import hashlib
from typing import IO

from app.settings import Settings
from app.store import blobs, datasets
from app.store.database import Database
from app.store.idempotency import Once, make_once
from app.store.lookup import Page
from app.store.tables import Dataset
from ptarl_core.tables import Cell, ReadOptions, TableInfo, inspect_table, read_page

MAX_NAME_LENGTH = 200


class Datasets:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._limits = database, settings.upload_limits
        self._max_page_bytes = settings.max_page_bytes

    def create(
        self, name: str | None, file: IO[bytes], options: ReadOptions, key: str | None
    ) -> Dataset:
        """The whole file is understood before any of it is stored."""
        printable = "".join(filter(str.isprintable, name or "")).strip()[:MAX_NAME_LENGTH]
        once = None
        if key is not None:
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
            once = Once.of(key, "upload", printable, options.model_dump(), digest)

        def make() -> Dataset:
            file.seek(0)
            info = inspect_table(file, options, self._limits)
            return datasets.create(
                self._database, printable or "dataset", file, options, info, once
            )

        return make_once(self._database, once, Dataset, make)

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
