"""Short vectors of float32 as values in a kernel, on numba's internals as `internals.py` is.

LLVM leaves many short loops scalar once they are inlined. A vector takes the arithmetic operators,
`abs`, `min` and `max`, beside another or a number, and always becomes vector instructions.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any  # to a type checker

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


class _VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(_FLOAT, kind.width))


def _widest(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _VectorType)), None)


def _like(example: Any) -> _VectorType:
    """As wide as a vector, as a record's array, or as a constant says."""
    if isinstance(example, types.NestedArray):
        return _VectorType(example.shape[-1])
    return _widest(example) or _VectorType(example.literal_value)


def _converted(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if isinstance(kind, _VectorType):
        return value
    number = context.cast(builder, value, kind, types.float32)
    if wanted == types.float32:
        return number
    blank = context.get_value_type(wanted)(ir.Undefined)
    first = builder.insert_element(blank, number, _INT(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INT, wanted.width)(None))


def _elementwise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given, wanted = zip(arguments, signature.args, strict=True), signature.return_type
        return emit(builder, *(_converted(context, builder, *each, wanted) for each in given))

    return generate


def _call(builder: Any, name: str, returned: Any, *values: Any) -> Any:
    kind = values[-1].type
    suffix = f"v{kind.count}f32" if isinstance(kind, ir.VectorType) else "f32"
    declared = ir.FunctionType(returned, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, declared, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


_BINARY: dict[tuple[Any, ...], Callable[..., Any]] = {
    (operator.add, operator.iadd): ir.IRBuilder.fadd,
    (operator.sub, operator.isub): ir.IRBuilder.fsub,
    (operator.mul, operator.imul): ir.IRBuilder.fmul,
    (operator.truediv,): ir.IRBuilder.fdiv,
    (min,): _choose("<"),
    (max,): _choose(">"),
}
_UNARY: dict[Any, Callable[..., Any]] = {
    operator.neg: ir.IRBuilder.fneg,
    abs: lambda builder, x: _call(builder, "fabs", x.type, x),
}
_PAIRS = (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)

for _operations, _emit in _BINARY.items():
    for _operation in _operations:
        type_callable(_operation)(lambda _: lambda left, right: _widest(left, right))
        for _pair in _PAIRS:
            lower_builtin(_operation, *_pair)(_elementwise(_emit))
for _operation, _emit in _UNARY.items():
    type_callable(_operation)(lambda _: lambda kind: _widest(kind))
    lower_builtin(_operation, _VectorType)(_elementwise(_emit))


def _pointer(context: Any, builder: Any, array: Any, value: Any, vector: _VectorType) -> Any:
    data = context.make_array(array)(context, builder, value).data
    return builder.bitcast(data, context.get_value_type(vector).as_pointer())


def _holds_singles(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _load(_: Any, array: Any, like: Any) -> Any:
    """`load(array, like)`: the first values of an array, which must have so many."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, arguments[0], _like(like)), align=4)

    return (_like(like)(array, like), generate) if _holds_singles(array) else None


def _store(_: Any, array: Any, vector: Any) -> Any:
    """`store(array, vector)`: likewise."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(
            arguments[1], _pointer(context, builder, array, arguments[0], vector), align=4
        )

    return (types.void(array, vector), generate) if _holds_singles(array) else None


def _zeros(_: Any, like: Any) -> Any:
    return _like(like)(like), lambda context, *_: context.get_value_type(_like(like))(None)


def _total(_: Any, vector: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", _FLOAT, _FLOAT(-0.0), *arguments)

    return types.float32(vector), generate


def _unary(emit: Callable[..., Any]) -> Any:
    """A function of a vector, or of a number in single precision."""
    return intrinsic(lambda _, x: ((_widest(x) or types.float32)(x), _elementwise(emit)))


def _where_known(_: Any, tested: Any, value: Any, otherwise: Any) -> Any:
    """`where_known(tested, value, otherwise)`: `value` in the lanes where `tested` is not NaN."""

    def emit(builder: Any, a: Any, b: Any, c: Any) -> Any:
        return builder.select(builder.fcmp_ordered("ord", a, a), b, c)

    return tested(tested, value, otherwise), _elementwise(emit)


def _integers(x: Any) -> Any:
    return ir.VectorType(_INT, x.type.count) if isinstance(x.type, ir.VectorType) else _INT


def _exponent(builder: Any, x: Any) -> Any:
    whole = _integers(x)
    biased = builder.ashr(builder.bitcast(x, whole), whole(_MANTISSA_BITS))
    return builder.sitofp(builder.sub(biased, whole(_EXPONENT_BIAS)), x.type)


def _mantissa(builder: Any, x: Any) -> Any:
    whole = _integers(x)
    fraction = builder.and_(builder.bitcast(x, whole), whole((1 << _MANTISSA_BITS) - 1))
    return builder.bitcast(builder.or_(fraction, whole(_EXPONENT_BIAS << _MANTISSA_BITS)), x.type)


def _power_of_two(builder: Any, x: Any) -> Any:
    whole = _integers(x)
    biased = builder.add(builder.fptosi(x, whole), whole(_EXPONENT_BIAS))
    return builder.bitcast(builder.shl(biased, whole(_MANTISSA_BITS)), x.type)


load: Any = intrinsic(prefer_literal=True)(_load)
store: Any = intrinsic(_store)
zeros: Any = intrinsic(prefer_literal=True)(_zeros)
total: Any = intrinsic(_total)
where_known: Any = intrinsic(_where_known)
single = _unary(lambda _, x: x)
floor = _unary(lambda builder, x: _call(builder, "floor", x.type, x))
exponent, mantissa = _unary(_exponent), _unary(_mantissa)  # x = mantissa × 2 ** exponent
power_of_two = _unary(_power_of_two)  # of a whole number
