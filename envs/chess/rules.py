"""A game of chess: actions in either encoding, rewards, and the ways in which it ends."""

from sparring.envs.arrays import Bytes, Floats, Ints
from sparring.envs.bits import count_bits
from sparring.envs.chess import planes, slots
from sparring.envs.chess.geometry import DARK_SQUARES
from sparring.envs.chess.layout import (
    ATTEMPTS_LEFT,
    FIFTY_MOVES,
    HISTORY,
    MAX_PLIES,
    NO_LIMIT,
    PLIES,
    REPETITIONS,
    SLOT_COUNT,
)
from sparring.envs.chess.moves import generate
from sparring.envs.chess.position import (
    BISHOP,
    CLOCK,
    KINDS,
    KING,
    KING_CAPTURE,
    KNIGHT,
    PAWN,
    QUEEN,
    ROOK,
    TURN,
    checkers,
    make,
    pieces,
)
from sparring.envs.chess.shaping import INVALID_ACTION, LOSS, WIN, amount, move_reward
from sparring.envs.compiled import compiled
from sparring.envs.rules import Rules
from sparring.envs.seeds import mix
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
CHECKMATE, KING_TAKEN, STALEMATE, DEAD, FIFTY, THREEFOLD, MOVE_LIMIT, OUT_OF_ATTEMPTS = range(1, 9)


@compiled
def move_of(state: Ints, action: int) -> int:
    return slots.move_of(state, action) if state[SLOT_COUNT] else planes.move_of(state, action)


@compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    count = generate(state, out)
    if state[SLOT_COUNT]:
        for place in range(count):
            out[place] = slots.action_of(state, out[place])
    else:
        for place in range(count):
            out[place] = planes.action_of(state, out[place])
    return count


@compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    if state[SLOT_COUNT]:
        slots.observe(state, seat, out)
    else:
        planes.observe(state, seat, out)


@compiled
def deal(state: Ints) -> None:
    """There is no chance, but a FEN may describe a game that is already over."""
    if state[SLOT_COUNT]:
        slots.note_room(state)
    _judge(state)


@compiled
def apply(state: Ints, actions: Ints, rewards: Floats) -> None:
    side = state[TURN]
    move = move_of(state, actions[side])
    rewards[side] += move_reward(state, move)
    if state[SLOT_COUNT]:
        slots.follow(state, move)
    make(state, move)
    state[PLIES] += 1
    _judge(state)
    _pay_result(state, rewards)


@compiled
def foul(state: Ints, offenders: int, rewards: Floats) -> None:
    side = state[TURN]
    if state[ATTEMPTS_LEFT + side] == NO_LIMIT:
        _lose(state, ILLEGAL_MOVE)
    else:
        rewards[side] += amount(state, INVALID_ACTION)
        state[ATTEMPTS_LEFT + side] -= 1
        if state[ATTEMPTS_LEFT + side] == 0:
            _lose(state, OUT_OF_ATTEMPTS)
    _pay_result(state, rewards)


@compiled
def _judge(state: Ints) -> None:
    """Give the turn to the side to move, unless the position ends the game."""
    side, standard = state[TURN], not state[KING_CAPTURE]
    state[MOVERS] = 1 << side
    _remember(state)
    if not pieces(state, side, KING):
        _lose(state, KING_TAKEN)
        return
    stuck = generate(state, state[:0]) == 0
    if stuck and standard and checkers(state, side):
        _lose(state, CHECKMATE)
    elif standard and nobody_can_mate(state):
        end(state, DEAD)
    elif stuck:
        end(state, STALEMATE)
    elif state[CLOCK] >= FIFTY_MOVES:
        end(state, FIFTY)
    elif state[REPETITIONS] >= 2:
        end(state, THREEFOLD)
    elif state[PLIES] == state[MAX_PLIES]:
        state[TRUNCATED] = state[MOVERS]
        end(state, MOVE_LIMIT)


@compiled
def key_of(state: Ints) -> int:
    """A hash of all that makes two positions the same."""
    key = 0
    for field in range(KINDS, CLOCK):
        key ^= mix(state[field], field)
    return key


@compiled
def _remember(state: Ints) -> None:
    """Count this position's earlier occurrences. None can come before the clock's last reset."""
    key, clock = key_of(state), min(state[CLOCK], FIFTY_MOVES)
    state[HISTORY + clock] = key
    state[REPETITIONS] = 0
    for earlier in range(clock - 2, -1, -2):
        state[REPETITIONS] += state[HISTORY + earlier] == key


@compiled
def nobody_can_mate(state: Ints) -> bool:
    """The kings are left with one knight, or with bishops that all stand on one colour."""
    if state[KINDS + PAWN] | state[KINDS + ROOK] | state[KINDS + QUEEN]:
        return False
    knights, bishops = state[KINDS + KNIGHT], state[KINDS + BISHOP]
    if knights:
        return count_bits(knights | bishops) == 1
    return not (bishops & DARK_SQUARES and bishops & ~DARK_SQUARES)


@compiled
def _lose(state: Ints, ending: int) -> None:
    """The side to move loses."""
    state[SCORE] = 2 * state[TURN] - 1
    end(state, ending)


@compiled
def _pay_result(state: Ints, rewards: Floats) -> None:
    if state[SCORE]:
        rewards[state[TURN]] += amount(state, LOSS)
        rewards[1 - state[TURN]] += amount(state, WIN)


NOTICE = "Compiling the rules of chess. This happens once, and takes under a minute."
RULES = Rules(legal, apply, observe, deal, foul, NOTICE)
