from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from app.services.monitoring.log import MonitorLog
from app.services.runtime.control import WorkControl
from app.services.serving.model_cache import LoadedModel
from app.services.serving.rows import SCORING_JOB, Reader, bounded
from app.services.telemetry import Telemetry
from app.settings import Settings
from ptarl_core.errors import LimitError
from ptarl_core.model import Answer, Extras, Predictions, expected_of, with_extras
from ptarl_core.tables import ParsedRows, RowSpec, match_names

_MOST_FAST_CELLS = 2_048
_MOST_FAST_OUTPUTS = 16_384  # their JSON is written on the event loop
_MOST_SMALL_CELLS = 65_536
_LONGEST_SMALL_S = 0.5  # at the pace of a lone row, which is several times slower


class Answers(NamedTuple):
    n_rows: int
    warnings: list[str]
    parts: Iterable[Answer]
    """To go through once."""
    record: Callable[[str | None], None]
    """Counts and logs the rows, by the request's Idempotency-Key. Call it once their reply is
    made: until then it may be refused, or start over."""


class PredictionService:
    def __init__(self, settings: Settings, telemetry: Telemetry, log: MonitorLog) -> None:
        self._settings, self._telemetry, self._log = settings, telemetry, log
        self._max_rows = settings.max_predict_rows
        self._most_fast_cells = min(_MOST_FAST_CELLS, settings.max_predict_cells)

    async def answer_fast(
        self, loaded: LoadedModel, rows: list[dict[str, Any]], extras: Extras
    ) -> Answers | None:
        """None unless the rows are few, and each cell clear by itself; then `answer` is the way.

        Their body is no longer than `max_cell_length`, so no cell needs measuring.
        """
        predictor, batcher, n_rows = loaded.model.predictor, loaded.batcher, len(rows)
        is_few = n_rows == 1 or (
            0 < n_rows <= self._max_rows
            and n_rows * len(predictor.features) <= self._most_fast_cells
            and n_rows * loaded.n_outputs <= _MOST_FAST_OUTPUTS
        )
        if extras.reasons or not is_few:
            return None
        if (read := predictor.encoder.read(rows, predictor.features)) is None:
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

        def record(key: str | None) -> None:
            self._telemetry.count_rows(loaded.name, loaded.version, n_rows, len(warnings))
            if monitor := self._log.watching.get(loaded.name):
                ids = [_cell(row, monitor.config.id_column) for row in rows]
                sent = {
                    c.name: [_cell(row, c.name) for row in rows] for c in loaded.baseline.extras
                }
                self._log.add(monitor, loaded, key, ids, read.values, answer.predictions, sent)

        return Answers(n_rows, warnings, (answer,), record)

    def answer(
        self,
        loaded: LoadedModel,
        read: Reader,
        extras: Extras,
        *,
        only_if_small: bool = False,
        control: WorkControl | None = None,
    ) -> Answers:
        """With `only_if_small`, rows that would take more than a moment are a LimitError."""
        predictor = loaded.model.predictor
        monitor = self._log.watching.get(loaded.name)
        id_column = monitor.config.id_column if monitor else None
        logged = [id_column, *(column.name for column in loaded.baseline.extras)] if monitor else []
        spec = expected_of(predictor, extras)
        spec = replace(spec, remedy=SCORING_JOB, may_keep=tuple(filter(None, logged)))
        spec = bounded(spec, self._settings)
        parsed = read(_small(spec, loaded, extras) if only_if_small else spec)
        if control and extras.reasons:
            control.limit_cost(self._settings.max_insight_s, SCORING_JOB)
        table = parsed.table
        asked = parsed.kept if "*" in spec.keep else spec.keep  # else not the monitor's id
        rows = ParsedRows(table, {name: parsed.kept[name] for name in asked})
        warnings = [*table.warnings, *predictor.encoder.warnings(table)]
        fits = table.n_rows * 8 * loaded.n_outputs <= self._settings.monitor_buffer_bytes
        found: list[Predictions] = []

        def parts() -> Iterator[Answer]:
            for answer in loaded.explainer.answers(rows, extras, control):
                if monitor and fits:
                    found.append(answer.predictions)
                yield answer

        def record(key: str | None) -> None:
            self._telemetry.count_rows(loaded.name, loaded.version, table.n_rows, len(warnings))
            if monitor and fits:
                ids = parsed.kept.get(id_column or "") or [None] * table.n_rows
                answered = Predictions.joined(found)
                self._log.add(monitor, loaded, key, ids, table, answered, parsed.kept)
            elif monitor:
                self._log.drop(monitor, round(table.n_rows * monitor.config.sample_rate))

        return Answers(table.n_rows, warnings, parts(), record)


def _cell(row: dict[str, Any], name: str | None) -> Any:
    if name is None:
        return None
    return row[name] if name in row else row.get(match_names([name], row).get(name, name))


def _small(spec: RowSpec, loaded: LoadedModel, extras: Extras) -> RowSpec:
    assert spec.max_rows is not None
    by_size = _MOST_SMALL_CELLS // (len(spec.features) + loaded.n_outputs)
    by_time = int(_LONGEST_SMALL_S / loaded.batcher.seconds_a_row)
    if extras.reasons:
        by_time //= loaded.explainer.steps_a_row
        if not by_time or not loaded.explainer.is_ready:
            raise LimitError("These reasons take more than a moment.")
    return replace(spec, max_rows=min(spec.max_rows, max(1, min(by_size, by_time))))
