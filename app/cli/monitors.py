from collections.abc import Mapping
from typing import Annotated, Any, cast

import typer

from app.cli.connection import Group, Output
from app.cli.datasets import made
from app.cli.options import DEFAULT_LIMIT, Limit, Name, Read, Table, newest, read_options
from app.cli.terminal import (
    Lines,
    cell,
    exact,
    fields,
    moment,
    percent,
    pick,
    section,
    signed,
    table,
)
from ptarl_client import Client
from ptarl_client.replies import Monitor, Report

cli = Group("monitors", "Log a model's predictions, and score them later.")


@cli.connected("set")
def set_monitor(
    client: Client,
    name: Name,
    id_column: Annotated[
        str | None, typer.Option(help="Labels are matched by it. An empty one removes it.")
    ] = None,
    sample_rate: Annotated[float | None, typer.Option(help="The share of rows to log.")] = None,
    retention_days: Annotated[float | None, typer.Option(help="How long rows are kept.")] = None,
) -> Output:
    """Log NAME's rows and answers from now on. A setting that is left out stays as it is."""
    given = {"sample_rate": sample_rate, "retention_days": retention_days}
    settings: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if id_column is not None:
        settings["id_column"] = id_column or None
    found = client.set_monitor(name, **settings)
    return Output(found, _monitor_lines([found]))


@cli.connected("list")
def list_monitors(client: Client, limit: Limit = DEFAULT_LIMIT) -> Output:
    """List the monitors."""
    found = newest(client.list_monitors, limit)
    return Output(found, _monitor_lines(found))


@cli.connected()
def show(client: Client, name: Name) -> Output:
    """Show a monitor's settings."""
    found = client.get_monitor(name)
    return Output(found, _monitor_lines([found]))


@cli.connected()
def labels(client: Client, name: Name, file: Table, read: Read = None) -> Output:
    """Send true outcomes: FILE has the id column and the target. It is safe to repeat."""
    found = client.send_labels(name, file, **read_options(read, "name"))
    return Output(found, [f"Labels: {found['n_labels']}, with a logged row: {found['n_matched']}."])


@cli.connected()
def report(
    client: Client,
    name: Name,
    window: Annotated[str, typer.Option(help="Such as 5m, 1h, 1d or 1w.")] = "1d",
    n_windows: Annotated[int | None, typer.Option(help="How many of the newest.")] = None,
    version: Annotated[
        str | None, typer.Option(help="A number, or all. If left out, the one now served.")
    ] = None,
) -> Output:
    """Show a version's health, scores and drift, in total and by window of time."""
    found = client.report(name, window=window, n_windows=n_windows, version=cast(Any, version))
    return Output(found, _report_lines(found))


@cli.connected("rows")
def list_rows(
    client: Client,
    name: Name,
    row_id: Annotated[str | None, typer.Option("--id", help="Only this id's rows.")] = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Output:
    """List logged rows. --json has their cells too."""
    found = newest(client.logged_rows, limit, name, id=row_id)
    rows = (
        [moment(r["logged_at"]), r["id"], r["version"], exact(r["prediction"]), exact(r["label"])]
        for r in found
    )
    return Output(found, table(["logged", "id", "version", "prediction", "label"], rows))


@cli.connected()
def erase(
    client: Client,
    name: Name,
    ids: Annotated[list[str], typer.Argument(help="Values of the id column.")],
) -> Output:
    """Erase the rows and labels of these ids, and list the datasets that still hold any."""
    found = client.erase(name, ids)
    counts = f"Erased rows: {found['n_rows']}, labels: {found['n_labels']}."
    holders = section(["still in dataset", "name"], pick(found["datasets"], "id", "name"))
    return Output(found, [counts, *holders])


@cli.connected()
def dataset(
    client: Client,
    name: Name,
    dataset_name: Annotated[str | None, typer.Option("--name", help="The dataset's.")] = None,
) -> Output:
    """Make a dataset of the labelled rows, and print its id."""
    return made(client.labelled_dataset(name, dataset_name))


@cli.connected()
def delete(client: Client, name: Name) -> Output:
    """Delete a monitor, with its rows and labels."""
    client.delete_monitor(name)
    return Output({"name": name}, [f"Deleted the monitor of {name}, with its rows and labels."])


def _monitor_lines(monitors: list[Monitor]) -> Lines:
    rows = (
        [m["name"], m["id_column"], m["sample_rate"], m["retention_days"], moment(m["created_at"])]
        for m in monitors
    )
    return table(["name", "id column", "sample rate", "retention days", "created"], rows)


def _report_lines(report: Report) -> Lines:
    total = report["total"]
    spread = total["predictions"] or {}
    shares = spread.get("classes") or {}
    yield from (cell(total["summary"]), "")
    yield from fields(
        {
            "name": report["name"],
            "health": total["health"],
            "rows": total["n_rows"],
            "labelled": total["n_labelled"],
            "dropped": report["n_dropped"] or None,
            "gaps": [f"{moment(gap['start'])} to {moment(gap['end'])}" for gap in report["gaps"]],
            "drift": _verdict(total),
            "predicted": {label: percent(share) for label, share in shares.items()},
            "mean": spread["mean"] if spread.get("of") == "value" else None,
        }
    )
    for cause in total["causes"]:  # a table would cut a rule short
        error, usual = cell(cause["error"]), cell(cause["expected_error"])
        yield from ("", f"Where {cell(cause['rule']['text'])}:")
        yield f"  {cause['n_rows']} rows, with an error of {error} where {usual} was expected"
    real, expected = total["metrics"] or {}, total["expected_metrics"] or {}
    checks = dict(pick(total["checks"], "metric", "expected"))
    yield from section(
        ["metric", "labelled rows", "expected of those", "expected of the rest"],
        ([name, real.get(name), checks.get(name), expected.get(name)] for name in real | expected),
    )
    header = ["rows", "labelled", "score", "expected", "drift"]
    yield from section(
        ["window", *header],
        ([moment(window["start"]), *_summary(window)] for window in report["windows"]),
    )
    yield from section(
        ["version", *header],
        ([version["version"], *_summary(version)] for version in report["versions"]),
    )
    yield from section(
        ["column", "missing", "unseen", "drift score", "drifted", "importance"],
        pick(total["columns"], "name", "n_missing", "n_unseen", "score", "drifted", "importance"),
    )
    yield from section(
        [
            "prototype",
            "share before",
            "share now",
            "drifted",
            "error",
            "expected",
            "of gap",
            "name",
        ],
        (
            [
                prototype["index"],
                percent(prototype["reference_share"]),
                percent(prototype["share"]),
                prototype["drifted"],
                prototype["error"],
                prototype["expected_error"],
                signed(prototype["error_change"]),
                prototype["name"],
            ]
            for prototype in total["prototypes"] or []
            if prototype["n_rows"] or prototype["reference_share"]
        ),
    )


def _summary(part: Mapping[str, Any]) -> list[Any]:
    """Each score is named, since versions may differ in their task."""
    real, expected = (
        {name: scores[name] for name in ("accuracy", "rmse") if name in scores}
        for scores in (part["metrics"] or {}, part["expected_metrics"] or {})
    )
    return [part["n_rows"], part["n_labelled"], real, expected, _verdict(part)]


def _verdict(part: Mapping[str, Any]) -> str:
    return str(part["verdict"]).replace("_", " ")
