"""Turns a model file of any earlier format into today's. No other file knows of those formats."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ptarl_core.base.tensor_file import Arrays, prefixed, under
from ptarl_core.errors import NotSupportedError
from ptarl_core.model.ensemble import NETWORK
from ptarl_core.model.held_out import HeldOut, HeldOutPart
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.model.scorers.blend import BlendScorer
from ptarl_core.model.scorers.graph import GraphScorer
from ptarl_core.preprocessing.features import FIRST_CATEGORY, SEVERAL_ROWS
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.preprocessing.target import targets_of
from ptarl_core.preprocessing.text_fitting import with_scored_texts
from ptarl_core.preprocessing.weights import read_weights
from ptarl_core.tables.table import Categories, Indices, Table, is_missing

_PARTS = ("train", "validation", "test")


def upgrade(manifest: dict[str, Any], tensors: Arrays) -> Arrays:
    """Changes the manifest in place, and gives the tensors."""
    spec, reference = manifest["spec"], manifest.get("reference") or {"columns": []}
    if _upgrade_names(spec, reference["columns"]) and spec.get("segments") is not None:
        tensors = {name: x for name, x in tensors.items() if not name.endswith("/leads")}
    return _upgrade_ensemble(spec, tensors)


def _upgrade_names(spec: dict[str, Any], columns: list[dict[str, Any]]) -> bool:
    """Up to format 5 names were stored, and a row's was that of its largest coordinate."""
    counts = {column["name"]: column["counts"][FIRST_CATEGORY:] for column in columns}
    for feature in spec["categories"]:
        if "n_common" not in feature and not feature.get("is_entity"):
            is_common = np.array([*counts.get(feature["column"], []), 0]) >= SEVERAL_ROWS
            feature["n_common"] = int(is_common.argmin())
    for split in (x for segment in spec.get("segments") or [] for x in segment.get("rule", [])):
        split.setdefault("missing", (split.get("threshold") or 0) < 0)
    for member in spec.get("members", []):
        _upgrade_names(member, columns)
    return spec.pop("prototype_names", None) is not None


def _upgrade_ensemble(spec: dict[str, Any], tensors: Arrays) -> Arrays:
    """Up to format 4 only the default recipe had an ensemble, which stood in for a backbone."""
    if "weights" in (spec.get("ensemble") or {}):
        return tensors
    spec["has_exact_bounds"] = True
    if (intervals := spec.get("intervals")) and not intervals.get("by_prediction"):
        intervals["by_prediction"] = [0.0], [1.0]
    new = {name: x for name, x in tensors.items() if name.startswith(("knots/", "texts/"))}
    if members := spec.get("members"):
        names = [member["config"]["algorithm"] for member in members]
        spec["ensemble"] = {"weights": dict(zip(names, tensors["weights"].tolist(), strict=True))}
        for i, (name, member) in enumerate(zip(names, members, strict=True)):
            new |= prefixed(f"{name}/0", _upgrade_ensemble(member, under(f"members/{i}", tensors)))
        return new
    if not (network := under("network", tensors)):
        spec["ensemble"] = {"weights": {(name := spec["config"]["algorithm"]): 1.0}}
        return new | prefixed(f"{name}/0", {k: x for k, x in tensors.items() if k not in new})

    if spec.get("segments") is not None:
        names = [name for name in network if not name.startswith(("backbone.", "head."))]
        pspace = {name: network.pop(name) for name in names}
        del pspace["handicaps"]  # which the segments imply
        if not spec["segments"]:
            pspace = {name: x for name, x in pspace.items() if not name.startswith("estimator.")}
        elif not spec.get("ensemble"):  # its estimator read z, and not the answer too
            for name in ("estimator.hidden.0.weight", "estimator.linear.weight"):
                pspace[name] = np.pad(pspace[name], ((0, 0), (0, len(network["head.bias"]))))
        new |= prefixed("pspace", pspace)
    if not (old := spec.get("ensemble")):
        spec["ensemble"] = {"weights": {NETWORK: 1.0}}
        return new | prefixed(f"{NETWORK}/0", network)
    weights = zip([NETWORK, *old["trees"]], network["backbone.blend"].tolist(), strict=True)
    spec["ensemble"] = {"weights": dict(weights), "shift": network["backbone.shift"].tolist()}
    for name, array in network.items():
        if name.startswith("backbone.folds."):
            fold, rest = name.removeprefix("backbone.folds.").split(".", 1)
            member, _, inner = rest.partition(".")
            is_trees = member in old["trees"]
            new[f"{member}/{fold}/{inner}" if is_trees else f"{NETWORK}/{fold}/{rest}"] = array
    return new


