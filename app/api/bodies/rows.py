"""Bodies that bring rows, and where the work on them is done."""

import io
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any, NamedTuple

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from app.api.answers import Render
from app.api.bodies import encoding, files
from app.api.bodies.json import SMALL_BYTES, parse_json
from app.api.middleware import SERVED
from app.api.replies import Reply
from app.api.work import long_reply
from app.errors import InvalidRequestError
from app.services.container import Services
from app.services.runtime.lanes import Lane
from app.services.serving.model_cache import LoadedModel
from app.services.serving.predictions import Answers
from app.services.serving.rows import SCORING_JOB, Reader, stored_rows
from app.settings import Settings
from ptarl_core.errors import LimitError, quote
from ptarl_core.model import Extras
from ptarl_core.tables import (
    NO_CELL_OPTIONS,
    CellOptions,
    Columns,
    FileOptions,
    ParsedRows,
    RowSpec,
    check_count,
    peek,
    rows_from_file,
    rows_from_json,
)

JsonRows = list[dict[str, Any]]
Parse = Callable[[bytes, Callable[[int], None] | None], JsonRows | Columns]
"""Takes a body, and a function that refuses a number of rows."""

ROWS_START = re.compile(rb'\s*\{\s*("rows"\s*:\s*\[|"dataset_id"\s*:\s*"[^"]*"\s*\}\s*$)')

PARSED = "parsed_rows"
"""The key in a request's scope under which `Parsed` is handed to its route."""

_SMALL_UNPACKED_BYTES = 4 * SMALL_BYTES


class Parsed(NamedTuple):
    """A body that was parsed ahead of its route, and whose rows need the long way."""

    loaded: LoadedModel
    rows: JsonRows | Columns
    render: Render


