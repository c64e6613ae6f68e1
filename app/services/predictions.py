from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

from app.services.residents import Residents
from app.settings import Settings
from ptarl_core import predictor
from ptarl_core.tables.options import FileOptions
from ptarl_core.tables.rows import Expected, Rows, rows_from_file, rows_from_json
from ptarl_core.tables.table import Floats
from ptarl_core.tables.target import Target


@dataclass(frozen=True)
class Wanted:
    coordinates: bool
    interval: float | None
    keep: list[str]


@dataclass(frozen=True)
class Answer:
    model_id: str
    target: Target
    predictions: predictor.Predictions
    coordinates: Floats | None
    intervals: Floats | None
    kept: dict[str, list[Any]]
    warnings: list[str]


class Predictions:
    def __init__(self, residents: Residents, settings: Settings) -> None:
        self._residents, self._settings = residents, settings

    def of_rows(self, ref: str, rows: list[dict[str, Any]], wanted: Wanted) -> Answer:
        return self._answer(ref, wanted, lambda expected: rows_from_json(rows, expected))

    def of_file(self, ref: str, file: IO[bytes], options: FileOptions, wanted: Wanted) -> Answer:
        limits = self._settings.predict_limits
        return self._answer(
            ref, wanted, lambda expected: rows_from_file(file, expected, options, limits)
        )

    def _answer(self, ref: str, wanted: Wanted, read: Callable[[Expected], Rows]) -> Answer:
        resident = self._residents.get(ref)
        model = resident.model.predictor
        if wanted.coordinates:
            model.require_pspace()
        # A column's own name may hold a comma.
        names = {column.name for column in model.spec.columns}
        keep = [
            part for text in wanted.keep for part in ([text] if text in names else text.split(","))
        ]
        keep = list(dict.fromkeys(filter(None, map(str.strip, keep))))
        rows = read(
            Expected(model.spec.columns, model.features, keep, self._settings.max_predict_rows)
        )
        predictions = model.predict(rows.table)
        return Answer(
            model_id=resident.id,
            target=model.spec.target,
            predictions=predictions,
            coordinates=predictions.coordinates if wanted.coordinates else None,
            intervals=model.intervals(predictions, wanted.interval) if wanted.interval else None,
            kept=rows.kept,
            warnings=[*rows.table.warnings, *model.encoder.news(rows.table)],
        )
