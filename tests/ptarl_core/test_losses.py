import math

import ot
import pytest
import torch
from torch.nn import functional as F

from ptarl_core.networks import losses

T = torch.tensor
E = math.e


def test_task_loss_of_numbers_averages_rows_and_members():
    outputs = T([[[1.0], [3.0]], [[0.0], [0.0]]])
    assert losses.TaskLoss()(outputs, T([1.0, 2.0])) == pytest.approx((0 + 4 + 4 + 4) / 4)


def test_task_loss_of_classes():
    outputs = T([[[0.0, math.log(3)]], [[0.0, math.log(3)]]])  # 1/4 and 3/4
    y = T([1, 0])
    assert losses.TaskLoss()(outputs, y) == pytest.approx((math.log(4 / 3) + math.log(4)) / 2)
    weighted = (math.log(4 / 3) + 3 * math.log(4)) / 4
    assert losses.TaskLoss()(outputs, y, T([0.5, 1.5])) == pytest.approx(weighted)


@pytest.mark.parametrize(
    ("distance", "expected"),
    [
        ("ot", 0.25 * (1 - 3 / 5) + 0.75 * (1 - 4 / 5)),
        ("manhattan", 2.5 + 1),  # z - r @ B = (3, 4) - (0.5, 3)
        ("euclidean", math.hypot(2.5, 1)),
    ],
)
def test_projection_loss(distance, expected):
    prototypes = T([[2.0, 0.0], [0.0, 4.0]])
    loss = losses.projection_loss(T([[3.0, 4.0]]), T([[0.25, 0.75]]), prototypes, distance)
    assert loss == pytest.approx(expected)


def test_projection_loss_and_its_gradients_are_those_of_pots_solver():
    generator = torch.Generator().manual_seed(0)
    z, logits, prototypes = leaves = [
        torch.randn(shape, generator=generator, dtype=torch.float64, requires_grad=True)
        for shape in ((6, 7), (6, 4), (4, 7))
    ]
    ours = losses.projection_loss(z, logits.softmax(1), prototypes)
    costs = 1 - F.cosine_similarity(z[:, None], prototypes, dim=-1)
    one_point = torch.ones(1, dtype=torch.float64)
    solved = sum(ot.emd2(one_point, logits[i].softmax(0), costs[i : i + 1]) for i in range(6)) / 6
    torch.testing.assert_close(ours, solved)
    torch.testing.assert_close(
        torch.autograd.grad(ours, leaves), torch.autograd.grad(solved, leaves)
    )


def test_diversity_loss():
    coordinates = T([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])  # five cosines are 1, and four are 0
    log_sum = math.log(5 * E + 4)
    assert losses.diversity_loss(coordinates, T([7, 7, 8])) == pytest.approx(log_sum - 1)
    assert losses.diversity_loss(coordinates, T([7, 7, 8]), "sum") == pytest.approx(
        5 * (log_sum - 1)
    )
    # Now two of the five positive pairs have cosine 0.
    assert losses.diversity_loss(coordinates, T([7, 8, 8])) == pytest.approx(log_sum - 3 / 5)


def test_regression_pairs_come_from_bins_of_equal_width():
    y = T([0.0, 0.9, 1.1, 1.9, 2.1, 2.9, 3.1, 4.0])  # 1 + log2(8) = 4 bins
    assert losses.pair_groups(y).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert losses.pair_groups(T([5.0, 5.0])).tolist() == [0, 0]


def test_orthogonality_loss():
    assert losses.orthogonality_loss(T([[2.0, 0.0], [0.0, 5.0]])) == pytest.approx(1)
    # |cos| = 0.6, so |M|_1 = 3.2 and |M|_2^2 = 2.72.
    assert losses.orthogonality_loss(T([[1.0, 0.0], [-3.0, 4.0]])) == pytest.approx(
        3.2 / 2.72 + 1.2
    )


@pytest.mark.parametrize(
    ("loss", "shapes"),
    [
        (losses.projection_loss, [(5, 2, 6), (5, 2, 3), (3, 6)]),
        (lambda r: losses.diversity_loss(r, T([0, 1, 0, 2, 1])), [(5, 3)]),
        (lambda r: losses.diversity_loss(r, T([0, 1, 0, 2, 1]), "sum"), [(5, 3)]),
        (losses.orthogonality_loss, [(4, 6)]),
    ],
)
def test_the_stated_gradients_are_the_numerical_ones(loss, shapes):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(lambda *given: 0.3 * loss(*given), inputs)


def cosine(u, v):
    return (u @ v) / (u.norm() * v.norm())


def plain_task(outputs, y):
    """Eq. 2 and 5, of numbers."""
    errors = [(member[0] - y[i]) ** 2 for i, row in enumerate(outputs) for member in row]
    return sum(errors) / len(errors)


def plain_cross_entropy(outputs, y):
    terms = [
        member.exp().sum().log() - member[y[i]] for i, row in enumerate(outputs) for member in row
    ]
    return sum(terms) / len(terms)


def plain_projection(z, r, prototypes):
    """Eq. 4."""
    costs = [
        r[i, k] * (1 - cosine(z[i], b)) for i in range(len(z)) for k, b in enumerate(prototypes)
    ]
    return sum(costs) / len(z)


def plain_diversity(r, groups):
    """Eq. 6, as printed."""
    pairs = [(i, j) for i in range(len(r)) for j in range(len(r))]
    denominator = sum(cosine(r[i], r[j]).exp() for i, j in pairs)
    return -sum(
        (cosine(r[i], r[j]).exp() / denominator).log() for i, j in pairs if groups[i] == groups[j]
    )


def plain_orthogonality(prototypes):
    """Eq. 7."""
    m = [cosine(u, v).abs() for u in prototypes for v in prototypes]
    return sum(m) / sum(x**2 for x in m) + (len(prototypes) - sum(m)).abs()


GROUPS, NUMBERS = T([0, 1, 0, 2, 1]), T([0.5, -1, 2, 0, 1], dtype=torch.float64)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("ours", "plain", "shapes", "given"),
    [
        (losses.TaskLoss(), plain_task, [(5, 2, 1)], [NUMBERS]),
        (losses.TaskLoss(), plain_cross_entropy, [(5, 2, 3)], [GROUPS]),
        (losses.projection_loss, plain_projection, [(5, 6), (5, 3), (3, 6)], []),
        (lambda *x: losses.diversity_loss(*x, "sum"), plain_diversity, [(5, 3)], [GROUPS]),
        (losses.diversity_loss, lambda *x: plain_diversity(*x) / 9, [(5, 3)], [GROUPS]),
        (losses.orthogonality_loss, plain_orthogonality, [(4, 6)], []),
    ],
    ids=["numbers", "classes", "projection", "diversity", "mean diversity", "orthogonality"],
)
def test_each_loss_and_its_gradients_are_the_papers_equation(ours, plain, shapes, given, seed):
    generator = torch.Generator().manual_seed(seed)
    leaves = [torch.randn(shape, generator=generator).double().requires_grad_() for shape in shapes]
    one, other = ours(*leaves, *given), plain(*leaves, *given)
    torch.testing.assert_close(one, other)
    torch.testing.assert_close(torch.autograd.grad(one, leaves), torch.autograd.grad(other, leaves))
