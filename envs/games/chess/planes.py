"""The plane encoding, with AlphaZero's 4,672 actions numbered as in PettingZoo's `chess_v6`.

Planes and actions are from the mover's side: for Black, the ranks are mirrored. An action is
`73 * (8 * file + rank) + move type`, for 56 queen moves, 8 knight moves and 9 underpromotions.
"""

import numpy as np

from sparring.core.arrays import Array, Bytes, Ints
from sparring.core.bits import clear_lowest_bit, lowest_bit
from sparring.core.jit import compiled
from sparring.envs.games.chess.attacks import DIRECTIONS, KNIGHT_OFFSETS, shifted
from sparring.envs.games.chess.layout import FIFTY_MOVES, REPETITIONS
from sparring.envs.games.chess.position import (
    BISHOP,
    CASTLING,
    EN_PASSANT,
    HALFMOVE_CLOCK,
    KING,
    KNIGHT,
    NONE,
    PAWN,
    PIECE_TYPES,
    QUEEN,
    ROOK,
    SIDES,
    TURN,
    pack_move,
    unpack_move,
)

_MOVE_TYPES = [
    *((step, times, PAWN) for times in range(1, 8) for step in DIRECTIONS),
    *((jump, 1, PAWN) for jump in KNIGHT_OFFSETS),
    *(((file, 1), 1, piece_type) for file in (-1, 0, 1) for piece_type in (KNIGHT, BISHOP, ROOK)),
]
ACTIONS = 64 * len(_MOVE_TYPES)
MIRROR = 56  # a square's xor with this is its mirror image

# After six planes of the observer's pieces and six of the opponent's:
CASTLING_PLANES, EN_PASSANT_PLANE, REPEATED_PLANE, CLOCK_PLANE, PLANES = 12, 16, 17, 18, 19
_CORNERS = np.array([7, 0, 63, 56])  # kingside and queenside rook: ours, then theirs


def _tables() -> tuple[Array, Array]:
    """Return White's move for each action (NONE if off the board), and the action of each move."""
    moves = np.full(ACTIONS, NONE, np.int16)
    for source in range(64):
        first = len(_MOVE_TYPES) * (source % 8 * 8 + source // 8)
        for action, (step, times, promotion) in enumerate(_MOVE_TYPES, first):
            if (target := shifted(source, step, times)) >= 0:
                moves[action] = source | target << 6 | promotion << 12
    actions = np.zeros(QUEEN << 12, np.int16)
    actions[moves[moves != NONE]] = np.flatnonzero(moves != NONE)
    return moves, actions


_ACTION_TO_MOVE, _MOVE_TO_ACTION = _tables()
# (ACTIONS, 2): where an action's source and target lie in the observation.
ACTION_CELLS = (_ACTION_TO_MOVE.clip(0)[:, None] >> np.array([0, 6]) & 63) ^ MIRROR


@compiled
def move_to_action(state: Ints, move: int) -> int:
    """Return the action index of a move by the side to move."""
    # Promoting to a queen has no action of its own: it is the pawn's plain move.
    plain = move & pack_move(63, 63, QUEEN - 1)
    return int(_MOVE_TO_ACTION[plain ^ pack_move(MIRROR, MIRROR, PAWN) * state[TURN]])


@compiled
def action_to_move(state: Ints, action: int) -> int:
    """Return the move that an action stands for, legal or not, or NONE if it leaves the board."""
    move = int(_ACTION_TO_MOVE[action])
    if move == NONE:
        return NONE
    source, target, promotion = unpack_move(move)
    mirror = MIRROR * state[TURN]
    if not promotion and target >= 56 and state[PIECE_TYPES + PAWN] >> (source ^ mirror) & 1:
        promotion = QUEEN
    return pack_move(source ^ mirror, target ^ mirror, promotion)


@compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    """Write an (8, 8, PLANES) observation, with the seat's first rank as the last row."""
    flip = MIRROR * (1 - seat)
    # One loop over all pieces, since the end of a loop for each plane could not be predicted.
    theirs, squares = state[SIDES + 1 - seat], state[SIDES] | state[SIDES + 1]
    ones = (
        state[PIECE_TYPES + KNIGHT] | state[PIECE_TYPES + ROOK] | state[PIECE_TYPES + KING]
    )  # bit 0 of the type
    twos = state[PIECE_TYPES + BISHOP] | state[PIECE_TYPES + ROOK]
    fours = state[PIECE_TYPES + QUEEN] | state[PIECE_TYPES + KING]
    while squares:
        square = lowest_bit(squares)
        piece_type = (ones >> square & 1) + 2 * (twos >> square & 1) + 4 * (fours >> square & 1)
        out[PLANES * (square ^ flip) + 6 * (theirs >> square & 1) + piece_type] = 1
        squares = clear_lowest_bit(squares)
    for right in range(4):
        _fill_plane(
            out, CASTLING_PLANES + right, state[CASTLING] >> (_CORNERS[right] ^ MIRROR * seat) & 1
        )
    if state[EN_PASSANT] != NONE:
        out[PLANES * (state[EN_PASSANT] ^ flip) + EN_PASSANT_PLANE] = 1
    _fill_plane(out, REPEATED_PLANE, min(state[REPETITIONS], 1))
    _fill_plane(out, CLOCK_PLANE, min(state[HALFMOVE_CLOCK], FIFTY_MOVES))


@compiled
def _fill_plane(out: Bytes, plane: int, value: int) -> None:
    if value:
        for square in range(64):
            out[PLANES * square + plane] = value
