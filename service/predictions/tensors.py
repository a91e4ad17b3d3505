"""Tensors of the Open Inference Protocol, as JSON or in its binary extension."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, SkipValidation

from service.errors import InvalidError, shown
from service.formats.arrays import number_problem

Tensor = np.ndarray[Any, Any]
Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip
_Size = Annotated[int, Field(ge=0, lt=2**40)]


class InputParameters(BaseModel):
    binary_data_size: _Size | None = None


class Input(BaseModel):
    name: str
    shape: list[_Size] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: SkipValidation[list[Any] | None] = None

    def fault(self, problem: str) -> InvalidError:
        return InvalidError(f"Input {shown(self.name)}: {problem}", {"input": self.name[:100]})


def read_tensors(inputs: list[Input], binary: memoryview) -> dict[str, Tensor]:
    """Numbers as float64, and text and booleans as objects. `binary` is what follows the JSON."""
    tensors = {}
    for tensor in inputs:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            values = _from_json(tensor)
        elif size > len(binary):
            raise tensor.fault(f"binary_data_size is {size}, but {len(binary)} bytes are left.")
        else:
            values, binary = _from_bytes(tensor, binary[:size]), binary[size:]
        if values.size == 0 or values.size != math.prod(tensor.shape):
            raise tensor.fault(f"it has {values.size} values, and the shape {tensor.shape}.")
        if tensor.name in tensors:
            raise tensor.fault("it is given twice.")
        tensors[tensor.name] = values.reshape(tensor.shape)
    if len(binary):
        raise InvalidError(f"{len(binary)} bytes of the body belong to no input.")
    return tensors


def _from_json(tensor: Input) -> Tensor:
    if not isinstance(values := tensor.data, list):
        raise tensor.fault("it needs `data` as a list, or binary_data_size.")
    if values and all(isinstance(row, list) for row in values):
        if any(len(row) != len(values[0]) for row in values):
            raise tensor.fault("its rows differ in length.")
        if (nested := [len(values), len(values[0])]) != [*tensor.shape, 1][:2]:
            raise tensor.fault(f"its data has the shape {nested}, not {tensor.shape}.")
        values = [value for row in values for value in row]
    if tensor.datatype in ("BYTES", "BOOL"):
        return np.fromiter(values, object, len(values))
    if not set(map(type, values)) <= {float}:
        for position, value in enumerate(values):
            if value is not None and value == value and (problem := number_problem(value)):
                raise tensor.fault(f"at position {position}, {problem}")
    return np.array(values, np.float64)  # null, which is how clients write NaN, becomes that


def _from_bytes(tensor: Input, content: memoryview) -> Tensor:
    if tensor.datatype == "BYTES":
        return np.array(_read_texts(tensor, content), object)
    dtype = np.dtype(tensor.datatype.lower().replace("fp", "float")).newbyteorder("<")
    if len(content) % dtype.itemsize:
        raise tensor.fault(f"{len(content)} bytes are no whole number of {tensor.datatype} values.")
    with np.errstate(invalid="ignore"):  # the copy also aligns the numbers
        return np.frombuffer(content, dtype).astype(object if dtype.kind == "b" else np.float64)


def _read_texts(tensor: Input, content: memoryview) -> list[str]:
    """Each is its length in four bytes, and then its UTF-8."""
    texts: list[str] = []
    end = 0
    while end < len(content):
        start = end + 4
        end = start + int.from_bytes(content[end:start], "little")
        if end > len(content):
            raise tensor.fault(f"element {len(texts)} runs past binary_data_size.")
        try:
            texts.append(str(content[start:end], "utf-8"))
        except UnicodeError:
            raise tensor.fault(f"element {len(texts)} is not UTF-8.") from None
    return texts


def write_tensor(
    name: str, datatype: str, values: Any, is_binary: bool
) -> tuple[dict[str, Any], bytes]:
    """Its entry in the reply, and what follows the JSON."""
    if datatype != "BYTES":
        values = np.asarray(values, {"FP64": "<f8", "INT64": "<i8", "BOOL": "?"}[datatype])
    shape = [len(values)] if datatype == "BYTES" else values.shape
    entry = {"name": name, "datatype": datatype, "shape": shape}
    if not is_binary:
        return entry | {"data": values if datatype == "BYTES" else values.ravel()}, b""
    if datatype == "BYTES":
        spelt = {
            text: len(raw := text.encode()).to_bytes(4, "little") + raw for text in set(values)
        }
        content = b"".join(map(spelt.__getitem__, values))
    else:
        content = values.tobytes()
    return entry | {"parameters": {"binary_data_size": len(content)}}, content
