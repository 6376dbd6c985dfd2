"""Two things that the processor does well, and that Numba would not think of by itself."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32

_instruction: Callable[[Callable[..., Any]], Callable[..., None]] = intrinsic


@_instruction
def prefetch(context: Any, array: Any, row: Any) -> Any:
    """`(array, row)`: start to bring that row into the cache, and do not wait for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        own, flag = context.make_array(array)(context, builder, arguments[0]), cgutils.int32_t
        place = [context.cast(builder, arguments[1], row, types.intp)]
        place += [cgutils.intp_t(0)] * (array.ndim - 1)
        address = cgutils.get_item_pointer(context, builder, array, own, place)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, to_keep, as_data = map(flag, (0, 3, 1))
        builder.call(
            function, [builder.bitcast(address, cgutils.voidptr_t), to_read, to_keep, as_data]
        )

    return types.none(array, row), emit


@_instruction
def add_terms(context: Any, terms: Any, levels: Any, sums: Any) -> Any:
    """`sums[:LANES] = sum(terms[f, levels[f]] for f in ...)`, with the sums held in registers.

    `terms` is (features, levels, LANES). It and `sums` are contiguous uint32.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        arrays = zip(signature.args, arguments, strict=True)
        table, chosen, out = (context.make_array(kind)(context, builder, a) for kind, a in arrays)
        vector = ir.VectorType(cgutils.int32_t, LANES)
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, chosen.nitems) as loop:
            level = builder.zext(
                builder.load(builder.gep(chosen.data, [loop.index])), cgutils.intp_t
            )
            place = [loop.index, level, cgutils.intp_t(0)]
            row = cgutils.get_item_pointer(context, builder, terms, table, place)
            term = builder.load(builder.bitcast(row, vector.as_pointer()), align=4)
            builder.store(builder.add(builder.load(total), term), total)
        builder.store(builder.load(total), builder.bitcast(out.data, vector.as_pointer()), align=4)

    return types.none(terms, levels, sums), emit
