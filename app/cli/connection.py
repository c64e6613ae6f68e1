"""The command line's side of the HTTP API."""

import json
from pathlib import Path
from typing import Any

import httpx
from tqdm import tqdm
from tqdm.utils import CallbackIOWrapper

from app.errors import ServiceError


class UnreachableError(ServiceError):
    """The service is away, and may come back."""


class Connection:
    def __init__(self, url: str, api_key: str | None) -> None:
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._url = url
        self._client = httpx.Client(headers=headers, timeout=httpx.Timeout(None, connect=10))

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = self._client.request(method, self._url.rstrip("/") + path, **options)
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise UnreachableError(
                f"No answer from {self._url} ({error}). Is `ptarl serve` running? See --url."
            ) from None
        if response.is_success:
            return response
        try:
            detail = response.json()["detail"]
        except (json.JSONDecodeError, KeyError, TypeError):
            detail = f"{self._url} answered with status {response.status_code}."
        raise (UnreachableError if response.status_code in (502, 503, 504) else ServiceError)(
            detail
        )

    def send_file(self, path: str, file: Path, **options: Any) -> httpx.Response:
        size = file.stat().st_size or None
        with (
            file.open("rb") as opened,
            tqdm(
                total=size, desc="upload", unit="B", unit_scale=True, leave=False, disable=None
            ) as bar,
        ):
            counted = CallbackIOWrapper(bar.update, opened)
            chunks = iter(lambda: counted.read(2**20), b"")
            return self.call("POST", path, content=chunks, **options)

    def close(self) -> None:
        self._client.close()
