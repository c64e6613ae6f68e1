"""The commands that are a deployment's processes."""

import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.errors import SetupError
from app.supervisor import module_command

if TYPE_CHECKING:
    from app.store.database import Database

DataDir = Annotated[
    Path | None,
    typer.Option(help="Where SQLite lives, with no PTARL_DATABASE_URL.  [default: ptarl-data]"),
]


def serve(
    host: Annotated[str | None, typer.Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="[default: 8000]")] = None,
    data_dir: DataDir = None,
    workers: Annotated[int | None, typer.Option(help="API processes.  [default: 1]")] = None,
    allow_keyless: Annotated[
        bool, typer.Option("--allow-keyless", help="Serve beyond loopback with no API key.")
    ] = False,
) -> None:
    """Serve the API.

    With no PTARL_DATABASE_URL and PTARL_BROKER_URL, it runs on SQLite with a worker of its own.
    """
    from app.cli.server import run_server
    from app.settings import load_settings

    run_server(
        load_settings(
            host=host,
            port=port,
            data_dir=data_dir,
            workers=workers,
            allow_keyless=allow_keyless or None,
        )
    )


def worker(
    device: Annotated[
        str | None, typer.Option(help="auto, cpu or cuda:N.  [default: auto]")
    ] = None,
    queues: Annotated[
        str | None, typer.Option(help="[default: gpu,cpu with a GPU, else cpu]")
    ] = None,
    check: Annotated[
        bool,
        typer.Option("--check", help="Start nothing; fail unless a worker lives on this host."),
    ] = False,
) -> None:
    """Run jobs, one at a time."""
    if check:
        from app.store import workers

        with open_database(None) as database:
            if all(live.hostname != socket.gethostname() for live in workers.live(database)):
                raise SetupError("No worker is alive on this host.")
        return
    command = module_command("worker", *(["--queues", queues] if queues else []))
    os.execve(command[0], command, os.environ | ({"PTARL_DEVICE": device} if device else {}))


def migrate(data_dir: DataDir = None) -> None:
    """Create the database's tables, or bring them up to date."""
    with open_database(data_dir, upgrade=True):
        typer.echo("The database is up to date.")


@contextmanager
def open_database(data_dir: Path | None, *, upgrade: bool = False) -> Iterator["Database"]:
    """SQLite is always migrated; a deployment's database only on request."""
    from app.settings import load_settings
    from app.store import migrate as migrations
    from app.store.database import Database

    settings = load_settings(data_dir=data_dir)
    if settings.database_url is None:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(Database(settings.database())) as database:
        if upgrade or settings.database_url is None:
            migrations.migrate(database)
        migrations.require_migrated(database)
        yield database
