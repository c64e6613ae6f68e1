"""One request: what is sent, when it is sent again, and how a refusal becomes an error."""

import logging
import os
import random
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from email.utils import parsedate_to_datetime
from itertools import count, islice
from typing import IO, Any, Literal
from urllib.parse import quote

import httpx

from ptarl_client import progress
from ptarl_client.bodies import Body, as_json, local_path, plain
from ptarl_client.errors import ApiError, ClientError, UnreachableError

log = logging.getLogger("ptarl_client")

DEFAULT_URL = "http://127.0.0.1:8000"

Destination = str | os.PathLike[str] | IO[bytes]
Retry = Literal["always", "if_not_begun", "never"]
"""`if_not_begun` is for a request that could do harm, or answer falsely, the second time."""

_AWAY = (502, 503, 504)
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout)
_DROPPED = (httpx.NetworkError, httpx.RemoteProtocolError)
_BLIND_RETRIES = 2
_PAGE_SIZE = 1000
_CHUNK_BYTES = 2**20


def route(template: str, *values: object) -> str:
    """Fills in each `{}`. A reply stands for its id."""
    parts = [id_of(value) for value in values]
    for part in parts:
        # Quoting is no help here: these are resolved before routing, and lead to another route.
        if part in ("", ".", "..") or "/" in part:
            raise ClientError("invalid_request", f"{part!r} cannot be an id or a name in a URL.")
    return template.format(*(quote(part, safe=":@", errors="replace") for part in parts))


def id_of(value: object) -> str:
    if value is None:
        raise TypeError("An id or a name is needed, not None.")
    return str(value["id"] if isinstance(value, Mapping) else value)


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def new_key() -> dict[str, str]:
    return {"Idempotency-Key": uuid.uuid4().hex}


