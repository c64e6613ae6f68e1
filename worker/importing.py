"""The job that makes a dataset of a connection's table, query, file or folder."""

import os
from contextlib import closing
from functools import partial
from tempfile import TemporaryFile
from typing import IO

from app.connections import databases
from app.connections.buckets import Bucket
from app.connections.places import NoRowsError, Source, check_size
from app.settings import Settings
from ptarl_core.tables import (
    EmptyTableError,
    ReadOptions,
    TableInfo,
    inspect_table,
    polled_by,
    write_cells,
)
from worker.context import JobContext, Store


def fetch(context: JobContext) -> Store:
    source, settings = Source(**context.attempt.job.config["source"]), context.settings
    options = source.read or ReadOptions()
    file = context.resources.enter_context(TemporaryFile())  # noqa: SIM115

    def poll() -> None:
        context.heartbeat.poll()
        check_size(os.fstat(file.fileno()).st_size, settings.max_upload_bytes)

    try:
        with polled_by(poll):
            info = _read(source, file, options, settings)
    except EmptyTableError:
        raise NoRowsError("The source has no rows, so no dataset was made.") from None
    file.flush()
    poll()
    return partial(context.attempt.succeed_with_dataset, file, options, info)


def _read(source: Source, file: IO[bytes], options: ReadOptions, settings: Settings) -> TableInfo:
    connection, limits = settings.connection_for(source), settings.upload_limits
    if not source.path:
        parts = databases.read(connection, source, limits)
    elif (bucket := Bucket(connection, source)).is_folder():
        parts = bucket.read_folder(settings.max_upload_bytes, limits)
    else:
        bucket.download(file, settings.max_upload_bytes)
        return inspect_table(file, options, limits)
    with closing(parts):
        return write_cells(file, parts, options, limits)
