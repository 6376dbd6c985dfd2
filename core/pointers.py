"""Passing a record of compiled functions to Numba as a struct of function pointers.

Numba can pass functions by itself, but looks each one up again at every call from Python, which
takes longer than stepping a small batch. This module hands it the addresses instead.
"""

from collections.abc import Mapping
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, make_attribute_wrapper, models, register_model, unbox

INTS, FLOATS, BYTES = types.int64[::1], types.float64[::1], types.uint8[::1]

Signatures = Mapping[str, Any]
"""The Numba signature of each function, keyed by its field name in the record."""


def addresses_of(record: object, signatures: Signatures) -> tuple[int, ...]:
    """Return the address of each function's machine code, compiling or loading it if needed."""
    results = [getattr(record, name).get_compile_result(s) for name, s in signatures.items()]
    return tuple(r.library.get_pointer_to_function(r.fndesc.llvm_func_name) for r in results)


def register(numba_type: type, signatures: Signatures) -> None:
    """Let compiled code accept records of this type, which must have an `addresses` attribute."""
    members = [(name, types.FunctionType(signature)) for name, signature in signatures.items()]

    def unbox_record(record_type: Any, python_object: Any, code: Any) -> NativeValue:
        addresses = code.pyapi.object_getattr_string(python_object, "addresses")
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

    register_model(numba_type)(
        lambda manager, record_type: models.StructModel(manager, record_type, members)
    )
    unbox(numba_type)(unbox_record)
    for name in signatures:
        make_attribute_wrapper(numba_type, name, name)
