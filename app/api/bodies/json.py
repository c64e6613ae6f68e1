"""Parses JSON bodies: small ones quickly, large ones without stopping the other threads."""

import codecs
import json
import re
from typing import Any

import numpy as np
from pydantic_core import from_json

from app.errors import InvalidRequestError

SMALL_BYTES = 2**16

_SCAN_BYTES = 2**20
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


def parse_json(body: bytes, max_depth: int) -> Any:
    body = body.removeprefix(codecs.BOM_UTF8)
    check_depth(body, max_depth)
    try:
        # Python's own parser would let half a surrogate pair through.
        if len(body) <= 16 * SMALL_BYTES or (b"\\u" in body and _SURROGATE.search(body)):
            return from_json(body)
        # A parser in C holds the GIL to its end, unless it has Python functions to call.
        if body.count(b"{", 0, SMALL_BYTES) > 10:
            return json.loads(body.decode(), object_hook=lambda value: value)
        return json.loads(body.decode(), parse_float=lambda x: float(x), parse_int=lambda x: int(x))
    except UnicodeError:
        raise InvalidRequestError("The body is not valid JSON: it is not UTF-8.") from None
    except ValueError as error:
        raise InvalidRequestError(f"The body is not valid JSON: {error}.") from None


def check_depth(body: bytes, max_depth: int) -> None:
    if len(body) <= SMALL_BYTES and body.count(b"[") + body.count(b"{") <= max_depth:
        return
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    depth = n_quotes = 0
    for start in range(0, len(body), _SCAN_BYTES):
        marks = body[start : start + _SCAN_BYTES].translate(None, _NOT_STRUCTURE)
        if not marks:
            continue
        codes = np.frombuffer(marks, np.uint8)
        quotes = n_quotes + np.cumsum(codes == ord('"'))
        depths = depth + np.cumsum(_STEPS[codes] * (quotes % 2 == 0))
        if depths.max() > max_depth:
            raise InvalidRequestError(
                f"The body is nested more than {max_depth} deep (max_json_depth). Flatten it."
            )
        depth, n_quotes = depths[-1], quotes[-1]
