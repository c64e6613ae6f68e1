"""The paper's figures, as data."""

import numpy as np
import torch
from sklearn.manifold import TSNE

from ptarl_core.model.manifest import Figures, MeanCoordinates, RepresentationMap
from ptarl_core.model.scorers.graph import GraphScorer
from ptarl_core.networks.losses import absolute_cosines
from ptarl_core.preprocessing.target import Label
from ptarl_core.tables.table import Floats, Indices
from ptarl_core.training.trained import Trained

_MEAN_ROWS = 20_000
_MAP_ROWS, _FEWEST_MAP_ROWS = 400, 8
_TARGET_BINS = 8


def make_figures(trained: Trained, phase1: Trained, n_map_rows: float) -> Figures:
    before, after, plan = phase1.of_fold(0).scorer, trained.predictor.scorer, trained.data.plan
    assert isinstance(before, GraphScorer) and isinstance(after, GraphScorer)
    prototypes = torch.from_numpy(after.prototypes)
    rows = plan.sample("validation", _MEAN_ROWS)
    coordinates = (found := trained.predict(rows)).coordinates
    assert coordinates is not None
    classes = plan.target.classes

    sample, points = rows[: int(min(_MAP_ROWS, n_map_rows))], None
    if len(sample) >= _FEWEST_MAP_ROWS:
        targets = plan.y[sample].tolist()
        points = RepresentationMap(
            targets=[classes[index] for index in targets] if classes else targets,
            before=_tsne(before.represent(trained.data.encoded[sample]).astype(np.float64)),
            after=_tsne(coordinates[: len(sample)] @ prototypes.double().numpy()),
            prototypes=found.leads()[: len(sample)].tolist(),
        )
    return Figures(
        mean_coordinates=_mean_coordinates(coordinates, plan.y[rows], classes),
        prototype_cosines=absolute_cosines(prototypes).double().numpy().round(4).tolist(),
        map=points,
    )


def _mean_coordinates(
    coordinates: Floats, y: Floats | Indices, classes: list[Label] | None
) -> list[MeanCoordinates]:
    groups = y
    if not classes:
        groups = np.searchsorted(np.quantile(y, np.arange(1, _TARGET_BINS) / _TARGET_BINS), y)
    means = []
    for group in np.unique(groups):
        inside = groups == group
        label = classes[group] if classes else f"{y[inside].min():.6g} to {y[inside].max():.6g}"
        mean = coordinates[inside].mean(axis=0).round(6).tolist()
        means.append(MeanCoordinates(label=label, n_rows=int(inside.sum()), coordinates=mean))
    return means


def _tsne(vectors: Floats) -> list[tuple[float, float]]:
    spread = vectors.std(axis=0).max()
    if vectors.shape[1] < 2 or not spread > 1e-9:
        return [(0.0, 0.0)] * len(vectors)  # t-SNE has no answer for one point, many times
    tsne = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), max_iter=400, random_state=0)
    points = tsne.fit_transform((vectors - vectors.mean(axis=0)) / spread)
    return [(round(x, 3), round(y, 3)) for x, y in points.tolist()]
