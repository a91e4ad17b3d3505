"""Building an ONNX graph from expressions.

This package keeps to operators that are the same in every opset from 13 on.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

_OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 2}, 8
_OUTPUTS = ("predictions", "scores", "probabilities")


class Graph:
    """Inputs, outputs and inner values share one set of names, so inner ones avoid `columns`."""

    def __init__(self, columns: Sequence[str] = (), names: Iterator[str] | None = None) -> None:
        self._columns = set(columns)
        numbered = (f"value_{number}" for number in count())
        self._names = names or (name for name in numbered if name not in self._columns)
        self._taken = {"", *_OUTPUTS}
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its result's name. An input that is no name is a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = next(self._names)
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        name = next(self._names)
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def input(self, column: str, dtype: Any, *shape: int) -> str:
        """Named as the column, with underscores after it if an output has that name."""
        name = column
        while name in self._taken or (name != column and name in self._columns):
            name += "_"
        self._taken.add(name)
        self._inputs.append(_declared(name, dtype, ["rows", *shape]))
        return name

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        assert name in _OUTPUTS
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_declared(name, dtype, ["rows", *shape]))

    def column(self, matrix: str, index: int = 0) -> str:
        return self("Gather", matrix, index, axis=1)

    def numbers(self, conditions: str) -> str:
        return self("Cast", conditions, to=TensorProto.DOUBLE)

    def squared_norms(self, values: str, axis: int = 1) -> str:
        return self("ReduceSum", self("Mul", values, values), [axis])

    def add_up(self, start: str, term: Callable[..., str], *sequences: Any) -> str:
        """start + the sum of term(graph, *slices), over the first axis of each sequence.

        The terms are made one at a time, so they take no more memory than the sum does.
        """
        body = Graph(names=self._names)
        total, *slices = (next(self._names) for _ in range(1 + len(sequences)))
        result = body("Add", total, term(body, *slices))
        inputs = [_declared(name, np.float64) for name in (total, *slices)]
        step = helper.make_graph(
            body.nodes, "step", inputs, [_declared(result, np.float64)], body.constants
        )
        return self("Scan", start, *sequences, body=step, num_scan_inputs=len(sequences))

    def to_bytes(self, name: str) -> bytes:
        domains = sorted({node.domain for node in self.nodes})
        model = helper.make_model(
            helper.make_graph(self.nodes, name, self._inputs, self._outputs, self.constants),
            opset_imports=[helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains],
            ir_version=_IR_VERSION,
            producer_name="svm-service",
        )
        return bytes(model.SerializeToString())


def _declared(name: str, dtype: Any, shape: list[str | int] | None = None) -> Any:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)
