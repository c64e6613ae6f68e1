"""Sets the pace at which bodies are read: large ones take turns, and stalled ones are given up."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api import problems
from app.errors import RequestTimeoutError

_TICKS = 10  # in one timeout
_SMALL_CHUNK = 2**12


class BodyPacing:
    """One timer looks over all requests that wait: a timer for each would slow the quickest."""

    def __init__(self, app: ASGIApp, timeout_s: float) -> None:
        self._app, self._timeout_s = app, timeout_s
        self._waiting: dict[asyncio.Task[None], int] = {}
        """Each task, and the tick at which it began to wait."""
        self._tick, self._is_ticking = 0, False
        self._turn = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_read = scope["type"] != "http" or scope["method"] == "GET"

        async def receive_in_time() -> Message:
            nonlocal is_read
            if is_read:  # all that can still come is the caller's going
                return await receive()
            task = asyncio.current_task()
            assert task
            self._waiting[task] = self._tick
            if not self._is_ticking:
                self._schedule()
            try:
                message = await receive()
            except asyncio.CancelledError:
                if task in self._waiting or task.uncancel():
                    raise
                raise RequestTimeoutError(
                    f"Nothing of the body came for {self._timeout_s:g} s (body_timeout_s). Send "
                    "it again, and check its Content-Length."
                ) from None
            finally:
                self._waiting.pop(task, None)
            is_read = not message.get("more_body")
            if not is_read and len(message["body"]) > _SMALL_CHUNK:
                # One chunk for each round of the loop, or sixty uploads would make each round long.
                async with self._turn:
                    await asyncio.sleep(0)
            return message

        try:
            await self._app(scope, receive_in_time, send)
        except RequestTimeoutError as error:  # from ahead of the routes
            await problems.response_to(error, scope["path"])(scope, receive, send)

    def _schedule(self) -> None:
        self._is_ticking = True
        asyncio.get_running_loop().call_later(self._timeout_s / _TICKS, self._look)

    def _look(self) -> None:
        self._tick, self._is_ticking = self._tick + 1, False
        for task in [task for task, began in self._waiting.items() if self._tick - began > _TICKS]:
            del self._waiting[task]
            task.cancel()
        if self._waiting:
            self._schedule()
