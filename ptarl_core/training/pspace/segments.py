"""The default recipe's phase 2, which leaves the ensemble as it is. See docs/method.md."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional as F

from ptarl_core.base.parts import Bundle
from ptarl_core.base.tensor_file import prefixed
from ptarl_core.insight.rule_search import tree_rules
from ptarl_core.insight.splitter import Splitter
from ptarl_core.model.manifest import PhaseSummary
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.graph import GraphScorer
from ptarl_core.networks.segments import Segment, n_extremes
from ptarl_core.tables.table import Indices
from ptarl_core.training.algorithm import equation_8
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.folds import learned_by
from ptarl_core.training.loop.epochs import Epochs, run_epochs
from ptarl_core.training.loop.learner import Losses
from ptarl_core.training.loop.packs import EpochPlan, Pack, reseed
from ptarl_core.training.loop.rows import TensorRows
from ptarl_core.training.pspace.prototypes import FrozenRows, SegmentPrototypes
from ptarl_core.training.targets import bounded, progress_metrics, standardised_bounds
from ptarl_core.training.trained import CUT_SHORT, Trained

_SAMPLE_ROWS, _SAMPLE_CELLS = 16_384, 4_000_000
_ESTIMATOR_EPOCHS = 10
_MAX_TREE_CLASSES = 8  # a small tree cannot tell more apart
_MAX_CLASS_SEGMENTS = 128
_SURE = 0.95  # the accuracy from which a class's extreme is true of that class's rows


def fit_segments(trained: Trained, budget: Budget) -> Trained:
    data, folds, spec = trained.data, trained.data.folds, trained.predictor.spec
    assert spec.inputs
    outputs = bounded(trained.out_of_fold[folds.choosing], spec)
    metrics = progress_metrics(outputs, spec, data.plan, folds.rows[folds.choosing])
    n_rows = max(2000, min(_SAMPLE_ROWS, _SAMPLE_CELLS // spec.inputs.n_features))
    rows = np.random.default_rng(0).permutation(learned_by(trained.served))[:n_rows]
    sample = _frozen(trained, rows)

    def find() -> Bundle:
        found = _find_segments(data, rows, sample, metrics.get("accuracy", 0.0))
        return Bundle({"segments": [segment.model_dump() for segment in found]}, {})

    segments = [Segment(**x) for x in budget.part("rules").once(find).facts["segments"]]
    reseed(spec.config.seed, 2, 0)
    prototypes = SegmentPrototypes(
        segments, sample, spec.config.params["d_estimator"], standardised_bounds(spec)
    )
    if any(segment.label is not None for segment in segments):
        prototypes.correct(_frozen(trained, data.plan.sample("validation", _SAMPLE_ROWS)))
    phases = [_train_estimator(prototypes, data, metrics, budget)] if segments else []
    arrays = prototypes.arrays()
    params = spec.config.params | {"n_prototypes": len(arrays["outputs"])}
    config = spec.config.model_copy(update={"params": params})
    spec = spec.model_copy(update={"config": config, "segments": segments})
    scorer = GraphScorer(
        spec, trained.predictor.scorer.arrays | prefixed("pspace", arrays), data.module
    )
    return replace(
        trained,
        predictor=Predictor(spec, data.encoder, scorer),
        phases=trained.phases + phases,
        warnings=trained.warnings + [CUT_SHORT for x in phases if x.stopped_by == "time_limit"],
    )


def _frozen(trained: Trained, rows: Indices) -> FrozenRows:
    scorer, encoded = trained.predictor.scorer, trained.data.encoded[rows]
    assert isinstance(scorer, GraphScorer)
    outputs = trained.outputs(rows)
    z = np.hstack([scorer.represent(encoded), outputs], dtype=np.float32)
    answers = bounded(outputs, trained.predictor.spec)
    return FrozenRows(
        trained.data.encoder.plain_of(encoded), torch.from_numpy(z), torch.from_numpy(answers)
    )


def _find_segments(
    data: TrainingData, rows: Indices, sample: FrozenRows, accuracy: float
) -> list[Segment]:
    """A tree's leaves; or with many classes, the predicted classes."""
    outcomes, n_prototypes = sample.outcomes.numpy(), data.config.params["n_prototypes"]
    n_outputs = outcomes.shape[1]
    wanted = None if n_prototypes is None else n_prototypes - n_extremes(n_outputs)
    if wanted == 0:
        return []
    if n_outputs > _MAX_TREE_CLASSES:
        labels = np.unique(outcomes.argmax(axis=1)).tolist()
        if wanted is None and (accuracy >= _SURE or n_outputs > _MAX_CLASS_SEGMENTS):
            return []
        if wanted in (None, len(labels)):
            return [Segment(label=label) for label in labels]
        outcomes = outcomes[:, np.argsort(-outcomes.sum(axis=0))[:_MAX_TREE_CLASSES]]
    splitter = Splitter(data.table, data.encoder.plain, rows)
    rules = tree_rules(splitter, outcomes[:, 1:] if n_outputs == 2 else outcomes, wanted)
    n_spare = (wanted or 0) - len(rules)
    return [Segment(rule=rule) for rule in rules] + [Segment(is_spare=True)] * n_spare


def _train_estimator(
    prototypes: SegmentPrototypes, data: TrainingData, metrics: dict[str, float], budget: Budget
) -> PhaseSummary:
    """A few epochs on frozen representations. They change no answer, so none is validated."""
    config, params = data.config, data.config.sort_params({})
    pspace, estimator = params.pspace, prototypes.estimator.to(data.device)
    assert pspace and config.max_epochs
    z, vectors, labels = (
        x.to(data.device) for x in (prototypes.sample.z, prototypes.centres, prototypes.labels)
    )

    def objective(batch: TensorRows) -> Losses:
        logits = estimator.logits(z := batch.numbers)
        task = F.cross_entropy(logits, batch.y, label_smoothing=0.1)  # to name the row's segment
        return equation_8(task, z[:, None], logits.softmax(1)[:, None], vectors, batch.y, pspace)

    rate = params.training.learning_rate * pspace.phase2_learning_rate_ratio
    changes = {"learning_rate": rate, "ema_decay": 0.0, "optimizer": "adamw", "epoch_rows": 0}
    rows, pool = TensorRows(z, z[:, :0], labels), torch.arange(len(z), device=data.device)
    schedule = EpochPlan(rows, len(z), params.training.model_copy(update=changes))
    epochs = Epochs(
        phase=2,
        is_refit=False,
        packs=[Pack(estimator, objective, [pool], schedule, (config.seed, 2))],
        validate=None,
        params=schedule.params,
        max_epochs=min(config.max_epochs, _ESTIMATOR_EPOCHS),
        fixed_metrics=metrics,
        is_warm=True,
    )
    summary = run_epochs(epochs, budget.part("epochs"))
    estimator.cpu()
    return summary
