from typing import Annotated, Literal

import typer

from app.cli.processes import DataDir, open_database

cli = typer.Typer(
    help="Manage API keys. Once one exists, every request needs one.", no_args_is_help=True
)


@cli.command()
def create(
    name: Annotated[str, typer.Option(help="A note of who has the key.")] = "",
    scope: Annotated[
        Literal["admin", "predict"], typer.Option(help="predict can only read and call models.")
    ] = "admin",
    data_dir: DataDir = None,
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    from app.store import keys

    if not name.isprintable():
        raise typer.BadParameter("The name cannot hold control characters.")
    with open_database(data_dir) as database:
        key, secret = keys.create(database, name, scope)
    typer.echo(f"Created {key.id}, with scope {scope}:", err=True)
    typer.echo(secret)


@cli.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """Show each key's id, scope, state, date and name."""
    from app.store import keys

    with open_database(data_dir) as database:
        for key in keys.everything(database):
            state = "revoked" if key.revoked_at else "active"
            typer.echo(f"{key.id}  {key.scope:7}  {state:7}  {key.created_at:%Y-%m-%d}  {key.name}")


@cli.command()
def revoke(key_id: str, data_dir: DataDir = None) -> None:
    """Revoke a key by its id. Running services refuse it within a second or so."""
    from app.store import keys

    with open_database(data_dir) as database:
        keys.revoke(database, key_id)
    typer.echo(f"Revoked {key_id}.")
