"""The parts of a running job that it offers to other workers.

Each is a row of `jobs`, as a comparison's candidate is, so that it is claimed, leased and fenced in
the same way. Its request is its checkpoint. No list shows it, and it goes when its job ends.
"""

import hashlib
import io

from sqlalchemy import select

from app.store import blobs, transitions
from app.store.attempts import Attempt
from app.store.tables import PART, JobRow

_LOST = "Its worker was lost."
_TAKEN = ("running", "succeeded")


def offer(attempt: Attempt, request: bytes, device: str) -> str:
    """Its id. An earlier attempt's part with the same request is found again."""
    job = attempt.job
    part_id = f"{PART}_{hashlib.sha256(job.id.encode() + request).hexdigest()[:20]}"
    if _find(attempt, part_id):
        return part_id
    with (
        blobs.staged(attempt.database, io.BytesIO(request)) as blob,
        attempt.fenced() as (session, _),
    ):
        blob.seal(session)
        fields = {"dataset_id": job.dataset_id, "config": {"of": job.kind}, "warnings": []}
        session.add(
            JobRow(
                id=part_id,
                kind=PART,
                status="queued",
                parent_id=job.id,
                device=device,
                checkpoint_blob_id=blob.id,
                **fields,
            )
        )
    return part_id


def withdraw(attempt: Attempt, part_id: str) -> tuple[bool, str | None]:
    """Deletes it, unless a worker is doing it or has done it. With any mishap that it had."""
    if (seen := _find(attempt, part_id)) and seen.status in _TAKEN:
        return False, None
    with attempt.fenced() as (session, _):
        part = session.scalar(select(JobRow).where(JobRow.id == part_id).with_for_update())
        if part is None or part.status in _TAKEN:
            return part is None, None
        transitions.remove_part(session, part)
    return True, part.error["detail"] if part.error else _LOST if part.n_losses else None


def result(attempt: Attempt, part_id: str) -> bytes | None:
    part = _find(attempt, part_id)
    if part and part.output_blob_id:
        return blobs.read_blob(attempt.database, part.output_blob_id)
    return None


def remove(attempt: Attempt, part_id: str) -> None:
    with attempt.fenced() as (session, _):
        if part := session.scalar(select(JobRow).where(JobRow.id == part_id).with_for_update()):
            transitions.remove_part(session, part)


def _find(attempt: Attempt, part_id: str) -> JobRow | None:
    with attempt.database.read() as session:
        return session.scalar(select(JobRow).where(JobRow.id == part_id))
