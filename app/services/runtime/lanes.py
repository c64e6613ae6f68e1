"""Each kind of work has threads and a queue of its own, so that none can crowd out another."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import anyio.to_thread
from anyio import CapacityLimiter

from app.errors import BusyError, DatabaseUnavailableError
from app.services.runtime.priority import Priority
from app.settings import Settings
from ptarl_core.base import usable_cores

T = TypeVar("T")

_QUICK_OVER_SLOW = 16  # how much longer the queue of quick requests may be
_DATABASE_PATIENCE_S = 5.0
_HEAD_START_S = 0.02


class Lane:
    """For the event loop's thread alone."""

    def __init__(self, what: str, n_threads: int, max_waiting: int) -> None:
        self._what, self._most = what, n_threads + max_waiting
        self._turns, self._threads = asyncio.Semaphore(n_threads), CapacityLimiter(n_threads)
        self.n_requests = 0
        """Running or waiting."""

    def refuse_if_full(self) -> None:
        if self.n_requests >= self._most:
            raise BusyError(
                f"The service has {self._most} {self._what} in hand, and takes no more "
                "(max_waiting_requests). Try again after the time in Retry-After."
            )

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        self.refuse_if_full()
        self.n_requests += 1
        try:
            await self._wait()
            try:
                yield
            finally:
                self._turns.release()
        finally:
            self.n_requests -= 1

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        async with self.turn():
            return await anyio.to_thread.run_sync(work, *arguments, limiter=self._threads)

    async def iterate(self, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        """A reply that has begun cannot be refused, so this only waits."""
        while True:
            async with self._turns:
                chunk = await anyio.to_thread.run_sync(next, chunks, None, limiter=self._threads)
            if chunk is None:
                return
            yield chunk

    async def _wait(self) -> None:
        await self._turns.acquire()


class _FirstLane(Lane):
    """The work in the others gives way to it."""

    def __init__(self, what: str, n_threads: int, max_waiting: int) -> None:
        super().__init__(what, n_threads, max_waiting)
        self.priority = Priority()

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        self.priority.n_small += 1
        try:
            return await super().run(work, *arguments)
        finally:
            self.priority.n_small -= 1


class _DatabaseLane(Lane):
    """Its work takes milliseconds, so a long wait means that the database is not answering."""

    def __init__(self, what: str, n_threads: int, max_waiting: int) -> None:
        super().__init__(what, n_threads, max_waiting)
        self._entry, self._has_ended = asyncio.Lock(), asyncio.Event()
        self._has_ended.set()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with super().turn():
            # The threads are for queries that wait. A dozen that run would only share the GIL.
            async with self._entry:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_HEAD_START_S):
                        await self._has_ended.wait()
                self._has_ended = has_ended = asyncio.Event()
            try:
                yield
            finally:
                has_ended.set()

    async def _wait(self) -> None:
        try:
            async with asyncio.timeout(_DATABASE_PATIENCE_S):
                await super()._wait()
        except TimeoutError:
            raise DatabaseUnavailableError(
                "The database has not yet answered the requests before this one. Try again shortly."
            ) from None


class Lanes:
    """The first two never wait for the database."""

    def __init__(self, settings: Settings) -> None:
        n_threads = settings.lane_threads or max(2, usable_cores())
        slow = settings.max_waiting_requests
        quick = _QUICK_OVER_SLOW * slow
        self.predictions = _FirstLane("small predictions", max(4, n_threads), quick)
        self.bulk = Lane("large predictions", n_threads, slow)
        self.insight = Lane("explanations and other analyses", n_threads, slow)
        self.uploads = Lane("uploads", 2, slow)
        self.descriptions = Lane("descriptions of models", 2, quick)
        self.reads = Lane("job submissions and reads of stored files", 4, quick)
        self.database = _DatabaseLane("requests to the database", 12, quick)
