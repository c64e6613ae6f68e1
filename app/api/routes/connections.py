from app.api.auth import guarded_router
from app.api.dependencies import Service
from app.api.schemas.common import Page
from ptarl_core.base import Record

router = guarded_router("/v1/connections", "Datasets", "admin")


class ConnectionInfo(Record):
    name: str
    kind: str
    """`s3`, or the database's dialect, such as `postgresql`."""
    write: bool
    """Whether a scoring job may write to it."""


@router.get("")
async def list_connections(services: Service) -> Page[ConnectionInfo]:
    """The databases and buckets that the operator named, for imports and scoring jobs."""
    usable = services.settings.usable_connections().items()
    return Page(
        items=[ConnectionInfo(name=n, kind=c.kind, write=c.write) for n, c in usable], next=None
    )
