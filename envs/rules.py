"""A game's compiled functions, in a form that generic kernels can call.

Numba sees every game's `Rules` as the same type, a record of function pointers. So each kernel
compiles and caches once, and using a game compiles nothing but that game's own functions.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, make_attribute_wrapper, models, register_model, unbox

from sparring.envs.arrays import Bytes, Floats, Ints
from sparring.envs.compiled import announcing, compiled
from sparring.envs.state import STEPS, deal_nothing, forfeit

_INTS, _FLOATS, _BYTES = types.int64[::1], types.float64[::1], types.uint8[::1]
_SIGNATURES = {
    "legal": types.int64(_INTS, types.int64, _INTS),
    "apply": types.none(_INTS, _INTS, _FLOATS),
    "observe": types.none(_INTS, types.int64, _BYTES),
    "deal": types.none(_INTS),
    "foul": types.none(_INTS, types.int64, _FLOATS),
}


class _RulesType(types.Type):
    """Numba's type for `Rules`."""


@dataclass(frozen=True)
class Rules:
    """Each function takes one state row first, and is decorated with `compiled`."""

    legal: Callable[[Ints, int, Ints], int]
    """`(state, seat, out) -> count`: list the actions of a seat that must act. At least one."""
    apply: Callable[[Ints, Ints, Floats], None]
    """`(state, actions, rewards)`: play the movers' legal actions, and add to each seat's reward.
    Both arrays are indexed by seat."""
    observe: Callable[[Ints, int, Bytes], None]
    """`(state, seat, out)`: write what the seat sees into the zeroed bytes of one observation."""
    deal: Callable[[Ints], None] = deal_nothing
    """`(state)`: make the random draws that come before the first move."""
    foul: Callable[[Ints, int, Floats], None] = forfeit
    """`(state, offenders, rewards)`: answer a masked action. `offenders` has a bit per seat."""

    notice: str = ""
    """What to say on stderr if these have to be compiled, where that takes a while."""

    _numba_type_: ClassVar[_RulesType] = _RulesType("Rules")

    @functools.cached_property
    def addresses(self) -> tuple[int, ...]:
        """Where each function's machine code starts. The first use compiles or loads it."""
        with announcing(self.notice):
            code = [getattr(self, name).get_compile_result(s) for name, s in _SIGNATURES.items()]
        return tuple(c.library.get_pointer_to_function(c.fndesc.llvm_func_name) for c in code)


@compiled
def play(rules: Rules, state: Ints, actions: Ints, rewards: Floats) -> None:
    """Take one step with actions that are known to be legal."""
    state[STEPS] += 1
    rules.apply(state, actions, rewards)


# Numba can pass functions by itself, but looks each one up again at every call from Python, which
# takes longer than stepping a small batch. The rest of this file hands it the addresses instead.


class _RulesModel(models.StructModel):
    def __init__(self, manager: Any, rules_type: _RulesType) -> None:
        members = [(name, types.FunctionType(sig)) for name, sig in _SIGNATURES.items()]
        super().__init__(manager, rules_type, members)


def _unbox_rules(rules_type: _RulesType, rules: Any, code: Any) -> NativeValue:
    addresses = code.pyapi.object_getattr_string(rules, "addresses")
    failed = cgutils.is_null(code.builder, addresses)
    record = cgutils.create_struct_proxy(rules_type)(code.context, code.builder)
    with code.builder.if_then(code.builder.not_(failed)):
        for index, (name, signature) in enumerate(_SIGNATURES.items()):
            proxy = cgutils.create_struct_proxy(types.FunctionType(signature))
            function = proxy(code.context, code.builder)
            address = code.pyapi.tuple_getitem(addresses, index)
            function.jit_addr = code.pyapi.long_as_voidptr(address)
            setattr(record, name, function._getvalue())
        code.pyapi.decref(addresses)
    return NativeValue(record._getvalue(), is_error=failed)


register_model(_RulesType)(_RulesModel)
unbox(_RulesType)(_unbox_rules)
for _name in _SIGNATURES:
    make_attribute_wrapper(_RulesType, _name, _name)
