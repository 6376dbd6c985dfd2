"""Alpha-beta with iterative deepening, as a principal-variation search.

The first move of a node gets the full window. The rest only have to be shown worse, with no window
and, if they come late and are quiet, less depth. A node far above beta is cut off on its static
score, or after the other side has moved twice. At depth 0, captures go on until all is quiet.
"""

import numpy as np

from sparring.envs.arrays import Ints
from sparring.envs.chess import planes
from sparring.envs.chess.layout import FIFTY_MOVES
from sparring.envs.chess.moves import generate, generate_noisy
from sparring.envs.chess.position import KINDS, KING, NONE, PAWN, SIDES, TURN, checkers
from sparring.envs.compiled import compiled, merged
from sparring.players.nnue import frames
from sparring.players.nnue.frames import (
    AT_LEAST,
    AT_MOST,
    DEPTH,
    EXACT,
    MATE,
    MOST_PLIES,
    NODE_LIMIT,
    NODES,
    PASS,
    REACHED,
    ROOT_MOVES,
    SCORE,
    STATIC,
    WON,
    Search,
)
from sparring.players.nnue.ordering import (
    KILLING,
    MOST_HISTORY,
    is_noisy,
    learn_from_cutoff,
    loses_exchange,
    rank_moves,
    rank_of,
    take_next,
)

MOST_DEPTH = 64
MATE_IN_TWO = 2  # up to this ply less is pruned, so that such a mate is always found
LONGEST_EXCHANGE = 8  # plies below depth 0
MARGIN = 80  # the most that a ply of depth is taken to change a score by
SHALLOW = 6  # up to this depth, moves may be left out
ACTION, VALUE, IS_QUIET, FINDINGS = range(4)  # what `search_each` finds

# (depth, moves tried): the plies by which a late move is cut short.
_LOGS = np.log(np.arange(MOST_DEPTH).clip(1))
_REDUCTIONS = (0.75 + np.outer(_LOGS, _LOGS) / 2.25).astype(np.int64)


@compiled
def search_each(search: Search, states: Ints, found: Ints) -> None:
    """Each by itself, from an empty table, up to the limit on nodes. `found` is (n, FINDINGS)."""
    tally, root = search.tally, search.frames[0]
    for row in range(len(states)):
        forget(search)
        begin(search, states[row])
        while deepen(search) and 2 * tally[NODES] < tally[NODE_LIMIT]:
            pass
        move = search.lines[0, 1]
        found[row, ACTION], found[row, VALUE] = planes.action_of(root, move), tally[SCORE]
        found[row, IS_QUIET] = not (is_noisy(root, move) or checkers(root, root[TURN]))


@compiled
def forget(search: Search) -> None:
    frames.forget(search)


@compiled
def begin(search: Search, state: Ints) -> None:
    frames.set_root(search, state)


@compiled
def deepen(search: Search) -> bool:
    """Search one ply deeper. Returns whether that finished, and more could still be found."""
    tally, root = search.tally, search.frames[0]
    depth, in_check = tally[DEPTH] + 1, checkers(root, root[TURN]) != 0
    # The score is likely to stay near the last one, and a narrow window is quicker.
    reach = MARGIN // 4 if depth >= SHALLOW and abs(tally[SCORE]) < WON else 2 * MATE
    alpha, beta = max(tally[SCORE] - reach, -MATE), min(tally[SCORE] + reach, MATE)
    while not frames.must_stop(search):
        score, reach = _search(search, _variable(0), depth, alpha, beta, in_check), 2 * reach
        if -MATE < alpha >= score:
            alpha = max(score - reach, -MATE)
        elif MATE > beta <= score:
            beta = min(score + reach, MATE)
        else:
            break
    if frames.must_stop(search):
        return False
    tally[DEPTH] += 1
    return bool(tally[DEPTH] < min(MOST_DEPTH, 2 * (MATE - abs(tally[SCORE])) + SHALLOW))


