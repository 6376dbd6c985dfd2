"""The memory of a search, with a frame for each ply, and stepping from one frame to the next."""

from typing import NamedTuple, Self

import numpy as np

from sparring.envs.arrays import Array, Floats, Ints
from sparring.envs.chess.layout import FIFTY_MOVES, HISTORY
from sparring.envs.chess.moves import MOST_MOVES, generate
from sparring.envs.chess.position import (
    CLOCK,
    EN_PASSANT,
    NONE,
    POSITION_SIZE,
    TURN,
    checkers,
    kind_at,
    make,
    unpack,
)
from sparring.envs.chess.rules import key_of, nobody_can_mate
from sparring.envs.compiled import merged
from sparring.envs.seeds import mix
from sparring.players.instructions import prefetch
from sparring.players.nnue.evaluation import Evaluator, evaluate, refresh, update

MOST_PLIES = 96
MATE = 30_000  # less the plies to it
WON = MATE - MOST_PLIES
PASS = 0  # as a move
FADING_FROM = 24  # plies without a capture or a pawn's move
GESTURES = 12 * 64
MOST_REPLIES = 2**19

# A frame's fields after its position. REACHED is the `gesture` that led there, or NONE.
STATIC, KILLER, REACHED, FRAME_SIZE = range(POSITION_SIZE, POSITION_SIZE + 4)
# The fields of `Search.tally`. Another thread may set STOP, and SALT makes old entries invisible.
NODES, NODE_LIMIT, STOP, SALT, SCORE, DEPTH, ROOT_MOVES, TALLY_SIZE = range(8)
EXACT, AT_LEAST, AT_MOST = 3, 1, 2  # what an entry's score is


class Search(NamedTuple):
    net: Evaluator
    frames: Ints  # (plies, FRAME_SIZE)
    sums: Floats  # (plies, 2 * width)
    moves: Ints  # (plies, MOST_MOVES). Above its 16 bits, a move has its rank in the order
    lines: Ints  # (plies, plies + 1): the length of the best line from each ply, and its moves
    keys: Ints  # of the game's positions, up to the root's at FIFTY_MOVES, and then of the frames
    history: Array  # (GESTURES,): how well each has done, as a quiet move
    replies: Array  # (a power of 2,): the same, by a hash of it and of one that came before
    table: Ints  # (a power of 2, 2): a key, and what was found there
    tally: Ints

    @classmethod
    def of(cls, net: Evaluator, entries: int) -> Self:
        def zeros(*shape: int) -> Ints:
            return np.zeros(shape, np.int64)

        plies, entries = MOST_PLIES + 1, 1 << entries.bit_length() - 1
        return cls(
            net,
            zeros(plies, FRAME_SIZE),
            np.zeros((plies, len(net.biases)), np.float32),
            zeros(plies, MOST_MOVES),
            zeros(plies, plies + 1),
            zeros(FIFTY_MOVES + plies),
            np.zeros(GESTURES, np.int16),
            np.zeros(min(2 * entries, MOST_REPLIES), np.int16),
            zeros(entries, 2),
            zeros(TALLY_SIZE),
        )


@merged
def forget(search: Search) -> None:
    """All that earlier searches have left behind."""
    search.tally[SALT] = mix(search.tally[SALT], 0)
    for place in range(len(search.history)):
        search.history[place] = 0
    for place in range(len(search.replies)):
        search.replies[place] = 0


@merged
def gesture(position: Ints, move: int) -> int:
    """Which piece goes to which square. That says more of a move than where it comes from."""
    source, target, _ = unpack(move)
    return int(64 * (6 * position[TURN] + kind_at(position, source)) + target)


@merged
def set_root(search: Search, state: Ints) -> None:
    """From a game's state. Until something better is found, the line is its first legal move."""
    root, clock = search.frames[0], min(state[CLOCK], FIFTY_MOVES)
    for field in range(POSITION_SIZE):
        root[field] = state[field]
    for back in range(clock + 1):
        search.keys[FIFTY_MOVES - back] = state[HISTORY + clock - back]
    root[REACHED] = NONE
    for ply in range(len(search.frames)):
        search.frames[ply, KILLER] = PASS
    refresh(search.net, root, search.sums[0])
    tally = search.tally
    tally[NODES] = tally[DEPTH] = 0
    tally[SCORE] = root[STATIC] = evaluate(search.net, root, search.sums[0])
    tally[ROOT_MOVES] = generate(root, search.moves[0])
    search.lines[0, 0], search.lines[0, 1] = 1, search.moves[0, 0] * (tally[ROOT_MOVES] > 0)


