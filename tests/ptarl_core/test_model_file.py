import json
import pickle

import pytest
import safetensors.torch
import torch

from ptarl_core.base import tensor_file
from ptarl_core.errors import ModelFileError
from ptarl_core.model.file import FORMAT, FORMAT_VERSION, Model
from ptarl_core.training.run import train
from tests.toys import SMALL, prepare, toy_csv


@pytest.fixture(scope="module")
def data():
    return train(
        *prepare(toy_csv("binary", 60), max_epochs=1, params=SMALL), device="cpu"
    ).to_bytes()


def test_the_file_is_plain_safetensors_with_a_version(data, tmp_path):
    (tmp_path / "model").write_bytes(data)
    with safetensors.safe_open(tmp_path / "model", "np") as file:
        manifest = json.loads(file.metadata()["ptarl"])
        assert file.get_tensor("network/prototypes").shape == (manifest["card"]["n_prototypes"], 32)
    assert (manifest["format"], manifest["format_version"]) == ("ptarl-model", 2)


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
    del tensors["network/prototypes"]
    with pytest.raises(ModelFileError, match="does not fit"):
        Model.from_bytes(tensor_file.pack(FORMAT, FORMAT_VERSION, content, tensors))
