"""The encoding by planes, and AlphaZero's 4,672 actions as PettingZoo's `chess_v6` numbers them.

Both are from the mover's side: for Black, the ranks are mirrored. An action is
`73 * (8 * file + rank) + kind of move`, for 56 slides, 8 jumps and 9 underpromotions.
"""

import numpy as np

from sparring.envs.arrays import Array, Bytes, Ints
from sparring.envs.bits import lowest_bit, without_lowest
from sparring.envs.chess.geometry import JUMPS, STEPS, shifted
from sparring.envs.chess.layout import FIFTY_MOVES, REPETITIONS
from sparring.envs.chess.position import (
    BISHOP,
    CASTLING,
    CLOCK,
    EN_PASSANT,
    KINDS,
    KING,
    KNIGHT,
    NONE,
    PAWN,
    QUEEN,
    ROOK,
    SIDES,
    TURN,
    pack,
    unpack,
)
from sparring.envs.compiled import compiled

_KINDS_OF_MOVE = [
    *((step, times, PAWN) for times in range(1, 8) for step in STEPS),
    *((jump, 1, PAWN) for jump in JUMPS),
    *(((file, 1), 1, kind) for file in (-1, 0, 1) for kind in (KNIGHT, BISHOP, ROOK)),
]
ACTIONS = 64 * len(_KINDS_OF_MOVE)
MIRROR = 56  # a square's xor with this is its mirror image

# After six planes of own pieces and six of the other side's:
CASTLING_PLANES, EN_PASSANT_PLANE, REPEATED_PLANE, CLOCK_PLANE, PLANES = 12, 16, 17, 18, 19
_CORNERS = np.array([7, 0, 63, 56])  # own short and long castling, then the other side's


def _tables() -> tuple[Array, Array]:
    """White's move for each action (NONE if off the board), and the action for each move."""
    moves = np.full(ACTIONS, NONE, np.int16)
    for source in range(64):
        first = len(_KINDS_OF_MOVE) * (source % 8 * 8 + source // 8)
        for action, (step, times, promotion) in enumerate(_KINDS_OF_MOVE, first):
            if (target := shifted(source, step, times)) >= 0:
                moves[action] = source | target << 6 | promotion << 12
    actions = np.zeros(QUEEN << 12, np.int16)
    actions[moves[moves != NONE]] = np.flatnonzero(moves != NONE)
    return moves, actions


_MOVE_OF, _ACTION_OF = _tables()
# (ACTIONS, 2): where an action's source and target lie in the observation.
ACTION_CELLS = (_MOVE_OF.clip(0)[:, None] >> np.array([0, 6]) & 63) ^ MIRROR


@compiled
def action_of(state: Ints, move: int) -> int:
    # Promoting to a queen has no action of its own: it is the pawn's plain move.
    plain = move & pack(63, 63, QUEEN - 1)
    return int(_ACTION_OF[plain ^ pack(MIRROR, MIRROR, PAWN) * state[TURN]])


@compiled
def move_of(state: Ints, action: int) -> int:
    """The move that an action stands for here, legal or not. NONE if it leaves the board."""
    move = int(_MOVE_OF[action])
    if move == NONE:
        return NONE
    source, target, promotion = unpack(move)
    mirror = MIRROR * state[TURN]
    if not promotion and target >= 56 and state[KINDS + PAWN] >> (source ^ mirror) & 1:
        promotion = QUEEN
    return pack(source ^ mirror, target ^ mirror, promotion)


@compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    """(8, 8, PLANES), with the seat's own first rank as the last row."""
    flip = MIRROR * (1 - seat)
    # One loop over all pieces, since the end of a loop for each plane could not be predicted.
    theirs, squares = state[SIDES + 1 - seat], state[SIDES] | state[SIDES + 1]
    ones = state[KINDS + KNIGHT] | state[KINDS + ROOK] | state[KINDS + KING]  # the bits of a kind
    twos = state[KINDS + BISHOP] | state[KINDS + ROOK]
    fours = state[KINDS + QUEEN] | state[KINDS + KING]
    while squares:
        at = lowest_bit(squares)
        kind = (ones >> at & 1) + 2 * (twos >> at & 1) + 4 * (fours >> at & 1)
        out[PLANES * (at ^ flip) + 6 * (theirs >> at & 1) + kind] = 1
        squares = without_lowest(squares)
    for right in range(4):
        _fill(
            out, CASTLING_PLANES + right, state[CASTLING] >> (_CORNERS[right] ^ MIRROR * seat) & 1
        )
    if state[EN_PASSANT] != NONE:
        out[PLANES * (state[EN_PASSANT] ^ flip) + EN_PASSANT_PLANE] = 1
    _fill(out, REPEATED_PLANE, min(state[REPETITIONS], 1))
    _fill(out, CLOCK_PLANE, min(state[CLOCK], FIFTY_MOVES))


@compiled
def _fill(out: Bytes, plane: int, value: int) -> None:
    if value:
        for square in range(64):
            out[PLANES * square + plane] = value
