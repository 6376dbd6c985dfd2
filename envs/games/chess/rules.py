"""The compiled rules of chess: actions in either encoding, rewards, and the end of the game."""

from sparring.core.arrays import Bytes, Floats, Ints
from sparring.core.bits import popcount
from sparring.core.jit import compiled
from sparring.core.seeds import mix
from sparring.envs.compiled.rules import Rules
from sparring.envs.games.chess import piece_lists, planes
from sparring.envs.games.chess.attacks import DARK_SQUARES
from sparring.envs.games.chess.layout import (
    ATTEMPTS_LEFT,
    FIFTY_MOVES,
    HISTORY,
    MAX_PLIES,
    NO_LIMIT,
    PLIES,
    REPETITIONS,
    SLOT_COUNT,
)
from sparring.envs.games.chess.moves import generate
from sparring.envs.games.chess.position import (
    BISHOP,
    HALFMOVE_CLOCK,
    KING,
    KING_CAPTURE,
    KNIGHT,
    PAWN,
    PIECE_TYPES,
    QUEEN,
    ROOK,
    TURN,
    checkers,
    do_move,
    pieces,
)
from sparring.envs.games.chess.shaping import INVALID_ACTION, LOSS, WIN, move_reward, reward_setting
from sparring.envs.state import ILLEGAL_MOVE, MOVERS, SCORE, TRUNCATED, end

ENDINGS = (
    "illegal move",
    "checkmate",
    "king captured",
    "stalemate",
    "insufficient material",
    "fifty moves",
    "threefold repetition",
    "move limit",
    "out of attempts",
)
CHECKMATE, KING_CAPTURED, STALEMATE, INSUFFICIENT_MATERIAL = range(1, 5)
FIFTY_MOVE_RULE, THREEFOLD, MOVE_LIMIT, OUT_OF_ATTEMPTS = range(5, 9)


@compiled
def action_to_move(state: Ints, action: int) -> int:
    """Return the move that an action stands for in the state's encoding, or NONE."""
    return (
        piece_lists.action_to_move(state, action)
        if state[SLOT_COUNT]
        else planes.action_to_move(state, action)
    )


@compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    count = generate(state, out)
    if state[SLOT_COUNT]:
        for index in range(count):
            out[index] = piece_lists.move_to_action(state, out[index])
    else:
        for index in range(count):
            out[index] = planes.move_to_action(state, out[index])
    return count


@compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    if state[SLOT_COUNT]:
        piece_lists.observe(state, seat, out)
    else:
        planes.observe(state, seat, out)


@compiled
def deal(state: Ints) -> None:
    """Finish setting up a game. Nothing is random, but a FEN may describe a finished game."""
    if state[SLOT_COUNT]:
        piece_lists.update_promotion_flags(state)
    _update_status(state)


@compiled
def apply(state: Ints, actions: Ints, rewards: Floats) -> None:
    side = state[TURN]
    move = action_to_move(state, actions[side])
    rewards[side] += move_reward(state, move)
    if state[SLOT_COUNT]:
        piece_lists.apply_move(state, move)
    do_move(state, move)
    state[PLIES] += 1
    _update_status(state)
    _add_result_rewards(state, rewards)


@compiled
def foul(state: Ints, offenders: int, rewards: Floats) -> None:
    """Handle an illegal action, which loses the game or uses up one of the side's attempts."""
    side = state[TURN]
    if state[ATTEMPTS_LEFT + side] == NO_LIMIT:
        _lose(state, ILLEGAL_MOVE)
    else:
        rewards[side] += reward_setting(state, INVALID_ACTION)
        state[ATTEMPTS_LEFT + side] -= 1
        if state[ATTEMPTS_LEFT + side] == 0:
            _lose(state, OUT_OF_ATTEMPTS)
    _add_result_rewards(state, rewards)


@compiled
def _update_status(state: Ints) -> None:
    """Give the turn to the side to move, unless the position ends the game."""
    side, standard = state[TURN], not state[KING_CAPTURE]
    state[MOVERS] = 1 << side
    _record_position(state)
    if not pieces(state, side, KING):
        _lose(state, KING_CAPTURED)
        return
    no_moves = generate(state, state[:0]) == 0
    if no_moves and standard and checkers(state, side):
        _lose(state, CHECKMATE)
    elif standard and is_insufficient_material(state):
        end(state, INSUFFICIENT_MATERIAL)
    elif no_moves:
        end(state, STALEMATE)
    elif state[HALFMOVE_CLOCK] >= FIFTY_MOVES:
        end(state, FIFTY_MOVE_RULE)
    elif state[REPETITIONS] >= 2:
        end(state, THREEFOLD)
    elif state[PLIES] == state[MAX_PLIES]:
        state[TRUNCATED] = state[MOVERS]
        end(state, MOVE_LIMIT)


@compiled
def position_key(state: Ints) -> int:
    """Return a hash of the pieces, turn, castling rights and en passant square."""
    key = 0
    for field in range(PIECE_TYPES, HALFMOVE_CLOCK):
        key ^= mix(state[field], field)
    return key


@compiled
def _record_position(state: Ints) -> None:
    """Record the position, and count its repetitions since the last capture or pawn move."""
    key, clock = position_key(state), min(state[HALFMOVE_CLOCK], FIFTY_MOVES)
    state[HISTORY + clock] = key
    state[REPETITIONS] = 0
    for earlier in range(clock - 2, -1, -2):
        state[REPETITIONS] += state[HISTORY + earlier] == key


@compiled
def is_insufficient_material(state: Ints) -> bool:
    """Return whether only the kings remain, with one knight or with bishops all on one colour."""
    if state[PIECE_TYPES + PAWN] | state[PIECE_TYPES + ROOK] | state[PIECE_TYPES + QUEEN]:
        return False
    knights, bishops = state[PIECE_TYPES + KNIGHT], state[PIECE_TYPES + BISHOP]
    if knights:
        return popcount(knights | bishops) == 1
    return not (bishops & DARK_SQUARES and bishops & ~DARK_SQUARES)


@compiled
def _lose(state: Ints, ending: int) -> None:
    """End the game as a loss for the side to move."""
    state[SCORE] = 2 * state[TURN] - 1
    end(state, ending)


@compiled
def _add_result_rewards(state: Ints, rewards: Floats) -> None:
    """Add the rewards for a win and a loss, if the game has been decided."""
    if state[SCORE]:
        rewards[state[TURN]] += reward_setting(state, LOSS)
        rewards[1 - state[TURN]] += reward_setting(state, WIN)


NOTICE = "Compiling the rules of chess. This happens once, and takes under a minute."
RULES = Rules(legal, apply, observe, deal, foul, NOTICE)
