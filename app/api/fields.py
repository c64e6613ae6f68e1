"""Refuses what a route would pass over or bend, so that no request does other than it was asked."""

import codecs
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, get_args, get_origin

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from app.errors import InvalidRequestError
from ptarl_core.errors import quote, suggestion

_NO_FIELDS = (b"", b"{}", b"null")
_MOST_EMPTY_BYTES = 64


async def refuse_unknown(request: Request) -> None:
    """A dependency of every route. A route that reads its own body checks that itself."""
    route: APIRoute = request.scope["route"]
    if not route.include_in_schema:  # a page, whose links may carry anything
        return
    if given := request.query_params.multi_items():
        check_names((name for name, _ in given), _query_fields(route))
    if route.body_field:
        if body := (await request.body()).removeprefix(codecs.BOM_UTF8):
            document = json.loads(body, object_pairs_hook=_without_repeats)
            check_types(_adapter(route.body_field.field_info), document)
    elif "requestBody" not in (route.openapi_extra or {}) and await _has_body(request):
        raise InvalidRequestError("This route takes no body. /docs lists what its query may have.")


def check_names(names: Iterable[str], fields: Mapping[str, FieldInfo]) -> None:
    """Of a query or a form. Only a list may be repeated."""
    for name, count in Counter(names).items():
        if name not in fields:
            remedy = suggestion(name, fields) if fields else "This route takes none."
            raise InvalidRequestError(f"Unknown field or option {quote(name)}. {remedy}")
        if count > 1 and not is_list(fields[name]):
            raise _repeated(name)


def check_types(adapter: TypeAdapter[Any], document: Any) -> None:
    """Left to itself, pydantic would read `true` as 1, and 0 or "off" as false."""
    if errors := type_errors(adapter, document):
        raise RequestValidationError([e | {"loc": ("body", *e["loc"])} for e in errors])


def type_errors(adapter: TypeAdapter[Any], document: Any) -> list[ErrorDetails]:
    try:
        adapter.validate_json(json.dumps(_with_integers(document)), strict=True)
    except ValidationError as error:
        if any(item["type"].endswith("_type") for item in error.errors()):
            return error.errors()
    return []


def is_list(field: FieldInfo) -> bool:
    return list in map(get_origin, (field.annotation, *get_args(field.annotation)))


def _query_fields(route: APIRoute) -> dict[str, FieldInfo]:
    fields: dict[str, FieldInfo] = {}
    for parameter in route.dependant.query_params:
        kind = parameter.field_info.annotation
        is_model = isinstance(kind, type) and issubclass(kind, BaseModel)
        fields |= kind.model_fields if kind and is_model else {parameter.name: parameter.field_info}
    return fields


@cache
def _adapter(field: FieldInfo) -> TypeAdapter[Any]:
    kind: Any = Annotated[field.annotation, *field.metadata, None]
    return TypeAdapter(kind)


def _with_integers(value: Any) -> Any:
    """JSON has one kind of number, so 3.0 is an integer."""
    if isinstance(value, dict):
        return {name: _with_integers(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_integers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise _repeated(Counter(name for name, _ in pairs).most_common(1)[0][0])
    return fields


def _repeated(name: str) -> InvalidRequestError:
    return InvalidRequestError(f"The field {quote(name)} is given more than once. Give it once.")


async def _has_body(request: Request) -> bool:
    """Many clients send `{}` when they have nothing to say."""
    start = b""
    async for chunk in request.stream():
        if len(start := start + chunk) > _MOST_EMPTY_BYTES:
            return True
    return b"".join(start.split()) not in _NO_FIELDS
