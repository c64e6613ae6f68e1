"""The commands that make models."""

from typing import Annotated, Any, Literal, NamedTuple

import typer

from app.cli.connection import Output, connected
from app.cli.job_results import leaderboard_lines, score_lines
from app.cli.options import NoWait, Read, Table, read_options, with_fields
from app.cli.terminal import fields, tell
from ptarl_client import Client
from ptarl_client.replies import Job

Algorithm = Annotated[str | None, typer.Option(help="Such as xgboost.  [default: ptarl]")]
Metric = Annotated[str | None, typer.Option(help="[default: log_loss or rmse]")]
BestName = Annotated[str | None, typer.Option(help="Make the best model this name's next version.")]
TotalTime = Annotated[float | None, typer.Option(help="For all of them together.")]


class JobOptions(NamedTuple):
    """Of every job that trains."""

    target: Annotated[
        str | None,
        typer.Option(help="The column to predict.  [required, but with --settings-from]"),
    ] = None
    task: Annotated[str | None, typer.Option(help="binary, multiclass or regression.")] = None
    split_by: Annotated[
        Literal["auto", "random"] | None,
        typer.Option(help="auto holds out later rows or whole entities.  [default: auto]"),
    ] = None
    split_column: str | None = None
    seed: int | None = None
    max_epochs: int | None = None
    settings_from: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Start from this model's settings.")
    ] = None
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="FIELD=JSON",
            help="Any field of a job, such as refit=true or params.l2=4.",
        ),
    ] = None
    read: Read = None

    def submit(self, client: Client, file: str, **fields: Any) -> Job:
        fields |= self._asdict()
        del fields["changes"], fields["read"]
        request = with_fields(fields, self.changes)
        if not {"target", "settings_from"} & request.keys():
            raise typer.BadParameter("Name the column to predict.", param_hint="'--target'")
        return submit(client, file, request, self.read)


@connected
def train(
    client: Client,
    file: Table,
    options: JobOptions,
    name: Annotated[
        str | None, typer.Option(help="Make the model this name's next version.")
    ] = None,
    algorithm: Algorithm = None,
    recipe: Annotated[str | None, typer.Option(help="default or paper.")] = None,
    backbone: str | None = None,
    time_limit_s: float | None = None,
    no_wait: NoWait = False,
) -> Output:
    """Upload FILE, train on it, and print the model's id. Ctrl-C cancels the job."""
    job = options.submit(
        client,
        file,
        name=name,
        algorithm=algorithm,
        recipe=recipe,
        backbone=backbone,
        time_limit_s=time_limit_s,
    )
    return Output(job, [job["id"]]) if no_wait else _model_of(client, job)


@connected
def tune(
    client: Client,
    file: Table,
    options: JobOptions,
    algorithm: Algorithm = None,
    n_trials: int | None = None,
    metric: Metric = None,
    name: BestName = None,
    time_limit_s: TotalTime = None,
    no_wait: NoWait = False,
) -> Output:
    """Upload FILE, search one algorithm's parameters, and print the best model's id."""
    job = options.submit(
        client,
        file,
        kind="tune",
        algorithm=algorithm,
        n_trials=n_trials,
        metric=metric,
        name=name,
        time_limit_s=time_limit_s,
    )
    return Output(job, [job["id"]]) if no_wait else _model_of(client, job)


@connected
def compare(
    client: Client,
    file: Table,
    options: JobOptions,
    algorithms: Annotated[
        str | None, typer.Option(help="Such as ptarl,xgboost.  [default: all that suit the task]")
    ] = None,
    metric: Metric = None,
    name: BestName = None,
    time_limit_s: TotalTime = None,
    blend: Annotated[bool, typer.Option("--blend", help="End with a blend of them.")] = False,
    no_wait: NoWait = False,
) -> Output:
    """Upload FILE, train several algorithms on one split, and print the leaderboard."""
    job = options.submit(
        client,
        file,
        kind="compare",
        algorithms=algorithms and [part.strip() for part in algorithms.split(",")],
        metric=metric,
        blend=blend or None,
        name=name,
        time_limit_s=time_limit_s,
    )
    if no_wait:
        return Output(job, [job["id"]])
    board = client.leaderboard(client.wait(job, cancel_on_interrupt=True))
    return Output(board, leaderboard_lines(board))


class WriteOptions(NamedTuple):
    to: Annotated[
        str | None, typer.Option(metavar="CONNECTION", help="Write there, with --table or --path.")
    ] = None
    table: Annotated[str | None, typer.Option(help="NAME or SCHEMA.NAME.")] = None
    path: Annotated[str | None, typer.Option(help="Ends in .parquet or .csv.")] = None
    mode: Annotated[
        Literal["replace", "append"] | None,
        typer.Option(help="[default: replace only what ptarl made]"),
    ] = None

    def destination(self) -> dict[str, str | None] | None:
        if any(self) and not self.to:
            raise typer.BadParameter("Name the connection to write to.", param_hint="'--to'")
        place = {"connection": self.to, "table": self.table, "path": self.path, "mode": self.mode}
        return place if self.to else None


def submit(client: Client, file: str, request: dict[str, Any], read: list[str] | None) -> Job:
    job = client.submit(file, read=read_options(read), **request)
    try:
        n_rows = client.get_dataset(str(job["dataset_id"]))["n_rows"]
        tell(f"{job['id']}: {'score' if job['kind'] == 'score' else job['task']}, on {n_rows} rows")
    except KeyboardInterrupt:
        client.cancel_job(job)
        raise
    return job


def _model_of(client: Client, job: Job) -> Output:
    job = client.wait(job, cancel_on_interrupt=True)
    result = job["result"] or {}
    for line in (*fields({"best": result.get("params")}), *score_lines(result)):
        tell(line)
    model = client.get_model(str(job["model_id"]))
    return Output(model, [model["id"]])
