"""Eq. 3: prototypes from K-Means on phase 1's representations."""

import warnings

import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits
from torch import Tensor

from ptarl_core.networks.chunks import map_rows
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.training.loop.rows import TensorRows

_MAX_SAMPLE_ROWS = 16_384
_MAX_SAMPLE_FLOATS = 2**25


def sample_representations(network: PlainNetwork, rows: TensorRows, pool: Tensor) -> Tensor:
    """(n, n_members, d), for a sample of the pool, of bounded size."""
    network.eval()
    order = pool[torch.randperm(len(pool), device=pool.device)]
    first = rows[order[:2]]
    floats_a_row = map_rows(network.backbone, first.numbers, first.categories)[0].numel()
    sample = rows[order[: max(2, min(_MAX_SAMPLE_ROWS, _MAX_SAMPLE_FLOATS // floats_a_row))]]
    return map_rows(network.backbone, sample.numbers, sample.categories)


def kmeans(z: Tensor, n_prototypes: int) -> Tensor:
    z = z.flatten(0, 1)
    points = z[torch.randperm(len(z), device=z.device)[:_MAX_SAMPLE_ROWS]]
    points = points.repeat(-(-n_prototypes // len(points)), 1)
    seed = int(torch.randint(2**31, ()))
    # On several threads K-Means adds in an order that varies, and so would the model.
    with warnings.catch_warnings(), threadpool_limits(1, "openmp"):
        warnings.simplefilter("ignore", ConvergenceWarning)
        kmeans = KMeans(n_prototypes, n_init=1, max_iter=50, random_state=seed)
        centroids = torch.from_numpy(kmeans.fit(points.cpu().numpy()).cluster_centers_).to(z)
    # With fewer distinct rows than prototypes centroids coincide, and no gradient would part them.
    return centroids + 1e-3 * (z.std() + 1e-3) * torch.randn_like(centroids)
