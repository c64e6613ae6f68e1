"""The job that answers a dataset's rows."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.parquet as pq

from app.connections.places import Destination
from app.store import logged_rows
from app.store.job_log import JobLog
from ptarl_core.base import Bundle, EpochRecord, JobPart, Parts, scoring_threads
from ptarl_core.tables import polled_by
from worker.context import JobContext, Store
from worker.exporting import export
from worker.helping import Doer
from worker.part_scorer import Answered, PartScorer
from worker.retry import with_retry

_MAX_WARNINGS = 50


def score(context: JobContext) -> Store:
    """A slice at a time, into a Parquet file that has no name and so cannot be left behind."""
    job, database, heartbeat = context.attempt.job, context.attempt.database, context.heartbeat
    model = context.model(job.model_id or "")
    output, spool = (context.resources.enter_context(TemporaryFile()) for _ in range(2))  # noqa: SIM115
    log = with_retry(lambda: JobLog(database, job, model, spool))
    scorer = PartScorer(context, job, model, log)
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
    scorer = PartScorer(context, job, context.model(job.model_id or ""), None)
    return lambda context, request: scorer.bundle(request.facts["start"], context.heartbeat.poll)


def _in_order(
    scorer: PartScorer, parts: Parts | None, poll: Callable[[], None]
) -> Iterator[Answered]:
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
