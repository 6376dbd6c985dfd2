"""`Rules`: a game's compiled functions, in a form that generic kernels can call.

Numba sees every game's `Rules` as the same type, a record of function pointers. So each kernel
compiles and caches once, and using a game compiles nothing but that game's own functions.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from numba import types

from sparring.core.arrays import Bytes, Floats, Ints
from sparring.core.jit import compile_notice, compiled
from sparring.core.pointers import BYTES, FLOATS, INTS, addresses_of, register
from sparring.envs.state import STEPS, deal_nothing, forfeit

_SIGNATURES = {
    "legal": types.int64(INTS, types.int64, INTS),
    "apply": types.none(INTS, INTS, FLOATS),
    "observe": types.none(INTS, types.int64, BYTES),
    "deal": types.none(INTS),
    "foul": types.none(INTS, types.int64, FLOATS),
}


class _RulesType(types.Type):
    """Numba's type for `Rules`."""


@dataclass(frozen=True)
class Rules:
    """A game's rules, as functions that take one state row first and are `@compiled`."""

    legal: Callable[[Ints, int, Ints], int]
    """`(state, seat, out) -> count`: list the actions of a seat that must act. At least one."""
    apply: Callable[[Ints, Ints, Floats], None]
    """`(state, actions, rewards)`: play the movers' legal actions, and add to each seat's reward.
    Both arrays are indexed by seat."""
    observe: Callable[[Ints, int, Bytes], None]
    """`(state, seat, out)`: write the seat's observation into `out`, its zeroed raw bytes."""
    deal: Callable[[Ints], None] = deal_nothing
    """`(state)`: make the random draws that come before the first move."""
    foul: Callable[[Ints, int, Floats], None] = forfeit
    """`(state, offenders, rewards)`: handle an illegal action. `offenders` has a bit per seat."""

    notice: str = ""
    """A message for stderr when the functions must be compiled, if that takes a while."""

    _numba_type_: ClassVar[_RulesType] = _RulesType("Rules")

    @functools.cached_property
    def addresses(self) -> tuple[int, ...]:
        with compile_notice(self.notice):
            return addresses_of(self, _SIGNATURES)


register(_RulesType, _SIGNATURES)


@compiled
def play(rules: Rules, state: Ints, actions: Ints, rewards: Floats) -> None:
    """Take one step with actions that are known to be legal."""
    state[STEPS] += 1
    rules.apply(state, actions, rewards)
