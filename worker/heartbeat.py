"""Ties a training run to its job: the lease, the epochs, the checkpoints and the order to stop."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from app.errors import DatabaseUnavailableError
from app.periodic import Periodic
from app.settings import Settings
from app.store.attempts import Attempt, FencedError, GiveUpError
from app.store.tables import Document
from ptarl_core.base import EpochRecord
from ptarl_core.config import SearchCallback, Trial
from worker.helpers import helpers_of
from worker.retry import with_retry

_BEAT_S = 0.5
_WAIT_FOR_EPOCH_S = 4
_WAIT_FOR_POLL_S = 3


class Heartbeat(Periodic, SearchCallback):
    """Talks to the database from its own thread, so that training does not wait for it."""

    def __init__(self, attempt: Attempt, settings: Settings) -> None:
        super().__init__("heartbeat", min(_BEAT_S, settings.beat_s), self._watch)
        self._attempt, self._checkpoint_interval_s = attempt, settings.checkpoint_interval_s
        self.helpers = helpers_of(attempt, settings)
        self._unsent: dict[int, Document] = {}
        self._n_epochs = attempt.n_epochs_before
        self._latest = attempt.job.progress
        self._beating = threading.Lock()
        self._checkpointed_at = time.monotonic()
        self._stop_with: type[Exception] | None = None
        self._is_landing = False
        self._stopping_since: float | None = None
        self._hand_back_by: float | None = None
        self._trials: Document | None = None
        self._sent_trials: Document | None = None

    def beat(self) -> None:
        with self._beating:
            epochs, trials = self._unsent.copy(), self._trials
            try:
                orders = self._attempt.beat(epochs, None if trials is self._sent_trials else trials)
            except FencedError:
                self._stop_with = FencedError
                return
            self._sent_trials = trials
            for number in epochs:
                del self._unsent[number]
        if orders.hand_back and self._hand_back_by is None:
            self._hand_back_by = time.monotonic() + _WAIT_FOR_EPOCH_S
        if orders.cancel or (self._hand_back_by and time.monotonic() > self._hand_back_by):
            self._stop_with = GiveUpError

    def _watch(self) -> None:
        self.beat()
        if self._stop_with is None or self._is_landing:
            return
        self._stopping_since = self._stopping_since or time.monotonic()
        if time.monotonic() - self._stopping_since > _WAIT_FOR_POLL_S:
            # A library call that cannot be interrupted. Celery starts another process in our place.
            with suppress(FencedError):
                self._attempt.give_up()
            if not self._stopped:
                os._exit(1)

    def before_landing(self) -> None:
        """The last chance to stop. What lands elsewhere cannot be taken back, so the job ends."""
        with_retry(self.beat)
        self.poll()
        self._is_landing = True

    def trial_ended(self, trials: list[Trial]) -> None:
        self._trials = {"items": [trial.model_dump(mode="json") for trial in trials]}

    def started_over(self) -> None:
        with_retry(self._attempt.start_over)
        self._n_epochs, self._latest = 0, None

    def poll(self) -> None:
        if self._stop_with:
            raise self._stop_with

    def epoch_ended(self, record: EpochRecord) -> None:
        self._latest = self._unsent[self._n_epochs] = record.model_dump(mode="json")
        self._n_epochs += 1

    def offer_checkpoint(self, build: Callable[[], bytes], *, phase_ended: bool) -> None:
        is_due = time.monotonic() - self._checkpointed_at >= self._checkpoint_interval_s
        is_leaving = self._hand_back_by is not None
        if phase_ended or is_due or is_leaving:
            with suppress(DatabaseUnavailableError):  # training can go on without it
                self.beat()
                self._attempt.save_checkpoint(build(), self._n_epochs, self._latest)
            self._checkpointed_at = time.monotonic()
        if is_leaving:
            raise GiveUpError
