from typing import Any

from app.services.model_cache import LoadedModel
from app.services.rows import Reader
from app.services.telemetry import Telemetry
from app.settings import Settings
from ptarl_core.model import Answer, Extras, answer_rows, expected_of, with_extras

_MOST_FAST_CELLS = 2_048


class Predictions:
    def __init__(self, settings: Settings, telemetry: Telemetry) -> None:
        self._max_rows, self._telemetry = settings.max_predict_rows, telemetry

    async def answer_fast(
        self, loaded: LoadedModel, rows: list[dict[str, Any]], extras: Extras
    ) -> Answer | None:
        """None unless the rows are few and plain; then `answer` is the way."""
        predictor, batcher = loaded.model.predictor, loaded.batcher
        most = min(self._max_rows, max(1, _MOST_FAST_CELLS // len(predictor.features)))
        if (
            extras.keep
            or not 0 < len(rows) <= most
            or (cells := batcher.encoder.read(rows)) is None
        ):
            return None
        answer = with_extras(predictor, await batcher.predict(cells, len(rows)), extras, {}, [])
        self._telemetry.rows.inc(len(rows))
        return answer

    def answer(self, loaded: LoadedModel, read: Reader, extras: Extras) -> Answer:
        predictor = loaded.model.predictor
        answer = answer_rows(
            predictor, read(expected_of(predictor, extras, self._max_rows)), extras
        )
        self._telemetry.rows.inc(len(answer))
        return answer
