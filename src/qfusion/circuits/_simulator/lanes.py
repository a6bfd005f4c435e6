"""A numba type for sixteen floats in one vector, so that the kernel handles sixteen samples at once.

LLVM does not vectorise the kernel's loops by itself, because it can't rule out that two amplitudes
overlap. Spelling the vectors out makes it certain, and LLVM splits them to suit any processor.

Numba's disk cache watches only the file of an entry point. After editing code that statevector.py or
one_sample.py imports, touch those two.
"""

import operator
import warnings
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, njit, types
from numba.core.options import DefaultOptions
from numba.extending import models, overload, register_model

LANES = 16

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# Callers leave out an intrinsic's first parameter, which numba's own annotations don't express.
intrinsic: Decorator = extending.intrinsic

# Helpers are never called from Python, and leaving out their wrappers shortens compilation.
_HELPER: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
allocating_helper: Decorator = njit(**_HELPER)
# Counting references to arrays would take a third of a small circuit's time. The switch is not public.
_NO_COUNTING: dict[str, Any] = {"_nrt": False} if hasattr(DefaultOptions, "_nrt") else {}
helper: Decorator = njit(**_HELPER, **_NO_COUNTING)


def entry_point(function: Callable[..., None]) -> Callable[..., None]:
    """Compile once for all runs: numba caches beside the source, or else in the user's cache folder."""
    try:
        return njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:
        warnings.warn("No folder can hold the compiled kernel: set NUMBA_CACHE_DIR.", stacklevel=1)
        return njit(nogil=True, error_model="numpy")(function)


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def _address(context: Any, builder: Any, array_type: Any, array: Any, position: Any) -> Any:
    vector = context.get_value_type(Lanes(array_type.dtype))
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [position])


def _broadcast(context: Any, builder: Any, value: Any, value_type: Any, lanes: Lanes) -> Any:
    if isinstance(value_type, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, value_type, lanes.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """The `position`-th group of sixteen in a contiguous array. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=4)

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, position: Any, value: Any) -> Any:
    """Overwrite the `position`-th group of sixteen with a vector, or with copies of a number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _broadcast(context, builder, arguments[2], value, Lanes(array.dtype))
        builder.store(vector, _address(context, builder, array, *arguments[:2]), align=4)

    return types.void(array, types.intp, value), generate


@intrinsic
def filled(_: Any, array: Any, value: Any) -> Any:
    """Sixteen copies of a number, at the precision of `array`."""
    lanes = Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _broadcast(context, builder, arguments[1], value, lanes)

    return lanes(array, value), generate


@intrinsic
def parity(_: Any, bits: Any) -> Any:
    """1 if an odd number of bits are set, else 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.and_(builder.ctpop(arguments[0]), arguments[0].type(1))

    return types.intp(types.intp), generate


@intrinsic
def first_lane(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(arguments[0], ir.IntType(32)(0))

    return vector.dtype(vector), generate


@intrinsic
def flip_lanes(_: Any, first: Any, second: Any, flip: Any) -> Any:
    """In both vectors, lane i gets the number in lane i XOR flip. Only the four low bits of `flip` count."""
    both = types.UniTuple(first, 2)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *vectors, mask = arguments
        # Every processor shuffles quickly by a constant pattern, so each mask has a branch of its own.
        start, done = builder.block, builder.append_basic_block()
        switch = builder.switch(builder.and_(mask, mask.type(LANES - 1)), done)
        builder.position_at_end(done)
        results = [builder.phi(vector.type) for vector in vectors]
        for result, vector in zip(results, vectors, strict=True):
            result.add_incoming(vector, start)
        for case in range(1, LANES):
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(case, builder.block)
            pattern = ir.Constant(ir.VectorType(ir.IntType(32), LANES), [i ^ case for i in range(LANES)])
            for result, vector in zip(results, vectors, strict=True):
                result.add_incoming(builder.shuffle_vector(vector, vector, pattern), builder.block)
            builder.branch(done)
        builder.position_at_end(done)
        return context.make_tuple(builder, both, results)

    return both(first, second, types.intp), generate


# For each mask of four bits, the lanes i in which i AND mask has odd parity, as the bits of a number.
_ODD_LANES = tuple(sum(((i & mask).bit_count() % 2) << i for i in range(LANES)) for mask in range(LANES))


@helper
def odd_lanes(mask: int) -> int:
    return _ODD_LANES[mask % LANES]


@intrinsic
def where(_: Any, lanes: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in each lane whose bit is set in the number `lanes`, and `otherwise` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.trunc(arguments[0], ir.IntType(LANES))
        return builder.select(builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES)), *arguments[1:])

    return chosen(types.intp, chosen, otherwise), generate


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def combine(_: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, Lanes) else right

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            vectors = [_broadcast(context, builder, value, kind, lanes) for value, kind in pairs]
            # Fused multiply-adds are allowed; reordering and assuming away NaN are not.
            return getattr(builder, instruction)(*vectors, flags=["contract"])

        return lanes(left, right), generate

    @overload(symbol)
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares this signature with the next
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: combine(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
