"""The processor's bit instructions, for boards that are kept as sets of bits in an int64."""

from typing import Any

import numpy as np
from numba import types
from numba.core.cgutils import false_bit
from numba.extending import intrinsic

from sparring.envs.compiled import compiled


@compiled
def lowest_bit(bits: int) -> int:
    """The index of the lowest set bit, or 64 if there is none."""
    return int(_trailing_zeros(bits))


@compiled
def highest_bit(bits: int) -> int:
    """The index of the highest set bit, or -1 if there is none."""
    return int(63 - _leading_zeros(bits))


@compiled
def without_lowest(bits: int) -> int:
    # Unsigned, because the compiler may assume that a signed subtraction never overflows.
    return bits & int(np.int64(np.uint64(bits) - np.uint64(1)))


@compiled
def count_bits(bits: int) -> int:
    return int(_population(bits))


def _unary(emit: Any) -> Any:
    """An int64 -> int64 intrinsic, from a function of LLVM's builder and the operand."""

    def typer(context: Any, bits: Any) -> Any:
        return types.int64(types.int64), lambda _, builder, __, args: emit(builder, args[0])

    return intrinsic(typer)


_trailing_zeros = _unary(lambda builder, bits: builder.cttz(bits, false_bit))
_leading_zeros = _unary(lambda builder, bits: builder.ctlz(bits, false_bit))
_population = _unary(lambda builder, bits: builder.ctpop(bits))
