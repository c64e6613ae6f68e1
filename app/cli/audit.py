from typing import Annotated

import typer

from app.cli.connection import Output, connected
from app.cli.options import DEFAULT_LIMIT, Limit, newest
from app.cli.terminal import moment, table
from ptarl_client import Client


@connected
def audit(
    client: Client,
    actor: Annotated[str | None, typer.Option(help="A key's name.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as dataset.delete.")] = None,
    target: Annotated[str | None, typer.Option(help="An id, a name, or name@alias.")] = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Output:
    """List who changed what."""
    records = newest(client.audit, limit, actor=actor, action=action, target=target)
    rows = ([moment(r["at"]), r["actor"], r["action"], r["target"], r["detail"]] for r in records)
    return Output(records, table(["at", "actor", "action", "target", "detail"], rows))
