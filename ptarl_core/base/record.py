from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """An immutable value, stored as JSON. Its attribute docstrings reach the OpenAPI page."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )
