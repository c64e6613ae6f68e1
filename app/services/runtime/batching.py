"""Runs small requests that arrive together as one batch. It never waits for company."""

import asyncio
import time
from typing import NamedTuple

from ptarl_core.model import Predictions, Predictor
from ptarl_core.preprocessing import PlainRows

_LONGEST_ON_THE_LOOP_S = 0.003


class _Waiting(NamedTuple):
    rows: PlainRows
    future: "asyncio.Future[Predictions]"


class Batcher:
    """For the event loop's thread alone, once it is made."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._waiting: list[_Waiting] = []
        self._is_running = False
        self.seconds_a_row = min(self._time_a_row() for _ in range(3))

    def predict(self, rows: PlainRows) -> "asyncio.Future[Predictions]":
        loop = asyncio.get_running_loop()
        if not self._waiting and not self._is_running:
            loop.call_soon(self._start)  # after the requests that the loop has already read
        self._waiting.append(_Waiting(rows, future := loop.create_future()))
        return future

    def _start(self) -> None:
        batch, self._waiting = self._waiting, []
        n_rows = sum([len(item.rows.values) for item in batch])
        # Handing over to a thread costs more than a quick model does.
        if n_rows * self.seconds_a_row <= _LONGEST_ON_THE_LOOP_S:
            _deliver(batch, self._run(batch))
            return

        def finish(running: "asyncio.Future[Predictions | Exception]") -> None:
            self._is_running = False
            _deliver(batch, running.result())
            if self._waiting:
                self._start()

        self._is_running = True
        asyncio.get_running_loop().run_in_executor(None, self._run, batch).add_done_callback(finish)

    def _run(self, batch: list[_Waiting]) -> Predictions | Exception:
        try:
            encoded = self._predictor.encoder.stack([item.rows for item in batch])
            return self._predictor.predict_encoded(encoded)
        except Exception as error:  # every request of the batch must hear of it
            return error

    def _time_a_row(self) -> float:
        started = time.perf_counter()
        self._predictor.predict_encoded(self._predictor.encoder.blank())
        return time.perf_counter() - started


def _deliver(batch: list[_Waiting], result: Predictions | Exception) -> None:
    start = 0
    for rows, future in batch:
        n_rows = len(rows.values)
        if future.done():  # cancelled
            pass
        elif isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result if len(batch) == 1 else result[start : start + n_rows])
        start += n_rows
