"""Opens an estimator that was pickled in the time of model file format 2.

Such a pickle names our inner classes. One that is gone loads as a stand-in that only holds its
attributes, and from those the model's file is written. So no class of today is bound by it.
"""

import json
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from torch import nn

from ptarl_core.base.tensor_file import pack, prefixed


class _Attributes:
    def __new__(cls, *items: Any) -> "_Attributes":
        self = super().__new__(cls)
        vars(self)["items"] = items  # of a named tuple or an enum
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state.get("__dict__", state)  # pydantic's state has a level more


class _Module(nn.Module):
    pass


# Each module under ptarl_core with the classes that it no longer has, by their stand-in.
_OLD_NAMES: dict[type, dict[str, str]] = {
    _Attributes: {
        "artifact": "Model",
        "backbones.embedding": "Inputs",
        "classical.catboost": "CatBoostMachine",
        "classical.forest": "Link",
        "classical.lightgbm": "LightGBMMachine",
        "classical.linear": "LinearMachine",
        "classical.scorer": "ClassicalScorer",
        "classical.xgboost": "XGBoostMachine",
        "insight.profile": "Outcome Profile PrototypeRule Trait",
        "insight.reference": "ColumnReference Reference",
        "manifest": "Figures Importance Intervals MeanCoordinates ModelCard PhaseSummary "
        "RepresentationMap Scores Spec TrainingSummary",
        "network_scorer": "NetworkScorer",
        "predictor": "Predictor",
        "tables.features": "CategoryFeature Encoder NumberFeature",
        "tables.plan": "IgnoredColumn",
        "tables.scaling": "Knots",
        "tables.target": "Target",
        "training.monitor": "EpochRecord",
    },
    _Module: {
        "backbones.autoint": "AutoInt InteractingLayer",
        "backbones.custom": "Custom",
        "backbones.dcnv2": "DCNv2",
        "backbones.dropout": "PooledDropout",
        "backbones.embedding": "FeatureEmbedding",
        "backbones.ft_transformer": "FTTransformer",
        "backbones.mlp": "MLP",
        "backbones.resnet": "ResNet",
        "backbones.snn": "SNN",
        "backbones.tabm": "TabM",
        "pspace": "Estimator PlainNetwork PSpaceNetwork",
    },
}


def install() -> None:
    """Pickle imports the estimator's own module, which calls this, before it meets these names."""
    import_module("ptarl_core.classical")  # whose modules are still there
    for stand_in, modules in _OLD_NAMES.items():
        for module, names in modules.items():
            path = f"ptarl_core.{module}"
            home = sys.modules.setdefault(path, ModuleType(path))
            vars(home).update(dict.fromkeys(names.split(), stand_in))


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    """An old estimator's state, as one is pickled today."""
    parts = dict(vars(state["model_"]))
    predictor = parts.pop("predictor")
    scorer, module = predictor.scorer, None
    if network := getattr(scorer, "network", None):
        tensors = prefixed("network", {name: x.numpy() for name, x in network.state_dict().items()})
        module = network.backbone.body if predictor.spec.config.backbone == "custom" else None
    else:
        tensors = prefixed("machine", scorer.machine._arrays)
        tensors |= {"learned": scorer.learned, "calibration": scorer.calibration}
    for index, knots in enumerate(predictor.encoder.knots):
        tensors[f"knots/{index}"] = np.stack(knots.items)
    manifest = json.loads(json.dumps({"spec": predictor.spec, **parts}, default=_plain))
    new = state | {"model_file": pack("ptarl-model", 2, manifest, tensors), "module": module}
    if "history_" in state:
        new["history_"] = [vars(record) for record in state["history_"]]
    return new


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else vars(value)
