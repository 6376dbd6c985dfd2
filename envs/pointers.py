"""Records of compiled functions, which Numba sees as records of function pointers.

Numba can pass functions by itself, but looks each one up again at every call from Python, which
takes longer than stepping a small batch. This hands it the addresses instead.
"""

from collections.abc import Mapping
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, make_attribute_wrapper, models, register_model, unbox

INTS, FLOATS, BYTES = types.int64[::1], types.float64[::1], types.uint8[::1]

Signatures = Mapping[str, Any]
"""Numba's signature of each function, by its name in the record."""


def addresses_of(record: object, signatures: Signatures) -> tuple[int, ...]:
    """Where each function's machine code starts. The first use compiles or loads it."""
    code = [getattr(record, name).get_compile_result(s) for name, s in signatures.items()]
    return tuple(c.library.get_pointer_to_function(c.fndesc.llvm_func_name) for c in code)


def register(numba_type: type, signatures: Signatures) -> None:
    """Let compiled code take a record of this type. The record must have its `addresses`."""
    members = [(name, types.FunctionType(signature)) for name, signature in signatures.items()]

    def unboxed(record_type: Any, given: Any, code: Any) -> NativeValue:
        addresses = code.pyapi.object_getattr_string(given, "addresses")
        failed = cgutils.is_null(code.builder, addresses)
        record = cgutils.create_struct_proxy(record_type)(code.context, code.builder)
        with code.builder.if_then(code.builder.not_(failed)):
            for index, (name, function_type) in enumerate(members):
                function = cgutils.create_struct_proxy(function_type)(code.context, code.builder)
                address = code.pyapi.tuple_getitem(addresses, index)
                function.jit_addr = code.pyapi.long_as_voidptr(address)
                setattr(record, name, function._getvalue())
            code.pyapi.decref(addresses)
        return NativeValue(record._getvalue(), is_error=failed)

    register_model(numba_type)(lambda manager, own: models.StructModel(manager, own, members))
    unbox(numba_type)(unboxed)
    for name in signatures:
        make_attribute_wrapper(numba_type, name, name)
