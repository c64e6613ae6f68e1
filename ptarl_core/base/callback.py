"""How a caller follows a run, saves it and stops it."""

from collections.abc import Callable

from ptarl_core.base.parts import Helpers
from ptarl_core.base.record import Record


class EpochRecord(Record):
    phase: int | None
    """1 or 2 for a network. Else null, and `epoch` counts rounds, trials, candidates or rows."""
    refit: bool
    """Whether the epoch is of the closing run on all rows."""
    epoch: int
    max_epochs: int
    losses: dict[str, float]
    """Means over the epoch: `total`, `task`, and in phase 2 the other three, unweighted."""
    validation: dict[str, float] | None
    """`rmse`, or `log_loss` and `accuracy`. Null in a refit, which holds no rows out."""
    seconds: float

    @classmethod
    def of_round(
        cls,
        n_done: int,
        most: int,
        seconds: float,
        validation: dict[str, float] | None = None,
        *,
        refit: bool = False,
    ) -> "EpochRecord":
        """The progress of work that has no phases and no losses."""
        return cls(
            phase=None,
            refit=refit,
            epoch=n_done,
            max_epochs=most,
            losses={},
            validation=validation,
            seconds=seconds,
        )


class Callback:
    """Does nothing. Any method may raise to end the run."""

    helpers = Helpers()

    def poll(self) -> None:
        """Called at every step, so it must be quick."""

    def started_over(self) -> None:
        """Called first, if the checkpoint that was given is of another release."""

    def epoch_ended(self, record: EpochRecord) -> None:
        pass

    def offer_checkpoint(self, build: Callable[[], bytes], *, phase_ended: bool) -> None:
        """Called after each epoch and each phase. A run resumes from the bytes of `build()`."""


class Quiet(Callback):
    """For work that can be stopped, but reports and saves nothing."""

    def __init__(self, poll: Callable[[], None]) -> None:
        self.poll = poll  # type: ignore[method-assign]
