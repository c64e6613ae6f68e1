from datetime import datetime
from typing import Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator, model_validator

from app.connections.places import Destination, Source
from app.store.models import NAME_PATTERN
from app.store.tables import Document
from ptarl_core.base import Record
from ptarl_core.errors import quote
from ptarl_core.model import Extras


class Schedule(Record):
    cron: str | None = Field(None, max_length=500, examples=["0 6 * * mon"])
    """Minute, hour, day of the month, month and day of the week."""
    time_zone: str = "UTC"
    """The cron line's, such as `Europe/Paris`."""
    when_worse: bool = False
    """Also run when the monitor's `health` of the champion is `worse`."""

    @field_validator("time_zone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{quote(name)} is no time zone's name, as Europe/Paris is") from None
        return name

    @field_validator("cron")
    @classmethod
    def _ticks(cls, line: str | None) -> str | None:
        if line is None:
            return None
        if len(line.split()) != 5:  # crons disagree on what a sixth means
            raise ValueError("give five fields, such as '0 6 * * mon' for Mondays at 6:00")
        try:
            next(CronSim(line, datetime.now()))
        except CronSimError as error:
            raise ValueError(f"{str(error).lower()} in {quote(line)}") from None
        except StopIteration:
            raise ValueError(f"no day fits {quote(line)}") from None
        return line


class Scoring(Extras):
    """A scoring job's fields, with its rows in a `source` or in a stored dataset."""

    source: Source | None = None
    dataset_id: str | None = None
    """A dataset's id; or its name, for the newest that has it at the time."""
    destination: Destination | None = None

    @model_validator(mode="after")
    def _has_rows(self) -> Self:
        if (self.source is None) == (self.dataset_id is None):
            raise ValueError("give either `source` or `dataset_id`")
        return self

    def extras(self) -> Extras:
        return Extras(**self.model_dump(include=set(Extras.model_fields)))


class PipelineConfig(Record):
    source: Source | None = None
    """Where labelled rows come from. If left out: the labels of this name's monitor."""
    id_column: str | None = None
    """A row takes the place of earlier ones with its id. If left out, the join finds the column."""
    schedule: Schedule | None = None
    """If left out, it runs only on request."""
    alias: str = Field("production", pattern=f"^{NAME_PATTERN}$")
    """Its version is the champion."""
    approval: bool = False
    """A better challenger waits for a person."""
    score: Scoring | None = None
    """What to score at the end of each run, with the version that then has the alias."""


def tick_after(config: Document, now: float) -> float | None:
    schedule = Schedule(**config.get("schedule", {}))
    if schedule.cron is None:
        return None
    ticks = CronSim(schedule.cron, datetime.fromtimestamp(now, ZoneInfo(schedule.time_zone)))
    # In the hour that clocks repeat, the first tick offered may be that of its first pass.
    return next(moment for tick in ticks if (moment := tick.timestamp()) > now)
