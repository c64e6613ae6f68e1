from typing import Annotated, Literal

import typer

from app.cli.connection import Group, Output
from app.cli.job_results import leaderboard_lines, score_lines, trial_lines
from app.cli.options import DEFAULT_LIMIT, Destination, Limit, newest
from app.cli.terminal import Lines, csv_destination, fields, moment, table
from ptarl_client import Client
from ptarl_client.replies import Job, JobStatus

cli = Group("jobs", "Follow jobs, and fetch what they leave.")

JobId = Annotated[str, typer.Argument(help="A job's id.")]


@cli.connected("list")
def list_jobs(
    client: Client,
    status: JobStatus | None = None,
    kind: Literal["train", "compare", "tune", "score", "import"] | None = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Output:
    """List the jobs."""
    found = newest(client.list_jobs, limit, status=status, kind=kind)
    rows = (
        [j["id"], j["kind"], j["status"], moment(j["created_at"]), j["model_id"], j["name"]]
        for j in found
    )
    return Output(found, table(["id", "kind", "status", "created", "model", "name"], rows))


@cli.connected()
def show(client: Client, job: JobId) -> Output:
    """Show a job, with its scores if it has ended."""
    found = client.get_job(job)
    return Output(found, _job_lines(found))


@cli.connected()
def wait(
    client: Client,
    job: JobId,
    timeout_s: Annotated[float | None, typer.Option(help="Then fail; the job goes on.")] = None,
) -> Output:
    """Wait for a job, and fail unless it succeeds. Ctrl-C leaves it running."""
    found = client.wait(job, timeout_s=timeout_s)
    return Output(found, _job_lines(found, with_warnings=False))


@cli.connected()
def leaderboard(client: Client, job: JobId) -> Output:
    """Show a comparison's candidates."""
    board = client.leaderboard(job)
    return Output(board, leaderboard_lines(board))


@cli.connected()
def trials(client: Client, job: JobId) -> Output:
    """Show a search's trials."""
    found = client.trials(job)
    return Output(found, trial_lines(found))


@cli.connected()
def result(client: Client, job: JobId, output: Destination = None, as_json: bool = False) -> None:
    """Write a scoring job's rows as CSV, or as Parquet with -o NAME.parquet."""
    if as_json:
        raise typer.BadParameter("These rows come as CSV or Parquet.", param_hint="'--json'")
    with csv_destination(output) as destination:
        client.download_result(job, destination)


@cli.connected()
def cancel(client: Client, job: JobId) -> Output:
    """Cancel a job. A running one ends within seconds."""
    found = client.cancel_job(job)
    state = "being cancelled" if found["status"] == "running" else found["status"]
    return Output(found, [f"{found['id']}: {state}"])


@cli.connected()
def delete(client: Client, job: JobId) -> Output:
    """Delete a job that has ended. Its model stays."""
    client.delete_job(job)
    return Output({"id": job}, [f"Deleted {job}."])


@cli.connected()
def workers(client: Client) -> Output:
    """List the live workers, with their jobs."""
    found = client.list_workers()
    rows = ([w["id"], w["hostname"], w["device"], w["queues"], w["job_ids"]] for w in found)
    return Output(found, table(["id", "host", "device", "queues", "jobs"], rows))


def _job_lines(job: Job, *, with_warnings: bool = True) -> Lines:
    now, result = job["progress"] if job["status"] == "running" else None, job["result"] or {}
    phase = f" in phase {now['phase']}" if now and now["phase"] else ""
    yield from fields(
        {
            "id": job["id"],
            "kind": job["kind"],
            "status": job["status"],
            "progress": now and f"{now['epoch']} of at most {now['max_epochs']}{phase}",
            "error": job["error"] and job["error"]["detail"],
            "dataset": job["dataset_id"],
            "model": job["model_id"],
            "name": job["name"],
            "version": result.get("version"),
            "best": result.get("params"),
            "rows": result.get("n_rows"),
            "created": moment(job["created_at"]),
            "finished": moment(job["finished_at"]),
        }
    )
    yield from score_lines(result)
    yield from (f"Warning: {warning}" for warning in job["warnings"] if with_warnings)
