"""Starts runs and takes their steps. Every API process does, on one thread."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from app.errors import ConflictError, DatabaseUnavailableError, InvalidRequestError, NotFoundError
from app.memory import release_memory
from app.periodic import Periodic
from app.services.monitoring.health import current_health
from app.services.pipelines.config import PipelineConfig, tick_after
from app.services.pipelines.steps import Steps, actor_of
from app.services.runtime.control import WorkControl
from app.services.runtime.priority import Priority
from app.store import actors, datasets, models, monitors, pipelines, runs
from app.store.idempotency import Once, make_once
from app.store.pipeline_tables import PipelineRow, RunRow
from ptarl_core.model import check_extras
from ptarl_core.tables import polled_by

log = logging.getLogger(__name__)


class Pipelines(Periodic):
    def __init__(self, steps: Steps, priority: Priority) -> None:
        super().__init__("pipelines", steps.settings.beat_s / 2, self.advance)
        self._steps, self._priority = steps, priority
        self._database, self._lease_s = steps.database, steps.settings.lease_s
        self._next_health_at, self._control = 0.0, WorkControl(priority)
        self._in_hand: RunRow | None = None
        self._heartbeat = Periodic("pipelines' lease", self._lease_s / 3, self._renew)

    def start_beside(self, loop: asyncio.AbstractEventLoop) -> None:
        """Steps give way to this loop and its predictions, as a request's long work does."""
        self._loop = loop
        self._heartbeat.start()
        self.start()

    def stop(self) -> None:
        self._control.is_abandoned = True
        super().stop()
        self._heartbeat.stop()

    def put(self, name: str, config: PipelineConfig) -> PipelineRow:
        """Refuses now what a run would refuse, perhaps a week later."""
        steps, score = self._steps, config.score
        try:
            champion = models.get(self._database, f"{name}@{config.alias}")
        except NotFoundError:
            raise NotFoundError(
                f"{name}@{config.alias} is not set. Train a first version, and give it the alias."
            ) from None
        if champion.card["algorithm"] == "blend":
            raise InvalidRequestError(
                "The champion is a blend, which has no settings to train with again. Give the "
                "alias to a model of one algorithm."
            )
        needs_labels = config.source is None or (config.schedule and config.schedule.when_worse)
        if needs_labels and not self._takes_labels(name):
            raise ConflictError(
                "With `when_worse` or with no `source`, a pipeline needs labels. Give this name a "
                "monitor with an `id_column`."
            )
        places = [config.source, score.source, score.destination] if score else [config.source]
        for place in filter(None, places):
            steps.settings.connection_for(place)
        if score:
            check_extras(steps.model_cache.load(champion.id).model.predictor, score.extras())
        if score and score.dataset_id is not None:
            datasets.get_by_id_or_name(self._database, score.dataset_id)
        stored = config.model_dump(mode="json", exclude_defaults=True) | {"alias": config.alias}
        return pipelines.put(self._database, name, stored, tick_after)

    def run(self, name: str, key: str | None) -> RunRow:
        database, once = self._database, Once.of(key, "run", name)
        run = make_once(database, once, RunRow, lambda: pipelines.start(database, name, once))
        self.wake()
        return run

    def approve(self, name: str, run_id: str) -> RunRow:
        """The alias has moved by the time that this returns."""
        self._steps.take(runs.approve(self._database, name, run_id, self._lease_s))
        self.wake()
        return runs.get(self._database, name, run_id)

    def advance(self) -> None:
        """A step of each run in turn, so that none waits for the whole of another."""
        for seen in runs.ready(self._database):
            if not self._stopped and (run := runs.claim(self._database, seen, self._lease_s)):
                with self._attended(run):
                    self._steps.take(run)
                self.wake()
        for row in pipelines.idle(self._database, only_due=True):
            with self._starting(row):
                pipelines.start_if_due(self._database, row.name, tick_after)
        if time.monotonic() >= self._next_health_at:
            self._next_health_at = time.monotonic() + self._lease_s
            for row in pipelines.idle(self._database, only_due=False):
                with self._starting(row):
                    self._start_if_worse(row.name, PipelineConfig(**row.config))

    def _start_if_worse(self, name: str, config: PipelineConfig) -> None:
        if config.schedule and config.schedule.when_worse:
            champion = models.get(self._database, f"{name}@{config.alias}")
            found = current_health(self._database, name, champion.version, max_age_s=math.inf)
            if found.health == "worse":
                pipelines.start_if_news(self._database, name, champion.id)

    def _takes_labels(self, name: str) -> bool:
        with suppress(NotFoundError):
            return monitors.get(self._database, name).config["id_column"] is not None
        return False

    @contextmanager
    def _starting(self, row: PipelineRow) -> Iterator[None]:
        try:
            with actors.acting(actor_of(row.name, row.project)):
                yield
        except (ConflictError, NotFoundError):
            pass  # another process was first to start a run, or a user deleted what it needs
        except DatabaseUnavailableError:
            raise
        except Exception:  # so that it holds up no other pipeline
            log.exception("Pipeline %s could not start a run", row.id)

    @contextmanager
    def _attended(self, run: RunRow) -> Iterator[None]:
        self._in_hand, self._control = run, WorkControl(self._priority)
        work = self._priority.long_work()
        self._loop.call_soon_threadsafe(work.__enter__)
        try:
            with polled_by(self._control):
                yield
        finally:
            self._in_hand = None
            self._loop.call_soon_threadsafe(work.__exit__, None, None, None)
            release_memory()

    def _renew(self) -> None:
        if run := self._in_hand:
            runs.renew(self._database, run, self._lease_s)
