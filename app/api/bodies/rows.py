"""Bodies that bring rows, and where the work on them is done."""

import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio.to_thread
from anyio import CapacityLimiter
from fastapi import Request

from app.api.bodies import files
from app.api.bodies.json import SMALL_BYTES, parse_json
from app.errors import InvalidRequestError
from app.services.container import Services
from app.services.model_cache import LoadedModel
from app.services.rows import Reader
from ptarl_core.errors import quote
from ptarl_core.model import Answer, Extras
from ptarl_core.tables import FileOptions, peek

T = TypeVar("T")
JsonRows = list[dict[str, Any]]

# Large requests take turns, so that they use up neither the memory nor the threads of small ones.
_LARGE_AT_ONCE = CapacityLimiter(max(2, os.cpu_count() or 1))
ROWS_START = re.compile(rb'\s*\{\s*("rows"\s*:\s*\[|"dataset_id"\s*:\s*"[^"]*"\s*\}\s*$)')


@dataclass(frozen=True)
class RowsBody:
    upload: files.Upload
    services: Services
    is_declared_json: bool
    is_small: bool

    def is_json(self, looks_like: re.Pattern[bytes] = ROWS_START) -> bool:
        """`curl -d` calls its JSON a form."""
        return self.is_declared_json or bool(looks_like.match(peek(self.upload.file, 512)))

    def json(self) -> Any:
        return parse_json(self.upload.file.read(), self.services.settings.max_json_depth)

    def reader(self, options: FileOptions, *, may_be_dataset: bool = False) -> Reader:
        readers = self.services.readers
        if not self.is_json():
            return readers.of_file(self.upload.file, options)
        document = self.json()
        if may_be_dataset and isinstance(document, dict) and "dataset_id" in document:
            if len(document) > 1 or not isinstance(document["dataset_id"], str):
                raise InvalidRequestError('Send {"dataset_id": "..."} alone, or {"rows": [...]}.')
            return readers.of_dataset(document["dataset_id"])
        return readers.of_json(rows_of(document))

    async def on_a_thread(self, work: Callable[[], T], *, is_heavy: bool = False) -> T:
        limiter = _LARGE_AT_ONCE if is_heavy or not self.is_small else None
        return await anyio.to_thread.run_sync(work, limiter=limiter)

    async def predict(
        self,
        loaded: LoadedModel,
        parse: Callable[[], JsonRows],
        extras: Extras,
        render: Callable[[Answer], T],
    ) -> T:
        """A small body is parsed here, and if its rows are plain, they join a batch."""
        predictions, readers = self.services.predictions, self.services.readers
        rows = parse() if self.is_small else None
        if rows and (answer := await predictions.answer_fast(loaded, rows, extras)):
            return render(answer)

        def work() -> T:
            read = readers.of_json(parse() if rows is None else rows)
            return render(predictions.answer(loaded, read, extras))

        return await self.on_a_thread(work)

    async def predict_file(
        self,
        loaded: LoadedModel,
        options: FileOptions,
        extras: Extras,
        render: Callable[[Answer], T],
    ) -> T:
        read = self.services.readers.of_file(self.upload.file, options)
        return await self.on_a_thread(
            lambda: render(self.services.predictions.answer(loaded, read, extras))
        )


@asynccontextmanager
async def receive_rows(
    request: Request, services: Services, *, may_be_small: bool = True
) -> AsyncIterator[RowsBody]:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    limit = services.settings.max_predict_bytes
    async with files.receive_file(request, limit, "max_predict_bytes") as upload:
        is_small = may_be_small and upload.file.seek(0, os.SEEK_END) <= SMALL_BYTES
        upload.file.seek(0)
        yield RowsBody(upload, services, media_type == "application/json", is_small)


def rows_of(document: Any) -> JsonRows:
    if not isinstance(document, dict) or "rows" not in document:
        raise InvalidRequestError('The body has no `rows`. Send {"rows": [{column: value}]}.')
    if len(document) > 1:
        other = next(name for name in document if name != "rows")
        raise InvalidRequestError(f"Unknown field {quote(other)}. Options go in the query.")
    return objects(document["rows"], "rows")


def objects(value: Any, name: str) -> JsonRows:
    if not isinstance(value, list) or not all(type(row) is dict for row in value):
        raise InvalidRequestError(f"{name}: send a list of objects, each {{column: value}}.")
    return value
