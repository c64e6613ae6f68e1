"""Files in the database, as rows of a few MiB: one huge value would break pg_dump."""

import hashlib
import io
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from app.errors import DamagedBlobError, DatabaseUnavailableError, NotFoundError
from app.store.database import DELETE_S, Database, Now, allow_slow
from app.store.tables import Blob, BlobChunk, new_id

Retry = Callable[[Callable[[], Any]], Any]

CHUNK_SIZE = 2 * 2**20
_ABANDONED_AFTER_S = 900


@dataclass(frozen=True)
class Staged:
    id: str
    size: int
    sha256: str

    def seal(self, session: Session) -> None:
        """Call this in the transaction that stores the blob's owner."""
        session.execute(
            update(Blob)
            .where(Blob.id == self.id)
            .values(sealed=True, size=self.size, sha256=self.sha256)
        )


@contextmanager
def staged(database: Database, file: IO[bytes]) -> Iterator[Staged]:
    """Writes `file`, and removes it again unless the block seals it."""
    blob_id, digest, size = new_id("blob"), hashlib.sha256(), 0
    file.seek(0)
    with database.write() as session:
        session.add(Blob(id=blob_id, size=0, chunk_size=CHUNK_SIZE, sealed=False, touched_at=Now()))
    try:
        while data := file.read(CHUNK_SIZE):
            digest.update(data)
            # A commit for each chunk, so that on SQLite an upload cannot starve heartbeats.
            with database.write() as session:
                number = size // CHUNK_SIZE
                session.execute(insert(BlobChunk).values(blob_id=blob_id, number=number, data=data))
                session.execute(update(Blob).where(Blob.id == blob_id).values(touched_at=Now()))
            size += len(data)
        yield Staged(blob_id, size, digest.hexdigest())
    except BaseException:
        database.discarded_blob_ids.add(blob_id)
        with suppress(DatabaseUnavailableError):  # a full disk may refuse even a delete
            _remove_discarded(database)
        raise


def remove(session: Session, blob_id: str | None) -> None:
    if blob_id is not None:
        session.flush()  # its owner lets go first
        allow_slow(session, DELETE_S)
        session.execute(delete(Blob).where(Blob.id == blob_id))


def sweep_abandoned(database: Database) -> None:
    """Removes what a killed process was writing."""
    _remove_discarded(database)
    database.sweep(Blob, ~Blob.sealed & (Blob.touched_at < Now() - _ABANDONED_AFTER_S))


def _remove_discarded(database: Database) -> None:
    if blob_ids := database.discarded_blob_ids.copy():
        database.sweep(Blob, ~Blob.sealed & Blob.id.in_(blob_ids))
        database.discarded_blob_ids -= blob_ids


def open_blob(database: Database, blob_id: str, retry: Retry = operator.call) -> IO[bytes]:
    """Each query is made through `retry`."""
    return io.BufferedReader(retry(lambda: _BlobReader(database, blob_id, retry)), 2**16)


def chunks(database: Database, blob_id: str) -> Iterator[bytes]:
    with open_blob(database, blob_id) as file:
        while data := file.read(CHUNK_SIZE):
            yield data


def read_blob(database: Database, blob_id: str) -> bytes:
    with open_blob(database, blob_id) as file:
        return file.read()


class _BlobReader(io.RawIOBase):
    """Holds one chunk at a time. A read from start to end checks the checksum."""

    def __init__(self, database: Database, blob_id: str, retry: Retry) -> None:
        with database.read() as session:
            blob = session.get(Blob, blob_id)
        if blob is None:
            raise NotFoundError("The data was deleted while it was being read.")
        self._database, self._blob, self._retry = database, blob, retry
        self._position = 0
        self._number, self._chunk = -1, memoryview(b"")
        self._digest, self._n_digested = hashlib.sha256(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._blob.size)[whence]
        if position < 0:
            raise OSError("negative seek position")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._blob.size:
            return 0
        number, start = divmod(self._position, self._blob.chunk_size)
        if number != self._number:
            self._chunk, self._number = memoryview(self._retry(lambda: self._fetch(number))), number
        data = self._chunk[start : start + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, number: int) -> bytes:
        blob = self._blob
        with self._database.read() as session:
            key = BlobChunk.blob_id == blob.id, BlobChunk.number == number
            data = session.scalar(select(BlobChunk.data).where(*key))
            if data is None and session.get(Blob, blob.id) is None:
                raise NotFoundError("The data was deleted while it was being read.")
        start = number * blob.chunk_size
        if data is None or len(data) != min(blob.chunk_size, blob.size - start):
            raise self._damaged()
        if start == self._n_digested:
            self._digest.update(data)
            self._n_digested += len(data)
            if self._n_digested == blob.size and self._digest.hexdigest() != blob.sha256:
                raise self._damaged()
        return data

    def _damaged(self) -> DamagedBlobError:
        return DamagedBlobError(
            f"Stored data ({self._blob.id}) does not match its checksum. Restore the database "
            "from a backup, or upload it again."
        )
