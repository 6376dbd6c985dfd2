"""The order in which to try moves. It knows which kinds of piece outrank which, but no values."""

import numpy as np

from sparring.envs.arrays import Array, Ints
from sparring.envs.chess.position import (
    EN_PASSANT,
    KINDS,
    NONE,
    PAWN,
    QUEEN,
    SIDES,
    TURN,
    attackers,
    kind_at,
    unpack,
)
from sparring.envs.compiled import compiled, merged
from sparring.players.nnue.frames import KILLER, REACHED, Search, gesture

MOVE = 0xFFFF  # the bits of a listed move, below its rank
MOST_HISTORY = 2**13
# Ranks. A quiet move's is the sum of three histories, and lies between POOR_CAPTURE and KILLING.
BEST_BEFORE, GOOD_CAPTURE, KILLING, POOR_CAPTURE = 2**20, 2**16, 2**15, -(2**15)
_STANDING = 2 ** np.array([0, 1, 1, 2, 3, 8])  # by kind: each step up counts double
_SCATTER = 40_503, 25_033  # odd, for the hashes of a reply and of a follow-up


@merged
def is_noisy(position: Ints, move: int) -> bool:
    """A capture, or a promotion to a queen."""
    source, target, promotion = unpack(move)
    if promotion:
        return promotion == QUEEN
    in_passing = target == position[EN_PASSANT] and position[KINDS + PAWN] >> source & 1 != 0
    return bool(in_passing or position[SIDES + 1 - position[TURN]] >> target & 1)


@compiled
def loses_exchange(position: Ints, move: int) -> bool:
    """Whether the mover comes off worse on the move's square, if both take with their least."""
    source, target, _ = unpack(move)
    victim, side = kind_at(position, target), position[TURN]
    won = _STANDING[victim] if victim != NONE else is_noisy(position, move)
    # What the side that has just taken will be short of its aim, if its piece is taken in turn.
    shortfall = _STANDING[kind_at(position, source)] - won
    occupied = (position[SIDES] | position[SIDES + 1]) ^ 1 << source
    while shortfall > 0:
        takers = attackers(position, 1 - side, target, occupied) & occupied
        if not takers:
            break
        kind = PAWN
        while not takers & position[KINDS + kind]:
            kind += 1
        takers &= position[KINDS + kind]
        occupied ^= takers & -takers
        side, shortfall = 1 - side, _STANDING[kind] - shortfall + 1
    return bool(side != position[TURN])


@merged
def rank_moves(search: Search, ply: int, count: int, best_before: int, all_kinds: bool) -> int:
    """Rank the frame's moves. Unless `all_kinds`, keep only good captures. Returns the count."""
    frame, moves, kept = search.frames[ply], search.moves[ply], 0
    for place in range(count):
        move = moves[place] & MOVE
        if is_noisy(frame, move):
            rank = _rank_of_capture(frame, move)
        elif all_kinds:
            own, reply, follow_up = _places(search, ply, move)
            rank = search.history[own] + search.replies[reply] + search.replies[follow_up]
            rank = KILLING if move == frame[KILLER] else rank
        else:
            continue
        if all_kinds or rank > 0:
            moves[kept] = (BEST_BEFORE if move == best_before else rank) << 16 | move
            kept += 1
    return kept


@merged
def _rank_of_capture(position: Ints, move: int) -> int:
    """The larger victim first, by the smaller piece."""
    source, target, promotion = unpack(move)
    rank = 8 * (max(kind_at(position, target), PAWN) + promotion) - kind_at(position, source)
    return (POOR_CAPTURE if loses_exchange(position, move) else GOOD_CAPTURE) + rank


@merged
def take_next(moves: Ints, tried: int, count: int) -> int:
    """Bring the best of the rest forward. Most nodes end after a move or two, so none is sorted."""
    best = tried
    for place in range(tried + 1, count):
        best = place if moves[place] > moves[best] else best
    moves[tried], moves[best] = moves[best], moves[tried]
    return int(moves[tried] & MOVE)


@merged
def rank_of(listed: int) -> int:
    return listed >> 16


@merged
def learn_from_cutoff(search: Search, ply: int, tried: int, depth: int) -> None:
    """The quiet move at that place was good enough, and the quiet ones before it were not."""
    frame, most = search.frames[ply], min(160 * depth - 80, MOST_HISTORY // 4)
    frame[KILLER] = search.moves[ply, tried] & MOVE
    for place in range(tried + 1):
        move = search.moves[ply, place] & MOVE
        if not is_noisy(frame, move):
            own, reply, follow_up = _places(search, ply, move)
            bonus = most if place == tried else -most
            _nudge(search.history, own, bonus)
            _nudge(search.replies, reply, bonus)
            _nudge(search.replies, follow_up, bonus)


@merged
def _nudge(history: Array, place: int, bonus: int) -> None:
    """By less, the nearer it is to MOST_HISTORY that way."""
    history[place] += bonus - history[place] * abs(bonus) // MOST_HISTORY


@merged
def _places(search: Search, ply: int, move: int) -> tuple[int, int, int]:
    """Of the move's history: by itself, after the other side's last, and after the mover's own."""
    own, last = gesture(search.frames[ply], move), len(search.replies) - 1
    theirs, earlier = search.frames[ply, REACHED], search.frames[max(ply - 1, 0), REACHED]
    return own, own + _SCATTER[0] * theirs & last, own + _SCATTER[1] * earlier & last
