from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from app.services.monitoring.log import MonitorLog
from app.services.serving.model_cache import LoadedModel
from app.services.serving.rows import SCORING_JOB, Reader, bounded
from app.services.telemetry import Telemetry
from app.settings import Settings
from ptarl_core import model as core
from ptarl_core.model import Answer, Extras, expected_of, with_extras
from ptarl_core.tables import ParsedRows, RowSpec

_MOST_FAST_CELLS = 2_048
_MOST_FAST_OUTPUTS = 16_384  # their JSON is written on the event loop
_MOST_SMALL_CELLS = 65_536
_LONGEST_SMALL_S = 0.5  # at the pace of a lone row, which is several times slower


class Answers(NamedTuple):
    n_rows: int
    warnings: list[str]
    parts: Iterable[Answer]
    """To go through once."""


class PredictionService:
    def __init__(self, settings: Settings, telemetry: Telemetry, log: MonitorLog) -> None:
        self._settings, self._telemetry, self._log = settings, telemetry, log
        self._max_rows = settings.max_predict_rows
        self._most_fast_cells = min(_MOST_FAST_CELLS, settings.max_predict_cells)

    async def answer_fast(
        self, loaded: LoadedModel, rows: list[dict[str, Any]], extras: Extras
    ) -> Answers | None:
        """None unless the rows are few, and each cell clear by itself; then `answer` is the way."""
        predictor, batcher, n_rows = loaded.model.predictor, loaded.batcher, len(rows)
        is_few = n_rows == 1 or (
            0 < n_rows <= self._max_rows
            and n_rows * len(predictor.features) <= self._most_fast_cells
            and n_rows * loaded.n_outputs <= _MOST_FAST_OUTPUTS
        )
        if not is_few or (read := predictor.encoder.read(rows, predictor.features)) is None:
            return None
        kept = {}
        if extras.keep:
            names = expected_of(predictor, extras).keep
            if n_rows * (len(predictor.features) + len(names)) > self._most_fast_cells:
                return None
            try:
                kept = {name: [row[name] for row in rows] for name in names}
            except KeyError:
                return None
        warnings = read.warnings
        answer = with_extras(predictor, await batcher.predict(read), extras, kept, warnings)
        self._telemetry.count_rows(loaded.name, loaded.version, n_rows, len(warnings))
        if monitor := self._log.watching.get(loaded.name):
            self._log.add_rows(monitor, loaded, rows, read.values, answer.predictions)
        return Answers(n_rows, answer.warnings, (answer,))

    def answer(
        self, loaded: LoadedModel, read: Reader, extras: Extras, *, only_if_small: bool = False
    ) -> Answers:
        """With `only_if_small`, rows that would take more than a moment are a LimitError."""
        predictor = loaded.model.predictor
        expected = replace(expected_of(predictor, extras), remedy=SCORING_JOB)
        expected = bounded(expected, self._settings)
        monitor = self._log.watching.get(loaded.name)
        id_column = monitor.config.id_column if monitor else None
        expected = replace(expected, may_keep=id_column)
        sent = read(_small(expected, loaded) if only_if_small else expected)
        table = sent.table
        rows = ParsedRows(table, {name: sent.kept[name] for name in expected.keep})
        warnings = [*table.warnings, *predictor.encoder.warnings(table)]

        def parts() -> Iterator[Answer]:
            # Rows count once every answer is taken: a reply may be refused, or start over.
            found, fits = (
                [],
                table.n_rows * 8 * loaded.n_outputs <= self._settings.monitor_buffer_bytes,
            )
            for answer in Answer.in_parts(predictor, rows, extras):
                found += [answer.predictions] if monitor and fits else []
                yield answer
            self._telemetry.count_rows(loaded.name, loaded.version, table.n_rows, len(warnings))
            if monitor and fits:
                ids = sent.kept.get(id_column or "")
                self._log.add_table(monitor, loaded, table, ids, core.Predictions.joined(found))
            elif monitor:
                self._log.drop(monitor, round(table.n_rows * monitor.config.sample_rate))

        return Answers(table.n_rows, warnings, parts())


def _small(expected: RowSpec, loaded: LoadedModel) -> RowSpec:
    assert expected.max_rows is not None
    by_size = _MOST_SMALL_CELLS // (len(expected.features) + loaded.n_outputs)
    by_time = int(_LONGEST_SMALL_S / loaded.batcher.seconds_a_row)
    return replace(expected, max_rows=min(expected.max_rows, max(1, min(by_size, by_time))))
