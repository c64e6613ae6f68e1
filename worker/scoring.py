"""The job that answers a dataset's rows."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, partial
from tempfile import TemporaryFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from app.connections.places import Destination
from app.explainers import explainer_of
from app.store import logged_rows
from app.store.job_log import JobLog
from app.store.tables import JobRow
from ptarl_core.base import Bundle, EpochRecord, JobPart, Parts, scoring_threads
from ptarl_core.model import Extras, Model, answer_rows, as_table, expected_of
from ptarl_core.tables import ParsedRows, match_stored, polled_by, stored_types, unread_batches
from worker.context import JobContext, Store
from worker.exporting import export
from worker.helping import Doer
from worker.retry import with_retry

_CELLS_AT_ONCE = 500_000  # of answers: a thousand classes make a wide one
_SLICES_A_PART = 3
_MAX_WARNINGS = 50

_Answered = tuple[pa.Table, list[str]]
"""With its warnings."""


def score(context: JobContext) -> Store:
    """A slice at a time, into a Parquet file that has no name and so cannot be left behind."""
    job, database, heartbeat = context.attempt.job, context.attempt.database, context.heartbeat
    model = context.model(job.model_id or "")
    output, spool = (context.resources.enter_context(TemporaryFile()) for _ in range(2))  # noqa: SIM115
    log = with_retry(lambda: JobLog(database, job, model, spool))
    scorer = _Scorer(context, job, model, log)
    # A monitor's log takes one writer at a time, so more workers would gain its job little.
    parts = None if log.has_monitor else Parts(heartbeat.helpers, heartbeat.poll)
    n_done, writer, warnings, started = 0, None, dict[str, str](), time.monotonic()
    with ExitStack() as writing, closing(scorer), polled_by(heartbeat.poll), scoring_threads():
        for table, found in _in_order(scorer, parts, heartbeat.poll):
            writer = writer or writing.enter_context(pq.ParquetWriter(output, table.schema))
            writer.write_table(table)
            n_done += len(table)
            for warning in found:  # one of each kind, from where it first arose
                if len(warnings) < _MAX_WARNINGS:
                    warnings.setdefault(warning.partition(": ")[2] or warning, warning)
            seconds, started = time.monotonic() - started, time.monotonic()
            heartbeat.epoch_ended(EpochRecord.of_round(n_done, scorer.info.n_rows, seconds))
    if destination := job.config.get("destination"):
        export(context, Destination(**destination), output, scorer.kept_types())
    else:
        heartbeat.before_landing()
    for logged in log.batches():
        with_retry(partial(logged_rows.append, database, logged))
    return partial(context.attempt.succeed_with_output, output, n_done, list(warnings.values()))


def prepare_helper(context: JobContext) -> Doer:
    job = context.attempt.parent
    assert job
    scorer = _Scorer(context, job, context.model(job.model_id or ""), None)
    return lambda context, request: scorer.bundle(request.facts["start"], context.heartbeat.poll)


def _in_order(
    scorer: "_Scorer", parts: Parts | None, poll: Callable[[], None]
) -> Iterator[_Answered]:
    starts, offered = range(0, scorer.info.n_rows, scorer.part_size), dict[int, JobPart]()
    for number, start in enumerate(starts):
        if parts and starts[1:] and (n_helpers := parts.helpers.count(on_gpu=False)):
            for later in sorted({*starts[number + 1 : number + 2 + 2 * n_helpers]} - {*offered}):
                request = Bundle({"start": later}, {})
                offered[later] = parts.offer(request, partial(scorer.bundle, later, poll))
        if parts and start in offered:
            facts, arrays = parts.result(offered.pop(start))
            for name, warnings in facts.items():
                yield pa.ipc.open_stream(pa.py_buffer(arrays[name])).read_all(), warnings
        else:
            yield from scorer.answers(start, poll)


class _Scorer:
    """Answers any part. It reads on from the last, since a CSV file has no index of its rows."""

    def __init__(self, context: JobContext, job: JobRow, model: Model, log: JobLog | None) -> None:
        self._extras = Extras(**{k: x for k, x in job.config.items() if k != "destination"})
        self._predictor = predictor = model.predictor
        self._explainer = explainer_of(context.attempt.database, job.model_id or "", model)
        self._file, self.info, _ = context.open_dataset()
        self._spec, self._log = expected_of(predictor, self._extras), log
        self._fields = match_stored(self.info, self._spec)[0]
        n_outputs = predictor.spec.target.n_outputs + len(predictor.prototype_names)
        most = 1_024 if self._extras.reasons else 16_384
        self._size = max(1, min(most, _CELLS_AT_ONCE // n_outputs))
        self.part_size = _SLICES_A_PART * self._size
        self._slices, self._place = self._cut(), 0

    def answers(self, start: int, poll: Callable[[], None]) -> Iterator[_Answered]:
        if start < self._place:
            self.close()
            self._slices, self._place = self._cut(), 0
        while self._place < min(start + self.part_size, self.info.n_rows):
            poll()
            n_before, (self._place, read) = self._place, next(self._slices)
            if n_before >= start:
                yield self._answer(read(), n_before)
        if self._place == self.info.n_rows:
            next(self._slices, None)  # a reader makes its last checks at the end

    def bundle(self, start: int, poll: Callable[[], None]) -> Bundle:
        found = Bundle({}, {})
        with polled_by(poll), scoring_threads():
            for name, (table, warnings) in enumerate(self.answers(start, poll)):
                with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
                    writer.write_table(table)
                found.facts[str(name)] = warnings
                found.arrays[str(name)] = np.frombuffer(sink.getvalue(), np.uint8)
        return found

    def kept_types(self) -> list[pa.DataType]:
        types = stored_types(self._file, self.info)
        return [types.get(self._fields[name], pa.string()) for name in self._kept]

    def close(self) -> None:
        self._slices.close()

    def _cut(self) -> Generator[tuple[int, Callable[[], ParsedRows]]]:
        """Each slice's end, and what reads it. None crosses the end of a part."""
        spec, start = replace(self._spec, may_keep=self._log.columns if self._log else ()), 0
        for n_rows, read in unread_batches(self._file, self.info, spec, as_arrow=True):
            once, at = cache(read), 0
            while at < n_rows:
                end = min(at + self._size - (start + at) % self._size, n_rows)
                yield start + end, partial(_slice, once, at, end)
                at = end
            start += n_rows

    def _answer(self, rows: ParsedRows, n_before: int) -> _Answered:
        keep, extras = self._spec.keep, self._extras
        names = (x for x in rows.kept if x in keep or ("*" in keep and x in self._fields))
        asked = replace(rows, kept={name: rows.kept[name] for name in names})  # not the log's
        answer = answer_rows(self._predictor, asked, extras, n_before)
        self._kept = list(answer.kept)
        if self._log:
            self._log.add(rows, answer.predictions)
        parts = self._explainer.answers(asked, extras) if extras.reasons else [answer]
        return pa.concat_tables(map(as_table, parts)), answer.warnings


def _slice(read: Callable[[], ParsedRows], start: int, end: int) -> ParsedRows:
    return read()[start:end]
