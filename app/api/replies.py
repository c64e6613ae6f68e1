"""Replies of any size, in bounded memory.

A large one waits in a temporary file. So a refusal still comes with its status, and a caller who
reads slowly holds no thread.
"""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import closing, suppress
from typing import IO, Any

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic_core import to_json
from starlette.types import Message, Receive, Scope, Send

from app.errors import TooLargeError
from app.services.runtime.control import WorkControl
from app.settings import Settings
from ptarl_core.base import Record

Piece = bytes | range
"""Bytes, or their place in the file."""

JSON = "application/json"
TABLE_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}

_IN_MEMORY = 2**20
_ENOUGH_TO_JUDGE = 2**22


class Reply:
    """Holds the pieces of one body, which may be made in any order."""

    _n_bytes = 0
    _file: IO[bytes] | None = None

    def __init__(
        self, settings: Settings, control: WorkControl | None = None, remedy: str = ""
    ) -> None:
        self._settings, self._control, self._remedy = settings, control, remedy

    def hold(self, data: bytes) -> Piece:
        self._n_bytes += len(data)
        if self._n_bytes <= _IN_MEMORY:
            return data
        if self._control:
            self._control()
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        start = self._file.tell()
        self._file.write(data)
        return range(start, start + len(data))

    def reached(self, share: float) -> None:
        """Stops the work, if what is held so far shows that the whole would be too large."""
        if self._control:
            self._control(share)
        most, size = self._settings.max_reply_bytes, self._n_bytes / share
        if size > most and self._n_bytes > min(most, _ENOUGH_TO_JUDGE):
            raise TooLargeError(
                f"The reply would take about {size:.0f} bytes, over the limit of {most} "
                f"(max_reply_bytes). {self._remedy}"
            )

    def json_items(self, chunks: Iterable[list[Any]], n_items: int) -> list[Piece]:
        """What stands between the brackets of one long list."""
        pieces, n_done = [], 0
        for chunk in chunks:
            data = to_json(chunk, inf_nan_mode="null")[1:-1]
            pieces.append(self.hold(b"," + data if n_done else data))
            n_done += len(chunk)
            self.reached(n_done / n_items)
        return pieces

    def response(
        self, pieces: list[Any], media_type: str = JSON, headers: Mapping[str, str] | None = None
    ) -> Response:
        if self._file is None:
            return Response(b"".join(pieces), 200, headers, media_type)
        self._file.flush()
        headers = {**(headers or {}), "Content-Length": str(sum(map(len, pieces)))}
        return _FromFile(self._file, pieces, headers, media_type, self._settings.body_timeout_s)

    def json(self, record: Record) -> Response:
        return self.response([self.hold(record.model_dump_json().encode())])

    def json_object(
        self, before: dict[str, Any], name: str, items: list[Piece], **after: Any
    ) -> Response:
        """An object with one long list, `name`, among its fields."""
        head, tail = to_json(before | {name: []})[:-2], to_json(after, inf_nan_mode="null")[1:]
        return self.response([head, *items, b"]," + tail if after else b"]}"])

    def written_by(self, write: Callable[["Reply"], Response]) -> Response:
        try:
            return write(self)
        except BaseException:
            if self._file:
                self._file.close()
            raise


class _FromFile(StreamingResponse):
    def __init__(
        self,
        file: IO[bytes],
        pieces: list[Piece],
        headers: Mapping[str, str],
        media_type: str,
        timeout_s: float,
    ) -> None:
        super().__init__(self._chunks(pieces), 200, headers, media_type)
        self._file, self._timeout_s = file, timeout_s

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            await asyncio.wait_for(send(message), self._timeout_s)

        # A caller who has stopped reading would keep the file without end.
        with closing(self._file), suppress(TimeoutError):
            await super().__call__(scope, receive, send_in_time)

    async def _chunks(self, pieces: list[Piece]) -> AsyncIterator[bytes]:
        for piece in _merged(pieces):
            if isinstance(piece, bytes):
                yield piece
                continue
            for start in piece[::_IN_MEMORY]:
                size = min(_IN_MEMORY, piece.stop - start)
                yield await run_in_threadpool(os.pread, self._file.fileno(), size, start)


def _merged(pieces: list[Piece]) -> list[Piece]:
    merged: list[Piece] = [b""]
    for piece in pieces:
        last = merged[-1]
        if isinstance(last, range) and isinstance(piece, range) and last.stop == piece.start:
            merged[-1] = range(last.start, piece.stop)
        else:
            merged.append(piece)
    return merged
