"""Runs small requests that arrive together as one batch. It never waits for company."""

import asyncio
import time
from typing import NamedTuple

from ptarl_core.model import Predictions, Predictor
from ptarl_core.preprocessing import Cells, RowEncoder

_LONGEST_ON_THE_LOOP_S = 0.003


class _Waiting(NamedTuple):
    cells: Cells
    n_rows: int
    future: "asyncio.Future[Predictions]"


class Batcher:
    """For the event loop's thread alone, once it is made."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self.encoder = RowEncoder(predictor.encoder, predictor.features)
        self._waiting: list[_Waiting] = []
        self._is_running = False
        self.seconds_a_row = min(self._time_a_row() for _ in range(3))

    def predict(self, cells: Cells, n_rows: int) -> "asyncio.Future[Predictions]":
        loop = asyncio.get_running_loop()
        if not self._waiting and not self._is_running:
            loop.call_soon(self._start)  # after the requests that the loop has already read
        self._waiting.append(_Waiting(cells, n_rows, future := loop.create_future()))
        return future

    def _start(self) -> None:
        batch, self._waiting = self._waiting, []
        # Handing over to a thread costs more than a quick model does.
        if sum(item.n_rows for item in batch) * self.seconds_a_row <= _LONGEST_ON_THE_LOOP_S:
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
        cells: Cells = [], []
        for item in batch:
            cells[0].extend(item.cells[0])
            cells[1].extend(item.cells[1])
        try:
            encoded = self.encoder.encoded(cells, sum(item.n_rows for item in batch))
            return self._predictor.predict_encoded(encoded)
        except Exception as error:  # every request of the batch must hear of it
            return error

    def _time_a_row(self) -> float:
        started = time.perf_counter()
        self._predictor.predict_encoded(self._predictor.encoder.blank())
        return time.perf_counter() - started


def _deliver(batch: list[_Waiting], result: Predictions | Exception) -> None:
    start = 0
    for _, n_rows, future in batch:
        if future.done():  # cancelled
            pass
        elif isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result if len(batch) == 1 else result[start : start + n_rows])
        start += n_rows
