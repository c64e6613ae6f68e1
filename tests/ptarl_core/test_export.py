import json
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from ptarl_core.config.recipes import Shape, resolve
from ptarl_core.config.sizing import network_size
from ptarl_core.config.training import TrainConfig
from ptarl_core.errors import NotSupportedError
from ptarl_core.model.ensemble import Ensemble, member_tensors
from ptarl_core.model.export.standalone import to_onnx
from ptarl_core.model.scorers.graph import GraphScorer
from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.modules.building import build_network
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.training.run import train
from tests.onnx_client import run_onnx
from tests.toys import SMALL, json_rows, mixed_csv, prepare, toy_csv

INPUTS = {
    "both": Inputs(n_numbers=3, cardinalities=[4, 9], bins=[[-1, 0, 0.5, 1], [0, 1], [-1, 0, 1]]),
    "bare numbers": Inputs(n_numbers=3, cardinalities=[]),
    "flags": Inputs(n_numbers=2, cardinalities=[], bins=[[0, 1], [-1, 1]]),
    "categories": Inputs(n_numbers=0, cardinalities=[5]),
}


def resolved(backbone, params=None, **options):
    params = {"pspace": "learned"} | (params or {})
    return resolve(
        TrainConfig(target="y", backbone=backbone, params=params, **options), Shape(5000, 5, 3)
    )


def scorer_of(network, config):
    ensemble, target = Ensemble(weights={"network": 1}), SimpleNamespace(n_outputs=3)
    parts = {"inputs": network.spec.inputs, "ensemble": ensemble, "target": target}
    spec = SimpleNamespace(config=config, segments=None, **parts)
    spec.numbers, spec.categories = range(spec.inputs.n_numbers), spec.inputs.cardinalities
    return GraphScorer(spec, member_tensors({"network": [network.arrays()]}))


@torch.no_grad()
def in_torch(function, rows):
    return function(torch.from_numpy(rows.numbers), torch.from_numpy(rows.categories)).mean(1)


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize(("recipe", "phase"), [("default", 2), ("paper", 2), ("paper", 1)])
@pytest.mark.slow
def test_the_graph_answers_as_torch_does(backbone, kind, recipe, phase):
    torch.manual_seed(0)
    inputs, rng = INPUTS[kind], np.random.default_rng(0)
    config = resolved(backbone, recipe=recipe, params=SMALL)
    network = build_network(config.network(inputs, 3, phase=phase))
    with torch.no_grad():
        for name, tensor in network.state_dict().items():
            if tensor.is_floating_point() and ".impl." not in name:
                tensor += 0.1 * torch.randn_like(tensor)
    rows = Encoded(
        rng.normal(size=(150, inputs.n_numbers)).astype(np.float32) * 2,
        rng.integers(4, size=(150, len(inputs.cardinalities))),
    )
    scorer = scorer_of(network.eval(), config)
    np.testing.assert_allclose(scorer.outputs(rows), in_torch(network, rows), rtol=1e-3, atol=1e-5)
    if phase == 2:
        expected = in_torch(network.coordinates, rows)
        np.testing.assert_allclose(scorer.score(rows), expected, rtol=1e-3, atol=1e-5)
        expected = network.head(network.prototypes).detach()
        np.testing.assert_allclose(scorer.prototype_outputs, expected, atol=1e-5)
    alone = np.concatenate([scorer.score(rows[i : i + 1]) for i in range(9)])
    np.testing.assert_array_equal(alone, scorer.score(rows)[:9])


@pytest.mark.parametrize(
    ("backbone", "params"),
    [
        ("dcnv2", {"d_embedding": 256}),  # wide enough for the low-rank form
        ("ft_transformer", {"n_heads": 1, "n_blocks": 1}),
        ("tabm", {"n_members": 1, "n_blocks": 1}),
    ],
)
def test_the_graph_follows_a_module_whose_layers_depend_on_its_params(backbone, params):
    torch.manual_seed(0)
    config = resolved(backbone, SMALL | params)
    network = build_network(config.network(INPUTS["both"], 3, phase=1))
    rows = Encoded(torch.randn(20, 3).numpy(), torch.randint(4, (20, 2)).numpy())
    expected = in_torch(network.eval(), rows)
    np.testing.assert_allclose(
        scorer_of(network, config).score(rows), expected, rtol=1e-3, atol=1e-5
    )


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_networks_size_is_reckoned_within_a_factor_of_two(backbone):
    inputs, config = (
        Inputs(n_numbers=20, cardinalities=[50] * 5, bins=[list(range(30))] * 20),
        resolved(backbone),
    )
    network = build_network(config.network(inputs, 3, phase=2))
    true = sum(weight.nbytes for weight in network.parameters())
    assert 0.5 < network_size(config, inputs, 3).weight_bytes / true < 2


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("regression", {}),
        ("regression", {"algorithm": "backbone", "backbone": "mlp", "recipe": "paper"}),
        ("multiclass", {"backbone": "resnet"}),
        ("binary", {"tune_threshold": True, "backbone": "ft_transformer"}),
    ],
)
@pytest.mark.slow
def test_an_exported_file_reads_the_users_own_columns(task, options):
    def renamed(content):  # names that the graph might want for itself
        return content.replace("when,", "prediction,", 1).replace("city,", "_Add1,", 1)

    table, config = prepare(renamed(mixed_csv(task)), max_epochs=2, params=SMALL, **options)
    predictor = train(table, config, device="cpu").predictor
    data = to_onnx(predictor)
    onnx.checker.check_model(data, full_check=True)
    fresh = renamed(mixed_csv(task, seed=1)).replace(",c3,", ",unheard of,")
    expected, given = predictor.predict(prepare(fresh)[0]), run_onnx(data, json_rows(fresh))
    if expected.coordinates is not None:
        np.testing.assert_allclose(given["coordinates"], expected.coordinates, atol=1e-5)
    if classes := predictor.spec.target.classes:
        np.testing.assert_allclose(given["probabilities"], expected.probabilities, atol=1e-5)
        assert given["prediction"].tolist() == [classes[index] for index in expected.values]
    else:
        np.testing.assert_allclose(given["prediction"], expected.values, rtol=1e-6)
    metadata = onnxruntime.InferenceSession(data).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == classes


def test_a_tree_is_not_exported():
    with pytest.raises(NotSupportedError, match="export to ONNX"):
        to_onnx(train(*prepare(toy_csv("binary"), algorithm="cart")).predictor)
