"""A few lines of sugar over onnx.helper."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_OPSETS = {"": 17, "ai.onnx.ml": 2}
_OPSETS_OF_TREES = {"": 17, "ai.onnx.ml": 5}  # only where needed, as older runtimes lack it
_IR_VERSION = 8


@dataclass(frozen=True)
class Value:
    graph: "Graph"
    name: str

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.op("Div", other)

    def __floordiv__(self, other: Any) -> "Value":
        return (self / other).op("Floor")

    def __matmul__(self, other: Any) -> "Value":
        return self.op("MatMul", other)

    def reshape(self, *shape: int) -> "Value":
        """0 keeps that axis as it is."""
        return self.op("Reshape", np.array(shape, np.int64))

    def transpose(self, *order: int) -> "Value":
        return self.op("Transpose", perm=order)

    def cast(self, dtype: type) -> "Value":
        return self.op("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def total(self) -> "Value":
        """Of each row, (n_rows, 1). Unlike ReduceSum, it adds in one order whatever the batch."""
        return self.op("CumSum", np.int64(1)).op("Gather", np.array([-1]), axis=1)

    def sorted(self, width: int) -> "Value":
        """Along the last axis, the largest first."""
        return self.op("TopK", np.array([width]), n_outputs=2)

    def slice(self, axis: int, start: int, end: int) -> "Value":
        return self.op("Slice", *(np.array([n], np.int64) for n in (start, end, axis)))


class Graph:
    """Arrays and Python numbers (as 64 bits) become constants where they are used.

    Equal constants are one, so that the runtime does once what several folds have in common.
    """

    def __init__(self, reserved: frozenset[str] = frozenset()) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[bytes, onnx.TensorProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in reserved):
            self._prefix += "_"

    def input(self, name: str, dtype: type, *row_shape: int) -> Value:
        self._inputs.append(_describe(name, dtype, row_shape))
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: type, *row_shape: int | None) -> None:
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(_describe(name, dtype, row_shape))

    def op(self, kind: str, *inputs: Any, n_outputs: int = 1, **attributes: Any) -> Value:
        """Its first output."""
        names = [self._name_of(value) for value in inputs]
        name = f"{self._prefix}{kind}{len(self._nodes)}"
        outputs = [name, *(f"{name}.{number}" for number in range(1, n_outputs))]
        lists = {k: attributes.pop(k) for k, x in dict(attributes).items() if type(x) is np.ndarray}
        # ONNX Runtime 1.21 names a fused node after its parts, and refuses two of one name.
        self._nodes.append(node := helper.make_node(kind, names, outputs, name, **attributes))
        for key, array in lists.items():  # make_node would look at each of a million entries
            field = {"f": "floats", "i": "ints", "O": "strings"}[array.dtype.kind]
            attribute = node.attribute.add(name=key, type=field.upper())
            getattr(attribute, field).extend(array.tolist())
        return Value(self, name)

    def concat(self, parts: list[Value], axis: int) -> Value:
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=axis)

    def to_bytes(self, metadata: dict[str, str] | None = None) -> bytes:
        graph = helper.make_graph(
            self._nodes, "ptarl", self._inputs, self._outputs, list(self._constants.values())
        )
        has_trees = any(node.op_type == "TreeEnsemble" for node in self._nodes)
        versions = _OPSETS_OF_TREES if has_trees else _OPSETS
        opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="ptarl"
        )
        helper.set_model_props(model, metadata or {})
        return model.SerializeToString()

    def _name_of(self, value: Any) -> str:
        if isinstance(value, Value):
            return value.name
        tensor = numpy_helper.from_array(np.asarray(value))
        digest = hashlib.sha256(tensor.SerializeToString()).digest()
        tensor.name = f"{self._prefix}constant{len(self._constants)}"
        return self._constants.setdefault(digest, tensor).name


def _describe(name: str, dtype: type, row_shape: tuple[int | None, ...]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["n_rows", *row_shape])
