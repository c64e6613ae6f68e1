from app.services.residents import Resident, Residents
from app.store import blobs, models
from app.store.database import Database
from app.store.lookup import Page
from app.store.tables import Model as ModelRow
from ptarl_core.artifact import Model


class Models:
    def __init__(self, database: Database, residents: Residents) -> None:
        self._database, self._residents = database, residents

    def get(self, ref: str) -> ModelRow:
        return models.get(self._database, ref)

    def page(self, limit: int, cursor: int | None, name: str | None) -> Page[ModelRow]:
        return models.page(self._database, limit, cursor, name)

    def aliases(self, rows: list[ModelRow]) -> dict[str, list[str]]:
        return models.aliases(self._database, [row.id for row in rows])

    def with_pspace(self, ref: str) -> Resident:
        resident = self._residents.get(ref)
        resident.model.predictor.require_pspace()
        return resident

    def download(self, ref: str) -> tuple[ModelRow, bytes]:
        row = self.get(ref)
        return row, blobs.read_blob(self._database, row.blob_id)

    def import_file(self, data: bytes, name: str | None) -> ModelRow:
        card = Model.from_bytes(data).card.model_dump(mode="json")
        row = models.create(self._database, data, card, name)
        self._residents.forget_refs()
        return row

    def remove(self, ref: str) -> None:
        models.remove(self._database, ref)
        self._residents.forget_refs()

    def set_alias(self, ref: str, alias: str) -> ModelRow:
        row = models.set_alias(self._database, ref, alias)
        self._residents.forget_refs()
        return row

    def remove_alias(self, ref: str, alias: str) -> None:
        models.remove_alias(self._database, ref, alias)
        self._residents.forget_refs()
