from typing import Annotated, Any, Generic, TypeVar

from fastapi import Request
from pydantic import AfterValidator, Field

from app.store.lookup import RowPage
from app.store.models import NAME_PATTERN
from app.store.tables import ID_PATTERN
from ptarl_core.base import Record

T = TypeVar("T")


def _unlike_an_id(name: str) -> str:
    if ID_PATTERN.fullmatch(name):
        raise ValueError("a name cannot look like an id")
    return name


Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$"), AfterValidator(_unlike_an_id)]


class PageQuery(Record):
    limit: int = Field(50, ge=1, le=1000)
    cursor: int | None = Field(None, ge=0, lt=2**63)
    """As `next` has it."""


class Page(Record, Generic[T]):
    items: list[T]
    """The newest first."""
    next: str | None
    """The path and query of the next page, or null on the last."""


def next_page(request: Request, page: RowPage[Any]) -> str | None:
    if page.cursor is None:
        return None
    url = request.url.include_query_params(cursor=page.cursor)
    return f"{url.path}?{url.query}"
