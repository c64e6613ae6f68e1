import hashlib
from collections.abc import Iterable, Iterator
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any, Literal

from app.settings import Settings
from app.store import blobs, datasets
from app.store.database import Database
from app.store.idempotency import Once, make_once
from app.store.tables import DatasetRow
from ptarl_core.tables import (
    Cell,
    Column,
    JoinPart,
    Kept,
    ReadOptions,
    Table,
    TableInfo,
    choose_rows,
    inspect_table,
    is_derived,
    plan_join,
    read_page,
    reread_derived,
    write_derived,
)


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
            asked = options.model_dump(exclude_defaults=True)
            once = Once.of(key, "upload", datasets.printable(name), asked, digest)

        def make() -> DatasetRow:
            info = inspect_table(file, options, self._limits)
            return datasets.create(self._database, name, file, options, info, once)

        return make_once(self._database, once, DatasetRow, make)

    def reread(
        self, ref: str, name: str | None, changes: dict[str, Any], key: str | None
    ) -> DatasetRow:
        """`changes` go over the dataset's own options and `column_types`."""
        once = Once.of(key, "reread", ref, name, changes)

        def make() -> DatasetRow:
            old = datasets.get_by_id_or_name(self._database, ref)
            info, fields = TableInfo(**old.info), dict(old.options)
            if not (
                is_derived(info) or info.reading.detects_markers or "missing_values" in changes
            ):
                fields.setdefault("detect_missing_values", False)  # what `missing_values` implied
            fields |= {"column_types": info.reading.given.column_types, **changes}
            types = fields.pop("column_types") or {}
            options = ReadOptions(**fields)
            with blobs.open_blob(self._database, old.blob_id) as file:
                if is_derived(info):
                    info = reread_derived(file, info, options, types)
                else:
                    info = inspect_table(file, options, self._limits, types)
                return datasets.create(
                    self._database, name or old.name, file, options, info, once, old.origins
                )

        return make_once(self._database, once, DatasetRow, make)

    def join(
        self,
        refs: list[str],
        name: str | None,
        keep: Literal["same", "shared"],
        key: str | None,
        *,
        id_column: str | None = None,
        keep_all: bool = False,
    ) -> DatasetRow:
        """Later datasets are newer."""
        only_shared = keep == "shared"
        once = Once.of(key, "join", refs, name, only_shared, id_column, keep_all)

        def read(dataset: DatasetRow, part: JoinPart) -> Iterator[Table]:
            with blobs.open_blob(self._database, dataset.blob_id) as file:
                yield from part.tables(file)

        def make() -> DatasetRow:
            found = [datasets.get_by_id_or_name(self._database, ref) for ref in refs]
            infos = [TableInfo(**dataset.info) for dataset in found]
            names = [dataset.name for dataset in found]
            columns, parts, warnings = plan_join(infos, names, only_shared=only_shared)
            readers = [partial(read, *pair) for pair in zip(found, parts, strict=True)]
            origins = [origin for dataset in found for origin in dataset.origins or []]
            if keep_all:
                kept = Kept.all_of(info.n_rows for info in infos)
            else:
                kept = choose_rows(columns, readers, id_column, [ids for _, ids in origins])
            joined_name, warnings = name or f"{names[0]} (joined)", [*warnings, *kept.warnings]
            tables = kept.tables(readers)
            return self.derive(
                joined_name, columns, tables, warnings, once, origins or None, **kept.facts(infos)
            )

        return make_once(self._database, once, DatasetRow, make)

    def derive(
        self,
        name: str,
        columns: list[Column],
        tables: Iterable[Table],
        warnings: list[str],
        once: Once | None,
        origins: list[list[str]] | None = None,
        **facts: Any,
    ) -> DatasetRow:
        """A dataset of rows that have been read before."""
        with TemporaryFile() as file:
            info = write_derived(file, columns, tables, warnings, self._limits)
            info = info.model_copy(update=facts)
            return datasets.create(self._database, name, file, ReadOptions(), info, once, origins)

    def rows(self, dataset_id: str, offset: int, limit: int) -> list[dict[str, Cell]]:
        dataset = datasets.get(self._database, dataset_id)
        with blobs.open_blob(self._database, dataset.blob_id) as file:
            return read_page(file, TableInfo(**dataset.info), offset, limit, self._max_page_bytes)
