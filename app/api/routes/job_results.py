"""What comparisons, searches and scoring jobs leave."""

from urllib.parse import quote

from fastapi import Request
from fastapi.responses import StreamingResponse

from app.api.answers import qualities
from app.api.auth import guarded_router
from app.api.bodies.files import TABLE_FILES
from app.api.dependencies import Service, Stored
from app.api.replies import TABLE_TYPES
from app.api.schemas.jobs import Leaderboard, Trials
from app.services.jobs import ResultFormat

router = guarded_router("/v1/jobs", "Jobs", "admin")


@router.get("/{job_id}/leaderboard")
def get_leaderboard(job_id: str, services: Stored) -> Leaderboard:
    """A comparison's candidates, the best on validation first. It fills as they end."""
    return Leaderboard.of(*services.jobs.leaderboard(job_id))


@router.get("/{job_id}/trials")
def get_trials(job_id: str, services: Stored) -> Trials:
    """A search's trials so far, in their order."""
    job = services.jobs.of_kind(job_id, "tune", "trials")
    return Trials(metric=job.config["metric"], **job.trials or {"items": []})


@router.get(
    "/{job_id}/result", response_class=StreamingResponse, responses={200: {"content": TABLE_FILES}}
)
async def download_result(
    job_id: str, request: Request, services: Service, format: ResultFormat | None = None
) -> StreamingResponse:
    """A scoring job's predictions, a row for each of the dataset's. CSV by default."""
    if format is None:
        accepted = qualities(request.headers.get("accept", ""))
        is_parquet = accepted.get(TABLE_TYPES["parquet"], 0) > accepted.get("text/csv", 0)
        format = "parquet" if is_parquet else "csv"
    chunks = await services.lanes.reads.run(services.jobs.result, job_id, format)
    name = await services.lanes.database.run(services.jobs.result_name, job_id, format)
    plain = name if name.isascii() else f"predictions.{format}"
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name)}"
    headers = {"Content-Disposition": disposition}
    return StreamingResponse(
        services.lanes.reads.iterate(chunks), 200, headers, TABLE_TYPES[format]
    )
