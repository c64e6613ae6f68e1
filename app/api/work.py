"""Runs a request's long work in its lane, for as long as the caller is there."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from anyio import CancelScope
from fastapi import Request, Response

from app.api.dependencies import services_of
from app.api.replies import Reply
from app.errors import CallerGoneError
from app.memory import release_memory
from app.services.runtime.control import WorkControl
from app.services.runtime.lanes import Lane
from ptarl_core.base import Record
from ptarl_core.tables import polled_by

T = TypeVar("T")

_LARGE_S = 0.1


async def attended(request: Request, lane: Lane, work: Callable[[WorkControl], T]) -> T:
    """Once the body is read. Work that waits is dropped; work that runs hears by its control."""
    priority = (await services_of(request)).lanes.predictions.priority
    control = WorkControl(priority)

    def watched() -> T:
        started = time.thread_time()
        try:
            with polled_by(control):
                return work(control)
        finally:
            if time.thread_time() - started > _LARGE_S:
                release_memory()

    async def listen() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        control.is_abandoned = True
        waiting.cancel()

    with priority.long_work(), CancelScope() as waiting:
        listener = asyncio.create_task(listen())
        try:
            return await lane.run(watched)
        finally:
            listener.cancel()
    raise CallerGoneError("The request was broken off.")


async def long_reply(
    request: Request, lane: Lane, write: Callable[[Reply, WorkControl], Response], remedy: str = ""
) -> Response:
    """`remedy` is for a reply that would be too large."""
    settings = (await services_of(request)).settings

    def work(control: WorkControl) -> Response:
        return Reply(settings, control, remedy).written_by(lambda reply: write(reply, control))

    return await attended(request, lane, work)


async def long_json(request: Request, lane: Lane, make: Callable[[], Record]) -> Response:
    """Written in the lane too: FastAPI would write it on the event loop."""
    return await long_reply(request, lane, lambda reply, _: reply.json(make()))
