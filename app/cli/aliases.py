from typing import Annotated

import typer

from app.cli.connection import Group, Output
from app.cli.models import versioned
from app.cli.options import DEFAULT_LIMIT, Limit, Name, Ref, newest
from app.cli.terminal import moment, table
from ptarl_client import Client

cli = Group("aliases", "Point name@alias at a version.")

Alias = Annotated[str, typer.Argument(help="Such as production.")]
IfModelId = Annotated[
    str | None, typer.Option(metavar="MODEL", help="Only if the alias now points to this model.")
]
Reason = Annotated[str | None, typer.Option(help="Why, for the alias's history.")]


@cli.connected("list")
def list_aliases(
    client: Client,
    name: Annotated[str | None, typer.Argument(help="Only this name's aliases.")] = None,
) -> Output:
    """List the aliases, and where each points."""
    found = [
        {"name": m["name"], "alias": alias, "version": m["version"], "model_id": m["id"]}
        for m in client.list_models(name)
        for alias in m["aliases"]
    ]
    rows = ([f"{a['name']}@{a['alias']}", a["version"], a["model_id"]] for a in found)
    return Output(found, table(["alias", "version", "model"], rows))


@cli.connected("set")
def set_alias(
    client: Client,
    model: Ref,
    alias: Alias,
    force: Annotated[
        bool, typer.Option("--force", help="Move it even if that would break its callers.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse on any difference, even a harmless one.")
    ] = False,
    if_model_id: IfModelId = None,
    reason: Reason = None,
) -> Output:
    """Point ALIAS at MODEL."""
    found = client.set_alias(
        model, alias, force=force, strict=strict, if_model_id=if_model_id, reason=reason
    )
    return Output(found, [f"{found['name']}@{alias} points to {versioned(found)}."])


@cli.connected()
def rollback(
    client: Client, name: Name, alias: Alias, if_model_id: IfModelId = None, reason: Reason = None
) -> Output:
    """Point ALIAS at the version that it had before. Each call goes further back."""
    found = client.rollback_alias(name, alias, if_model_id=if_model_id, reason=reason)
    return Output(found, [f"{found['name']}@{alias} is back on {versioned(found)}."])


@cli.connected()
def history(client: Client, name: Name, alias: Alias, limit: Limit = DEFAULT_LIMIT) -> Output:
    """List an alias's moves."""
    moves = newest(client.alias_history, limit, name, alias)
    rows = (
        [
            moment(move["moved_at"]),
            *(move[key] for key in ("previous_version", "version", "model_id", "actor")),
            move["reason"] or ("rollback" if move["is_rollback"] else None),
        ]
        for move in moves
    )
    return Output(moves, table(["moved", "from version", "to version", "model", "by", "why"], rows))


@cli.connected()
def delete(
    client: Client, name: Name, alias: Alias, if_model_id: IfModelId = None, reason: Reason = None
) -> Output:
    """Remove an alias. Its model stays."""
    client.delete_alias(name, alias, if_model_id=if_model_id, reason=reason)
    return Output({"name": name, "alias": alias}, [f"Removed {alias} from {name}."])
