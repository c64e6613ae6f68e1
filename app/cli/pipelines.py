from typing import Annotated, Any

import typer

from app.cli.connection import Group, Output
from app.cli.options import DEFAULT_LIMIT, Limit, Name, newest, with_fields
from app.cli.terminal import Lines, fields, moment, table
from ptarl_client import Client
from ptarl_client.replies import Pipeline, Run

cli = Group("pipelines", "Retrain, promote and score on a schedule.")

RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id.")]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Leave the run to go on.")]


@cli.connected("set")
def set_pipeline(
    client: Client,
    name: Name,
    connection: Annotated[
        str | None, typer.Option(help="Of the labelled rows. [default: the monitor's labels]")
    ] = None,
    table: Annotated[str | None, typer.Option(help="In that connection.")] = None,
    query: Annotated[str | None, typer.Option(help="In place of a table.")] = None,
    path: Annotated[str | None, typer.Option(help="In a bucket.")] = None,
    cron: Annotated[str | None, typer.Option(help="Such as '0 6 * * mon'.")] = None,
    time_zone: Annotated[str | None, typer.Option(help="The cron line's. [default: UTC]")] = None,
    when_worse: Annotated[
        bool, typer.Option("--when-worse", help="Also run when the monitor says `worse`.")
    ] = False,
    alias: Annotated[str, typer.Option(help="The champion's.")] = "production",
    approval: Annotated[
        bool, typer.Option("--approval", help="Have a better challenger wait for a person.")
    ] = False,
    more: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=JSON", help="Any other field, such as `score`."),
    ] = None,
) -> Output:
    """Make NAME's pipeline, or replace it whole."""
    source = _given(connection=connection, table=table, query=query, path=path)
    schedule = _given(cron=cron, time_zone=time_zone, when_worse=when_worse or None)
    given = {"source": source, "schedule": schedule, "alias": alias, "approval": approval}
    if "name" in (settings := with_fields(given, more)):
        raise typer.BadParameter("`name` cannot be set here. Give it as NAME.")
    found = client.set_pipeline(name, **settings)
    return Output(found, _pipeline_lines(found))


@cli.connected("list")
def list_pipelines(client: Client, limit: Limit = DEFAULT_LIMIT) -> Output:
    """List the pipelines."""
    found = newest(client.list_pipelines, limit)
    rows = ([p["name"], p["alias"], moment(p["next_run_at"]), _state(p["last_run"])] for p in found)
    return Output(found, table(["name", "alias", "next run", "last run"], rows))


@cli.connected()
def show(
    client: Client,
    name: Name,
    run: Annotated[str | None, typer.Argument(help="A run's id, to show that.")] = None,
) -> Output:
    """Show a pipeline, or one of its runs."""
    if run:
        return _run_output(client.get_run(name, run))
    found = client.get_pipeline(name)
    return Output(found, _pipeline_lines(found))


@cli.connected()
def delete(client: Client, name: Name) -> Output:
    """Delete a pipeline and its runs. What they made stays."""
    client.delete_pipeline(name)
    return Output({"name": name}, [f"Deleted the pipeline of {name}."])


@cli.connected("run")
def run_pipeline(client: Client, name: Name, no_wait: NoWait = False) -> Output:
    """Run a pipeline now."""
    return _run_output(client.start_run(name) if no_wait else client.run_pipeline(name))


@cli.connected("runs")
def list_runs(client: Client, name: Name, limit: Limit = DEFAULT_LIMIT) -> Output:
    """List a pipeline's runs."""
    found = newest(client.list_runs, limit, name)
    rows = (
        [r["id"], moment(r["created_at"]), r["trigger"], _state(r), r["n_new_rows"], r["version"]]
        for r in found
    )
    return Output(found, table(["id", "started", "by", "outcome", "new rows", "version"], rows))


@cli.connected()
def approve(client: Client, name: Name, run: RunId, no_wait: NoWait = False) -> Output:
    """Promote the challenger of a run that is waiting."""
    approved = client.approve_run(name, run)
    return _run_output(approved if no_wait else client.wait_for_run(name, run))


@cli.connected()
def reject(client: Client, name: Name, run: RunId) -> Output:
    """Keep the champion, for a run that is waiting."""
    return _run_output(client.reject_run(name, run))


def _given(**values: Any) -> dict[str, Any] | None:
    return {name: value for name, value in values.items() if value is not None} or None


def _state(run: Run | None) -> str | None:
    if run is None:
        return None
    return run["outcome"] if run["status"] == "succeeded" else run["status"]


def _pipeline_lines(found: Pipeline) -> Lines:
    last = found["last_run"]
    return fields(
        {
            "champion": f"{found['name']}@{found['alias']}",
            "source": found["source"] or "the monitor's labels",
            "id column": found["id_column"],
            "schedule": found["schedule"] or "on request",
            "next run": moment(found["next_run_at"]),
            "approval": found["approval"],
            "score": {name: value for name, value in (found["score"] or {}).items() if value},
            "last run": last and f"{last['id']}, {_state(last)}. {last['summary']}",
        }
    )


def _run_output(run: Run) -> Output:
    shown = {
        "run": run["id"],
        "outcome": _state(run),
        "step": run["step"],
        "summary": run["summary"] or None,
        "dataset": run["dataset_id"],
        "challenger": run["challenger_id"],
        "jobs": run["jobs"],
    }
    return Output(run, fields(shown))
