from collections.abc import Callable

import numpy as np
import onnxruntime

from ptarl_core.networks.onnx.graph import Graph
from ptarl_core.preprocessing.encoder import Encoded


def chunk_size(n_features: int, n_cells: int) -> int:
    """The rows to run at once."""
    return max(16, n_cells // max(n_features, 16))


def compile_graph(graph: Graph) -> Callable[[Encoded], np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # requests run side by side, each on its own thread
    options.enable_mem_pattern = False  # it would keep a plan for every size of batch
    options.enable_cpu_mem_arena = False  # an arena never gives back what a large request took
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph.to_bytes(), options, ["CPUExecutionProvider"])

    def forward(rows: Encoded) -> np.ndarray:
        return session.run(["scores"], {"numbers": rows.numbers, "categories": rows.categories})[0]

    return forward
