"""Move ordering: the table's move, good captures, the killer, quiet moves, then bad captures.

Captures are ordered by MVV-LVA, and quiet moves by history. The ordering knows which kinds of piece
outrank which, but has no tuned piece values.
"""

import numpy as np

from sparring.core.arrays import Array, Ints
from sparring.core.jit import compiled, inline
from sparring.envs.games.chess.position import (
    EN_PASSANT,
    NONE,
    PAWN,
    PIECE_TYPES,
    QUEEN,
    SIDES,
    TURN,
    attackers,
    piece_type_at,
    unpack_move,
)
from sparring.players.engines.nnue.state import KILLER, LAST_PIECE_TO, SearchState, piece_to_index

MOVE_MASK = 0xFFFF  # the bits of a scored move below its ordering score
MAX_HISTORY = 2**13
# Ordering scores. A quiet move's is the sum of three histories, and lies between the last two.
TT_MOVE_SCORE, GOOD_CAPTURE_SCORE, KILLER_SCORE, BAD_CAPTURE_SCORE = 2**20, 2**16, 2**15, -(2**15)
_SEE_VALUES = 2 ** np.array([0, 1, 1, 2, 3, 8])  # by kind: each step up counts double
_HASH_MULTIPLIERS = 40_503, 25_033  # odd, for the countermove and follow-up hashes


@inline
def is_noisy(position: Ints, move: int) -> bool:
    """Return whether the move is a capture, or a promotion to a queen."""
    source, target, promotion = unpack_move(move)
    if promotion:
        return promotion == QUEEN
    en_passant = target == position[EN_PASSANT] and position[PIECE_TYPES + PAWN] >> source & 1 != 0
    return bool(en_passant or position[SIDES + 1 - position[TURN]] >> target & 1)


@compiled
def see_is_negative(position: Ints, move: int) -> bool:
    """Return whether the move loses material by static exchange evaluation (SEE).

    Both sides recapture on the move's square with their least valuable attacker.
    """
    source, target, _ = unpack_move(move)
    victim, side = piece_type_at(position, target), position[TURN]
    gain = _SEE_VALUES[victim] if victim != NONE else is_noisy(position, move)
    # How far the side that has just captured falls short, if its piece is captured in turn.
    balance = _SEE_VALUES[piece_type_at(position, source)] - gain
    occupied = (position[SIDES] | position[SIDES + 1]) ^ 1 << source
    while balance > 0:
        capturers = attackers(position, 1 - side, target, occupied) & occupied
        if not capturers:
            break
        kind = PAWN
        while not capturers & position[PIECE_TYPES + kind]:
            kind += 1
        capturers &= position[PIECE_TYPES + kind]
        occupied ^= capturers & -capturers
        side, balance = 1 - side, _SEE_VALUES[kind] - balance + 1
    return bool(side != position[TURN])


@inline
def score_moves(search: SearchState, ply: int, count: int, tt_move: int, include_all: bool) -> int:
    """Score the frame's moves for ordering, and return how many are kept.

    Unless `include_all`, only good captures are kept.
    """
    frame, moves, kept = search.frames[ply], search.moves[ply], 0
    for index in range(count):
        move = moves[index] & MOVE_MASK
        if is_noisy(frame, move):
            order_score = _capture_score(frame, move)
        elif include_all:
            piece_to, counter, follow_up = _history_indices(search, ply, move)
            order_score = (
                search.history[piece_to]
                + search.continuation_history[counter]
                + search.continuation_history[follow_up]
            )
            order_score = KILLER_SCORE if move == frame[KILLER] else order_score
        else:
            continue
        if include_all or order_score > 0:
            moves[kept] = (TT_MOVE_SCORE if move == tt_move else order_score) << 16 | move
            kept += 1
    return kept


@inline
def _capture_score(position: Ints, move: int) -> int:
    """Score a capture by SEE, then by most valuable victim and least valuable attacker."""
    source, target, promotion = unpack_move(move)
    mvv_lva = 8 * (max(piece_type_at(position, target), PAWN) + promotion) - piece_type_at(
        position, source
    )
    return (BAD_CAPTURE_SCORE if see_is_negative(position, move) else GOOD_CAPTURE_SCORE) + mvv_lva


@inline
def pick_next_move(moves: Ints, tried: int, count: int) -> int:
    """Swap the best untried move to index `tried`, and return it.

    Most nodes end after a move or two, so the list is never sorted in full.
    """
    best = tried
    for index in range(tried + 1, count):
        best = index if moves[index] > moves[best] else best
    moves[tried], moves[best] = moves[best], moves[tried]
    return int(moves[tried] & MOVE_MASK)


@inline
def order_score_of(scored_move: int) -> int:
    return scored_move >> 16


@inline
def update_quiet_stats(search: SearchState, ply: int, tried: int, depth: int) -> None:
    """Update the killer and the histories after the quiet move at `tried` caused a beta cutoff.

    That move gets a bonus, and the quiet moves before it get a penalty.
    """
    frame, max_bonus = search.frames[ply], min(160 * depth - 80, MAX_HISTORY // 4)
    frame[KILLER] = search.moves[ply, tried] & MOVE_MASK
    for index in range(tried + 1):
        move = search.moves[ply, index] & MOVE_MASK
        if not is_noisy(frame, move):
            piece_to, counter, follow_up = _history_indices(search, ply, move)
            bonus = max_bonus if index == tried else -max_bonus
            _update_history(search.history, piece_to, bonus)
            _update_history(search.continuation_history, counter, bonus)
            _update_history(search.continuation_history, follow_up, bonus)


@inline
def _update_history(history: Array, index: int, bonus: int) -> None:
    """Add a bonus with history gravity, so that the entry stays within MAX_HISTORY either way."""
    history[index] += bonus - history[index] * abs(bonus) // MAX_HISTORY


@inline
def _history_indices(search: SearchState, ply: int, move: int) -> tuple[int, int, int]:
    """Return the move's indices in the main, countermove and follow-up histories."""
    piece_to, mask = piece_to_index(search.frames[ply], move), len(search.continuation_history) - 1
    previous = search.frames[ply, LAST_PIECE_TO]
    own_previous = search.frames[max(ply - 1, 0), LAST_PIECE_TO]
    return (
        piece_to,
        piece_to + _HASH_MULTIPLIERS[0] * previous & mask,
        piece_to + _HASH_MULTIPLIERS[1] * own_previous & mask,
    )
