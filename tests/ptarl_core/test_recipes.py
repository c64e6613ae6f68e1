import math

import pytest

from ptarl_core.config.recipes import Shape, resolve
from ptarl_core.config.training import TrainConfig
from ptarl_core.errors import ConfigError


def resolved(shape, **options):
    return resolve(TrainConfig(target="y", **options), shape)


@pytest.mark.parametrize(("n_features", "n_prototypes"), [(1, 2), (8, 3), (14, 4), (54, 6)])
def test_the_paper_takes_log2_prototypes(n_features, n_prototypes):
    config = resolved(Shape(10_000, n_features, 2), recipe="paper")
    assert config.params["n_prototypes"] == n_prototypes


def test_a_longer_time_limit_buys_members_and_epochs():
    shape = Shape(13_000, 8, 1, 4_000, 4_000)
    plain, short, long = (resolved(shape, time_limit_s=limit) for limit in (None, 30, 900))
    assert short.params["n_members"] < plain.params["n_members"] < long.params["n_members"]
    assert long.max_epochs > plain.max_epochs
    small = resolved(Shape(600, 20, 2), time_limit_s=20).params
    assert small["n_members"] * small["n_folds"] >= 16


@pytest.mark.parametrize(
    "shape", [Shape(960, 64, 100), Shape(60_000, 128, 1000), Shape(9, 2000, 2)]
)
def test_learned_prototypes_have_room_to_be_orthogonal(shape):
    params = resolved(shape, params={"pspace": "learned"}).params
    assert params["n_prototypes"] <= params["d_block"]


@pytest.mark.parametrize("n_rows", [100_000, 1_000_000, 10_000_000, 100_000_000])
def test_a_long_tables_work_is_bounded_but_passes_over_every_row(n_rows):
    shape, n_learned = Shape(n_rows * 3 // 5, 50, 2, n_rows // 5, n_rows // 5), n_rows * 4 // 5
    config = resolved(shape)
    an_epoch = n_learned / math.ceil(n_learned / (config.params["epoch_rows"] or n_learned))
    assert an_epoch <= 200_000
    assert n_learned <= config.max_epochs * an_epoch <= max(n_learned, 7_000_000)
    assert config.params["patience"] * an_epoch >= n_learned
    assert resolved(shape, max_epochs=3).params["epoch_rows"] == 0  # as the user counts them


def test_the_users_params_win():
    config = resolved(Shape(600, 20, 2), params={"n_members": 3}, time_limit_s=900, max_epochs=7)
    assert (config.params["n_members"], config.max_epochs) == (3, 7)


@pytest.mark.parametrize(
    ("n_classes", "options", "pspace"),
    [
        (2, {}, "segments"),
        (1000, {}, "segments"),
        (5, {"params": {"n_prototypes": 5, "projection_weight": 1}}, "segments"),
        (2, {"recipe": "paper", "params": {"pspace": "segments"}}, "segments"),
        (2, {"recipe": "paper"}, "learned"),
        (2, {"params": {"warm_start": True}}, "learned"),
        (2, {"params": {"prototype_init": "random"}}, "learned"),
        (5, {"params": {"n_prototypes": 4}}, "learned"),
        (2000, {}, "learned"),
    ],
)
def test_segments_are_the_default_wherever_they_can_be_had(n_classes, options, pspace):
    config = resolved(Shape(9000, 9, n_classes), **options)
    assert config.params["pspace"] == pspace
    again = resolved(Shape(9000, 9, n_classes), **options | {"params": config.params})
    assert again.params == config.params


def test_segments_that_cannot_be_had_are_refused():
    with pytest.raises(ConfigError, match="each of the 5 classes"):
        resolved(Shape(9000, 9, 5), params={"pspace": "segments", "n_prototypes": 4})


@pytest.mark.parametrize(
    ("shape", "width"),
    [(Shape(9000, 20, 1), 8), (Shape(9000, 2, 1), 16), (Shape(9000, 20, 1, split_by="time"), 16)],
)
def test_few_columns_and_calendars_keep_wide_embeddings(shape, width):
    assert resolved(shape).params["d_embedding"] == width
