import re
from typing import Annotated

import typer

from app.cli.processes import DataDir, open_database
from app.store.actors import DEFAULT_PROJECT, Scope

cli = typer.Typer(
    help="Manage API keys. Once one exists, every request needs one.", no_args_is_help=True
)


@cli.command()
def create(
    name: Annotated[str, typer.Option(help="Who has the key, as the audit will name them.")] = "",
    scope: Annotated[
        Scope,
        typer.Option(
            help="predict calls models; score adds scoring jobs and labels; train adds datasets, "
            "other jobs and models; admin adds aliases, monitors and deleting others' work."
        ),
    ] = "admin",
    project: Annotated[
        str, typer.Option(help="The key sees only what is made in it.", show_default=False)
    ] = DEFAULT_PROJECT,
    data_dir: DataDir = None,
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    from app.store import keys

    if not name.isprintable():
        raise typer.BadParameter("The name cannot hold control characters.")
    if not re.fullmatch("[a-z0-9][a-z0-9._-]{0,99}", project):
        raise typer.BadParameter(
            "A project's name is up to 100 small letters, digits, dots, dashes and underscores, "
            "and starts with a letter or a digit."
        )
    with open_database(data_dir) as database:
        is_new = all(key.project != project for key in keys.everything(database))
        key, secret = keys.create(database, name, scope, project)
    place = "" if project == DEFAULT_PROJECT else f" in the {'new ' * is_new}project {project}"
    typer.echo(f"Created {key.id}, with scope {scope}{place}:", err=True)
    typer.echo(secret)


@cli.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """Show each key's id, scope, state, date and name."""
    from app.store import keys

    with open_database(data_dir) as database:
        found = keys.everything(database)
    projects = {key.project for key in found}
    for key in found:
        state = "revoked" if key.revoked_at else "active"
        cells = [key.id, f"{key.scope:7}", f"{state:7}", f"{key.created_at:%Y-%m-%d}", key.name]
        if projects != {DEFAULT_PROJECT}:
            cells.insert(1, key.project.ljust(max(map(len, projects))))
        typer.echo("  ".join(cells))


@cli.command()
def revoke(key_id: str, data_dir: DataDir = None) -> None:
    """Revoke a key by its id. Running services refuse it within a second or so."""
    from app.store import keys

    with open_database(data_dir) as database:
        keys.revoke(database, key_id)
    typer.echo(f"Revoked {key_id}.")
