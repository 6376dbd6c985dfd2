"""The order in which to try moves. It knows which kinds of piece outrank which, but no values."""

import numpy as np

from sparring.envs.arrays import Ints
from sparring.envs.chess.position import (
    EN_PASSANT,
    KINDS,
    KING,
    PAWN,
    QUEEN,
    SIDES,
    TURN,
    attackers,
    kind_at,
    unpack,
)
from sparring.envs.compiled import merged
from sparring.players.nnue.frames import KILLER, Search

MOVE = 0xFFFF  # the bits of a listed move, below its rank
MOST_HISTORY = 2**13
# Ranks. Quiet moves have their history, which lies between POOR_CAPTURE and KILLING.
BEST_BEFORE, GOOD_CAPTURE, KILLING, POOR_CAPTURE = 2**20, 2**16, 2**15, -(2**15)
_STANDING = np.array([0, 1, 1, 2, 3, 0])  # by kind. The king takes only what is not defended


@merged
def is_noisy(position: Ints, move: int) -> bool:
    """A capture, or a promotion to a queen."""
    source, target, promotion = unpack(move)
    if promotion:
        return promotion == QUEEN
    in_passing = target == position[EN_PASSANT] and position[KINDS + PAWN] >> source & 1 != 0
    return bool(in_passing or position[SIDES + 1 - position[TURN]] >> target & 1)


@merged
def rank_moves(search: Search, ply: int, count: int, best_before: int, all_kinds: bool) -> int:
    """Rank the frame's moves. Unless `all_kinds`, keep only good captures. Returns the count."""
    frame, moves, kept = search.frames[ply], search.moves[ply], 0
    for place in range(count):
        move = moves[place] & MOVE
        if is_noisy(frame, move):
            rank = _rank_of_capture(frame, move)
        elif all_kinds:
            rank = KILLING if move == frame[KILLER] else search.history[_history_of(frame, move)]
        else:
            continue
        if all_kinds or rank > 0:
            moves[kept] = (BEST_BEFORE if move == best_before else rank) << 16 | move
            kept += 1
    return kept


@merged
def _rank_of_capture(position: Ints, move: int) -> int:
    """The larger victim first, by the smaller piece. It is poor to take a lesser, defended one."""
    source, target, promotion = unpack(move)
    kind, victim = kind_at(position, source), max(kind_at(position, target), PAWN)
    rank = 8 * (victim + promotion) - kind
    occupied = (position[SIDES] | position[SIDES + 1]) ^ 1 << source
    if _STANDING[victim] >= _STANDING[kind]:
        return GOOD_CAPTURE + rank
    side, royal = position[TURN], position[KINDS + KING] | position[KINDS + QUEEN] * (kind != QUEEN)
    defenders = attackers(position, 1 - side, target, occupied)
    if (
        defenders
        and not defenders & ~royal
        and attackers(position, side, target, occupied) & occupied
    ):
        defenders = 0  # they dare not take back
    return (POOR_CAPTURE if defenders else GOOD_CAPTURE) + rank


@merged
def take_next(moves: Ints, tried: int, count: int) -> int:
    """Bring the best of the rest forward. Most nodes end after a move or two, so none is sorted."""
    best = tried
    for place in range(tried + 1, count):
        best = place if moves[place] > moves[best] else best
    moves[tried], moves[best] = moves[best], moves[tried]
    return int(moves[tried] & MOVE)


@merged
def is_promising(listed: int) -> bool:
    """Of a move with its rank: whether it comes before the quiet ones."""
    return listed >> 16 >= KILLING


@merged
def learn_from_cutoff(search: Search, ply: int, tried: int, depth: int) -> None:
    """The quiet move at that place was good enough, and the quiet ones before it were not."""
    frame, bonus = search.frames[ply], min(32 * depth * depth, MOST_HISTORY // 4)
    frame[KILLER] = search.moves[ply, tried] & MOVE
    for place in range(tried + 1):
        move = search.moves[ply, place] & MOVE
        if not is_noisy(frame, move):
            own = _history_of(frame, move)
            fading = search.history[own] * bonus // MOST_HISTORY
            search.history[own] += (bonus if place == tried else -bonus) - fading


@merged
def _history_of(position: Ints, move: int) -> int:
    source, target, _ = unpack(move)
    return int(64 * (6 * position[TURN] + kind_at(position, source)) + target)
