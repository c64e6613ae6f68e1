"""The job that answers a dataset's rows."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.parquet as pq

from app.connections.places import Destination
from app.explainers import explainer_of
from app.store import logged_rows
from app.store.job_log import JobLog
from ptarl_core.base import EpochRecord
from ptarl_core.model import Extras, answer_rows, as_table, expected_of
from ptarl_core.tables import ParsedRows, match_stored, polled_by, stored_batches, stored_types
from worker.context import JobContext, Store
from worker.exporting import export
from worker.retry import with_retry

_CELLS_AT_ONCE = 500_000  # of answers: a thousand classes make a wide one
_MAX_WARNINGS = 50


def score(context: JobContext) -> Store:
    """A batch at a time, into a Parquet file that has no name and so cannot be left behind."""
    job, database, heartbeat = context.attempt.job, context.attempt.database, context.heartbeat
    options = dict(job.config)
    destination = options.pop("destination", None)
    model, extras = context.model(model_id := job.model_id or ""), Extras(**options)
    predictor, explainer = model.predictor, explainer_of(database, model_id, model)
    file, info, _ = context.open_dataset()
    spec = expected_of(predictor, extras)
    fields = match_stored(info, spec)[0]
    output, spool = (context.resources.enter_context(TemporaryFile()) for _ in range(2))  # noqa: SIM115
    log = with_retry(lambda: JobLog(database, job, model, spool))
    n_outputs = predictor.spec.target.n_outputs + len(predictor.prototype_names)
    size = max(1, min(1_024 if extras.reasons else 16_384, _CELLS_AT_ONCE // n_outputs))

    def slices() -> Iterator[ParsedRows]:
        with_id = replace(spec, may_keep=log.columns)
        for batch in stored_batches(file, info, with_id, as_arrow=True):
            yield from (batch[at : at + size] for at in range(0, batch.table.n_rows, size))

    def is_asked_for(name: str) -> bool:
        """The monitor's id is kept too."""
        return name in spec.keep or ("*" in spec.keep and name in fields)

    n_done, writer, warnings = 0, None, dict[str, str]()
    with ExitStack() as writing, polled_by(heartbeat.poll):
        for rows in slices():
            heartbeat.poll()
            started = time.monotonic()
            asked = replace(rows, kept={n: x for n, x in rows.kept.items() if is_asked_for(n)})
            answer = answer_rows(predictor, asked, extras, n_done)
            log.add(rows, answer.predictions)
            parts = explainer.answers(asked, extras) if extras.reasons else [answer]
            table = pa.concat_tables(map(as_table, parts))
            writer = writer or writing.enter_context(pq.ParquetWriter(output, table.schema))
            writer.write_table(table)
            n_done += len(answer)
            for warning in answer.warnings:  # one of each kind, from where it first arose
                if len(warnings) < _MAX_WARNINGS:
                    warnings.setdefault(warning.partition(": ")[2] or warning, warning)
            seconds = time.monotonic() - started
            heartbeat.epoch_ended(EpochRecord.of_round(n_done, info.n_rows, seconds))
    if destination:
        types = stored_types(file, info)
        kept = [types.get(fields[name], pa.string()) for name in answer.kept]
        export(context, Destination(**destination), output, kept)
    else:
        heartbeat.before_landing()
    for logged in log.batches():
        with_retry(partial(logged_rows.append, database, logged))
    return partial(context.attempt.succeed_with_output, output, n_done, list(warnings.values()))
