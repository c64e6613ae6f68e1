import json
import pickle

import numpy as np
import pytest
import safetensors.torch
import torch

from ptarl_core.base import tensor_file
from ptarl_core.config.resolved import ResolvedConfig
from ptarl_core.errors import ModelFileError
from ptarl_core.insight.verification import verify
from ptarl_core.model.file import FORMAT, FORMAT_VERSION, Model
from ptarl_core.training.run import train
from tests.toys import SMALL, prepare, toy_csv

MISFIT = {"scales": [1] * 99, "scores": [1], "by_prediction": [[0], [1]]}


@pytest.fixture(scope="module")
def data():
    return train(
        *prepare(toy_csv("binary", 60), max_epochs=1, params=SMALL), device="cpu"
    ).to_bytes()


def test_the_file_is_plain_safetensors_with_a_version(data, tmp_path):
    (tmp_path / "model").write_bytes(data)
    with safetensors.safe_open(tmp_path / "model", "np") as file:
        manifest = json.loads(file.metadata()["ptarl"])
        assert file.get_tensor("pspace/prototypes").shape == (manifest["card"]["n_prototypes"], 34)
    assert (manifest["format"], manifest["format_version"]) == ("ptarl-model", 6)


def test_foreign_and_cut_files_are_refused(data):
    for wrong in (b"", data[:-10], pickle.dumps({}), safetensors.torch.save({"w": torch.ones(1)})):
        with pytest.raises(ModelFileError, match="not a ptarl-model file"):
            Model.from_bytes(wrong)


@pytest.mark.parametrize("place", ["weights", "manifest"])
def test_a_changed_byte_is_noticed(data, place):
    damaged = (
        data[:-1] + bytes([data[-1] ^ 1])
        if place == "weights"
        else data.replace(b"green", b"greed")
    )
    with pytest.raises(ModelFileError, match="checksum"):
        Model.from_bytes(damaged)


def test_a_newer_or_incomplete_file_is_refused(data):
    content, tensors = tensor_file.unpack(FORMAT, FORMAT_VERSION, data)
    with pytest.raises(ModelFileError, match="Upgrade ptarl"):
        Model.from_bytes(tensor_file.pack(FORMAT, FORMAT_VERSION + 1, content, tensors))
    del tensors["pspace/prototypes"]
    with pytest.raises(ModelFileError, match="does not fit"):
        Model.from_bytes(tensor_file.pack(FORMAT, FORMAT_VERSION, content, tensors))


def test_each_weight_is_held_to_its_shape_and_a_stranger_is_refused(data):
    content, tensors = tensor_file.unpack(FORMAT, FORMAT_VERSION, data)
    names = [name for name in tensors if name.startswith(("network/", "pspace/"))]
    names = [name for name in names if "mask" not in name]
    assert {"network/0/head.bias", "pspace/outputs"} <= {*names}
    for name in [*names, "network/0/stranger", "stranger"]:
        wrong = tensors | {name: tensors.get(name, np.zeros(1))[None]}  # it would broadcast
        with pytest.raises(ModelFileError, match=f"does not fit.*{name}"):
            Model.from_bytes(tensor_file.pack(FORMAT, FORMAT_VERSION, content, wrong))


def edited(data, edit):
    content, tensors = tensor_file.unpack(FORMAT, FORMAT_VERSION, data)
    edit(content)
    return tensor_file.pack(FORMAT, FORMAT_VERSION, content, tensors)


def test_a_stored_config_is_not_held_to_the_bounds_of_a_request(data):
    beyond = {"seed": 2**40, "max_epochs": 10**7, "prototype_examples": 99, "time_limit_s": 1e9}
    params = {"learning_rate": 50.0, "patience": 0, "n_bins": 9999, "dropout": 1.0, "retired": 1}

    def edit(content):
        for config in (content["spec"]["config"], content["card"]["config"]):
            config.update(beyond, params=config["params"] | params)

    model, table = Model.from_bytes(edited(data, edit)), prepare(toy_csv("binary", 60))[0]
    assert model.card.config.params["retired"] == 1
    expected = Model.from_bytes(data).predictor.predict(table).probabilities
    assert (model.predictor.predict(table).probabilities == expected).all()
    assert not any(field.metadata for field in ResolvedConfig.model_fields.values())


@pytest.mark.parametrize(
    "params", [{"n_blocks": 10**5, "d_block": 1}, {"n_members": 10**9}, {"d_block": 0}]
)
def test_a_stored_config_must_be_borne_out_by_the_weights(data, params):
    with pytest.raises(ModelFileError, match="larger network than it holds"):
        Model.from_bytes(edited(data, lambda c: c["spec"]["config"]["params"].update(params)))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda c: c["spec"].update(shares=None), "describing it"),
        (lambda c: c["spec"].update(shares=[1.0]), "prediction|describing"),
        (lambda c: c["profiles"].pop(), "describing it"),
        (lambda c: c["spec"].update(intervals=MISFIT), "a prediction"),
        (lambda c: c["spec"]["categories"][0]["categories"].pop(), "summary"),
        (lambda c: c["reference"]["columns"][0].update(name="gone"), "other columns"),
        (lambda c: c["reference"].update(coordinates=[[1.0]]), "summary"),
        (lambda c: c["card"].update(classes=["up", "down"]), "another target"),
    ],
    ids=range(8),
)
def test_an_edited_manifest_that_would_fail_a_caller_is_refused_with_the_cause(data, edit, cause):
    verify(Model.from_bytes(data))
    with pytest.raises(ModelFileError, match=cause):
        verify(Model.from_bytes(edited(data, edit)))


def test_a_header_beyond_safetensors_limit_is_named_on_writing_and_on_reading(data):
    with pytest.raises(ModelFileError, match="room for 100,000,000"):
        edited(data, lambda content: content["card"]["warnings"].append("x" * 100_000_000))
    with pytest.raises(ModelFileError, match="takes 100,000,001 bytes"):
        Model.from_bytes((100_000_001).to_bytes(8, "little") + b" " * 100_000_001)
