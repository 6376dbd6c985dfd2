"""The state of an alpha-beta search: its stack of frames, transposition table and histories."""

from typing import NamedTuple, Self

import numpy as np

from sparring.core.arrays import Array, Floats, Ints
from sparring.core.intrinsics import prefetch
from sparring.core.jit import inline
from sparring.core.seeds import mix
from sparring.envs.games.chess.layout import FIFTY_MOVES, HISTORY
from sparring.envs.games.chess.moves import MAX_MOVES, generate
from sparring.envs.games.chess.position import (
    EN_PASSANT,
    HALFMOVE_CLOCK,
    NONE,
    POSITION_SIZE,
    TURN,
    checkers,
    do_move,
    piece_type_at,
    unpack_move,
)
from sparring.envs.games.chess.rules import is_insufficient_material, position_key
from sparring.players.engines.nnue.evaluation import NNUEWeights, evaluate, refresh, update

MAX_PLY = 96
MATE = 30_000  # a mate scores this, less its distance in plies
MATE_IN_MAX_PLY = MATE - MAX_PLY  # any score from here up is a mate
NULL_MOVE = 0
FIFTY_MOVE_SCALING_START = 24  # plies without a capture or a pawn's move
PIECE_TO_SIZE = 12 * 64
MAX_CONTINUATIONS = 2**19

# A frame's fields after its position. LAST_PIECE_TO is the previous move's piece-to index, or NONE.
STATIC_EVAL, KILLER, LAST_PIECE_TO, FRAME_SIZE = range(POSITION_SIZE, POSITION_SIZE + 4)
# The fields of the counters. Another thread may set STOP. A new TT_SALT invalidates the table.
# A search aborts at NODE_LIMIT, and in a batch it begins no further depth after SOFT_LIMIT.
NODES, NODE_LIMIT, SOFT_LIMIT, STOP, TT_SALT, SCORE, DEPTH, ROOT_MOVES, NUM_COUNTERS = range(9)
EXACT, LOWER_BOUND, UPPER_BOUND = 3, 1, 2  # the bound type of a table entry's score


class SearchState(NamedTuple):
    """All the arrays that one search reads and writes. It has a frame for each ply."""

    net: NNUEWeights
    frames: Ints  # (plies, FRAME_SIZE)
    accumulators: Floats  # (plies, 2 * width): the NNUE's hidden layer before activation
    moves: Ints  # (plies, MAX_MOVES). Above its 16 bits, a move has its ordering score
    pv: Ints  # (plies, plies + 1): the length and moves of each ply's principal variation
    keys: Ints  # hashes of the game's positions, to the root's at FIFTY_MOVES, then of the frames
    history: Array  # (PIECE_TO_SIZE,): the history heuristic's score of each quiet move
    continuation_history: Array  # (a power of 2,): the same, hashed with an earlier move
    tt: Ints  # (a power of 2, 2): the transposition table, as keys and packed data
    counters: Ints

    @classmethod
    def of(cls, net: NNUEWeights, entries: int) -> Self:
        """Allocate a search whose transposition table has at most `entries` entries."""

        def zeros(*shape: int) -> Ints:
            return np.zeros(shape, np.int64)

        plies, entries = MAX_PLY + 1, 1 << entries.bit_length() - 1
        return cls(
            net,
            zeros(plies, FRAME_SIZE),
            np.zeros((plies, len(net.biases)), np.float32),
            zeros(plies, MAX_MOVES),
            zeros(plies, plies + 1),
            zeros(FIFTY_MOVES + plies),
            np.zeros(PIECE_TO_SIZE, np.int16),
            np.zeros(min(2 * entries, MAX_CONTINUATIONS), np.int16),
            zeros(entries, 2),
            zeros(NUM_COUNTERS),
        )


@inline
def clear_tables(search: SearchState) -> None:
    """Invalidate the transposition table, and zero the histories."""
    search.counters[TT_SALT] = mix(search.counters[TT_SALT], 0)
    for index in range(len(search.history)):
        search.history[index] = 0
    for index in range(len(search.continuation_history)):
        search.continuation_history[index] = 0


@inline
def piece_to_index(position: Ints, move: int) -> int:
    """Return the move's [piece][to square] index, which says more than its from square does."""
    source, target, _ = unpack_move(move)
    return int(64 * (6 * position[TURN] + piece_type_at(position, source)) + target)


@inline
def set_root(search: SearchState, state: Ints) -> None:
    """Set the root from a game's state. Until a search finds better, the PV is its first move."""
    root, clock = search.frames[0], min(state[HALFMOVE_CLOCK], FIFTY_MOVES)
    for field in range(POSITION_SIZE):
        root[field] = state[field]
    for back in range(clock + 1):
        search.keys[FIFTY_MOVES - back] = state[HISTORY + clock - back]
    root[LAST_PIECE_TO] = NONE
    for ply in range(len(search.frames)):
        search.frames[ply, KILLER] = NULL_MOVE
    refresh(search.net, root, search.accumulators[0])
    counters = search.counters
    counters[NODES] = counters[DEPTH] = 0
    counters[SCORE] = root[STATIC_EVAL] = evaluate(search.net, root, search.accumulators[0])
    counters[ROOT_MOVES] = generate(root, search.moves[0])
    search.pv[0, 0], search.pv[0, 1] = 1, search.moves[0, 0] * (counters[ROOT_MOVES] > 0)


