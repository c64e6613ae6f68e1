"""An ensemble and its P-Space as one ONNX graph: one row takes a fraction of torch's time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from ptarl_core.base.tensor_file import Arrays, under
from ptarl_core.base.threads import SCORING_THREADS
from ptarl_core.errors import ModelFileError
from ptarl_core.model.ensemble import EMITTERS, NETWORK, Ensemble
from ptarl_core.model.manifest import Spec
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.networks.onnx.graph import Graph, Value
from ptarl_core.networks.onnx.network import GraphRows, emit_learned_coordinates, learned_outputs
from ptarl_core.networks.onnx.runtime import Forward, chunk_size, compile_graph
from ptarl_core.networks.onnx.segments import emit_segment_coordinates
from ptarl_core.networks.onnx.weights import Weights
from ptarl_core.networks.spec import CUSTOM_BACKBONE
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.features import FIRST_CATEGORY, n_plain
from ptarl_core.tables.table import Floats

_CELLS_AT_ONCE, _ROWS_AT_ONCE = 8_192, 128  # the runtime takes each tree through so many rows
_FIRST = f"{NETWORK}/0/"
"""The network whose z P-Space reads."""


class GraphScorer(Scorer):
    def __init__(self, spec: Spec, arrays: Arrays, module: Any = None) -> None:
        """`module` is the source of a custom backbone."""
        assert spec.inputs
        self._spec, self.arrays = spec, arrays
        self._custom: Any = None
        self._is_learned = f"{_FIRST}prototypes" in arrays
        has_pspace = self._is_learned or spec.segments is not None
        self._network = spec.config.network(
            spec.inputs, spec.target.n_outputs, phase=1 + has_pspace
        )
        if spec.config.backbone == CUSTOM_BACKBONE:
            self._load_custom(module)
        if self._is_learned:
            with np.errstate(all="ignore"):
                outputs = learned_outputs(Weights(arrays, _FIRST))
            self.prototype_outputs = spec.ensemble.combine([outputs])
        elif has_pspace:
            self.prototype_outputs = arrays["pspace/outputs"].astype(np.float64)

    @property
    def prototypes(self) -> np.ndarray:
        """B"""
        return self.arrays[f"{_FIRST if self._is_learned else 'pspace/'}prototypes"]

    def score(self, rows: Encoded) -> Floats:
        return self._run(self._scoring, rows)

    def outputs(self, rows: Encoded) -> Floats:
        """The ensemble's own. The segments' mix has its logits only up to a constant."""
        if self._spec.segments is None:
            return super().outputs(rows)
        return self._run(self._answering, rows)

    def coordinates_for(self, rows: Encoded, outputs: Floats) -> Floats:
        """Had the ensemble given these outputs. A learned P-Space has only its own."""
        if self._is_learned:
            return self.score(rows)
        return self._run(self._accounting, rows, outputs.astype(np.float32))

    def represent(self, rows: Encoded) -> np.ndarray:
        """z"""

        def z(graph_rows: GraphRows, _: Graph) -> Value:
            return graph_rows.mean_z(Weights(self.arrays, _FIRST)).cast(np.float64)

        return self._run(self._compile(z), rows).astype(np.float32)

    @cached_property
    def first_network(self) -> "GraphScorer":
        """The same with only that network answering."""
        ensemble = self._spec.ensemble
        arrays = {k: x for k, x in self.arrays.items() if k.startswith((_FIRST, "pspace/"))}
        if len(arrays) == len(self.arrays):
            return self
        alone = Ensemble(weights={NETWORK: ensemble.total}, shift=ensemble.shift)
        spec = self._spec.model_copy(update={"ensemble": alone})
        return GraphScorer(spec, arrays, self.custom_module)

    def emit(self, numbers: Value | None, categories: Value | None) -> Value:
        """The scores, in 64 bits, into another graph."""
        return self._scores(self._rows(numbers, categories))

    def _rows(
        self, numbers: Value | None, categories: Value | None, z: tuple[Value, int] | None = None
    ) -> GraphRows:
        """The inputs after the network's own are set apart."""
        inputs, spec = self._network.inputs, self._spec
        n, c, trends, entities = inputs.n_numbers, len(inputs.cardinalities), None, None
        if numbers and (n_trends := len(spec.numbers) - n):
            trends, numbers = (numbers.slice(1, n, n + n_trends), n_trends), numbers.slice(1, 0, n)
        if categories and len(spec.categories) > c:
            n_codes = FIRST_CATEGORY + len(spec.categories[c].categories)
            entities, categories = (
                (categories.slice(1, c, c + 1), n_codes),
                categories.slice(1, 0, c),
            )
        rows = GraphRows(self._network, numbers if n else None, categories if c else None, z)
        rows.trends, rows.entities = trends, entities
        return rows

    @np.errstate(all="ignore")  # weights that are not finite show in the answers
    def _scores(self, rows: GraphRows) -> Value:
        """Raises ValueError unless the arrays are just what the spec calls for."""
        weights = Weights(self.arrays)
        if self._is_learned:
            scores = emit_learned_coordinates(rows, *weights.folds(NETWORK))
        else:
            scores = self._answers(rows, weights)
            if self._spec.segments is not None:
                scores = self._coordinates(rows, weights, scores)
        weights.require_all_read()
        return scores.cast(np.float64)

    def _answers(self, rows: GraphRows, weights: Weights) -> Value:
        ensemble = self._spec.ensemble
        folds = {name: weights.folds(name) for name in ensemble.weights}
        parts = [
            EMITTERS[name](rows, folds[name], weight / len(folds[name]))
            for name, weight in ensemble.weights.items()
        ]
        return reduce(add, parts) + np.array(ensemble.shift, np.float32)

    def _coordinates(self, rows: GraphRows, weights: Weights, answers: Value) -> Value:
        z, segments = rows.mean_z(weights.at(_FIRST)), self._spec.segments or []
        return emit_segment_coordinates(rows, weights.at("pspace/"), segments, z, answers)

    @cached_property
    def _scoring(self) -> Forward:
        return self._compile(lambda rows, _: self._scores(rows))

    @cached_property
    def _answering(self) -> Forward:
        weights = Weights(self.arrays)
        return self._compile(lambda rows, _: self._answers(rows, weights).cast(np.float64))

    @cached_property
    def _accounting(self) -> Forward:
        def coordinates(rows: GraphRows, graph: Graph) -> Value:
            answers = graph.input("answers", np.float32, self._network.n_outputs)
            return self._coordinates(rows, Weights(self.arrays), answers)

        return self._compile(coordinates)

    def _compile(self, emit: Callable[[GraphRows, Graph], Value]) -> Forward:
        graph, spec, custom = Graph(), self._spec, self._custom
        rows = self._rows(
            graph.input("numbers", np.float32, len(spec.numbers)),
            graph.input("categories", np.int64, len(spec.categories)),
            custom and (graph.input("z", np.float32, custom.d_out), custom.d_out),
        )
        graph.output("scores", emit(rows, graph), np.float64, None)
        return compile_graph(graph)

    def _run(self, forward: Forward, rows: Encoded, answers: np.ndarray | None = None) -> Floats:
        inputs: Arrays = {"numbers": rows.numbers, "categories": rows.categories}
        if answers is not None:
            inputs["answers"] = answers
        if self._custom is not None:
            inputs["z"] = self._custom.z_of(
                rows.first(*n_plain(self._spec.numbers, self._spec.categories))
            )
        width = rows.numbers.shape[1] + rows.categories.shape[1]
        size = min(chunk_size(width, _CELLS_AT_ONCE), _ROWS_AT_ONCE)
        if len(rows) <= size:
            return forward(inputs)
        starts = range(0, len(rows), size)
        chunks = ({k: x[start : start + size] for k, x in inputs.items()} for start in starts)
        if (n_threads := SCORING_THREADS.get()) == 1:
            return np.concatenate(list(map(forward, chunks)))
        with ThreadPoolExecutor(n_threads) as threads:
            return np.concatenate(list(threads.map(forward, chunks)))

    def _load_custom(self, module: Any) -> None:
        if module is None:
            raise ModelFileError(
                "This model has a custom backbone, whose code is not in the file. It loads "
                "only in ptarl_core, with that module passed as `backbone`."
            )
        # This loads torch, which whoever passes a module has done already.
        from ptarl_core.networks.modules.building import restore_custom

        arrays = under(_FIRST.rstrip("/"), self.arrays)
        self._custom = restore_custom(self._network.inputs, arrays, module)
        self.custom_module = self._custom.body
