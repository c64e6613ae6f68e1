from collections.abc import Callable

import numpy as np
import onnxruntime

from ptarl_core.networks.onnx.graph import Graph
from ptarl_core.networks.onnx.layers import emit_network
from ptarl_core.networks.pspace import PlainNetwork, PSpaceNetwork
from ptarl_core.preprocessing.encoder import Encoded


def compile_network(network: PlainNetwork) -> Callable[[Encoded], np.ndarray]:
    graph, embedding = Graph(), network.backbone.embedding
    n_categories = 0 if embedding.categories is None else len(embedding.offsets)
    n_numbers = len(embedding.d_features) - n_categories
    numbers = graph.input("numbers", np.float32, n_numbers)
    categories = graph.input("categories", np.int64, n_categories)
    scores = emit_network(
        network, numbers if n_numbers else None, categories if n_categories else None
    )
    has_pspace = isinstance(network, PSpaceNetwork)
    width = len(network.get_parameter("prototypes")) if has_pspace else network.head.out_features
    graph.output("scores", scores, np.float32, width)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # requests run side by side, each on its own thread
    options.enable_mem_pattern = False  # it would keep a plan for every size of batch
    options.enable_cpu_mem_arena = False  # an arena never gives back what a large request took
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph.to_bytes(), options, ["CPUExecutionProvider"])

    def forward(rows: Encoded) -> np.ndarray:
        return session.run(["scores"], {"numbers": rows.numbers, "categories": rows.categories})[0]

    return forward
