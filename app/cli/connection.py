"""The command line's side of the HTTP API."""

import json
import os
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import httpx
from tqdm import tqdm
from tqdm.utils import CallbackIOWrapper

from app.errors import ServiceError

_PATIENCE_S = 300


class UnreachableError(ServiceError):
    """The service is away, and may come back."""


class Connection:
    def __init__(self, url: str, api_key: str | None) -> None:
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._url = url
        self._client = httpx.Client(headers=headers, timeout=httpx.Timeout(None, connect=10))

    def call(
        self,
        method: str,
        path: str,
        *,
        content: Callable[[], Iterator[bytes]] | None = None,
        headers: dict[str, str] | None = None,
        **options: Any,
    ) -> httpx.Response:
        """Waits and tries again while the service says that it is busy, or lacks its database."""
        if method == "POST":  # a refusal by the database may have come after its commit
            headers = {**(headers or {}), "Idempotency-Key": uuid.uuid4().hex}
        deadline, told = time.monotonic() + _PATIENCE_S, None
        while True:
            response = self._send(
                method, path, content=content and content(), headers=headers, **options
            )
            if response.is_success:
                return response
            code, detail = self._problem(response)
            wait = response.headers.get("Retry-After", "")
            is_passing = code in ("busy", "database_unavailable") and wait.isdecimal()
            if not is_passing or time.monotonic() + int(wait) > deadline:
                is_away = response.status_code in (502, 503, 504)
                raise (UnreachableError if is_away else ServiceError)(detail)
            if told != code:
                told = code
                tqdm.write(f"Waiting, for up to {_PATIENCE_S} s: {detail}", file=sys.stderr)
            time.sleep(int(wait))

    def send_file(self, path: str, file: Path, **options: Any) -> httpx.Response:
        def chunks() -> Iterator[bytes]:
            source.seek(0)
            bar.reset()
            counted = CallbackIOWrapper(bar.update, source)
            return iter(lambda: counted.read(2**20), b"")

        with ExitStack() as stack:
            source: IO[bytes] = stack.enter_context(file.open("rb"))
            if not source.seekable():  # a pipe could be sent only once
                pipe, source = source, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, source)
            size = source.seek(0, os.SEEK_END)
            bar = stack.enter_context(
                tqdm(
                    total=size, desc="upload", unit="B", unit_scale=True, leave=False, disable=None
                )
            )
            return self.call("POST", path, content=chunks, **options)

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return self._client.request(method, self._url.rstrip("/") + path, **options)
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise UnreachableError(
                f"No answer from {self._url} ({error}). Is `ptarl serve` running? See --url."
            ) from None

    def _problem(self, response: httpx.Response) -> tuple[str | None, str]:
        try:
            problem = response.json()
            return problem["code"], problem["detail"]
        except (json.JSONDecodeError, KeyError, TypeError):
            return None, f"{self._url} answered with status {response.status_code}."

    def close(self) -> None:
        self._client.close()
