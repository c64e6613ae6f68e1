"""The commands that are clients of a running service."""

import json
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from app.cli.connection import Connection, UnreachableError
from app.cli.leaderboard import format_leaderboard
from app.errors import ServiceError
from app.examples import ExampleName, example_csv
from ptarl_core.base import ProgressBar

File = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
Target = Annotated[str, typer.Option(help="The column to predict.")]
Task = Annotated[str | None, typer.Option(help="binary, multiclass or regression.")]
Url = Annotated[str, typer.Option(envvar="PTARL_URL", help="The service.")]
ApiKey = Annotated[
    str | None, typer.Option(envvar="PTARL_API_KEY", help="Better set in the environment.")
]
Read = Annotated[
    list[str] | None,
    typer.Option(metavar="OPTION=VALUE", help="How to read the file, such as delimiter=tab."),
]
Fields = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="FIELD=JSON", help="Any field of a job, such as refit=true or params.l2=4."
    ),
]

DEFAULT_URL = "http://127.0.0.1:8000"
_PATIENCE_S = 120


def train(
    file: File,
    target: Target,
    name: Annotated[
        str | None, typer.Option(help="Make the model this name's next version.")
    ] = None,
    task: Task = None,
    algorithm: Annotated[
        str | None, typer.Option(help="Such as xgboost.  [default: ptarl]")
    ] = None,
    recipe: Annotated[str | None, typer.Option(help="default or paper.")] = None,
    backbone: str | None = None,
    split_column: str | None = None,
    seed: int | None = None,
    max_epochs: int | None = None,
    time_limit_s: float | None = None,
    fields: Fields = None,
    read: Read = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Upload FILE, train on it, and print the model's id. Ctrl-C cancels the job."""
    request: dict[str, Any] = {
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
    }
    job = _run_job(file, request, fields, read, Connection(url, api_key))
    _show_scores(job["result"])
    typer.echo(job["model_id"])


def compare(
    file: File,
    target: Target,
    algorithms: Annotated[
        str | None, typer.Option(help="Such as ptarl,xgboost.  [default: all that suit the task]")
    ] = None,
    metric: Annotated[str | None, typer.Option(help="[default: log_loss or rmse]")] = None,
    name: Annotated[
        str | None, typer.Option(help="Make the best model this name's next version.")
    ] = None,
    task: Task = None,
    split_column: str | None = None,
    seed: int | None = None,
    max_epochs: int | None = None,
    time_limit_s: Annotated[float | None, typer.Option(help="For all of them together.")] = None,
    blend: Annotated[bool, typer.Option("--blend", help="End with a blend of them.")] = False,
    fields: Fields = None,
    read: Read = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Upload FILE, train several algorithms on one split, and print the leaderboard."""
    request: dict[str, Any] = {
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
    }
    job = _run_job(file, request, fields, read, Connection(url, api_key))
    with closing(Connection(url, api_key)) as service:
        board = service.call("GET", f"/v1/jobs/{job['id']}/leaderboard").json()
    typer.echo(format_leaderboard(board))


def _run_job(
    file: Path,
    request: dict[str, Any],
    fields: list[str] | None,
    read: list[str] | None,
    connection: Connection,
) -> dict[str, Any]:
    """The job, once it has succeeded."""
    request = {field: value for field, value in request.items() if value is not None}
    for path, text in pairs(fields):
        n_splits = -1 if path.startswith("params.") else 1  # a column's name may hold dots
        *outer, last = path.split(".", n_splits)
        place = request
        for step in outer:
            if not isinstance(place := place.setdefault(step, {}), dict):
                raise typer.BadParameter(f"{step} has no fields of its own.")
        place[last] = _json_or_text(text)

    with closing(connection) as service:
        options = [("name", file.name), *pairs(read)]
        dataset = service.send_file("/v1/datasets", file, params=options).json()
        warn(dataset["warnings"])
        try:
            job = service.call(
                "POST", "/v1/jobs", json=request | {"dataset_id": dataset["id"]}
            ).json()
        except ServiceError:
            service.call("DELETE", f"/v1/datasets/{dataset['id']}")
            raise
        typer.echo(f"{job['id']}: {job['task']}, on {dataset['n_rows']} rows", err=True)
        warn(told := job["warnings"])
        job = _follow(service, job)
    if job["status"] != "succeeded":
        raise ServiceError(job["error"]["detail"] if job["error"] else "The job was cancelled.")
    warn([warning for warning in job["warnings"] if warning not in told])
    return job


def predict(
    model: Annotated[str, typer.Argument(help="An id, name, name:version or name@alias.")],
    file: File,
    coordinates: Annotated[
        bool, typer.Option("--coordinates", help="Add P-Space coordinates.")
    ] = False,
    segment: Annotated[
        bool, typer.Option("--segment", help="Add the prototype that leads on each row.")
    ] = False,
    interval: Annotated[
        float | None, typer.Option(help="Add regression intervals, such as 0.9.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Predict the positive class from this probability on.")
    ] = None,
    keep: Annotated[str | None, typer.Option(help="Columns to pass through: id,date")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="[default: stdout]")] = None,
    read: Read = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Predict the rows of FILE, and write CSV."""
    wanted = {"coordinates": coordinates, "segment": segment, "interval": interval, "keep": keep}
    options = [*((name, value) for name, value in wanted.items() if value), *pairs(read)]
    options += [] if threshold is None else [("threshold", threshold)]
    path = f"/v1/models/{quote(model, safe=':@')}/predict"
    with closing(Connection(url, api_key)) as service:
        response = service.send_file(path, file, params=options, headers={"Accept": "text/csv"})
    warn(json.loads(response.headers["PTaRL-Warnings"]))
    (output.write_bytes if output else sys.stdout.buffer.write)(response.content)


def example(name: Annotated[ExampleName, typer.Argument()] = "iris") -> None:
    """Print a small public table to try things on. Its target is the last column."""
    sys.stdout.write(example_csv(name))


def _follow(service: Connection, job: dict[str, Any]) -> dict[str, Any]:
    path, heard_at = f"/v1/jobs/{job['id']}", time.monotonic()
    try:
        with closing(ProgressBar(always=False)) as bar:
            while job["status"] in ("queued", "running"):
                try:
                    job = service.call("GET", path, params={"wait": 0.5}).json()
                    heard_at = time.monotonic()
                except UnreachableError:
                    if time.monotonic() - heard_at > _PATIENCE_S:
                        raise
                    time.sleep(1)
                if job["progress"]:
                    bar.show(job["progress"])
    except KeyboardInterrupt:
        service.call("POST", f"{path}/cancel")
        typer.echo("Cancelled the job.", err=True)
        raise
    return job


def _show_scores(result: dict[str, Any]) -> None:
    part = "test" if result["metrics"]["test"] else "validation"
    for label, key in (("model", "metrics"), ("phase 1", "phase1_metrics")):
        if result[key]:
            scores = (f"{k} {v:.4g}" for k, v in result[key][part].items() if v is not None)
            typer.echo(f"{label:7} on {part} rows: {', '.join(scores)}", err=True)
    own = result["metrics"]
    metric = "rmse" if "rmse" in own["validation"] else "accuracy"
    if interval := (own.get("test_intervals") or {}).get(metric):
        typer.echo(
            f"On these {own['n_test_rows']} rows {metric} lies between {interval[0]:.4g} and "
            f"{interval[1]:.4g} (95%); one answer for all gets {own['test_baseline'][metric]:.4g}.",
            err=True,
        )


def pairs(texts: list[str] | None) -> list[tuple[str, str]]:
    if wrong := [text for text in texts or [] if "=" not in text]:
        raise typer.BadParameter(f"{wrong[0]!r} is not of the form NAME=VALUE.")
    return [(name, value) for name, _, value in (text.partition("=") for text in texts or [])]


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        typer.echo(f"Warning: {warning}", err=True)
