"""Bars for terminals and notebooks."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from ptarl_client.replies import Job

_UNITS = {"compare": "candidate", "tune": "trial", "score": "row"}


def is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def counted(
    chunks: Iterable[bytes], title: str, size: int | None, is_shown: bool
) -> Iterator[bytes]:
    if not is_shown:
        yield from chunks
        return
    with _bar(desc=title, total=size, unit="B", unit_scale=True, leave=False) as bar:
        for chunk in chunks:
            yield chunk
            bar.update(len(chunk))


class JobBars:
    """One for each phase."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._title: str | None = None

    def show(self, job: Job) -> None:
        if (now := job["progress"]) is None:
            return
        unit = "epoch" if now["phase"] else _UNITS.get(job["kind"], "round")
        title = f"phase {now['phase']}" if now["phase"] else job["kind"]
        title = f"refit, {title}" if now["refit"] else title
        if title != self._title:
            self.close()
            self._title, self._bar = title, _bar(desc=title, total=now["max_epochs"], unit=unit)
        self._bar.set_postfix(now["validation"] or {}, refresh=False)
        self._bar.update(now["epoch"] - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _bar(**options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # a notebook with no widgets gets a text bar
        from tqdm.auto import tqdm
    return tqdm(**options)
