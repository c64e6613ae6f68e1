"""The reproduction's plots."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks import paper


def draw_gains(gains: dict[tuple[str, str], np.ndarray], path: Path) -> None:
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    keys = sorted(gains, key=lambda key: [*paper.WHOLE, *paper.MLP_ONLY].index(key[0]))
    for row, key in enumerate(keys):
        label = "here, one dot a seed" if row == 0 else None
        axes.scatter(gains[key], [row] * len(gains[key]), color="C0", alpha=0.7, label=label)
        if key in paper.TABLE_1:
            without, with_ptarl = paper.TABLE_1[key]
            label = "the paper's Table 1" if row == 0 else None
            axes.scatter(
                abs(with_ptarl / without - 1) * 100, row, color="C1", marker="D", label=label
            )
    axes.axvline(0, color="grey", linewidth=1)
    axes.set_yticks(range(len(keys)), [", ".join(key) for key in keys])
    axes.invert_yaxis()
    axes.set_xlabel("gain of PTaRL over its backbone, % of test RMSE or accuracy")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=100)


def draw_figures(figures: dict[str, Any], path: Path) -> None:
    """`figures` is what GET /v1/models/{ref}/figures gives for a classifier."""
    figure = Figure(figsize=(13, 3.3), layout="constrained")
    before, after, means, cosines = figure.subplots(1, 4)
    targets = np.array(figures["map"]["targets"])
    for axes, key, title in ((before, "before", "phase 1"), (after, "after", "P-Space")):
        points = np.array(figures["map"][key])
        for label in np.unique(targets):
            axes.scatter(*points[targets == label].T, s=8, label=label)
        axes.set(title=f"t-SNE of {title}", xticks=[], yticks=[])
    before.legend()
    rows = figures["mean_coordinates"]
    figure.colorbar(means.imshow([row["coordinates"] for row in rows], vmin=0, aspect="auto"))
    means.set_yticks(range(len(rows)), [row["label"] for row in rows])
    means.set(title="mean coordinates", xlabel="prototype")
    figure.colorbar(cosines.imshow(figures["prototype_cosines"], vmin=0, vmax=1))
    ticks = range(len(figures["prototype_cosines"]))
    cosines.set(title="|cos| of prototypes", xticks=ticks, yticks=ticks)
    means.set_xticks(ticks)
    figure.savefig(path, dpi=90)
