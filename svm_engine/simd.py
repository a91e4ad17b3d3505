"""A SIMD vector type for compiled loops.

LLVM's auto-vectoriser keeps running sums in memory, which holds a kernel tile to a third
of the processor's speed. A `Vector` is 128 bytes of float32 or float64 that LLVM splits
into whatever registers the machine has. It supports + - * / with vectors and scalars.

Offsets count elements from the start of a C-contiguous array, and nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from svm_engine.arrays import RealArray
from svm_engine.jit import compilable

VECTOR_BYTES = 128
# The most lanes that a vector has; a multiple of it suits both precisions.
MAX_LANES = VECTOR_BYTES // 4
# AVX-512's registers hold sixteen vectors, and those of AVX2 and NEON four.
HAS_MANY_REGISTERS = "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features())
# `tag` stores a position in this many low bits of a number.
TAG_BITS = 12

type Vector = Any
_INT32 = ir.IntType(32)


@compilable
def padded(count: Any) -> Any:
    """Round `count` up to a whole number of vectors."""
    return -(-count // MAX_LANES) * MAX_LANES


def block_stride(width: int, dtype: np.dtype[Any]) -> int:
    """An odd number of cache lines between rows keeps columns from evicting each other."""
    return width + 64 // dtype.itemsize


@compilable
def aligned_empty(size: int, dtype: DTypeLike) -> RealArray:
    """Allocate a flat array whose vectors do not straddle cache lines."""
    array = np.empty(size + MAX_LANES, dtype)
    start = (64 - np.int64(array.ctypes.data) % 64) // array.itemsize
    return array[start : start + size]


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype = dtype
        self.count = count or VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(name=f"Vector({dtype} x {self.count})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


class _Emitter:
    """Writes the instructions for vectors of one element type."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.values = signature.args, values
        self.vector = _vector_among(signature.args)
        self.bits = self.vector.dtype.bitwidth
        self.floats = context.get_value_type(self.vector)
        self.integers = ir.VectorType(ir.IntType(self.bits), self.vector.count)

    def operand(self, position: int) -> Any:
        """An argument as a vector; a scalar fills every lane."""
        if isinstance(self.types[position], _VectorType):
            return self.values[position]
        return self.repeat(self.scalar(position, self.vector.dtype), self.floats)

    def scalar(self, position: int, kind: Any) -> Any:
        return self.context.cast(self.builder, self.values[position], self.types[position], kind)

    def repeat(self, scalar: Any, kind: Any) -> Any:
        first = self.builder.insert_element(kind(ir.Undefined), scalar, _INT32(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(_INT32, kind.count)(None))

    def address(self) -> Any:
        """The vector pointer for arguments (array, offset)."""
        array = self.context.make_array(self.types[0])(self.context, self.builder, self.values[0])
        element = self.builder.gep(array.data, [self.scalar(1, types.intp)])
        return self.builder.bitcast(element, self.floats.as_pointer())

    def call(self, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        full_name = f"llvm.{name}.v{self.vector.count}f{self.bits}"
        function = cgutils.get_or_insert_function(self.builder.module, kind, full_name)
        return self.builder.call(function, arguments, fastmath=flags)

    def choose(self, comparison: str) -> Any:
        left, right = self.operand(0), self.operand(1)
        return self.builder.select(self.builder.fcmp_ordered(comparison, left, right), left, right)

    def as_integers(self, vector: Any) -> Any:
        return self.builder.bitcast(vector, self.integers)


def _vector_among(arguments: Any) -> _VectorType:
    """The type of the first vector argument, or else the one that goes with the first array."""
    vector = next((kind for kind in arguments if isinstance(kind, _VectorType)), None)
    return vector or _VectorType(arguments[0].dtype)


def _instruction(emit: Callable[[_Emitter], Any], *arguments: Any, result: Any = None) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(_Emitter(context, builder, signature, values))

    return (_vector_among(arguments) if result is None else result)(*arguments), generate


def _define_operator(function: Any, instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return next((kind for kind in (left, right) if isinstance(kind, _VectorType)), None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        e = _Emitter(context, builder, signature, values)
        # "contract" lets a * b + c become one fused instruction, and allows no reordering.
        return getattr(builder, instruction)(e.operand(0), e.operand(1), flags=("contract",))

    type_callable(function)(lambda context: result_type)
    lower_builtin(function, _VectorType, _VectorType)(generate)
    lower_builtin(function, _VectorType, types.Number)(generate)
    lower_builtin(function, types.Number, _VectorType)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _load(e: _Emitter) -> Any:
    return e.builder.load(e.address(), align=e.bits // 8)


_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


@_intrinsic
def lanes(_: Any, like: Any) -> Any:
    """The number of lanes in a vector of `like`'s precision, as a constant."""
    return _instruction(
        lambda e: e.context.get_constant(types.intp, e.vector.count), like, result=types.intp
    )


@_intrinsic
def splat(_: Any, like: Any, value: Any) -> Any:
    """A vector of `like`'s precision with `value` in every lane."""
    return _instruction(lambda e: e.operand(1), like, value)


@_intrinsic
def part_of_zeros(_: Any, like: Any) -> Any:
    """Zeros in as many of a vector's lanes as let the registers hold eight such parts."""
    whole = _vector_among([like])
    part = whole if HAS_MANY_REGISTERS else _VectorType(whole.dtype, whole.count // 2)
    return part(like), lambda context, *_: context.get_value_type(part)(None)


@_intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    return _instruction(_load, array, offset)


@_intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(e: _Emitter) -> Any:
        e.builder.store(e.operand(2), e.address(), align=e.bits // 8)
        return e.context.get_dummy_value()

    return _instruction(emit, array, offset, vector, result=types.none)


@_intrinsic
def widen(_: Any, vector: Any) -> Any:
    """The same lanes in float64, in twice the registers if need be."""
    wide = _VectorType(types.float64, vector.count)

    def emit(e: _Emitter) -> Any:
        return e.builder.fpext(e.operand(0), e.context.get_value_type(wide))

    return _instruction(emit, vector, result=wide)


@_intrinsic
def load_like(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """As `load`, with as many lanes as `vector` has."""
    return _instruction(_load, array, offset, vector)


@_intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    """The larger of each pair of lanes; `right` where either is NaN."""
    return _instruction(lambda e: e.choose(">"), left, right)


@_intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    return _instruction(lambda e: e.choose("<"), left, right)


@_intrinsic
def absolute(_: Any, vector: Any) -> Any:
    return _instruction(lambda e: e.call("fabs", e.floats, e.operand(0)), vector)


@_intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane, as a scalar."""

    def emit(e: _Emitter) -> Any:
        return e.call("vector.reduce.fmax", e.floats.element, e.operand(0), flags=("nnan", "nsz"))

    return _instruction(emit, vector, result=vector.dtype)


@_intrinsic
def sum_of(_: Any, vector: Any) -> Any:
    """The lanes' sum, as a scalar."""

    def emit(e: _Emitter) -> Any:
        kind = e.floats.element
        return e.call("vector.reduce.fadd", kind, kind(0.0), e.operand(0), flags=("reassoc",))

    return _instruction(emit, vector, result=vector.dtype)


@_intrinsic
def add_to_exponent(_: Any, vector: Any, source: Any) -> Any:
    """Multiply each lane by 2**k, where k is the integer in the low bits of `source`."""

    def emit(e: _Emitter) -> Any:
        mantissa_bits = np.finfo(f"float{e.bits}").nmant
        exponents = e.builder.shl(e.as_integers(e.operand(1)), e.integers(mantissa_bits))
        return e.builder.bitcast(e.builder.add(e.as_integers(e.operand(0)), exponents), e.floats)

    return _instruction(emit, vector, source)


@_intrinsic
def tag(_: Any, vector: Any, offset: Any) -> Any:
    """Write offset + lane into each lane's low bits, so that a maximum carries its position."""

    def emit(e: _Emitter) -> Any:
        start = e.repeat(e.scalar(1, types.Integer.from_bitwidth(e.bits)), e.integers)
        positions = e.builder.or_(start, e.integers(list(range(e.vector.count))))
        high_bits = e.builder.and_(e.as_integers(e.operand(0)), e.integers(-(1 << TAG_BITS)))
        return e.builder.bitcast(e.builder.or_(high_bits, positions), e.floats)

    return _instruction(emit, vector, offset)


@_intrinsic
def position(_: Any, tagged: Any) -> Any:
    """The position that `tag` wrote into this scalar."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integer = ir.IntType(tagged.bitwidth)
        bits = builder.and_(builder.bitcast(values[0], integer), integer((1 << TAG_BITS) - 1))
        return context.cast(builder, bits, types.Integer.from_bitwidth(integer.width), types.intp)

    return types.intp(tagged), generate
