"""Reads and writes a bucket that speaks S3."""

import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import unquote

from pyarrow import fs

from app.connections.places import (
    ConnectionFailedError,
    ConnectionSettings,
    Destination,
    Place,
    check_size,
)
from app.errors import ConflictError, is_disk_full
from ptarl_core.errors import TableError, quote
from ptarl_core.tables import Limits, TypedCells, cells_of_parquet, poll

_CHUNK_BYTES = 2**23


class Bucket:
    def __init__(self, connection: ConnectionSettings, place: Place) -> None:
        # Else the AWS SDK may ask the machine's metadata service for a region.
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        key_id, secret = connection.access_key_id, connection.secret_access_key
        self._files = fs.S3FileSystem(
            access_key=key_id and key_id.get_secret_value(),
            secret_key=secret and secret.get_secret_value(),
            anonymous=not key_id,
            region=connection.region,
            endpoint_override=connection.endpoint and connection.endpoint.removesuffix("/"),
            connect_timeout=5,
            request_timeout=min(60, connection.timeout_s),
            background_writes=False,  # whose queue has no bound
        )
        self._connection, self._place = connection, place
        self._root = connection.url.get_secret_value().removeprefix("s3://").removesuffix("/")
        self._path = f"{self._root}/{place.path}".removesuffix("/")

    def is_folder(self) -> bool:
        with self._translated():
            kind = self._files.get_file_info(self._path).type
        if kind == fs.FileType.NotFound:
            raise ConnectionFailedError(
                f"Connection {quote(self._place.connection)} has no file or folder "
                f"{quote(self._place.path)}."
            )
        return bool(kind == fs.FileType.Directory)

    def download(self, file: IO[bytes], max_bytes: int, path: str | None = None) -> None:
        with self._translated(), self._files.open_input_file(path or self._path) as stored:
            check_size(stored.size(), max_bytes)
            while data := stored.read(_CHUNK_BYTES):
                poll()
                file.write(data)
        file.seek(0)

    def read_folder(self, max_bytes: int, limits: Limits) -> Generator[TypedCells]:
        """As Spark and Hive write one: `_` and `.` hide a name, and `year=2024/` is a column."""
        with self._translated():
            found = self._files.get_file_info(fs.FileSelector(self._path, recursive=True))
        named = ((info.path.removeprefix(self._path), info) for info in found if info.size)
        parts = {name: info for name, info in named if not re.search("/[_.]", name)}
        check_size(sum(info.size for info in parts.values()), max_bytes)
        for name, info in sorted(parts.items()):
            keys = {
                unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                for key, value in re.findall("([^/=]+)=([^/]*)/", name)
            }
            with TemporaryFile() as file:
                self.download(file, max_bytes, info.path)
                try:
                    yield from cells_of_parquet(file, keys, limits)
                except TableError as error:
                    raise TableError(
                        f"A folder must hold only Parquet files. In {quote(name[1:])}: {error}"
                    ) from None

    def write(
        self,
        destination: Destination,
        fill: Callable[[Any], None],
        attempts: Iterable[str],
        before_landing: Callable[[], None],
    ) -> None:
        """Under a hidden name first, since Arrow completes an upload even after an error.

        `attempts` names each of the job's, and this one last.
        """
        folder = self._path.rpartition("/")[0]
        *earlier, hidden = (f"{folder}/.{attempt}" for attempt in attempts)
        kind = "text/csv" if self._path.endswith(".csv") else "application/vnd.apache.parquet"
        metadata = {"Content-Type": f"{kind}; by={destination.mark()}"}  # Arrow sets no other
        try:
            with self._translated():
                with self._files.open_output_stream(hidden, metadata=metadata) as stream:
                    fill(stream)
                self._check_free(destination)
                before_landing()
                self._files.copy_file(hidden, self._path)
        finally:
            for path in (*earlier, hidden):
                with suppress(OSError):
                    self._files.delete_file(path)

    def _check_free(self, destination: Destination) -> None:
        kind = self._files.get_file_info(self._path).type
        if kind == fs.FileType.Directory:
            raise ConflictError(f"{quote(destination.path)} is a folder. Choose another name.")
        if kind == fs.FileType.File and not destination.mode:
            with self._files.open_input_file(self._path) as stored:
                if destination.mark().encode() not in stored.metadata().get("Content-Type", b""):
                    raise destination.taken()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if is_disk_full(error):
                raise
            raise self._connection.unreachable(self._place.connection, error) from None