@compiled
def _search(search: Search, ply: int, depth: int, alpha: int, beta: int, in_check: bool) -> int:
    """The frame's score for its mover, or a bound on it. After `must_stop`, it means nothing."""
    if ply >= MOST_PLIES - LONGEST_EXCHANGE - 1 or (depth <= 0 and not in_check):
        return _quiesce(search, ply, _variable(LONGEST_EXCHANGE), alpha, beta, in_check)
    depth = max(depth, 0) + (in_check and ply > 0)
    frame, is_main_line = search.frames[ply], beta - alpha > 1
    if ply:
        key = frames.arrive(search, ply)
        if frames.is_drawn(search, ply, in_check) or frames.must_stop(search):
            return 0
        if alpha >= MATE - ply - 1:  # a quicker mate is known
            return alpha
        static = frames.appraise(search, ply)  # while the entry is on its way
        best_move, known_depth, bound, known = frames.look_up(search, ply, key)
        depth -= depth >= 4 and best_move == PASS  # with no move to try first, it is worth less
        if not is_main_line and known_depth >= depth and _settles(bound, known, alpha, beta):
            return known
    else:
        key, best_move = search.keys[FIFTY_MOVES], search.lines[0, 1]
        static, bound, known = frames.appraise(search, ply), 0, 0

    may_prune = not (is_main_line or in_check) and abs(beta) < WON
    is_improving = ply < 2 or static > search.frames[ply - 2, STATIC]
    guess = known if abs(known) < WON and _settles(bound, known, static, static) else static
    is_shallow = depth <= (SHALLOW if ply > 1 else MATE_IN_TWO)
    if may_prune and is_shallow and guess - MARGIN * (depth - is_improving / 2) >= beta:
        return guess
    if may_prune and depth >= 3 and guess >= beta and _may_pass(frame, ply):
        check = frames.descend(search, ply, PASS)
        less = 4 + depth // 4 + min((guess - beta) // (2 * MARGIN), 2)
        if -_search(search, ply + 1, depth - less, -beta, 1 - beta, check) >= beta:
            return beta

    count = generate(frame, search.moves[ply]) if ply else search.tally[ROOT_MOVES]
    if not count:
        return ply - MATE if in_check else 0
    rank_moves(search, ply, count, best_move, True)
    best, bound, hope = -MATE, AT_MOST, static + MARGIN * (depth + 1)
    enough = (3 + depth * depth) // (2 - is_improving) if hope > alpha else 0
    for tried in range(count):
        move = take_next(search.moves[ply], tried, count)
        rank = rank_of(search.moves[ply, tried])
        is_plain = not in_check and rank < KILLING and best > -WON
        may_skip = is_plain and depth <= SHALLOW and (may_prune or ply > MATE_IN_TWO)
        is_hopeless = may_skip and tried >= enough
        if is_hopeless and hope <= alpha:
            best = max(best, hope)
        if is_hopeless and ply > MATE_IN_TWO:
            break
        is_unsafe = is_plain and loses_exchange(frame, move)
        check = frames.descend(search, ply, move)
        if (is_hopeless or (may_skip and is_unsafe and depth <= 3)) and not check:
            continue

        score, less = alpha + 1, 0
        if is_plain and depth >= 3 and tried:
            less = _REDUCTIONS[min(depth, MOST_DEPTH - 1), min(tried, MOST_DEPTH - 1)]
            less += 1 - is_improving + is_unsafe - is_main_line - check
            less -= 0 if is_noisy(frame, move) else round(rank / MOST_HISTORY)
            less = min(max(less, 0), depth - 2)
        if less:
            score = -_search(search, ply + 1, depth - 1 - less, -alpha - 1, -alpha, check)
        if score > alpha and (tried or not is_main_line):
            score = -_search(search, ply + 1, depth - 1, -alpha - 1, -alpha, check)
        if score > alpha and is_main_line:
            score = -_search(search, ply + 1, depth - 1, -beta, -alpha, check)
        if frames.must_stop(search):
            return 0

        best = max(best, score)
        if score > alpha:
            alpha, best_move, bound = score, move, EXACT
            frames.extend_line(search, ply, move)
            if not ply:
                search.tally[SCORE] = score
        if score >= beta:
            bound = AT_LEAST
            if not is_noisy(frame, move):
                learn_from_cutoff(search, ply, tried, depth)
            break
    frames.store(search, ply, key, best_move, depth, bound, best)
    return best


@compiled
def _quiesce(search: Search, ply: int, left: int, alpha: int, beta: int, in_check: bool) -> int:
    """The mover may keep the static score, unless in check, or try a capture that looks sound."""
    key = frames.arrive(search, ply)
    if frames.is_drawn(search, ply, in_check):
        return 0
    static = frames.appraise(search, ply)
    _, _, bound, known = frames.look_up(search, ply, key)
    if beta - alpha == 1 and _settles(bound, known, alpha, beta):
        return known
    if not left or frames.must_stop(search) or (static >= beta and not in_check):
        return static
    frame, moves = search.frames[ply], search.moves[ply]
    count = generate(frame, moves) if in_check else generate_noisy(frame, moves)
    if not count and (in_check or not generate(frame, moves[:0])):
        return ply - MATE if in_check else 0
    count, best = rank_moves(search, ply, count, PASS, in_check), -MATE if in_check else static
    for tried in range(count):
        check = frames.descend(search, ply, take_next(moves, tried, count))
        best = max(best, -_quiesce(search, ply + 1, left - 1, -beta, -max(alpha, best), check))
        if best >= beta or (in_check and best > -WON and tried >= 1):
            break
    return best


@merged
def _settles(bound: int, score: int, alpha: int, beta: int) -> bool:
    return (bound & AT_LEAST != 0 and score >= beta) or (bound & AT_MOST != 0 and score <= alpha)


@merged
def _may_pass(frame: Ints, ply: int) -> bool:
    """Not where having to move may be the trouble: with only pawns, or against a mate in two."""
    officers = frame[SIDES + frame[TURN]] & ~(frame[KINDS + PAWN] | frame[KINDS + KING])
    return ply > 1 and frame[REACHED] != NONE and officers != 0


@merged
def _variable(number: int) -> int:
    """Given a constant, Numba would compile another copy of the search for that value."""
    return int(np.int64(number))
