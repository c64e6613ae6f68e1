"""Answers a dataset's rows a part at a time, for a scoring job or for its helper."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pyarrow as pa

from app.explainers import explainer_of
from app.store.job_log import JobLog
from app.store.tables import JobRow
from ptarl_core.base import Bundle, scoring_threads
from ptarl_core.model import Extras, Model, answer_rows, as_table, expected_of
from ptarl_core.tables import ParsedRows, match_stored, polled_by, stored_types, unread_batches
from worker.context import JobContext

_CELLS_AT_ONCE = 500_000  # of answers: a thousand classes make a wide one
_SLICES_A_PART = 3

Answered = tuple[pa.Table, list[str]]
"""With its warnings."""


class PartScorer:
    """Answers any part. It reads on from the last, since a CSV file has no index of its rows."""

    def __init__(self, context: JobContext, job: JobRow, model: Model, log: JobLog | None) -> None:
        self._extras = Extras(**{k: x for k, x in job.config.items() if k != "destination"})
        self._predictor = predictor = model.predictor
        self._explainer = explainer_of(context.attempt.database, job.model_id or "", model)
        self._file, self.info, _ = context.open_dataset()
        self._spec, self._log = expected_of(predictor, self._extras), log
        self._fields = match_stored(self.info, self._spec)[0]
        n_outputs = predictor.spec.target.n_outputs + len(predictor.prototype_names)
        most = 1_024 if self._extras.reasons else 16_384
        self._size = max(1, min(most, _CELLS_AT_ONCE // n_outputs))
        self.part_size = _SLICES_A_PART * self._size
        self._slices, self._place = self._cut(), 0

    def answers(self, start: int, poll: Callable[[], None]) -> Iterator[Answered]:
        if start < self._place:
            self.close()
            self._slices, self._place = self._cut(), 0
        while self._place < min(start + self.part_size, self.info.n_rows):
            poll()
            n_before, (self._place, read) = self._place, next(self._slices)
            if n_before >= start:
                yield self._answer(read(), n_before)
        if self._place == self.info.n_rows:
            next(self._slices, None)  # a reader makes its last checks at the end

    def bundle(self, start: int, poll: Callable[[], None]) -> Bundle:
        found = Bundle({}, {})
        with polled_by(poll), scoring_threads():
            for name, (table, warnings) in enumerate(self.answers(start, poll)):
                with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
                    writer.write_table(table)
                found.facts[str(name)] = warnings
                found.arrays[str(name)] = np.frombuffer(sink.getvalue(), np.uint8)
        return found

    def kept_types(self) -> list[pa.DataType]:
        types = stored_types(self._file, self.info)
        return [types.get(self._fields[name], pa.string()) for name in self._kept]

    def close(self) -> None:
        self._slices.close()

    def _cut(self) -> Generator[tuple[int, Callable[[], ParsedRows]]]:
        """Each slice's end, and what reads it. None crosses the end of a part."""
        spec, start = replace(self._spec, may_keep=self._log.columns if self._log else ()), 0
        for n_rows, read in unread_batches(self._file, self.info, spec, as_arrow=True):
            once, at = cache(read), 0
            while at < n_rows:
                end = min(at + self._size - (start + at) % self._size, n_rows)
                yield start + end, partial(_slice, once, at, end)
                at = end
            start += n_rows

    def _answer(self, rows: ParsedRows, n_before: int) -> Answered:
        keep, extras = self._spec.keep, self._extras
        names = (x for x in rows.kept if x in keep or ("*" in keep and x in self._fields))
        asked = replace(rows, kept={name: rows.kept[name] for name in names})  # not the log's
        answer = answer_rows(self._predictor, asked, extras, n_before)
        self._kept = list(answer.kept)
        if self._log:
            self._log.add(rows, answer.predictions)
        parts = self._explainer.answers(asked, extras) if extras.reasons else [answer]
        return pa.concat_tables(map(as_table, parts)), answer.warnings


def _slice(read: Callable[[], ParsedRows], start: int, end: int) -> ParsedRows:
    return read()[start:end]
