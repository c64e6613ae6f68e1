import time
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

import anyio
from fastapi import Body, Depends, Header, Query, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent

from app.api.auth import guarded_router
from app.api.dependencies import IdempotencyKey, Service, Stored
from app.api.schemas.common import Page, next_page
from app.api.schemas.job_requests import (
    EXAMPLES,
    CompareRequest,
    ImportRequest,
    JobRequest,
    RetrainRequest,
    ScoreRequest,
    TrainRequest,
    TuneRequest,
)
from app.api.schemas.jobs import History, Job, JobQuery, JobsQuery
from app.services.container import Services
from app.store import actors, jobs, tables
from app.store.idempotency import Once
from app.store.tables import ACTIVE
from ptarl_core.base import EpochRecord
from ptarl_core.config import CompareConfig, SearchConfig, TrainConfig
from ptarl_core.model import Extras

router = guarded_router("/v1/jobs", "Jobs", "admin")

_POLL_S = 0.2


def _shown(row: tables.JobRow, services: Services) -> Job:
    return Job.of(row, services.jobs.warnings(row))


async def _current(job_id: str, services: Service) -> Job:
    return await services.lanes.database.run(lambda: _shown(services.jobs.get(job_id), services))


@router.post("", status_code=202)
async def submit_job(
    body: Annotated[JobRequest, Body(openapi_examples=EXAMPLES)],
    services: Service,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Trains a model, compares algorithms, tunes one, scores a dataset or imports one, by `kind`.

    To train, only `dataset_id` and `target` are needed.
    """
    if not isinstance(body, ScoreRequest):
        actors.require("train")
    submissions = services.submissions
    once = Once.of(idempotency_key, "job", body.model_dump(mode="json"))
    ref = None
    if isinstance(body, RetrainRequest):
        ref = body.settings_from
        body = body.over(await services.lanes.database.run(services.models.settings_of, ref))
    match body:
        case TrainRequest():
            draft = partial(submissions.train, body.order(ref), body.part(TrainConfig))
        case CompareRequest():
            draft = partial(submissions.compare, body.order(ref), body.part(CompareConfig))
        case TuneRequest():
            parts = body.part(TrainConfig), body.part(SearchConfig)
            draft = partial(submissions.tune, body.order(ref), *parts)
        case ScoreRequest():
            loaded = await services.model_cache.get(body.model_id)
            model = loaded.id, loaded.model.predictor
            asked = body.part(Extras), body.destination
            draft = partial(submissions.score, body.dataset_id, *model, *asked)
        case ImportRequest():
            draft = partial(submissions.fetch, body.source, body.name)
    return await services.lanes.reads.run(lambda: _shown(submissions.submit(draft, once), services))


@router.get("")
def list_jobs(
    request: Request, query: Annotated[JobsQuery, Query()], services: Stored
) -> Page[Job]:
    page = jobs.page(services.database, **dict(query))
    return Page(items=[_shown(row, services) for row in page.rows], next=next_page(request, page))


@router.get("/{job_id}")
async def get_job(
    job_id: str, request: Request, query: Annotated[JobQuery, Query()], services: Service
) -> Job:
    deadline = time.monotonic() + query.wait
    while True:
        job = await _current(job_id, services)
        left = deadline - time.monotonic()
        if (
            job.status not in ACTIVE
            or left <= 0
            or services.is_closing
            or await request.is_disconnected()
        ):
            return job
        await anyio.sleep(min(_POLL_S, left))


@router.get("/{job_id}/events", response_class=EventSourceResponse)
async def follow_job(
    job: Annotated[Job, Depends(_current)],
    services: Service,
    last_event_id: Annotated[int, Header(ge=-1, lt=2**31 - 1)] = -1,
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events: `epoch` after each epoch, and `job` whenever the status changes.

    The stream starts at the first epoch, or after `Last-Event-ID`, and ends with the job.
    """
    told, start = None, last_event_id + 1
    while not services.is_closing:
        if told is not None and 0 < told[1] < job.attempt:
            start = 0  # a new attempt repeats the epochs after its checkpoint
        epochs = await services.lanes.database.run(jobs.epochs, services.database, job.id, start)
        for epoch in epochs:
            yield ServerSentEvent(event="epoch", id=str(epoch.number), data=epoch.record)
            start = epoch.number + 1
        if told != (job.status, job.attempt):
            told = job.status, job.attempt
            yield ServerSentEvent(event="job", data=job)
        if job.status not in ACTIVE:
            return
        await anyio.sleep(_POLL_S)
        job = await _current(job.id, services)


@router.get("/{job_id}/metrics")
def get_history(job_id: str, services: Stored) -> History:
    """The losses and validation metrics of each epoch so far."""
    epochs = jobs.epochs(services.database, job_id)
    return History(items=[EpochRecord(**epoch.record) for epoch in epochs])


@router.post("/{job_id}/cancel")
def cancel_job(job_id: str, services: Stored) -> Job:
    """A queued job is cancelled at once, and a running one within seconds.

    A comparison takes its candidates with it.
    """
    return _shown(jobs.cancel(services.database, job_id), services)


@router.delete("/{job_id}", status_code=204)
def delete_job(job_id: str, services: Stored) -> None:
    """Its model stays; a comparison's candidates go with it. 409 until the job has ended."""
    jobs.remove(services.database, job_id)
