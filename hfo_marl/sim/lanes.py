"""SIMD vectors for kernels, so that one formula serves several matches at once, each in its own lane.

Numba has no vector types, so these are LLVM's, which compile for any processor. `Lanes` of float32 take the
operators defined below, and a number among them stands for itself in every lane. The functions also take plain numbers,
so a helper that is written with them serves one match as well. Every operation is exact IEEE arithmetic and keeps to
its lane, so a match's result depends on neither its neighbours nor the machine.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

LANES = 8  # matches in a group

Lanes: TypeAlias = Any
Mask: TypeAlias = Any  # the result of comparing Lanes

_INT32 = ir.IntType(32)


class LanesType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


class MaskType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Mask{width}")


@register_model(LanesType)
@register_model(MaskType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        element = ir.FloatType() if isinstance(kind, LanesType) else ir.IntType(1)
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


@lower_cast(types.Number, LanesType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    number = context.cast(builder, value, source, types.float32)
    first = builder.insert_element(context.get_value_type(target)(ir.Undefined), number, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, target.width)(None))


def _call(builder: Any, name: str, *values: Any) -> Any:
    """Calls one of LLVM's floating-point intrinsics, on float64 or on Lanes."""
    kind = values[0].type
    suffix = f"v{kind.count}f32" if isinstance(kind, ir.VectorType) else "f64"
    signature = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), values)


def _compare(builder: Any, relation: str, left: Any, right: Any) -> Any:
    compare = builder.icmp_signed if isinstance(left.type, ir.IntType) else builder.fcmp_ordered
    return compare(relation, left, right)


def _emitting(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Turns emit(builder, *arguments) into the code generator that Numba expects."""
    return lambda _, builder, __, arguments: emit(builder, *arguments)


def _define_binary(functions: tuple, operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    """Teaches Numba an operator on two vectors, or on a vector and a number."""

    def typer(left: Any, right: Any) -> Any:
        vector = left if isinstance(left, operand) else right
        return result(vector.width) if isinstance(vector, operand) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        common = operand(signature.return_type.width)
        operands = [context.cast(builder, *pair, common) for pair in zip(arguments, signature.args, strict=True)]
        return emit(builder, *operands)

    for function in functions:
        type_callable(function)(lambda _: typer)
        for pair in ((operand, operand), (operand, types.Number), (types.Number, operand)):
            lower_builtin(function, *pair)(generate)


def _define_unary(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda value: value if isinstance(value, LanesType) else None)
    lower_builtin(function, LanesType)(_emitting(emit))


_define_binary((operator.add, operator.iadd), LanesType, LanesType, ir.IRBuilder.fadd)
_define_binary((operator.sub,), LanesType, LanesType, ir.IRBuilder.fsub)
_define_binary((operator.mul,), LanesType, LanesType, ir.IRBuilder.fmul)
_define_binary((operator.truediv,), LanesType, LanesType, ir.IRBuilder.fdiv)
_define_binary((operator.lt,), LanesType, MaskType, lambda builder, *pair: builder.fcmp_ordered("<", *pair))
_define_binary((operator.le,), LanesType, MaskType, lambda builder, *pair: builder.fcmp_ordered("<=", *pair))
_define_binary((operator.gt,), LanesType, MaskType, lambda builder, *pair: builder.fcmp_ordered(">", *pair))
_define_binary((operator.eq,), LanesType, MaskType, lambda builder, *pair: builder.fcmp_ordered("==", *pair))
_define_binary((operator.and_,), MaskType, MaskType, ir.IRBuilder.and_)
_define_unary(operator.neg, ir.IRBuilder.fneg)
_define_unary(abs, lambda builder, value: _call(builder, "fabs", value))
_define_unary(math.sqrt, lambda builder, value: _call(builder, "sqrt", value))


def _common(*kinds: Any) -> Any:
    """The type that mixed operands are converted to."""
    for kind in kinds:
        if isinstance(kind, LanesType):
            return kind
    return types.int64 if all(isinstance(kind, types.Integer) for kind in kinds) else types.float64


def _smaller(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(_compare(builder, "<", second, first), second, first)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(_compare(builder, ">", second, first), second, first)


@intrinsic
def full_like(_: Any, example: Any, number: Any) -> Any:
    """A number in the example's type. A variable that is to hold Lanes must start as Lanes."""
    return example(example, example), _emitting(lambda builder, example, number: number)


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    """Also for plain numbers, as Numba spends time compiling the built-in `min` for every pair of types."""
    kind = _common(first, second)
    return kind(kind, kind), _emitting(_smaller)


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    kind = _common(first, second)
    return kind(kind, kind), _emitting(_larger)


@intrinsic
def clip(_: Any, value: Any, low: Any, high: Any) -> Any:
    """NaN becomes `low`."""
    kind = _common(value, low, high)
    return kind(kind, kind, kind), _emitting(
        lambda builder, value, low, high: _smaller(builder, high, _larger(builder, low, value))
    )


@intrinsic
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    kind = LanesType(condition.width) if isinstance(condition, MaskType) else _common(chosen, otherwise)
    return kind(condition, kind, kind), _emitting(ir.IRBuilder.select)


@intrinsic
def fma(_: Any, first: Any, second: Any, addend: Any) -> Any:
    """first * second + addend, rounded once on every machine."""
    kind = _common(first, second, addend, types.float64)
    return kind(kind, kind, kind), _emitting(lambda builder, *values: _call(builder, "fma", *values))


@intrinsic
def rarely(_: Any, condition: Any) -> Any:
    """The condition itself. It keeps LLVM from computing a slow branch every time in order to save the jump."""

    def emit(builder: Any, condition: Any) -> Any:
        signature = ir.FunctionType(condition.type, [condition.type] * 2)
        expect = cgutils.get_or_insert_function(builder.module, signature, "llvm.expect.i1")
        return builder.call(expect, [condition, cgutils.false_bit])

    return types.boolean(types.boolean), _emitting(emit)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """An integer with bit i set where lane i is true. A plain truth value counts as one lane."""
    packed = ir.IntType(mask.width if isinstance(mask, MaskType) else 1)
    return types.int64(mask), _emitting(
        lambda builder, mask: builder.zext(builder.bitcast(mask, packed), ir.IntType(64))
    )


@intrinsic
def lowest_bit(_: Any, number: Any) -> Any:
    """The place of the lowest bit that is set. There must be one."""
    return types.int64(types.int64), _emitting(lambda builder, number: builder.cttz(number, cgutils.true_bit))
