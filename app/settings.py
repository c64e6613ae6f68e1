"""The PTARL_* variables. docs/deployment.md and docs/limits.md describe each."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.connections.places import ConnectionSettings, Destination, Source
from app.errors import ForbiddenError, InvalidRequestError, NotFoundError, SetupError
from app.store import actors
from ptarl_core.errors import quote, suggestion
from ptarl_core.tables import Limits

MIB = 2**20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PTARL_", env_ignore_empty=True, frozen=True)

    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    data_dir: Path = Path("ptarl-data")
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65_535)
    workers: int = Field(1, ge=1, le=256)
    device: str = "auto"

    log_format: Literal["json", "text"] | None = None
    access_log: bool = True

    admin_key: SecretStr | None = Field(None, min_length=24)
    allow_keyless: bool = False

    connections: Annotated[dict[str, ConnectionSettings], NoDecode] = {}
    webhook_url: SecretStr | None = None

    lease_s: PositiveFloat = 30
    checkpoint_interval_s: PositiveFloat = 30

    max_upload_bytes: PositiveInt = 4096 * MIB
    max_unpacked_bytes: PositiveInt = Limits.max_unpacked_bytes
    max_columns: PositiveInt = Limits.max_columns
    max_cell_length: PositiveInt = Limits.max_cell_length
    max_shared_strings_bytes: PositiveInt = Limits.max_shared_strings_bytes
    max_document_bytes: PositiveInt = Limits.max_document_bytes
    max_page_bytes: PositiveInt = 64 * MIB
    max_predict_bytes: PositiveInt = 256 * MIB
    max_predict_rows: PositiveInt = 1_000_000
    max_predict_cells: PositiveInt = 50_000_000
    max_reply_bytes: PositiveInt = 2048 * MIB
    max_explain_rows: PositiveInt = 1000
    max_insight_s: PositiveFloat = 120
    max_json_values: PositiveInt = 20_000_000
    max_json_bytes: PositiveInt = 4 * MIB
    max_json_depth: int = Field(32, ge=6, le=128)
    max_queued_jobs: PositiveInt = 1000
    max_model_bytes: PositiveInt = 1024 * MIB
    model_cache_bytes: PositiveInt = 1024 * MIB
    monitor_buffer_bytes: PositiveInt = 256 * MIB

    lane_threads: int | None = Field(None, ge=1, le=256)
    max_waiting_requests: PositiveInt = 64
    body_timeout_s: PositiveFloat = 60

    @field_validator("port", mode="before")
    @classmethod
    def _skip_service_link(cls, value: Any) -> Any:
        """Kubernetes sets PTARL_PORT=tcp://ADDRESS in every pod, for a Service named ptarl."""
        is_link = str(value).startswith(("tcp://", "udp://", "sctp://"))
        return cls.model_fields["port"].default if is_link else value

    @field_validator("connections", mode="before")
    @classmethod
    def _parse(cls, value: Any) -> Any:
        """Here, so that bad JSON is reported like any other bad setting."""
        return json.loads(value) if isinstance(value, str) else value

    @field_validator("webhook_url")
    @classmethod
    def _is_http(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("it must begin with http:// or https://")
        return url

    def usable_connections(self) -> dict[str, ConnectionSettings]:
        """Those of the project that is acting."""
        return {n: c for n, c in self.connections.items() if actors.project() in c.projects}

    def connection_for(self, place: Source | Destination) -> ConnectionSettings:
        """Refuses a place that its connection cannot serve. It opens nothing."""
        usable, name = self.usable_connections(), quote(place.connection)
        if (found := usable.get(place.connection)) is None:
            remedy = "The operator names them in PTARL_CONNECTIONS."
            hint = suggestion(place.connection, usable) if usable else remedy
            raise NotFoundError(f"There is no connection {name}. {hint}")
        if isinstance(place, Destination) and not found.write:
            raise ForbiddenError(
                f"Connection {name} is read-only, until the operator sets `write`."
            )
        if isinstance(place, Destination) and place.mode == "replace":
            actors.require("train")
        if (found.kind == "s3") != bool(place.path):
            wanted = "a database: give a `table`" if place.path else "a bucket: give a `path`"
            raise InvalidRequestError(f"Connection {name} is {wanted}.")
        if isinstance(place, Source) and place.query and found.kind not in ("postgresql", "sqlite"):
            raise InvalidRequestError(
                f"A query cannot be kept read-only on {found.kind}. Make it a view, and give that "
                "as `table`."
            )
        return found

    @property
    def upload_limits(self) -> Limits:
        return Limits(
            self.max_unpacked_bytes,
            self.max_columns,
            self.max_cell_length,
            self.max_shared_strings_bytes,
            max_document_bytes=self.max_document_bytes,
        )

    @property
    def predict_limits(self) -> Limits:
        return replace(
            self.upload_limits,
            max_unpacked_bytes=self.max_predict_bytes,
            unpacked_name="max_predict_bytes",
        )

    @property
    def beat_s(self) -> float:
        """How often a worker shows that it lives, and how often lost jobs are looked for."""
        return min(2.0, self.lease_s / 4)

    @property
    def broker_file(self) -> Path:
        return self.data_dir.resolve() / "broker.sqlite"

    def database(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.data_dir.resolve() / 'ptarl.sqlite'}"

    def broker(self) -> str:
        if self.broker_url:
            return self.broker_url.get_secret_value()
        return f"sqla+sqlite:///{self.broker_file}"

    def is_embedded(self) -> bool:
        if (self.database_url is None) != (self.broker_url is None):
            raise SetupError(
                "Set both PTARL_DATABASE_URL and PTARL_BROKER_URL for a deployment, or neither to "
                "run on SQLite with an embedded worker."
            )
        return self.database_url is None


def load_settings(**flags: Any) -> Settings:
    """The environment, under the flags that were given."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        causes = (
            ": ".join([f"PTARL_{str(name).upper()}", *map(str, inner), item["msg"]])
            for item in error.errors()
            for name, *inner in [item["loc"]]
        )
        raise SetupError("; ".join(causes)) from None
