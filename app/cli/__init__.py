"""The `ptarl` command. Each subcommand imports what it needs, so that --help is instant."""

import io
import sys
from typing import Annotated

import typer

from app.cli import (
    aliases,
    audit,
    datasets,
    evaluation,
    insight,
    jobs,
    keys,
    models,
    monitors,
    pipelines,
    predictions,
    processes,
    training,
)
from app.cli.terminal import escape
from app.errors import ServiceError, SetupError
from ptarl_core.errors import PTaRLError

cli = typer.Typer(
    help="Turn a CSV into a served model whose coordinates explain each prediction.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    processes.serve,
    processes.worker,
    processes.migrate,
    training.train,
    training.compare,
    training.tune,
    predictions.predict,
    predictions.score,
    evaluation.evaluate,
    evaluation.report,
    evaluation.drift,
    insight.prototypes,
    insight.explain,
    insight.what_if,
    insight.neighbours,
    datasets.reread,
    datasets.example,
    audit.audit,
):
    cli.command()(command)
for group in (datasets.cli, jobs.cli, models.cli, aliases.cli, monitors.cli, pipelines.cli):
    cli.add_typer(group)
cli.add_typer(keys.cli, name="keys")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"ptarl {version('ptarl')}")
        raise typer.Exit


@cli.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal's encoding may lack a user's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli()
    except (SetupError, ServiceError, PTaRLError, OSError) as error:
        sys.exit("\n".join(map(escape, f"Error: {error}".split("\n"))))