@dataclass(frozen=True)
class RowsBody:
    request: Request
    upload: files.Upload
    services: Services
    is_encoded: bool
    start: bytes
    """Decoded. It is the whole of a small body."""

    @property
    def is_small(self) -> bool:
        return len(self.start) <= SMALL_BYTES

    def is_json(self, looks_like: re.Pattern[bytes] = ROWS_START) -> bool:
        """`curl -d` calls its JSON a form."""
        media_type = self.request.headers.get("content-type", "").partition(";")[0].strip().lower()
        return media_type == "application/json" or bool(looks_like.match(self.start[:512]))

    def reader(self, options: FileOptions, *, may_be_dataset: bool = False) -> Reader:
        settings, given = self.services.settings, options.given()

        def read(spec: RowSpec) -> ParsedRows:
            if not self.is_json():
                return rows_from_file(self._file(), spec, options, settings.predict_limits)
            document = document_of(settings, self._bytes(), lambda n: check_count(n, spec))
            if may_be_dataset and isinstance(document, dict) and "dataset_id" in document:
                if len(document) > 1 or not isinstance(document["dataset_id"], str):
                    raise InvalidRequestError(
                        'Send {"dataset_id": "..."} alone, or {"rows": [...]}.'
                    )
                return stored_rows(self.services.database, document["dataset_id"], spec, given)
            return rows_from_json(rows_of(document), spec, given)

        return read

    async def predict(
        self,
        loaded: LoadedModel,
        parse: Parse,
        extras: Extras,
        render: Render,
        given: CellOptions = NO_CELL_OPTIONS,
    ) -> Response:
        """A small body is parsed here, and if its rows are plain, they join a batch."""
        rows: JsonRows | Columns | None = None
        self.request.scope[SERVED] = loaded
        if PARSED in self.request.scope:
            loaded, rows, render = self.request.scope[PARSED]
        elif self.is_small:
            rows = parse(self.start, None)
            if (
                isinstance(rows, list)
                and given == NO_CELL_OPTIONS
                and len(self.start) <= self.services.settings.max_cell_length
                and (answers := await self.services.predictions.answer_fast(loaded, rows, extras))
            ):
                reply = Reply(self.services.settings, None, SCORING_JOB)
                return self._reply(render, answers, reply)

        def read(spec: RowSpec) -> ParsedRows:
            found = parse(self._bytes(), lambda n: check_count(n, spec)) if rows is None else rows
            return rows_from_json(found, spec, given)

        return await self._predict(loaded, read, read, extras, render)

    async def predict_file(
        self, loaded: LoadedModel, options: FileOptions, extras: Extras, render: Render
    ) -> Response:
        limits = self.services.settings.predict_limits
        most = min(_SMALL_UNPACKED_BYTES, limits.max_unpacked_bytes)
        small = replace(limits, max_unpacked_bytes=most)
        return await self._predict(
            loaded,
            lambda spec: rows_from_file(self._file(), spec, options, small),
            lambda spec: rows_from_file(self._file(), spec, options, limits),
            extras,
            render,
        )

    async def _predict(
        self, loaded: LoadedModel, read_small: Reader, read: Reader, extras: Extras, render: Render
    ) -> Response:
        """A small body may unpack large, or ask for a large reply. Then it starts over in bulk."""
        services, self.request.scope[SERVED] = self.services, loaded
        answer = partial(services.predictions.answer, loaded, extras=extras)
        if self.is_small:
            with suppress(LimitError):
                return await services.lanes.predictions.run(
                    Reply(services.settings, None, SCORING_JOB).written_by,
                    lambda reply: self._reply(
                        render, answer(read_small, only_if_small=True), reply
                    ),
                )
        return await long_reply(
            self.request,
            services.lanes.insight if extras.reasons else services.lanes.bulk,
            lambda reply, control: self._reply(render, answer(read, control=control), reply),
            SCORING_JOB,
        )

    def _reply(self, render: Render, answers: Answers, reply: Reply) -> Response:
        response = render(answers, reply)
        answers.record(self.request.headers.get("idempotency-key"))
        return response

    def _bytes(self) -> bytes:
        if self.is_small:
            return self.start
        self.upload.file.seek(0)  # two models may each read it
        if self.is_encoded:
            most = self.services.settings.max_predict_bytes
            return encoding.inflate(self.upload.file, most, "max_predict_bytes")
        return self.upload.file.read()

    def _file(self) -> IO[bytes]:
        return io.BytesIO(self._bytes()) if self.is_encoded else self.upload.file


@asynccontextmanager
async def receive_rows(request: Request, services: Services, lane: Lane) -> AsyncIterator[RowsBody]:
    """`lane` is where a large body would go: if it is full, the body is not waited for."""
    if int(request.headers.get("content-length", 0)) > 2 * SMALL_BYTES:
        lane.refuse_if_full()
    limit = services.settings.max_predict_bytes
    async with files.receive_file(request, limit, "max_predict_bytes") as upload:
        file = upload.file
        if not (is_encoded := encoding.is_encoded(request.headers, file)):
            start = peek(file, SMALL_BYTES + 1)
        elif limit <= SMALL_BYTES:
            start = encoding.inflate(file, limit, "max_predict_bytes")
        elif file.seek(0, os.SEEK_END) <= SMALL_BYTES:
            start = encoding.inflate_start(file, SMALL_BYTES + 1)
        else:
            start = await run_in_threadpool(encoding.inflate_start, file, SMALL_BYTES + 1)
        yield RowsBody(request, upload, services, is_encoded, start)


def document_of(settings: Settings, body: bytes, check_rows: Callable[[int], None] | None) -> Any:
    return parse_json(body, settings.max_json_depth, settings.max_json_values, check_rows)


def parse_rows(
    settings: Settings, body: bytes, check_rows: Callable[[int], None] | None
) -> JsonRows:
    return rows_of(document_of(settings, body, check_rows))


def rows_of(document: Any) -> JsonRows:
    if isinstance(document, list) and document:  # a file of records, which its sender calls JSON
        return objects(document, "The body")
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
