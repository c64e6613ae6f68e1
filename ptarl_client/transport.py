"""One try at a request, within its time, and the error if no answer comes."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import IO, Any
from urllib.request import getproxies

import httpx
from socksio import SOCKSError

from ptarl_client import progress
from ptarl_client.bodies import Body
from ptarl_client.errors import ClientError, UnreachableError

SHORT_S = 60
"""How long the service may be silent, unless the caller sets `timeout_s`."""
LONG_S = 3600
"""The same while it works through a table, since it says nothing until it is done."""

NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout)
DROPPED = (httpx.NetworkError, httpx.RemoteProtocolError)
NO_ANSWER = (httpx.RequestError, httpx.InvalidURL, SOCKSError)

_CONNECT_S = 10
_CHUNK_BYTES = 2**20


class Transport:
    def __init__(
        self,
        url: str,
        api_key: str | None,
        timeout_s: float | None,
        shows_progress: bool,
        httpx_options: dict[str, Any],
    ) -> None:
        self._url, self._shows_progress = url.rstrip("/"), shows_progress
        scheme, mark, rest = url.rpartition("://")
        self.shown_url = scheme + mark + rest.rpartition("@")[2]  # with no password
        api_key = (api_key or "").strip()
        if not (api_key.isascii() and api_key.isprintable()):  # httpx's own error would quote it
            raise ClientError("unauthorized", "The API key holds characters that no key has.")
        silence_s = timeout_s or SHORT_S
        defaults: dict[str, Any] = {
            "timeout": httpx.Timeout(silence_s, connect=min(_CONNECT_S, silence_s)),
            # The service closes a connection that is idle for 5 s; a request must not cross that.
            "limits": httpx.Limits(max_connections=None, keepalive_expiry=3),
            # With no `auth`, a password in the URL would take the key's header.
            "auth": httpx.Auth() if api_key else None,
        }
        try:
            self._http = httpx.Client(**defaults | httpx_options)
        except (ValueError, httpx.InvalidURL) as fault:
            detail = (
                f"The proxy's settings cannot be used ({str(fault).partition(' URL(')[0]}). "
                "ALL_PROXY, HTTP_PROXY and HTTPS_PROXY take a URL that starts with http://, "
                "https:// or socks5://, and NO_PROXY takes host names."
            )
            raise ClientError("invalid_proxy", detail) from None
        if api_key:
            self._http.headers["Authorization"] = f"Bearer {api_key}"
        self.timeout_s = self._http.timeout.read or math.inf
        self.has_default_timeouts = not timeout_s and "timeout" not in httpx_options

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any],
        body: Body | None,
        headers: Mapping[str, str] | None,
        receive: Callable[[httpx.Response], object] | None,
        *,
        is_long: bool,
        left_s: float,
    ) -> httpx.Response:
        content, headers = None, dict(headers or {})
        if body:
            content = _Upload(body.file, self._shows_progress)
            headers["Content-Length"] = str(content.size)
            if body.media_type:
                headers["Content-Type"] = body.media_type
        timeout = self._timeout(is_long, left_s)
        request = self._http.build_request(
            method,
            self._url + path,
            params=query,
            content=content,
            headers=headers,
            timeout=timeout,
            extensions={"trace": partial(_limit_socks_handshake, timeout.connect)},
        )
        if (request.url.port or 0) > 65_535:  # it would wrap around, and take the key elsewhere
            raise httpx.InvalidURL("no port is above 65535")
        response = self._http.send(request, stream=True)
        if response.request.method != method:  # after a 301 to 303 it went on as a GET
            response.close()
            return response.history[0]
        if read := (receive if response.is_success else httpx.Response.read):
            with closing(response):
                read(response)
        return response

    def no_answer(self, fault: Exception) -> UnreachableError:
        cause = str(fault).rstrip(".") or type(fault).__name__
        detail = f"No answer from {self.shown_url} ({cause})."
        if isinstance(fault, httpx.ReadTimeout | httpx.WriteTimeout):
            return UnreachableError("timeout", detail)
        if not isinstance(fault, DROPPED) or isinstance(fault, NOT_SENT):
            detail += " Is `ptarl serve` running at that URL?"
            if schemes := getproxies().keys() & {"all", self._url.partition(":")[0]}:
                detail += f" {max(schemes).upper()}_PROXY is set; NO_PROXY lists hosts to exempt."
        return UnreachableError("unreachable", detail)

    def _timeout(self, is_long: bool, left_s: float) -> httpx.Timeout:
        limits = self._http.timeout.as_dict()
        if is_long and self.has_default_timeouts:
            limits["read"] = LONG_S
        cut = {step: min(seconds or math.inf, left_s) for step, seconds in limits.items()}
        return httpx.Timeout(**{step: s if s < math.inf else None for step, s in cut.items()})


class _Upload:
    """Starts from the top each time, as a redirect that is followed needs."""

    def __init__(self, file: IO[bytes], shows_progress: bool) -> None:
        self._file, self.size = file, file.seek(0, os.SEEK_END)
        self._is_shown = shows_progress and self.size > _CHUNK_BYTES

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(0)
        chunks = iter(lambda: self._file.read(_CHUNK_BYTES), b"")
        return progress.counted(chunks, "upload", self.size, self._is_shown)


def _limit_socks_handshake(seconds: float | None, event: str, info: dict[str, Any]) -> None:
    """httpcore waits for a SOCKS proxy's replies with no timeout."""
    if event == "socks.setup_socks5_connection.started":
        info["stream"].read = partial(info["stream"].read, timeout=seconds)
