import json
from typing import Annotated, Any, NamedTuple

import typer

from app.cli.connection import Output, connected
from app.cli.options import Destination, File, NoWait, Read, Ref, Table, read_options, with_fields
from app.cli.terminal import csv_destination
from app.cli.training import WriteOptions, submit
from ptarl_client import Client


class AnswerOptions(NamedTuple):
    coordinates: Annotated[bool, typer.Option("--coordinates", help="Add P-Space coordinates.")] = (
        False
    )
    segment: Annotated[
        bool, typer.Option("--segment", help="Add the segment whose rule each row meets.")
    ] = False
    interval: Annotated[
        float | None, typer.Option(help="Add regression intervals, such as 0.9.")
    ] = None
    threshold: Annotated[
        float | None, typer.Option(help="Predict the positive class from this probability on.")
    ] = None
    reasons: Annotated[
        int | None, typer.Option(help="Add so many of each row's strongest reasons.")
    ] = None
    keep: Annotated[list[str] | None, typer.Option(help="Columns to pass through: id,date")] = None


@connected
def predict(
    client: Client,
    model: Ref,
    file: File,
    extras: AnswerOptions,
    output: Destination = None,
    read: Read = None,
    as_json: bool = False,
) -> Output | None:
    """Predict the rows of FILE, and write CSV."""
    options: Any = extras._asdict() | read_options(read, *extras._fields)
    if not as_json:
        with csv_destination(output) as destination:
            client.download_predictions(model, file, destination, **options)
    elif output:
        output.write_text(json.dumps(client.predict(model, file, **options)))
    else:
        return Output(client.predict(model, file, **options))
    return None


@connected
def score(
    client: Client,
    model: Ref,
    file: Table,
    extras: AnswerOptions,
    write: WriteOptions,
    output: Destination = None,
    read: Read = None,
    no_wait: NoWait = False,
    as_json: bool = False,
) -> Output:
    """Predict a FILE of any size on a worker, and write CSV, or Parquet with -o NAME.parquet.

    With --to or --json, the rows are not printed. --json prints the job.
    """
    if no_wait and output:
        raise typer.BadParameter("With --no-wait, fetch the rows later: `ptarl jobs result`.")
    if output and not output.parent.is_dir():  # before the job, which may take hours
        raise typer.BadParameter(f"There is no folder {str(output.parent)!r} to write to.")
    request = {"kind": "score", "model_id": model, **extras._asdict(), "keep": extras.keep or None}
    request = with_fields(request, None)
    if place := write.destination():
        request["destination"] = place
    job = submit(client, file, request, read)
    if no_wait:
        return Output(job, [job["id"]])
    job = client.wait(job, cancel_on_interrupt=True)
    if output or not (as_json or place):
        with csv_destination(output) as destination:
            client.download_result(job, destination)
    return Output(job)
