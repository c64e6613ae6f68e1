"""The job that answers a dataset's rows."""

import time
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.parquet as pq

from app.connections.places import Destination
from ptarl_core.base import EpochRecord
from ptarl_core.model import Extras, answer_rows, as_table, expected_of
from ptarl_core.tables import match_stored, stored_batches, stored_types
from worker.context import JobContext, Store
from worker.exporting import export

_CELLS_AT_ONCE = 500_000  # of answers: a thousand classes make a wide one
_MAX_WARNINGS = 50


def score(context: JobContext) -> Store:
    """A batch at a time, into a Parquet file that has no name and so cannot be left behind."""
    job, options = context.attempt.job, dict(context.attempt.job.config)
    destination = options.pop("destination", None)
    predictor, extras = context.model(job.model_id or "").predictor, Extras(**options)
    file, info, _ = context.open_dataset()
    spec = expected_of(predictor, extras)
    output = context.resources.enter_context(TemporaryFile())  # noqa: SIM115
    n_outputs = predictor.spec.target.n_outputs + len(predictor.prototype_names)
    size = max(1, min(16_384, _CELLS_AT_ONCE // n_outputs))
    n_done, writer, warnings = 0, None, dict[str, str]()
    with ExitStack() as writing:
        for batch in stored_batches(file, info, spec, as_arrow=True):
            for start in range(0, batch.table.n_rows, size):
                context.heartbeat.poll()
                started = time.monotonic()
                answer = answer_rows(predictor, batch[start : start + size], extras, n_done)
                table = as_table(answer)
                writer = writer or writing.enter_context(pq.ParquetWriter(output, table.schema))
                writer.write_table(table)
                n_done += len(answer)
                for warning in answer.warnings:  # one of each kind, from where it first arose
                    if len(warnings) < _MAX_WARNINGS:
                        warnings.setdefault(warning.partition(": ")[2] or warning, warning)
                seconds = time.monotonic() - started
                context.heartbeat.epoch_ended(EpochRecord.of_round(n_done, info.n_rows, seconds))
    if destination:
        fields, types = match_stored(info, spec)[0], stored_types(file, info)
        kept = [types.get(fields[name], pa.string()) for name in answer.kept]
        export(context, Destination(**destination), output, kept)
    return partial(context.attempt.succeed_with_output, output, n_done, list(warnings.values()))
