"""Parses JSON bodies: small ones quickly, large ones without stopping the other threads."""

import codecs
import itertools
import json
import re
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json

from app.api.bodies.json_shape import shapes
from app.errors import InvalidRequestError, TooLargeError
from ptarl_core.tables import poll

SMALL_BYTES = 2**16

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_PAIR = re.compile(rb"\\u[dD][89abAB]..\\u[dD][c-fC-F]")


def parse_json(
    body: bytes,
    max_depth: int,
    max_values: int | None = None,
    check_rows: Callable[[int], None] | None = None,
) -> Any:
    """A large body is measured first: parsed, it may take 25 times its size."""
    body = body.removeprefix(codecs.BOM_UTF8)
    if len(body) > SMALL_BYTES:
        _check_shape(body, max_depth, max_values, check_rows)
    elif body.count(b"[") + body.count(b"{") > max_depth:
        _check_shape(body, max_depth, None, None)
    try:
        # Python's own parser would let half a surrogate pair through.
        if len(body) <= 4 * SMALL_BYTES or _has_half_a_pair(body):
            return from_json(body)
        # A parser in C holds the GIL to its end, unless it has Python functions to call.
        if body.count(b"{", 0, SMALL_BYTES) > 10:
            return json.loads(body.decode(), object_hook=_polling(lambda value: value))
        return json.loads(body.decode(), parse_float=_polling(float), parse_int=_polling(int))
    except UnicodeError:
        raise InvalidRequestError("The body is not valid JSON: it is not UTF-8.") from None
    except ValueError as error:
        raise InvalidRequestError(f"The body is not valid JSON: {error}.") from None


def _check_shape(
    body: bytes, max_depth: int, max_values: int | None, check_rows: Callable[[int], None] | None
) -> None:
    for shape in shapes(body):
        poll()
        if shape.depth > max_depth:
            raise InvalidRequestError(
                f"The body is nested more than {max_depth} deep (max_json_depth). Flatten it."
            )
        if check_rows:
            check_rows(shape.n_rows)
        if max_values is not None and shape.n_values > max_values:
            raise TooLargeError(
                f"The body has over {max_values} values (max_json_values). Send the rows in parts, "
                "or as a file."
            )


def _polling(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def hook(value: Any) -> Any:
        if next(is_due):
            poll()
        return convert(value)

    is_due = itertools.cycle([True, *[False] * 255])
    return hook


def _has_half_a_pair(body: bytes) -> bool:
    if b"\\" not in body or not _SURROGATE.search(body):
        return False
    body = body.replace(b"\\\\", b"__")
    return sum(1 for _ in _SURROGATE.finditer(body)) != sum(2 for _ in _PAIR.finditer(body))
