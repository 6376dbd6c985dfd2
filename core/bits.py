"""Bitboard operations on an int64, which compile to the processor's bit instructions."""

from typing import Any

import numpy as np
from numba import types
from numba.core.cgutils import false_bit
from numba.extending import intrinsic

from sparring.core.jit import compiled


@compiled
def lowest_bit(bits: int) -> int:
    """Return the index of the lowest set bit, or 64 if there is none."""
    return int(_trailing_zeros(bits))


@compiled
def highest_bit(bits: int) -> int:
    """Return the index of the highest set bit, or -1 if there is none."""
    return int(63 - _leading_zeros(bits))


@compiled
def clear_lowest_bit(bits: int) -> int:
    """Return the bitboard with its lowest set bit cleared."""
    # Unsigned, because the compiler may assume that a signed subtraction never overflows.
    return bits & int(np.int64(np.uint64(bits) - np.uint64(1)))


@compiled
def popcount(bits: int) -> int:
    """Return the number of set bits."""
    return int(_population_count(bits))


def _unary_intrinsic(emit: Any) -> Any:
    """Build an int64 -> int64 intrinsic from `emit(LLVM builder, operand)`."""

    def typer(context: Any, bits: Any) -> Any:
        return types.int64(types.int64), lambda _, builder, __, args: emit(builder, args[0])

    return intrinsic(typer)


_trailing_zeros = _unary_intrinsic(lambda builder, bits: builder.cttz(bits, false_bit))
_leading_zeros = _unary_intrinsic(lambda builder, bits: builder.ctlz(bits, false_bit))
_population_count = _unary_intrinsic(lambda builder, bits: builder.ctpop(bits))
