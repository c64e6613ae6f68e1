"""The commands that make models."""

from typing import Annotated, Any

import typer

from app.cli.connection import Output, connected
from app.cli.job_results import leaderboard_lines, score_lines
from app.cli.options import NoWait, Read, Table, read_options, with_fields
from app.cli.terminal import fields, tell
from ptarl_client import Client
from ptarl_client.replies import Job

Target = Annotated[
    str | None, typer.Option(help="The column to predict.  [required, but with --settings-from]")
]
Task = Annotated[str | None, typer.Option(help="binary, multiclass or regression.")]
Algorithm = Annotated[str | None, typer.Option(help="Such as xgboost.  [default: ptarl]")]
Metric = Annotated[str | None, typer.Option(help="[default: log_loss or rmse]")]
BestName = Annotated[str | None, typer.Option(help="Make the best model this name's next version.")]
TotalTime = Annotated[float | None, typer.Option(help="For all of them together.")]
SettingsFrom = Annotated[
    str | None, typer.Option(metavar="MODEL", help="Start from this model's settings.")
]
Fields = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="FIELD=JSON", help="Any field of a job, such as refit=true or params.l2=4."
    ),
]


@connected
def train(
    client: Client,
    file: Table,
    target: Target = None,
    name: Annotated[
        str | None, typer.Option(help="Make the model this name's next version.")
    ] = None,
    task: Task = None,
    algorithm: Algorithm = None,
    recipe: Annotated[str | None, typer.Option(help="default or paper.")] = None,
    backbone: str | None = None,
    split_column: str | None = None,
    seed: int | None = None,
    max_epochs: int | None = None,
    time_limit_s: float | None = None,
    settings_from: SettingsFrom = None,
    changes: Fields = None,
    read: Read = None,
    no_wait: NoWait = False,
) -> Output:
    """Upload FILE, train on it, and print the model's id. Ctrl-C cancels the job."""
    request = {
        "target": target,
        "name": name,
        "task": task,
        "algorithm": algorithm,
        "recipe": recipe,
        "backbone": backbone,
        "split_column": split_column,
        "seed": seed,
        "max_epochs": max_epochs,
        "time_limit_s": time_limit_s,
        "settings_from": settings_from,
    }
    job = _submit(client, file, with_fields(request, changes), read)
    return Output(job, [job["id"]]) if no_wait else _model_of(client, job)


@connected
def tune(
    client: Client,
    file: Table,
    target: Target = None,
    algorithm: Algorithm = None,
    n_trials: int | None = None,
    metric: Metric = None,
    name: BestName = None,
    task: Task = None,
    split_column: str | None = None,
    seed: int | None = None,
    max_epochs: int | None = None,
    time_limit_s: TotalTime = None,
    settings_from: SettingsFrom = None,
    changes: Fields = None,
    read: Read = None,
    no_wait: NoWait = False,
) -> Output:
    """Upload FILE, search one algorithm's parameters, and print the best model's id."""
    request = {
        "kind": "tune",
        "target": target,
        "algorithm": algorithm,
        "n_trials": n_trials,
        "metric": metric,
        "name": name,
        "task": task,
        "split_column": split_column,
        "seed": seed,
        "max_epochs": max_epochs,
        "time_limit_s": time_limit_s,
        "settings_from": settings_from,
    }
    job = _submit(client, file, with_fields(request, changes), read)
    return Output(job, [job["id"]]) if no_wait else _model_of(client, job)


@connected
def compare(
    client: Client,
    file: Table,
    target: Target = None,
    algorithms: Annotated[
        str | None, typer.Option(help="Such as ptarl,xgboost.  [default: all that suit the task]")
    ] = None,
    metric: Metric = None,
    name: BestName = None,
    task: Task = None,
    split_column: str | None = None,
    seed: int | None = None,
    max_epochs: int | None = None,
    time_limit_s: TotalTime = None,
    blend: Annotated[bool, typer.Option("--blend", help="End with a blend of them.")] = False,
    settings_from: SettingsFrom = None,
    changes: Fields = None,
    read: Read = None,
    no_wait: NoWait = False,
) -> Output:
    """Upload FILE, train several algorithms on one split, and print the leaderboard."""
    request = {
        "kind": "compare",
        "target": target,
        "algorithms": algorithms and [part.strip() for part in algorithms.split(",")],
        "metric": metric,
        "blend": blend or None,
        "name": name,
        "task": task,
        "split_column": split_column,
        "seed": seed,
        "max_epochs": max_epochs,
        "time_limit_s": time_limit_s,
        "settings_from": settings_from,
    }
    job = _submit(client, file, with_fields(request, changes), read)
    if no_wait:
        return Output(job, [job["id"]])
    board = client.leaderboard(client.wait(job, cancel_on_interrupt=True))
    return Output(board, leaderboard_lines(board))


def submit(client: Client, file: str, request: dict[str, Any], read: list[str] | None) -> Job:
    job = client.submit(file, read=read_options(read), **request)
    try:
        n_rows = client.get_dataset(job["dataset_id"])["n_rows"]
        tell(f"{job['id']}: {'score' if job['kind'] == 'score' else job['task']}, on {n_rows} rows")
    except KeyboardInterrupt:
        client.cancel_job(job)
        raise
    return job


def _submit(client: Client, file: str, request: dict[str, Any], read: list[str] | None) -> Job:
    if not {"target", "settings_from"} & request.keys():
        raise typer.BadParameter("Name the column to predict.", param_hint="'--target'")
    return submit(client, file, request, read)


def _model_of(client: Client, job: Job) -> Output:
    job = client.wait(job, cancel_on_interrupt=True)
    result = job["result"] or {}
    for line in (*fields({"best": result.get("params")}), *score_lines(result)):
        tell(line)
    model = client.get_model(str(job["model_id"]))
    return Output(model, [model["id"]])