@merged
def descend(search: Search, ply: int, move: int) -> bool:
    """Fill the next frame's position. Returns whether the move gives check."""
    child = search.frames[ply + 1]
    for field in range(POSITION_SIZE):
        child[field] = search.frames[ply, field]
    if move == PASS:  # with the clock at 0, no repetition is looked for across it
        child[TURN], child[EN_PASSANT], child[CLOCK] = 1 - child[TURN], NONE, 0
        child[REACHED] = NONE
    else:
        child[REACHED] = gesture(child, move)
        make(child, move)
    return checkers(child, child[TURN]) != 0


@merged
def arrive(search: Search, ply: int) -> int:
    """Count the node, note its key, which is returned, and send for its entry in the table."""
    search.tally[NODES] += 1
    search.lines[ply, 0] = 0
    key = search.keys[FIFTY_MOVES + ply] = key_of(search.frames[ply])
    prefetch(search.table, key & len(search.table) - 1)
    return key


@merged
def appraise(search: Search, ply: int) -> int:
    """Bring the frame's sums up to date, and return its static score.

    That fades as the fifty moves run out, so the side that is ahead makes progress. It does not
    fade in ordinary play, where learning from it would compound the loss.
    """
    frame, sums = search.frames[ply], search.sums
    if ply:
        update(search.net, search.frames[ply - 1], frame, sums[ply - 1], sums[ply])
    fading = 1 - min(max(frame[CLOCK] - FADING_FROM, 0), FIFTY_MOVES) / (2 * FIFTY_MOVES)
    static = frame[STATIC] = int(fading * evaluate(search.net, frame, sums[ply]))
    return static


@merged
def is_drawn(search: Search, ply: int, in_check: bool) -> bool:
    """Within the search one repetition is enough, since what was done once can be done again."""
    frame, here, repeats = search.frames[ply], FIFTY_MOVES + ply, 0
    if frame[CLOCK] >= FIFTY_MOVES:
        return not in_check or generate(frame, frame[:0]) != 0
    for back in range(4, frame[CLOCK] + 1, 2):
        repeats += (search.keys[here - back] == search.keys[here]) * (1 + (back < ply))
    return repeats >= 2 or nobody_can_mate(frame)


@merged
def must_stop(search: Search) -> bool:
    """The first depth always finishes, so that no move is a blind one."""
    tally = search.tally
    return bool(tally[DEPTH] and (tally[STOP] or tally[NODES] >= tally[NODE_LIMIT]))


@merged
def look_up(search: Search, ply: int, key: int) -> tuple[int, int, int, int]:
    """The move, depth, kind of bound and score that the table has. The kind is 0 for none."""
    entry = search.table[key & len(search.table) - 1]
    found = entry[1] if entry[0] == key ^ search.tally[SALT] else 0
    score = found >> 32
    return found & 0xFFFF, found >> 16 & 0xFF, found >> 24 & 3, score - _toward_mate(score, ply)


@merged
def store(
    search: Search, ply: int, key: int, move: int, depth: int, bound: int, score: int
) -> None:
    entry = search.table[key & len(search.table) - 1]
    entry[0] = key ^ search.tally[SALT]
    entry[1] = move | depth << 16 | bound << 24 | score + _toward_mate(score, ply) << 32


@merged
def _toward_mate(score: int, ply: int) -> int:
    """The table counts a mate's plies from its own position, and the search from the root."""
    return ply if score >= WON else -ply if score <= -WON else 0


@merged
def extend_line(search: Search, ply: int, move: int) -> None:
    line, rest = search.lines[ply], search.lines[ply + 1]
    line[0], line[1] = rest[0] + 1, move
    for place in range(1, rest[0] + 1):
        line[place + 1] = rest[place]
