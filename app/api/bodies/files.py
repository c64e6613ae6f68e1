"""Request bodies that are files: raw, or the `file` part of a form."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.types import Message

from app.api.fields import check_names, is_list
from app.api.replies import TABLE_TYPES
from app.errors import InvalidRequestError, TooLargeError

M = TypeVar("M", bound=BaseModel)

BINARY = {"type": "string", "format": "binary"}
FORM = {"schema": {"type": "object", "required": ["file"], "properties": {"file": BINARY}}}
TABLE_FILES: dict[str, Any] = {kind: {"schema": BINARY} for kind in TABLE_TYPES.values()}

_IN_MEMORY = 2**20


@dataclass(frozen=True)
class Upload:
    file: IO[bytes]
    filename: str | None = None
    form: FormData | None = None
    in_query: tuple[str, ...] = ()

    def options(self, query: M) -> M:
        """The query's options, and a form's other fields."""
        if not self.form:
            return query
        known = type(query).model_fields
        given: dict[str, Any] = {name: getattr(query, name) for name in self.in_query}
        names = [name for name, _ in self.form.multi_items()]
        names.remove("file")
        check_names([*given, *names], known)
        for name in set(names):
            is_many = is_list(known[name])
            given[name] = (
                given.get(name, []) + self.form.getlist(name) if is_many else self.form[name]
            )
        try:
            return type(query)(**given)
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None


def documented(content: dict[str, Any]) -> dict[str, Any]:
    """`openapi_extra` for a route that reads its own body."""
    return {"requestBody": {"required": True, "content": content}}


def inlined_schema(model: type[BaseModel]) -> Any:
    """A JSON schema with no references, which inside `openapi_extra` would lead nowhere."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, dict) and "$ref" in node:
            return inline(definitions[node["$ref"].rpartition("/")[2]])
        if isinstance(node, dict):
            return {key: inline(value) for key, value in node.items()}
        return [inline(item) for item in node] if isinstance(node, list) else node

    return inline(schema)


def limited(request: Request, max_bytes: int, limit_name: str) -> Request:
    def check(size: int) -> None:
        if size > max_bytes:
            # The other limits hold for what is unpacked too.
            other = (
                "compress it with gzip" if limit_name == "max_upload_bytes" else "raise the limit"
            )
            raise TooLargeError(
                f"The body is over the limit of {max_bytes} bytes ({limit_name}). Send less, or "
                f"{other}."
            )

    check(int(request.headers.get("content-length", 0)))
    n_received = 0

    async def receive() -> Message:
        nonlocal n_received
        message = await request.receive()
        n_received += len(message.get("body", b""))
        check(n_received)
        return message

    return Request(request.scope, receive)


@asynccontextmanager
async def receive_file(request: Request, max_bytes: int, limit_name: str) -> AsyncIterator[Upload]:
    """Streams to a temporary file, which has no name and so cannot be left behind."""
    request = limited(request, max_bytes, limit_name)
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=1) as form:
            part = form.get("file")
            if not isinstance(part, UploadFile):
                raise InvalidRequestError(
                    "The form has no file named `file`. With curl, use -F file=@table.csv."
                )
            yield Upload(part.file, part.filename, form, tuple(request.query_params))
        return
    with SpooledTemporaryFile(_IN_MEMORY) as file:
        spool, held = UploadFile(file), bytearray()  # type: ignore[arg-type]
        async for chunk in request.stream():
            held += chunk
            if len(held) >= _IN_MEMORY:  # each write to disk is a trip to a thread
                await spool.write(bytes(held))
                held.clear()
        await spool.write(bytes(held))
        file.seek(0)
        yield Upload(file)