def held_out_of(predictor: Predictor, table: Table, stored: HeldOut | None) -> HeldOut:
    """Up to format 4 a file had no held-out rows, so they are found by the split of that time."""
    if stored:
        return replace(
            stored, parts={k: _with_leads(predictor, table, x) for k, x in stored.parts.items()}
        )
    plan = _plan(predictor, table)
    folds, answer = _answerer(predictor, table, plan)
    scored = {name: rows for name in _PARTS[1:] if len(rows := plan.rows[name])}
    parts = {k: HeldOutPart.of(predictor, x, answer(x), plan.y[x]) for k, x in scored.items()}
    return HeldOut(folds, parts)


def _with_leads(predictor: Predictor, table: Table, part: HeldOutPart) -> HeldOutPart:
    if part.leads is not None or not predictor.prototype_names:
        return part
    found = predictor.predict(table, part.rows)
    assert found.coordinates is not None
    encoded = predictor.encoder.encode(table, part.rows)
    return replace(part, leads=predictor.segments.find(encoded, found.coordinates, part.answers))


def _answerer(
    predictor: Predictor, table: Table, plan: Plan
) -> tuple[Indices, Callable[[Indices], Predictions]]:
    """Each row's fold, and a function that answers the rows of one part."""
    scorer, config = predictor.scorer, predictor.spec.config
    if isinstance(scorer, BlendScorer):
        members = [_answerer(member, table, plan) for member in scorer.members]
        return members[0][0], lambda rows: predictor.interpret(
            scorer.combine([answer(rows).answers for _, answer in members])
        )
    folds = np.full(table.n_rows, -1)
    folds[plan.rows["validation"]], learned = 0, plan.rows["train"]
    if has_folds := config.params.get("n_folds", 1) > 1:
        folds[plan.rows["test"]] = 1 if config.split_column is None else -1
        learned = np.union1d(learned, np.flatnonzero(folds >= 0))
    table = with_scored_texts(table, plan, config, learned)

    def answer(rows: Indices) -> Predictions:
        if not has_folds or (fold := folds[rows[0]]) < 0:
            return predictor.predict(table, rows)
        assert isinstance(scorer, GraphScorer)
        arrays: Arrays = {}
        for name in predictor.spec.ensemble.weights:
            arrays |= prefixed(f"{name}/0", under(f"{name}/{fold}", scorer.arrays))
        alone = GraphScorer(predictor.spec.model_copy(update={"segments": None}), arrays)
        encoded = predictor.encoder.encode(table, rows)
        return predictor.account(encoded, alone.score(encoded))

    return folds, answer


def _plan(predictor: Predictor, table: Table) -> Plan:
    target, config = predictor.spec.target, predictor.spec.config
    if config.refit:
        raise NotSupportedError("This model was refitted on every row, so none is held out.")
    rows, weights = np.flatnonzero(~is_missing(table.values[target.name])), None
    if config.weight_column is not None:
        rows = np.flatnonzero(weights := read_weights(table, config.weight_column, rows))
        weights /= weights[rows].mean()
    y = np.zeros(table.n_rows, np.int64 if target.classes else np.float64)
    y[rows], rng = (
        targets_of(target, table.values[target.name][rows])[0],
        np.random.default_rng(config.seed),
    )
    if (name := config.split_column or config.time_column or config.group_column) is None:
        parts = _dealt(y[rows] if target.classes else np.zeros(len(rows)), rng)
    elif isinstance(values := table.values[name][rows], Categories) and config.split_column:
        names = [label.lower() for label in values.labels]
        parts = np.array([_PARTS.index(x) if x in _PARTS else -1 for x in names])[values.codes]
    else:
        keys = values.codes if isinstance(values, Categories) else values
        _, block, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        order = rng.permutation(len(sizes)) if config.group_column else np.arange(len(sizes))
        parts = _cut(sizes[order])[np.argsort(order)][block]
    if not config.hold_out_test:
        parts = np.array([0, 0, 1] if config.time_column else [0, 1, 0])[parts]
    by_part = {name: rows[parts == number] for number, name in enumerate(_PARTS)}
    return Plan(target, y, by_part, [column.name for column in predictor.features], [], [], weights)


def _dealt(strata: np.ndarray, rng: np.random.Generator) -> Indices:
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    dealt = np.resize([0, 1, 0, 2, 0], len(strata))
    for stratum in np.split(dealt, np.flatnonzero(np.diff(strata[order])) + 1):
        if 0 not in stratum:
            stratum[0] = 0
    return dealt[np.argsort(order)]


def _cut(sizes: Indices) -> Indices:
    first, second = np.searchsorted((np.cumsum(sizes) - sizes / 2) / sizes.sum(), (0.6, 0.8))
    first = min(max(first, 1), len(sizes) - 2)
    second = min(max(second, first + 1), len(sizes) - 1)
    return np.searchsorted([first, second], np.arange(len(sizes)), "right")
