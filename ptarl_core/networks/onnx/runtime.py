from collections.abc import Callable

import numpy as np
import onnxruntime
import torch

from ptarl_core.networks.onnx.graph import Graph
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.preprocessing.encoder import Encoded


@torch.no_grad()
def network_graph(network: PlainNetwork) -> Graph:
    """Encoded rows in, `scores` out."""
    graph, inputs = Graph(), network.backbone.inputs
    numbers = graph.input("numbers", np.float32, inputs.n_numbers)
    categories = graph.input("categories", np.int64, len(inputs.cardinalities))
    scores = network.emit_scores(
        numbers if inputs.n_numbers else None, categories if inputs.cardinalities else None
    )
    outputs = network.prototype_outputs()
    width = network.head.out_features if outputs is None else len(outputs)
    graph.output("scores", scores.cast(np.float64), np.float64, width)
    return graph


def compile_network(network: PlainNetwork) -> Callable[[Encoded], np.ndarray]:
    graph = network_graph(network)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # requests run side by side, each on its own thread
    options.enable_mem_pattern = False  # it would keep a plan for every size of batch
    options.enable_cpu_mem_arena = False  # an arena never gives back what a large request took
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph.to_bytes(), options, ["CPUExecutionProvider"])

    def forward(rows: Encoded) -> np.ndarray:
        return session.run(["scores"], {"numbers": rows.numbers, "categories": rows.categories})[0]

    return forward
