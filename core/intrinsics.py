"""LLVM intrinsics for two optimisations that Numba does not make: prefetching and a SIMD sum."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32  # number of uint32 values in one SIMD vector

_typed_intrinsic: Callable[[Callable[..., Any]], Callable[..., None]] = intrinsic


@_typed_intrinsic
def prefetch(context: Any, array: Any, row: Any) -> Any:
    """Start loading `array[row]` into the cache, without waiting. Call it as `(array, row)`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        struct, int32 = context.make_array(array)(context, builder, arguments[0]), cgutils.int32_t
        indices = [context.cast(builder, arguments[1], row, types.intp)]
        indices += [cgutils.intp_t(0)] * (array.ndim - 1)
        address = cgutils.get_item_pointer(context, builder, array, struct, indices)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_reading, high_locality, data_cache = map(int32, (0, 3, 1))
        builder.call(
            function,
            [builder.bitcast(address, cgutils.voidptr_t), for_reading, high_locality, data_cache],
        )

    return types.none(array, row), emit


@_typed_intrinsic
def add_terms(context: Any, terms: Any, levels: Any, sums: Any) -> Any:
    """Set `sums[:LANES]` to the sum over `f` of `terms[f, levels[f]]`, accumulated in registers.

    `terms` is (features, levels, LANES). It and `sums` are contiguous uint32.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        arrays = zip(signature.args, arguments, strict=True)
        table, level_array, out = (context.make_array(t)(context, builder, a) for t, a in arrays)
        vector = ir.VectorType(cgutils.int32_t, LANES)
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, level_array.nitems) as loop:
            level = builder.zext(
                builder.load(builder.gep(level_array.data, [loop.index])), cgutils.intp_t
            )
            indices = [loop.index, level, cgutils.intp_t(0)]
            row = cgutils.get_item_pointer(context, builder, terms, table, indices)
            term = builder.load(builder.bitcast(row, vector.as_pointer()), align=4)
            builder.store(builder.add(builder.load(total), term), total)
        builder.store(builder.load(total), builder.bitcast(out.data, vector.as_pointer()), align=4)

    return types.none(terms, levels, sums), emit
