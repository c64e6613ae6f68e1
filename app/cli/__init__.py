"""The `ptarl` command. Each subcommand imports what it needs, so that --help is instant."""

import sys

import typer

from app.cli import clients, datasets, keys, processes
from app.errors import ServiceError, SetupError
from ptarl_core.errors import PTaRLError

cli = typer.Typer(
    help="Turn a CSV into a served model whose coordinates explain each prediction.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (processes.serve, processes.worker, processes.migrate):
    cli.command()(command)
for client in (clients.train, clients.compare, clients.predict, datasets.reread, clients.example):
    cli.command()(client)
cli.add_typer(keys.cli, name="keys")


def main() -> None:
    try:
        cli()
    except (SetupError, ServiceError, PTaRLError, OSError) as error:
        sys.exit(f"Error: {error}")
