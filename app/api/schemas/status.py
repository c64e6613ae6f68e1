from datetime import datetime
from typing import Literal

from ptarl_core.base import Record


class Health(Record):
    status: Literal["ok", "degraded"]
    """`degraded`: the database is away, and only loaded models answer."""


class Worker(Record):
    id: str
    hostname: str
    device: str
    device_name: str
    queues: list[str]
    job_ids: list[str]
    started_at: datetime
