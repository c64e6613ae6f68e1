"""Encoded rows -> z, by one backbone or by an ensemble."""

from functools import reduce
from operator import add

import numpy as np

from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import mean_z
from ptarl_core.networks.onnx.trees import Trees, emit_trees
from ptarl_core.networks.onnx.weights import Weights
from ptarl_core.networks.spec import NetworkSpec


def emit_z(
    spec: NetworkSpec, weights: Weights, numbers: Value | None, categories: Value | None
) -> Value:
    """(n_rows * n_members, d_out). `weights` are those of the backbone."""
    if (ensemble := spec.ensemble) is None:
        return BACKBONES[spec.backbone].emit_z(
            spec.inputs, spec.params, weights, numbers, categories
        )
    member, n_outputs = spec.member, spec.n_outputs
    shares = weights.read("shares", ensemble.n_folds)
    of_networks, *of_trees = weights.read("blend", 1 + len(ensemble.trees))
    folds = {k: weights.under(f"folds.{k}") for k in np.flatnonzero(shares).tolist()}
    weights.skip(*(f"folds.{k}" for k in range(ensemble.n_folds) if k not in folds))

    def z_of(fold: int) -> Value:
        z = emit_z(member, weights.under(f"folds.{fold}.backbone"), numbers, categories)
        return mean_z(z, member.cost.n_members, member.cost.d_out)

    first, answers = z_of(0), []
    shift = weights.read("shift", n_outputs)
    for k, own in folds.items():
        factor = shares[k] * of_networks
        head = own.read("head.weight", n_outputs, member.cost.d_out)
        answers.append((z_of(k) if k else first) @ (factor * head.T))
        shift = shift + factor * own.read("head.bias", n_outputs)
    for kind, factor in zip(ensemble.trees, of_trees, strict=True):
        if not factor:
            weights.skip(*(f"folds.{k}.{kind}" for k in folds))
            continue
        groups = [(Trees.read(own.under(kind)), shares[k]) for k, own in folds.items()]
        sums = emit_trees(groups, spec.inputs, n_outputs, numbers, categories)
        if kind == "extra_trees" and n_outputs > 1:  # they give probabilities
            sums = (sums + weights.read("smoothing")).op("Log")
        answers.append(sums * factor)
    weights.skip("smoothing")
    return first.graph.concat([first, reduce(add, answers) + shift], axis=1)
