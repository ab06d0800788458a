"""Explicit 16-lane SIMD vectors for Numba kernels.

LLVM's loop vectorizer cannot keep accumulators in registers across the rows of a window, or exit a
loop once every lane has finished. `SimdVector` lets a kernel express both. It maps to LLVM's portable
vector type, which compiles to AVX-512, AVX2 or NEON instructions, depending on the processor.

Inside a kernel, vectors support `+ - * /`, comparisons, `&` and `|`, with a vector or a scalar operand.
The Python body of each public function is its NumPy reference implementation; compiled kernels use
the instructions registered below. Like all Numba indexing, loads and stores have no bounds checks.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

LANE_COUNT = 16
LANE_INDICES = np.arange(LANE_COUNT, dtype=np.float32)

SimdVector = NDArray[Any]
ArrayIndex = tuple[int, ...]


def load_vector(array: NDArray[Any], index: ArrayIndex) -> SimdVector:
    """Return `LANE_COUNT` consecutive elements along the last axis.

    Args:
        array: A C-contiguous float32 or int32 array.
        index: The index of the first element, with one entry per axis.
    """
    return np.array(array[index[:-1]][index[-1] : index[-1] + LANE_COUNT])


def store_vector(array: NDArray[Any], index: ArrayIndex, values: SimdVector) -> None:
    """Write `LANE_COUNT` consecutive elements along the last axis.

    Args:
        array: A C-contiguous float32 or int32 array.
        index: The index of the first element, with one entry per axis.
        values: A vector with the dtype of `array`.
    """
    array[index[:-1]][index[-1] : index[-1] + LANE_COUNT] = values


def broadcast_scalar(value: float) -> SimdVector:
    """Return a float32 vector with the same value in every lane.

    Args:
        value: Any real scalar.
    """
    return np.full(LANE_COUNT, value, np.float32)


def select_lanes(
    condition: SimdVector, if_true: SimdVector | float, if_false: SimdVector | float
) -> SimdVector:
    """Select between two operands in each lane. At least one of them must be a vector.

    Args:
        condition: A bool vector.
        if_true: The result in lanes where `condition` is true.
        if_false: The result in the other lanes.
    """
    return np.where(condition, if_true, if_false)


def reduce_any(condition: SimdVector) -> bool:
    """Return whether any lane is true.

    Args:
        condition: A bool vector.
    """
    return bool(condition.any())


def reduce_sum(values: SimdVector) -> float:
    """Return the sum of the lanes, added in an unspecified order.

    Args:
        values: A float32 vector.
    """
    return float(values.sum())


def reduce_min(values: SimdVector) -> float:
    """Return the minimum of the lanes.

    Args:
        values: A float32 vector without NaN.
    """
    return float(values.min())


def compute_sqrt(values: SimdVector) -> SimdVector:
    """Return the square root of each lane.

    Args:
        values: A float32 vector.
    """
    return np.asarray(np.sqrt(values))


def round_down(values: SimdVector) -> SimdVector:
    """Return the floor of each lane, as float32.

    Args:
        values: A float32 vector.
    """
    return np.asarray(np.floor(values))


def truncate_to_int32(values: SimdVector) -> SimdVector:
    """Convert each lane to int32, rounding toward zero.

    Args:
        values: A float32 vector within the range of int32.
    """
    return values.astype(np.int32)


def compute_exp2(exponents: SimdVector) -> SimdVector:
    """Return `2 ** exponents` in each lane.

    Args:
        exponents: A float32 vector of integers from -126 to 127.
    """
    return np.asarray(np.exp2(exponents))


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"SimdVector[{dtype}]")


_FLOAT_VECTOR = _VectorType(types.float32)
_INT_VECTOR = _VectorType(types.int32)
_BOOL_VECTOR = _VectorType(types.boolean)
_IR_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
_IR_INT_VECTOR = ir.VectorType(ir.IntType(32), LANE_COUNT)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        element_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element_type, LANE_COUNT))


def _coerce_to_vector(context: Any, builder: Any, value: Any, value_type: Any, vector_type: Any) -> Any:
    """Return a vector unchanged; cast a scalar to the dtype of `vector_type` and broadcast it."""
    if isinstance(value_type, _VectorType):
        return value
    undefined = context.get_value_type(vector_type)(ir.Undefined)
    scalar = context.cast(builder, value, value_type, vector_type.dtype)
    first_lane = builder.insert_element(undefined, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first_lane, undefined, _IR_INT_VECTOR(None))


def _call_intrinsic(
    builder: Any, name: str, return_type: Any, *arguments: Any, flags: tuple[str, ...] = ()
) -> Any:
    signature = ir.FunctionType(return_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANE_COUNT}f32")
    return builder.call(function, arguments, fastmath=flags)


def _get_vector_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = [
        context.cast(builder, value, value_type, types.intp)
        for value, value_type in zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    ]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, context.get_value_type(_VectorType(array_type.dtype)).as_pointer())


def _register_unary(function: Any, operand_type: Any, return_type: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda value_type: return_type if value_type == operand_type else None)
    lower_builtin(function, operand_type)(lambda _, builder, __, arguments: emit(builder, arguments[0]))


def _find_vector_type(*operand_types: Any) -> Any:
    return next((candidate for candidate in operand_types if isinstance(candidate, _VectorType)), None)


def _register_binary(function: Any, emit: Callable[..., Any], return_type: Any = None) -> None:
    def infer_type(left: Any, right: Any) -> Any:
        vector_type = _find_vector_type(left, right)
        return vector_type and (return_type or vector_type)

    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = _find_vector_type(*signature.args)
        operands = zip(arguments, signature.args, strict=True)
        vectors = (_coerce_to_vector(context, builder, *operand, vector_type) for operand in operands)
        return emit(builder, *vectors)

    type_callable(function)(lambda _: infer_type)
    lower_builtin(function, _VectorType, _VectorType)(lower_call)
    lower_builtin(function, _VectorType, types.Number)(lower_call)
    lower_builtin(function, types.Number, _VectorType)(lower_call)


def _create_arithmetic_emitter(instruction: str) -> Callable[..., Any]:
    def emit_arithmetic(builder: Any, left: Any, right: Any) -> Any:
        if left.type == _IR_INT_VECTOR:
            return getattr(builder, instruction.removeprefix("f"))(left, right)
        # "contract" allows fused multiply-add, but no other fast-math transformation.
        return getattr(builder, instruction)(left, right, flags=("contract",))

    return emit_arithmetic


def _create_comparison_emitter(symbol: str) -> Callable[..., Any]:
    def emit_comparison(builder: Any, left: Any, right: Any) -> Any:
        compare = builder.fcmp_ordered if left.type == _IR_FLOAT_VECTOR else builder.icmp_signed
        return compare(symbol, left, right)

    return emit_comparison


def _emit_reduce_any(builder: Any, condition: Any) -> Any:
    bits = builder.bitcast(condition, ir.IntType(LANE_COUNT))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _emit_reduce_sum(builder: Any, values: Any) -> Any:
    zero = ir.FloatType()(-0.0)
    return _call_intrinsic(builder, "vector.reduce.fadd", zero.type, zero, values, flags=("reassoc",))


def _emit_reduce_min(builder: Any, values: Any) -> Any:
    return _call_intrinsic(builder, "vector.reduce.fmin", ir.FloatType(), values, flags=("nnan",))


def _emit_sqrt(builder: Any, values: Any) -> Any:
    return _call_intrinsic(builder, "sqrt", values.type, values)


def _emit_floor(builder: Any, values: Any) -> Any:
    return _call_intrinsic(builder, "floor", values.type, values)


def _emit_truncate(builder: Any, values: Any) -> Any:
    return builder.fptosi(values, _IR_INT_VECTOR)


def _emit_exp2(builder: Any, exponents: Any) -> Any:
    """Write each exponent into the exponent field of an IEEE 754 float32."""
    biased = builder.add(builder.fptosi(exponents, _IR_INT_VECTOR), _IR_INT_VECTOR([127] * LANE_COUNT))
    return builder.bitcast(builder.shl(biased, _IR_INT_VECTOR([23] * LANE_COUNT)), _IR_FLOAT_VECTOR)


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_get_vector_pointer(context, builder, signature, arguments), align=4)


def _emit_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _get_vector_pointer(context, builder, signature, arguments), align=4)
    return context.get_dummy_value()


def _emit_broadcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _coerce_to_vector(context, builder, arguments[0], signature.args[0], _FLOAT_VECTOR)


def _emit_select(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    operands = zip(arguments[1:], signature.args[1:], strict=True)
    vectors = (_coerce_to_vector(context, builder, *operand, signature.return_type) for operand in operands)
    return builder.select(arguments[0], *vectors)


def _infer_load(array: Any, index: Any) -> Any:
    return _VectorType(array.dtype) if array.layout == "C" and array.ndim == len(index) else None


def _infer_store(array: Any, index: Any, values: Any) -> Any:
    return types.none if _infer_load(array, index) == values else None


def _infer_select(condition: Any, if_true: Any, if_false: Any) -> Any:
    return _find_vector_type(if_true, if_false)


type_callable(load_vector)(lambda _: _infer_load)
lower_builtin(load_vector, types.Array, types.BaseTuple)(_emit_load)
type_callable(store_vector)(lambda _: _infer_store)
lower_builtin(store_vector, types.Array, types.BaseTuple, _VectorType)(_emit_store)
type_callable(broadcast_scalar)(lambda _: lambda value: _FLOAT_VECTOR)
lower_builtin(broadcast_scalar, types.Number)(_emit_broadcast)
type_callable(select_lanes)(lambda _: _infer_select)
lower_builtin(select_lanes, _VectorType, types.Any, types.Any)(_emit_select)

_register_unary(reduce_any, _BOOL_VECTOR, types.boolean, _emit_reduce_any)
_register_unary(reduce_sum, _FLOAT_VECTOR, types.float32, _emit_reduce_sum)
_register_unary(reduce_min, _FLOAT_VECTOR, types.float32, _emit_reduce_min)
_register_unary(compute_exp2, _FLOAT_VECTOR, _FLOAT_VECTOR, _emit_exp2)
_register_unary(truncate_to_int32, _FLOAT_VECTOR, _INT_VECTOR, _emit_truncate)
_register_unary(compute_sqrt, _FLOAT_VECTOR, _FLOAT_VECTOR, _emit_sqrt)
_register_unary(round_down, _FLOAT_VECTOR, _FLOAT_VECTOR, _emit_floor)

_register_binary(operator.add, _create_arithmetic_emitter("fadd"))
_register_binary(operator.iadd, _create_arithmetic_emitter("fadd"))
_register_binary(operator.sub, _create_arithmetic_emitter("fsub"))
_register_binary(operator.mul, _create_arithmetic_emitter("fmul"))
_register_binary(operator.truediv, _create_arithmetic_emitter("fdiv"))
_register_binary(operator.and_, ir.IRBuilder.and_)
_register_binary(operator.or_, ir.IRBuilder.or_)
_register_binary(operator.lt, _create_comparison_emitter("<"), _BOOL_VECTOR)
_register_binary(operator.le, _create_comparison_emitter("<="), _BOOL_VECTOR)
_register_binary(operator.gt, _create_comparison_emitter(">"), _BOOL_VECTOR)
_register_binary(operator.ge, _create_comparison_emitter(">="), _BOOL_VECTOR)
_register_binary(operator.eq, _create_comparison_emitter("=="), _BOOL_VECTOR)
