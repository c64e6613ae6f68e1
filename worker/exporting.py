"""Writes a scoring job's rows to its destination."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from app.connections import databases
from app.connections.buckets import Bucket
from app.connections.places import Destination
from ptarl_core.model import spell_labels
from ptarl_core.tables import csv_header, csv_rows, with_types
from worker.context import JobContext


def export(
    context: JobContext, destination: Destination, output: IO[bytes], kept: list[pa.DataType]
) -> None:
    """`output` is Parquet. Its first columns were kept, as text, and had those types before."""
    job, heartbeat = context.attempt.job, context.heartbeat
    connection = context.settings.connection_for(destination)
    result = pq.ParquetFile(output, pre_buffer=False)
    as_stored = result.schema_arrow
    typed = pa.schema(zip(as_stored.names, kept + as_stored.types[len(kept) :], strict=True))

    def parts() -> Iterator[pa.Table]:
        for group in range(result.num_row_groups):
            heartbeat.poll()
            yield result.read_row_group(group, use_threads=False)

    def fill(stream: Any) -> None:
        if (destination.path or "").endswith(".csv"):
            stream.write(csv_header(as_stored.empty_table()))
            for part in parts():
                stream.write(csv_rows(spell_labels(part)))
        else:
            with pq.ParquetWriter(
                stream, with_types(as_stored.empty_table(), typed).schema
            ) as file:
                for part in parts():
                    file.write_table(with_types(part, typed))

    if destination.table:
        databases.write(connection, destination, typed, parts(), job.id, heartbeat.before_landing)
    else:
        attempts = (f"{job.id}-{number + 1}" for number in range(job.attempt))
        Bucket(connection, destination).write(destination, fill, attempts, heartbeat.before_landing)
