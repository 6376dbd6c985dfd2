"""A search for short forced mates, which prunes nothing and needs no evaluation.

The alpha-beta search reduces quiet moves and assumes that passing is no gain, so it can be millions
of nodes late to a mate that begins with a sacrifice or rests on zugzwang.
"""

import numpy as np

from sparring.core.jit import compiled
from sparring.envs.games.chess.moves import generate
from sparring.players.engines.nnue.ordering import MOVE_MASK
from sparring.players.engines.nnue.state import (
    MATE,
    ROOT_MOVES,
    SCORE,
    SearchState,
    enter_node,
    is_draw,
    make_move,
    should_stop,
    update_pv,
)

MOST_MOVES = 3


@compiled
def find_short_mate(search: SearchState) -> bool:
    """Return whether the root has a mate within MOST_MOVES. If so, set the score and the PV."""
    root = int(np.int64(0))  # for a literal, Numba would compile another copy
    for moves in range(1, MOST_MOVES + 1):
        if _mates_within(search, root, moves):
            search.counters[SCORE] = MATE - (2 * moves - 1)
            return True
    return False


@compiled
def _mates_within(search: SearchState, ply: int, moves: int) -> bool:
    """Return whether the side to move can force a mate. The PV gets the longest defence."""
    ours, theirs = search.moves[ply], search.moves[ply + 1]
    count = generate(search.frames[ply], ours) if ply else search.counters[ROOT_MOVES]
    for index in range(count):
        gives_check = make_move(search, ply, ours[index] & MOVE_MASK)
        if moves == 1 and not gives_check:
            continue
        enter_node(search, ply + 1)
        if should_stop(search) or is_draw(search, ply + 1, gives_check):
            continue
        replies = generate(search.frames[ply + 1], theirs)
        is_forced = moves > 1 if replies else gives_check
        for reply in theirs[: replies * is_forced]:
            in_check = make_move(search, ply + 1, reply)
            enter_node(search, ply + 2)
            if is_draw(search, ply + 2, in_check) or not _mates_within(search, ply + 2, moves - 1):
                is_forced = False
                break
            if search.pv[ply + 2, 0] >= search.pv[ply + 1, 0]:
                update_pv(search, ply + 1, reply)
        if is_forced:
            update_pv(search, ply, ours[index] & MOVE_MASK)
            return True
    return False
