"""One request: what is sent, when it is sent again, and how a refusal becomes an error."""

import logging
import math
import os
import random
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from email.utils import parsedate_to_datetime
from itertools import count, islice
from typing import IO, Any, Literal
from urllib.parse import quote

import httpx

from ptarl_client import progress
from ptarl_client.bodies import Body, as_json, local_path, plain
from ptarl_client.errors import ApiError, ClientError, UnreachableError
from ptarl_client.transport import DROPPED, NO_ANSWER, NOT_SENT, Transport

log = logging.getLogger("ptarl_client")

DEFAULT_URL = "http://127.0.0.1:8000"

Destination = str | os.PathLike[str] | IO[bytes]
Retry = Literal["always", "if_not_begun", "never"] | Callable[[], bool]
"""`if_not_begun` is for a request that could do harm, or answer falsely, the second time.

A function is asked, just before each try after one that may have begun, whether it is still safe.
"""

_AWAY = (502, 503, 504)
_NOT_REPEATED = " The request may have been carried out, so it was not sent again."
_BLIND_RETRIES = 2
_PAGE_SIZE = 1000
_LAST_REPLY_S = 2  # past a deadline, for the reply to a poll that ends with it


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
    """With it a request, however often it is sent, makes one thing or logs its rows once."""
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
        self.shows_progress = progress.is_watched() if shows_progress is None else shows_progress
        self.transport = Transport(url, api_key, timeout_s, self.shows_progress, httpx_options)
        self._retry_s, self._was_reached = retry_s, False

    def call(self, method: str, path: str, **request: Any) -> Any:
        """The reply's JSON."""
        response = self.send(method, path, **request)
        try:
            return response.json()
        except ValueError:
            detail = f"{self.transport.shown_url} did not answer with JSON. Is it a ptarl service?"
            raise ApiError("http_error", detail, response.status_code) from None

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, query=query)

    def analysis(self, path: str, **query: Any) -> Any:
        """A GET for which the service works through a table."""
        return self.call("GET", path, query=query, is_long=True)

    def create(self, path: str, **request: Any) -> Any:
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
            headers = self.send(method, path, receive=receive, is_long=True, **request).headers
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
        is_long: bool | None = None,
        deadline: float | None = None,
    ) -> httpx.Response:
        """`receive` reads a successful reply. With None, the caller reads and closes it.

        `is_long` says that the service may work through a table first, as by default for a POST
        or a DELETE. A poll has a `deadline`, and until then silence is a reason to ask again.
        """
        body = body if json is None else as_json(json)
        sent = method, path, given(**plain(query or {})), body, headers, receive
        is_long = method in ("POST", "DELETE") if is_long is None else is_long
        passing: tuple[type[Exception], ...] = (*NOT_SENT, *DROPPED)
        if deadline and self.transport.has_default_timeouts:
            passing += (httpx.ReadTimeout,)
        deadline, give_up_at, may_be_done, told = deadline or math.inf, None, False, None
        for n_tries in count():
            try:
                left_s = max(deadline - time.monotonic(), 0) + _LAST_REPLY_S
                response = self.transport.send(*sent, is_long=is_long, left_s=left_s)
            except UnicodeError as fault:
                detail = f"The URL or an option is not valid text ({fault}). Correct it."
                raise ClientError("invalid_request", detail) from None
            except NO_ANSWER as fault:
                error: ClientError = self.transport.no_answer(fault)
                has_begun = isinstance(fault, (*DROPPED, httpx.TimeoutException))
                has_begun &= not isinstance(fault, NOT_SENT)
                # If nothing has ever answered, the URL is likelier wrong than the service away.
                may_pass = self._was_reached or (has_begun and n_tries < _BLIND_RETRIES)
                may_pass &= isinstance(fault, passing)
                pause = None
            else:
                self._was_reached, status = True, response.status_code
                if response.is_success or (may_be_done and (method, status) == ("DELETE", 404)):
                    return response
                error, has_begun = self._refusal(response), status in _AWAY
                may_pass = has_begun or (status == 429 and error.code != "queue_full")
                pause = _retry_after(response)

            if has_begun and retry == "if_not_begun":
                error.detail += _NOT_REPEATED
                raise error
            may_be_done |= has_begun
            pause = pause or min(0.2 * 2 ** min(n_tries, 6), 10) * random.uniform(0.5, 1)
            now = time.monotonic()
            give_up_at = give_up_at or now + self._retry_s
            if now >= deadline and (may_pass or error.code == "timeout"):
                raise ClientError("timeout", f"Gave up waiting. {error.detail}") from error
            if not may_pass or retry == "never" or now + pause > give_up_at:
                raise error
            if told != error.code:
                told = error.code
                log.warning("Waiting, for up to %g s: %s", self._retry_s, error.detail)
            time.sleep(min(pause, deadline - now))
            if may_be_done and callable(retry) and not retry():
                error.detail += _NOT_REPEATED
                raise error
        raise AssertionError

    def _refusal(self, response: httpx.Response) -> ClientError:
        status, problem = response.status_code, {}
        with suppress(ValueError, TypeError, httpx.ResponseNotRead):
            problem = dict(response.json())
        if "code" in problem and "detail" in problem:
            error = ApiError(problem["code"], problem["detail"], status)
        elif isinstance(problem.get("error"), str):  # as /v2 has it
            error = ApiError("http_error", problem["error"], status)
        else:
            detail = f"{self.transport.shown_url} answered with status {status}."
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
