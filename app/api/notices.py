"""Errors and warnings as data, for a program that has its own words for the API's options.

They are read from the text, where an option stands in backticks, so that the warnings in stored
datasets and models have them too.
"""

import json
import re
from typing import Any

from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_MOST_BYTES = 2**23
_MOST_HEADER_BYTES = 3000  # for proxies
_NAME = r"[a-z][a-z0-9_.]*"
_DATE_ORDER = "(?:dmy|mdy|ymd)"
_ID = "(?:ds|job|mdl)_[0-9a-f]{20}"
_NOUN = "(?:[Jj]ob|Comparison|[Mm]odel|[Dd]ataset)"
_TOKEN = re.compile(
    rf"""(?:\b{_NOUN}\ )?(?P<mark>'?)(?P<id>{_ID})(?P=mark)
    | (?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")  # what a user wrote stays whole
    | `(?P<field>{_NAME})(?:(?:=|:\ )"?(?P<value>[^`"]*)"?)?`
      (?:\ to\ (?:"(?P<to>\w+)"|(?P<order>{_DATE_ORDER})\b))?
    | (?<=\ or\ )(?P<rival>{_DATE_ORDER})\b
    | (?:^|(?<=;\ ))(?P<place>{_NAME})(?=:\ )
    | (?P<route>\b(?:GET|PUT|POST|DELETE)\ /v1[\w/{{}}-]*|/docs\b)
    | (?P<end>[.;?])\ (?=\S)""",
    re.VERBOSE,
)


class Part(BaseModel):
    text: str
    field: str | None = Field(None, description="If the text names a field of a request or reply.")
    value: str | None = Field(None, description="The value that it advises for that field.")
    id: str | None = Field(None, description="If it names a dataset, job or model.")
    route: str | None = None


class Notice(BaseModel):
    field: str | None = Field(description="The first that the message names.")
    value: str | None
    sentences: list[list[Part]] = Field(description="Their texts add up to the message.")


def notice_of(text: str) -> dict[str, Any]:
    """A `Notice`, without its parts' nulls."""
    sentences: list[list[dict[str, str]]] = [[]]
    start = 0

    def add(end: int, **meaning: str | None) -> None:
        nonlocal start
        if end > start:
            sentences[-1].append(
                {"text": text[start:end]} | {k: x for k, x in meaning.items() if x}
            )
        start = end

    for token in _TOKEN.finditer(text):
        field = token["field"] or token["place"] or (token["rival"] and "date_order")
        if token["end"]:
            add(token.end())
            sentences.append([])
        elif field or token["id"] or token["route"]:
            value = token["value"] or token["to"] or token["order"] or token["rival"]
            add(token.start())
            add(token.end(), field=field, value=value, id=token["id"], route=token["route"])
    add(len(text))
    first = next((part for parts in sentences for part in parts if "field" in part), {})
    return {"field": first.get("field"), "value": first.get("value"), "sentences": sentences}


class Notices:
    """With `Prefer: notices`, the `warnings` and `error` of a reply or its items come as data."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or "notices" not in Headers(scope=scope).get("prefer", ""):
            return await self._app(scope, receive, send)
        held: list[Message] = []

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if told := headers.get("ptarl-warnings"):
                    notices = json.dumps(list(map(notice_of, json.loads(told))))
                    if len(notices) <= _MOST_HEADER_BYTES:
                        headers["PTaRL-Notices"] = notices
                        del headers["ptarl-warnings"]
                is_small = 0 < int(headers.get("content-length", 0)) <= _MOST_BYTES
                if not (is_small and headers.get("content-type") == "application/json"):
                    return await send(message)
            elif not held:
                return await send(message)
            held.append(message)
            if len(held) > 1 and not message.get("more_body"):
                body = b"".join(piece.get("body", b"") for piece in held[1:])
                body = await run_in_threadpool(_with_notices, body)
                MutableHeaders(scope=held[0])["content-length"] = str(len(body))
                await send(held[0])
                await send({"type": "http.response.body", "body": body})

        await self._app(scope, receive, sending)


def _with_notices(body: bytes) -> bytes:
    if b'"warnings"' not in body or not isinstance(reply := json.loads(body), dict):
        return body
    for record in reply.get("items", [reply]):
        if "warnings" in record:
            record["notices"] = list(map(notice_of, record["warnings"]))
        if isinstance(error := record.get("error"), dict):
            error |= notice_of(error["detail"])
    return json.dumps(reply).encode()
