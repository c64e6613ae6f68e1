"""Seconds an epoch: phase 1, phase 2, and a bare PyTorch loop on the same network.

Every epoch includes its pass over the validation rows. Needs ptarl_core alone.
"""

import argparse
import statistics
import time
from itertools import chain
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.runs import Stopwatch, load, print_table
from ptarl_core.base.devices import resolve_device
from ptarl_core.config.training import TrainConfig
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.plan import DataConfig, make_plan
from ptarl_core.tables.table import Table
from ptarl_core.training.run import train

# Phase 2 in the paper's Table 6, on an RTX 3090: California housing, Adult.
_TABLE_6 = {
    "mlp": (0.543, 1.030),
    "dcnv2": (0.599, 1.217),
    "snn": (0.533, 1.025),
    "resnet": (0.568, 1.131),
    "autoint": (0.707, 2.009),
    "ft_transformer": (0.804, 1.579),
}
_DATASETS = ("california_housing", "adult")


def bare_epochs(table: Table, data: DataConfig, device: torch.device, n_epochs: int) -> list[float]:
    """The paper's MLP on a regression table of numbers, with nothing of ours in the loop."""
    plan = make_plan(table, data, 0)
    encoder = Encoder.fit(table, plan.features, plan.rows["train"], "quantile")
    x, held = (
        torch.from_numpy(encoder.encode(table, plan.rows[part]).numbers).to(device)
        for part in ("train", "validation")
    )
    y = torch.from_numpy(plan.y[plan.rows["train"]]).float().to(device)
    blocks = ((nn.Linear(d, 256), nn.ReLU(), nn.Dropout(0.1)) for d in (x.shape[1], 256, 256))
    network = nn.Sequential(*chain(*blocks), nn.Linear(256, 1)).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-3, fused=True)
    seconds = []
    for _ in range(n_epochs):
        started = time.perf_counter()
        network.train()
        for batch in torch.randperm(len(x), device=device).split(256):
            optimizer.zero_grad()
            F.mse_loss(network(x[batch])[:, 0], y[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            network.eval()(held).sum().item()
        seconds.append(time.perf_counter() - started)
    return seconds[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--all", action="store_true", help="six backbones, on Adult too")
    arguments = parser.parse_args()
    device, rows = resolve_device(arguments.device), []
    for position, dataset in enumerate(_DATASETS if arguments.all else _DATASETS[:1]):
        table, data = load(arguments.data, dataset)
        for backbone in _TABLE_6 if arguments.all else ["mlp"]:
            config = TrainConfig(
                **dict(data), recipe="paper", backbone=backbone, max_epochs=arguments.epochs
            )
            stopwatch, bare = Stopwatch(), []
            for _ in range(arguments.rounds):
                train(table, config, device=arguments.device, callback=stopwatch)
                if (position, backbone) == (0, "mlp"):
                    bare += bare_epochs(table, data, device, arguments.epochs)
            # The first epoch warms up.
            first, second = (statistics.median(stopwatch.seconds(phase, 2)) for phase in (1, 2))
            row = {
                "data set": dataset,
                "backbone": backbone,
                "phase 1, s": f"{first:.3f}",
                "phase 2, s": f"{second:.3f}",
                "1 over bare": f"{first / statistics.median(bare):.2f}" if bare else "",
                "2 over 1": f"{second / first:.2f}",
                "2 over Table 6": f"{second / _TABLE_6[backbone][position]:.2f}",
            }
            rows.append(row)
    name = f"CPU, {torch.get_num_threads()} threads"
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    print(f"{name}, torch {torch.__version__}")
    print_table(rows)


if __name__ == "__main__":
    main()
