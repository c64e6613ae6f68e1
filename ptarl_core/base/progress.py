"""A progress bar for terminals and notebooks, one for each phase."""

import warnings
from typing import Any

from ptarl_core.base.callback import Callback, EpochRecord


class ProgressBar(Callback):
    """Unless `always`, it shows only on a terminal."""

    def __init__(self, *, always: bool) -> None:
        self._always = always
        self._bar: Any = None
        self._title = ""

    def epoch_ended(self, record: EpochRecord) -> None:
        self.show(record.model_dump())

    def show(self, record: dict[str, Any]) -> None:
        """`record` is an EpochRecord as JSON has it."""
        stage = f"phase {record['phase']}" if record["phase"] else "fitting"
        title = f"refit, {stage}" if record["refit"] else stage
        if title != self._title:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # a notebook with no widgets gets a text bar
                from tqdm.auto import tqdm
            self.close()
            hidden = False if self._always else None
            self._bar = tqdm(total=record["max_epochs"], desc=title, unit="epoch", disable=hidden)
            self._title = title
        self._bar.set_postfix(record["validation"] or {}, refresh=False)
        self._bar.update(record["epoch"] - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
