from collections.abc import Callable

import numpy as np
import onnxruntime

from ptarl_core.networks.onnx.graph import Graph

Forward = Callable[[dict[str, np.ndarray]], np.ndarray]


def chunk_size(n_features: int, n_cells: int) -> int:
    """The rows to run at once."""
    return max(16, n_cells // max(n_features, 16))


def compile_graph(graph: Graph) -> Forward:
    """It must have one output."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # requests run side by side, each on its own thread
    options.enable_mem_pattern = False  # it would keep a plan for every size of batch
    options.enable_cpu_mem_arena = False  # an arena never gives back what a large request took
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph.to_bytes(), options, ["CPUExecutionProvider"])
    outputs = [session.get_outputs()[0].name]
    return lambda inputs: session.run(outputs, inputs)[0]
