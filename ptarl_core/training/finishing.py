"""The end of phase 1: from the folds' trained networks to the one whose answers are served."""

import copy
from dataclasses import replace

import numpy as np
import torch

from ptarl_core.base.devices import first_line
from ptarl_core.base.tensor_file import Arrays
from ptarl_core.classical.base import FitData, Labelled
from ptarl_core.networks.ensemble import Ensemble, TreeKind
from ptarl_core.networks.modules.building import restore_network
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.training.checkpoint import Phase1Outcome
from ptarl_core.training.data import TensorRows
from ptarl_core.training.ensembling import choose_trees, ensemble_arrays
from ptarl_core.training.head import refit_head
from ptarl_core.training.trainer import Trainer, calibrate
from ptarl_core.training.trees import Grown, boost, grow_extra_trees

_CLEAR_GAIN = 0.95  # of the validation loss
_NO_LIGHTGBM = (
    "LightGBM could not be loaded ({}), so no boosted trees answer beside the network. "
    "On macOS, run: brew install libomp"
)
_HEAD_ROWS = 16_384
_MAX_BOOSTED_ROWS, _MAX_BOOSTED_CELLS = 200_000, 20_000_000
_MAX_EXTRA_TREES_ROWS = 20_000


def finish_phase1(trainer: Trainer, networks: list[PlainNetwork]) -> PlainNetwork:
    """The checkpoint keeps the result, since phase 2 is fitted to it."""
    stage = trainer.stage()
    if stage.outcome is None:
        outcome, arrays = _finish(trainer, networks)
        trainer.best.clear()
        trainer.best.update({name: torch.from_numpy(array) for name, array in arrays.items()})
        stage.outcome = outcome
    spec = replace(networks[0].spec, ensemble=stage.outcome.ensemble)
    arrays = {name: tensor.numpy() for name, tensor in trainer.best.items()}
    return restore_network(spec, arrays, trainer.run.module).to(trainer.run.device)


def _finish(trainer: Trainer, networks: list[PlainNetwork]) -> tuple[Phase1Outcome, Arrays]:
    validation, stage, outcome = trainer.validation, trainer.validated_stage(), Phase1Outcome()
    if validation is None:
        assert stage.outcome and stage.best_loss is not None
        outcome = stage.outcome.model_copy()
        networks = _with_new_heads(trainer, networks) if outcome.refits_head else networks
    elif stage.stopped_by != "patience" and validation.calibrate:
        # A head may lag its backbone when a limit stops them.
        result = validation.score(
            [validation.outputs(others := _with_new_heads(trainer, networks))]
        )
        if stage.best_loss is not None and result.loss < _CLEAR_GAIN * stage.best_loss:
            networks, outcome.refits_head = others, True
            stage.blend, stage.best_metrics = result.blend, result.metrics

    grown = _grow(trainer, outcome)
    if validation and grown:
        kinds, result = choose_trees(validation, validation.outputs(networks), grown)
        grown = {kind: grown[kind] for kind in kinds}
        stage.blend, stage.best_metrics = result.blend, result.metrics
    # A refit whose trees were stopped is not served, but must still end.
    blend = stage.blend.model_copy(update={"weights": stage.blend.weights[: 1 + len(grown)]})
    if len(networks) == 1 and not grown:
        outcome.ensemble = None
        calibrate(networks[0], blend)
        return outcome, networks[0].arrays()
    outcome.ensemble = Ensemble(n_folds=len(networks), trees=list(grown))
    return outcome, ensemble_arrays(networks, grown, blend)


def _with_new_heads(trainer: Trainer, networks: list[PlainNetwork]) -> list[PlainNetwork]:
    copies = copy.deepcopy(networks)
    for network, pool in zip(copies, trainer.pools, strict=True):
        trainer.run.callback.poll()
        refit_head(network, _sample(trainer.rows, pool, _HEAD_ROWS), trainer.task_loss)
    return copies


def _grow(trainer: Trainer, outcome: Phase1Outcome) -> dict[TreeKind, Grown]:
    """A refit grows the kinds that were kept before it, for as many rounds."""
    run, kinds = trainer.run, list[TreeKind]()
    if run.is_refit:
        kinds = outcome.ensemble.trees if outcome.ensemble else []
    elif trainer.params.training.trees:
        is_mean = run.config.loss not in ("poisson", "quantile")
        is_small = len(trainer.rows) <= _MAX_EXTRA_TREES_ROWS
        kinds = ["boosted_trees", "extra_trees"] if is_mean and is_small else ["boosted_trees"]

    def has_time() -> bool:
        outcome.is_cut_short = not trainer.has_time()
        return not outcome.is_cut_short

    outcome.is_cut_short, grown = False, {}
    folds = _fit_data(trainer) if kinds else []
    for kind in kinds:
        if kind == "boosted_trees":
            try:
                own = boost(folds, outcome.n_rounds or None, has_time)
            except (ImportError, OSError) as error:
                own, outcome.warnings = None, [_NO_LIGHTGBM.format(first_line(error))]
            outcome.n_rounds = own.n_rounds if own else 0
        else:
            own = grow_extra_trees(folds, has_time)
        if own:
            grown[kind] = own
    return grown


def _fit_data(trainer: Trainer) -> list[FitData]:
    run, inputs = trainer.run, trainer.inputs
    held = trainer.validation.by_fold() if trainer.validation else {}
    most = min(_MAX_BOOSTED_ROWS, _MAX_BOOSTED_CELLS // inputs.n_features)
    return [
        FitData(
            train=_labelled(_sample(trainer.rows, pool, most)),
            validation=_labelled(held[fold]) if fold in held else None,
            n_outputs=run.plan.target.n_outputs,
            cardinalities=inputs.cardinalities,
            seed=(run.config.seed + fold) % 2**32,
            loss=run.config.loss,
            quantile=run.config.quantile_level,
        )
        for fold, pool in enumerate(trainer.pools)
    ]


def _sample(rows: TensorRows, pool: torch.Tensor, most: int) -> TensorRows:
    order = torch.from_numpy(np.random.default_rng(0).permutation(len(pool))[:most])
    return rows[pool[order.to(pool.device)]]


def _labelled(rows: TensorRows) -> Labelled:
    weights = None if rows.weights is None else rows.weights.double().numpy(force=True)
    return Labelled(rows.encoded(), rows.y.numpy(force=True), weights)