class Connection:
    def __init__(
        self,
        url: str,
        api_key: str | None,
        retry_s: float,
        timeout_s: float | None,
        shows_progress: bool | None,
        httpx_options: dict[str, Any],
    ) -> None:
        self.timeout_s = timeout_s
        self.shows_progress = progress.is_watched() if shows_progress is None else shows_progress
        self._url, self._retry_s, self._was_reached = url.rstrip("/"), retry_s, False
        scheme, mark, rest = url.rpartition("://")
        self.shown_url = scheme + mark + rest.rpartition("@")[2]  # with no password
        api_key = (api_key or "").strip()
        if not (api_key.isascii() and api_key.isprintable()):  # httpx's own error would quote it
            raise ClientError("unauthorized", "The API key holds characters that no key has.")
        defaults: dict[str, Any] = {
            "timeout": httpx.Timeout(timeout_s, connect=min(10, timeout_s or 10)),
            # The service closes a connection that is idle for 5 s; a request must not cross that.
            "limits": httpx.Limits(max_connections=None, keepalive_expiry=3),
        }
        self._http = httpx.Client(**defaults | httpx_options)
        if api_key:
            self._http.headers["Authorization"] = f"Bearer {api_key}"

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, **request: Any) -> Any:
        """The reply's JSON."""
        response = self.send(method, path, **request)
        try:
            return response.json()
        except ValueError:
            detail = f"{self.shown_url} did not answer with JSON. Is it a ptarl service?"
            raise ApiError("http_error", detail, response.status_code) from None

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, query=query)

    def create(self, path: str, **request: Any) -> Any:
        """However often it is sent, it makes one thing."""
        return self.call("POST", path, headers=new_key(), **request)

    def items(self, path: str, limit: int | None, **query: Any) -> list[Any]:
        return list(islice(self.pages(path, min(limit or _PAGE_SIZE, _PAGE_SIZE), **query), limit))

    def pages(self, path: str, size: int, **query: Any) -> Iterator[Any]:
        query["limit"] = size
        while True:
            page = self.get(path, **query)
            yield from page["items"]
            if not page["next"]:
                return
            query = dict(httpx.URL(page["next"]).params)  # its path lacks a proxy's prefix

    def download(
        self, method: str, path: str, destination: Destination, **request: Any
    ) -> httpx.Headers:
        """The destination is not touched until the whole reply has come."""

        def receive(response: httpx.Response) -> None:
            held.seek(0)
            held.truncate()
            size = int(response.headers.get("Content-Length", 0)) or None
            chunks = progress.counted(response.iter_bytes(), "download", size, self.shows_progress)
            held.writelines(chunks)

        with ExitStack() as stack:
            held = stack.enter_context(tempfile.TemporaryFile())
            headers = self.send(method, path, receive=receive, **request).headers
            if isinstance(destination, str | os.PathLike):
                destination = stack.enter_context(local_path(destination).open("wb"))
            held.seek(0)
            shutil.copyfileobj(held, destination)
        return headers

    def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        json: Any = None,
        body: Body | None = None,
        headers: Mapping[str, str] | None = None,
        retry: Retry = "always",
        receive: Callable[[httpx.Response], object] | None = httpx.Response.read,
    ) -> httpx.Response:
        """`receive` reads a successful reply. With None, the caller reads and closes it."""
        body = body if json is None else as_json(json)
        query = given(**plain(query or {}))
        deadline, may_be_done, told = None, False, None
        for n_tries in count():
            try:
                response = self._try(method, path, query, body, headers, receive)
            except UnicodeError as fault:
                detail = f"The URL or an option is not valid text ({fault}). Correct it."
                raise ClientError("invalid_request", detail) from None
            except (httpx.RequestError, httpx.InvalidURL) as fault:
                error: ClientError = self._no_answer(fault)
                has_begun = isinstance(fault, (*_DROPPED, httpx.TimeoutException))
                has_begun &= not isinstance(fault, _NOT_SENT)
                # If nothing has ever answered, the URL is likelier wrong than the service away.
                may_pass = self._was_reached or (has_begun and n_tries < _BLIND_RETRIES)
                may_pass &= isinstance(fault, (*_NOT_SENT, *_DROPPED))
                pause = None
            else:
                self._was_reached, status = True, response.status_code
                if response.is_success or (may_be_done and (method, status) == ("DELETE", 404)):
                    return response
                error, has_begun = self._refusal(response), status in _AWAY
                may_pass = has_begun or (status == 429 and error.code != "queue_full")
                pause = _retry_after(response)

            if has_begun and retry == "if_not_begun":
                error.detail += " The request may have been carried out, so it was not sent again."
                raise error
            may_be_done |= has_begun
            pause = pause or min(0.2 * 2 ** min(n_tries, 6), 10) * random.uniform(0.5, 1)
            deadline = deadline or time.monotonic() + self._retry_s
            if not may_pass or retry == "never" or time.monotonic() + pause > deadline:
                raise error
            if told != error.code:
                told = error.code
                log.warning("Waiting, for up to %g s: %s", self._retry_s, error.detail)
            time.sleep(pause)
        raise AssertionError

    def _try(
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        body: Body | None,
        headers: Mapping[str, str] | None,
        receive: Callable[[httpx.Response], object] | None,
    ) -> httpx.Response:
        content, headers = None, dict(headers or {})
        if body:
            size = body.file.seek(0, os.SEEK_END)
            body.file.seek(0)
            chunks = iter(lambda: body.file.read(_CHUNK_BYTES), b"")
            is_shown = self.shows_progress and size > _CHUNK_BYTES
            content = progress.counted(chunks, "upload", size, is_shown)
            headers |= given(**{"Content-Length": str(size), "Content-Type": body.media_type})
        request = self._http.build_request(
            method, self._url + path, params=query, content=content, headers=headers
        )
        if (request.url.port or 0) > 65_535:  # it would wrap around, and take the key elsewhere
            raise httpx.InvalidURL("no port is above 65535")
        response = self._http.send(request, stream=True)
        if read := (receive if response.is_success else httpx.Response.read):
            with closing(response):
                read(response)
        return response

    def _no_answer(self, fault: Exception) -> UnreachableError:
        cause = str(fault).rstrip(".") or type(fault).__name__
        detail = f"No answer from {self.shown_url} ({cause})."
        if isinstance(fault, httpx.ReadTimeout | httpx.WriteTimeout):
            return UnreachableError("timeout", detail)
        if not isinstance(fault, _DROPPED) or isinstance(fault, _NOT_SENT):
            detail += " Is `ptarl serve` running at that URL?"
        return UnreachableError("unreachable", detail)

    def _refusal(self, response: httpx.Response) -> ClientError:
        status, problem = response.status_code, {}
        with suppress(ValueError, TypeError):
            problem = dict(response.json())
        if "code" in problem and "detail" in problem:
            error = ApiError(problem["code"], problem["detail"], status)
        elif isinstance(problem.get("error"), str):  # as /v2 has it
            error = ApiError("http_error", problem["error"], status)
        else:
            detail = f"{self.shown_url} answered with status {status}."
            if response.has_redirect_location:
                detail += f" It points to {response.headers['Location']}: correct the URL."
            if status in _AWAY:
                return UnreachableError("unreachable", detail, status)
            error = ApiError("http_error", detail, status)
        error.request_id = response.headers.get("X-Request-Id")
        return error


def _retry_after(response: httpx.Response) -> float | None:
    text = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        seconds = int(text) if text.isdecimal() else None
        return seconds or max(0, parsedate_to_datetime(text).timestamp() - time.time())
    return None


class Part:
    """Some of the client's methods."""

    _service: Connection
