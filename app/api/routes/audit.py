from datetime import datetime
from typing import Annotated, Any

from fastapi import Query, Request
from pydantic import Field

from app.api.auth import guarded_router
from app.api.dependencies import Stored
from app.api.schemas.common import Page, PageQuery, next_page
from app.store import audit
from ptarl_core.base import Record

router = guarded_router("/v1/audit", "Status", "admin")

_Text = Annotated[str | None, Field(pattern=r"^[^\x00]*$")]


class AuditQuery(PageQuery):
    actor: _Text = None
    action: _Text = None
    target: _Text = None


class AuditRecord(Record):
    at: datetime
    actor: str
    """The key's name, or its id if it has none. What a job makes is its submitter's."""
    key_id: str | None
    action: str
    """Such as `dataset.delete` or `alias.set`."""
    target: str
    """An id, a name, or `name@alias`."""
    detail: dict[str, Any]


_Records = Page[AuditRecord]


@router.get("")
def list_audit(
    request: Request, query: Annotated[AuditQuery, Query()], services: Stored
) -> _Records:
    """Who changed what, and when."""
    page = audit.page(services.database, **dict(query))
    records = [AuditRecord.model_validate(row, from_attributes=True) for row in page.rows]
    return Page(items=records, next=next_page(request, page))
