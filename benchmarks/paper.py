"""The experiments of Ye et al. 2024 as runs, and the figures that the paper prints for them."""

from typing import Any

from benchmarks.runs import Run

BACKBONES = ["mlp", "dcnv2", "snn", "resnet", "autoint", "ft_transformer"]
CALIFORNIA = "california_housing"
WHOLE = [CALIFORNIA, "adult"]
MLP_ONLY = ["higgs_35k", "jannis_30k", "letter", "plants_margin"]

# Table 1: without and with PTaRL.
TABLE_1 = {
    (CALIFORNIA, "mlp"): (0.518, 0.489),
    (CALIFORNIA, "dcnv2"): (0.502, 0.465),
    (CALIFORNIA, "snn"): (0.898, 0.631),
    (CALIFORNIA, "resnet"): (0.537, 0.498),
    (CALIFORNIA, "autoint"): (0.507, 0.464),
    (CALIFORNIA, "ft_transformer"): (0.486, 0.448),
    ("adult", "mlp"): (0.825, 0.868),
    ("adult", "dcnv2"): (0.826, 0.867),
    ("adult", "snn"): (0.825, 0.859),
    ("adult", "resnet"): (0.813, 0.862),
    ("adult", "autoint"): (0.823, 0.871),
    ("adult", "ft_transformer"): (0.827, 0.871),
    ("higgs_35k", "mlp"): (0.681, 0.723),
    ("jannis_30k", "mlp"): (0.672, 0.710),
}

# On California housing with the MLP: the params, and what the paper reports.
ABLATIONS: dict[str, tuple[dict[str, Any], str]] = {
    "no orthogonality": ({"orthogonality_weight": 0}, "0.496 (Table 5)"),
    "no orthogonality or diversity": (
        {"orthogonality_weight": 0, "diversity_weight": 0},
        "0.511 (Table 5)",
    ),
    "no diversity": ({"diversity_weight": 0}, "0.456 from 0.448 (Table 7, FT)"),
    "no projection": ({"projection_weight": 0}, ""),
    "orthogonality 0.1": ({"orthogonality_weight": 0.1}, "0.450 from 0.448 (Table 7, FT)"),
    "diversity 0.05": ({"diversity_weight": 0.05}, "0.452 from 0.448 (Table 7, FT)"),
    "Eq. 6 summed": ({"diversity_reduction": "sum"}, ""),
    "random prototypes": ({"prototype_init": "random"}, "0.462 from 0.448 (Table 3, FT)"),
    "Manhattan distance": ({"distance": "manhattan"}, "0.454 from 0.448 (Table 3, FT)"),
    "Euclidean distance": ({"distance": "euclidean"}, "0.459 from 0.448 (Table 3, FT)"),
    "2 prototypes": ({"n_prototypes": 2}, "Figure 6"),
    "5 prototypes": ({"n_prototypes": 5}, "Figure 6"),
    "8 prototypes": ({"n_prototypes": 8}, "Figure 6"),
    "5 layers": ({"n_blocks": 5}, "0.513, 0.480 (Table 8)"),
    "7 layers": ({"n_blocks": 7}, "0.509, 0.482 (Table 8)"),
    "9 layers": ({"n_blocks": 9}, "0.524, 0.479 (Table 8)"),
    "standard scaling": ({"scaling": "standard"}, ""),
}


def experiments(n_seeds: int, max_epochs: int, caps: dict[str, int]) -> list[Run]:
    """A seed at a time, so that a run that is cut short leaves whole tables.

    `caps` replaces `max_epochs` for some `DATASET/BACKBONE`.
    """

    def run(dataset: str, backbone: str, label: str, params: dict[str, Any], seed: int) -> Run:
        cap = caps.get(f"{dataset}/{backbone}", max_epochs)
        options = {"recipe": "paper", "backbone": backbone, "max_epochs": cap, "params": params}
        return Run(dataset, label, seed, options)

    runs = []
    for seed in range(n_seeds):
        runs += [run(name, b, b, {}, seed) for b in BACKBONES for name in WHOLE]
        runs += [run(name, "mlp", "mlp", {}, seed) for name in MLP_ONLY]
        runs += [run(CALIFORNIA, "mlp", label, p, seed) for label, (p, _) in ABLATIONS.items()]
    return runs