@inline
def make_move(search: SearchState, ply: int, move: int) -> bool:
    """Copy the position into the next frame and make the move. Return whether it gives check."""
    child = search.frames[ply + 1]
    for field in range(POSITION_SIZE):
        child[field] = search.frames[ply, field]
    if move == NULL_MOVE:  # with the clock at 0, no repetition is looked for across it
        child[TURN], child[EN_PASSANT], child[HALFMOVE_CLOCK] = 1 - child[TURN], NONE, 0
        child[LAST_PIECE_TO] = NONE
    else:
        child[LAST_PIECE_TO] = piece_to_index(child, move)
        do_move(child, move)
    return checkers(child, child[TURN]) != 0


@inline
def enter_node(search: SearchState, ply: int) -> int:
    """Count the node, record its hash key and prefetch its table entry. Return the key."""
    search.counters[NODES] += 1
    search.pv[ply, 0] = 0
    key = search.keys[FIFTY_MOVES + ply] = position_key(search.frames[ply])
    prefetch(search.tt, key & len(search.tt) - 1)
    return key


@inline
def static_eval(search: SearchState, ply: int) -> int:
    """Update the frame's NNUE accumulator, and return its static evaluation.

    The evaluation shrinks as the fifty-move rule nears, so the side that is ahead makes progress.
    It does not shrink in ordinary play, where learning from it would compound the loss.
    """
    frame, accumulators = search.frames[ply], search.accumulators
    if ply:
        update(search.net, search.frames[ply - 1], frame, accumulators[ply - 1], accumulators[ply])
    scaling = 1 - min(max(frame[HALFMOVE_CLOCK] - FIFTY_MOVE_SCALING_START, 0), FIFTY_MOVES) / (
        2 * FIFTY_MOVES
    )
    static = frame[STATIC_EVAL] = int(scaling * evaluate(search.net, frame, accumulators[ply]))
    return static


@inline
def is_draw(search: SearchState, ply: int, in_check: bool) -> bool:
    """Return whether the frame is drawn by fifty moves, repetition or insufficient material.

    Within the search one repetition is enough, since what was done once can be done again.
    """
    frame, here, repeats = search.frames[ply], FIFTY_MOVES + ply, 0
    if frame[HALFMOVE_CLOCK] >= FIFTY_MOVES:
        return not in_check or generate(frame, frame[:0]) != 0
    for back in range(4, frame[HALFMOVE_CLOCK] + 1, 2):
        repeats += (search.keys[here - back] == search.keys[here]) * (1 + (back < ply))
    return repeats >= 2 or is_insufficient_material(frame)


@inline
def should_stop(search: SearchState) -> bool:
    """Return whether to abort. Depth 1 always finishes, so that no move is played unsearched."""
    counters = search.counters
    return bool(counters[DEPTH] and (counters[STOP] or counters[NODES] >= counters[NODE_LIMIT]))


@inline
def tt_probe(search: SearchState, ply: int, key: int) -> tuple[int, int, int, int]:
    """Return the transposition table's move, depth, bound type and score. A miss has bound 0."""
    entry = search.tt[key & len(search.tt) - 1]
    data = entry[1] if entry[0] == key ^ search.counters[TT_SALT] else 0
    score = data >> 32
    return data & 0xFFFF, data >> 16 & 0xFF, data >> 24 & 3, score - _mate_offset(score, ply)


@inline
def tt_store(
    search: SearchState, ply: int, key: int, move: int, depth: int, bound: int, score: int
) -> None:
    """Write a node's result to the transposition table, always replacing the old entry."""
    entry = search.tt[key & len(search.tt) - 1]
    entry[0] = key ^ search.counters[TT_SALT]
    entry[1] = move | depth << 16 | bound << 24 | score + _mate_offset(score, ply) << 32


@inline
def _mate_offset(score: int, ply: int) -> int:
    """Return what to add to a mate score so that it counts plies from this node, not the root."""
    return ply if score >= MATE_IN_MAX_PLY else -ply if score <= -MATE_IN_MAX_PLY else 0


@inline
def update_pv(search: SearchState, ply: int, move: int) -> None:
    """Set this ply's principal variation to `move`, followed by that of the next ply."""
    line, rest = search.pv[ply], search.pv[ply + 1]
    line[0], line[1] = rest[0] + 1, move
    for index in range(1, rest[0] + 1):
        line[index + 1] = rest[index]
