"""The model file: safetensors, with all else as JSON in its header. See docs/model-file.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ptarl_core.base import tensor_file
from ptarl_core.errors import ModelFileError, NotSupportedError
from ptarl_core.model import upgrade
from ptarl_core.model.background import Background
from ptarl_core.model.held_out import HeldOut
from ptarl_core.model.loading import load_predictor
from ptarl_core.model.manifest import Figures, Manifest, ModelCard
from ptarl_core.model.predictor import Predictor, Prototype
from ptarl_core.model.profile import Profile, PrototypeRule, is_used
from ptarl_core.model.reference import Reference
from ptarl_core.tables.table import Table

FORMAT = "ptarl-model"
FORMAT_VERSION = 6

_OTHER_ROWS = (
    "These figures are of the rows whose largest coordinate is this one. Counting the rows that "
    "meet the rule takes the model's dataset."
)


class PrototypeCard(Profile, Prototype):
    used: bool
    """False if next to no row has weight on it. It is then not described."""


@dataclass(frozen=True)
class Model:
    predictor: Predictor
    card: ModelCard
    figures: Figures | None = None
    profiles: list[Profile] | None = None
    reference: Reference | None = None
    held_out: HeldOut | None = None
    background: Background | None = None

    def to_bytes(self) -> bytes:
        parts = {name: getattr(self, name) for name in Manifest.model_fields if name != "spec"}
        manifest = Manifest(spec=self.predictor.spec, **parts)
        tensors = self.predictor.tensors() | (self.held_out.tensors() if self.held_out else {})
        tensors |= self.background.tensors() if self.background else {}
        return tensor_file.pack(FORMAT, FORMAT_VERSION, manifest.model_dump(mode="json"), tensors)

    @classmethod
    def from_bytes(cls, data: bytes, *, backbone: Any = None) -> "Model":
        """The model has answered once when this returns, so it is ready and known to work."""
        content, tensors = tensor_file.unpack(FORMAT, FORMAT_VERSION, data)
        with blaming_the_file():
            tensors = upgrade.upgrade(content, tensors)
            parts = dict(Manifest.model_validate(content))
            predictor = load_predictor(parts.pop("spec"), tensors, backbone)
            parts |= {"held_out": HeldOut.load(tensors), "background": Background.load(tensors)}
            return cls(predictor, **parts)

    def held_out_of(self, table: Table) -> HeldOut:
        """`table` is the one that it was trained on."""
        return upgrade.held_out_of(self.predictor, table, self.held_out)

    def prototype_cards(self) -> list[PrototypeCard]:
        plain, segments, cards = self.predictor.prototypes(), self.predictor.segments, []
        profiles = self.profiles or [Profile()] * len(plain)
        for k, (prototype, profile) in enumerate(zip(plain, profiles, strict=True)):
            fields = dict(prototype) | dict(profile) | {"kind": segments.kind(k)}
            if k in segments.rules:
                fields["rule"] = PrototypeRule.of(
                    segments.writer.conditions(segments.rules[k]), 1, 1
                )
                fields["note"] = _OTHER_ROWS if profile.n_rows is None else None
            used = profile.described_rows is not None or is_used(prototype.share, len(plain))
            cards.append(PrototypeCard(**fields, used=used))
        return cards

    def require_reference(self) -> Reference:
        if self.reference is None:
            raise NotSupportedError(
                "This model's file has no summary of its training rows. Train it again."
            )
        return self.reference


@contextmanager
def blaming_the_file() -> Iterator[None]:
    try:
        yield
    except (ModelFileError, MemoryError):
        raise
    except Exception as error:  # each library has its own, and all mean the same here
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ModelFileError(f"The model file does not fit together: {cause}") from error
