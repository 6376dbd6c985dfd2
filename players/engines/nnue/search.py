"""Alpha-beta with iterative deepening, as a principal variation search (PVS).

The first move of a node gets the full window. The rest only have to be shown worse, with a null
window and, if they are late and quiet, less depth (late move reductions, LMR). A node far above
beta is cut off by reverse futility pruning or null-move pruning. At depth 0, a quiescence search
plays out the captures. The names are those of the Chess Programming Wiki.
"""

import numpy as np

from sparring.core.arrays import Ints
from sparring.core.jit import compiled, inline
from sparring.envs.games.chess import planes
from sparring.envs.games.chess.layout import FIFTY_MOVES
from sparring.envs.games.chess.moves import generate, generate_noisy
from sparring.envs.games.chess.position import KING, NONE, PAWN, PIECE_TYPES, SIDES, TURN, checkers
from sparring.players.engines.nnue.mates import find_short_mate
from sparring.players.engines.nnue.ordering import (
    KILLER_SCORE,
    MAX_HISTORY,
    is_noisy,
    order_score_of,
    pick_next_move,
    score_moves,
    see_is_negative,
    update_quiet_stats,
)
from sparring.players.engines.nnue.state import (
    DEPTH,
    EXACT,
    LAST_PIECE_TO,
    LOWER_BOUND,
    MATE,
    MATE_IN_MAX_PLY,
    MAX_PLY,
    NODE_LIMIT,
    NODES,
    NULL_MOVE,
    ROOT_MOVES,
    SCORE,
    SOFT_LIMIT,
    STATIC_EVAL,
    UPPER_BOUND,
    SearchState,
    clear_tables,
    enter_node,
    is_draw,
    make_move,
    set_root,
    should_stop,
    static_eval,
    tt_probe,
    tt_store,
    update_pv,
)

MAX_DEPTH = 64
MATE_IN_TWO_PLY = 2  # up to this ply less is pruned, so that such a mate is always found
# A search that may take so many nodes looks for short mates, once it has reached this depth.
MATE_SEARCH_NODES, MATE_SEARCH_DEPTH = 100_000, 10
MAX_QUIESCENCE_DEPTH = 8  # plies below depth 0
FUTILITY_MARGIN = 80  # the most that a ply of depth is assumed to change a score by
MAX_PRUNING_DEPTH = 6  # up to this depth, moves may be pruned
ACTION, VALUE, IS_QUIET, RESULT_SIZE = range(4)  # the columns of a search's results

# (depth, moves tried): the late move reduction, in plies.
_LOGS = np.log(np.arange(MAX_DEPTH).clip(1))
_LMR_TABLE = (0.75 + np.outer(_LOGS, _LOGS) / 2.25).astype(np.int64)


@compiled
def search_batch(search: SearchState, states: Ints, results: Ints) -> None:
    """Search each state from empty tables, up to the node limit, into a row of `results`."""
    counters, root = search.counters, search.frames[0]
    for row in range(len(states)):
        clear_search(search)
        start_search(search, states[row])
        while search_next_depth(search) and counters[NODES] < counters[SOFT_LIMIT]:
            pass
        move = search.pv[0, 1]
        results[row, ACTION], results[row, VALUE] = (
            planes.move_to_action(root, move),
            counters[SCORE],
        )
        results[row, IS_QUIET] = not (is_noisy(root, move) or checkers(root, root[TURN]))


@compiled
def clear_search(search: SearchState) -> None:
    """Clear the tables. Unlike the inlined function, this can be called from Python."""
    clear_tables(search)


@compiled
def start_search(search: SearchState, state: Ints) -> None:
    """Set the root. Unlike the inlined function, this can be called from Python."""
    set_root(search, state)


@compiled
def search_next_depth(search: SearchState) -> bool:
    """Search one ply deeper. Return whether that finished, and a deeper search could find more."""
    counters, root = search.counters, search.frames[0]
    depth, in_check = counters[DEPTH] + 1, checkers(root, root[TURN]) != 0
    # Aspiration window: the score is likely to stay near the last, and a narrow window is quicker.
    is_stable = depth >= MAX_PRUNING_DEPTH and abs(counters[SCORE]) < MATE_IN_MAX_PLY
    delta = FUTILITY_MARGIN // 4 if is_stable else 2 * MATE
    alpha, beta = max(counters[SCORE] - delta, -MATE), min(counters[SCORE] + delta, MATE)
    while not should_stop(search):
        score, delta = _search(search, _non_literal(0), depth, alpha, beta, in_check), 2 * delta
        if -MATE < alpha >= score:
            alpha = max(score - delta, -MATE)
        elif MATE > beta <= score:
            beta = min(score + delta, MATE)
        else:
            break
    if should_stop(search):
        return False
    counters[DEPTH] += 1
    is_due = depth == MATE_SEARCH_DEPTH and counters[NODE_LIMIT] >= MATE_SEARCH_NODES
    if is_due and find_short_mate(search):
        return False
    return bool(
        counters[DEPTH] < min(MAX_DEPTH, 2 * (MATE - abs(counters[SCORE])) + MAX_PRUNING_DEPTH)
    )


@compiled
def _search(
    search: SearchState, ply: int, depth: int, alpha: int, beta: int, in_check: bool
) -> int:
    """Return the frame's negamax score, or a bound on it. Ignore it after `should_stop`."""
    if ply >= MAX_PLY - MAX_QUIESCENCE_DEPTH - 1 or (depth <= 0 and not in_check):
        return _quiescence(search, ply, _non_literal(MAX_QUIESCENCE_DEPTH), alpha, beta, in_check)
    depth = max(depth, 0) + (in_check and ply > 0)  # check extension
    frame, is_pv = search.frames[ply], beta - alpha > 1
    if ply:
        key = enter_node(search, ply)
        if is_draw(search, ply, in_check) or should_stop(search):
            return 0
        if alpha >= MATE - ply - 1:  # mate distance pruning: a quicker mate is known
            return alpha
        static = static_eval(search, ply)  # while the table entry is being prefetched
        best_move, tt_depth, bound, tt_score = tt_probe(search, ply, key)
        depth -= depth >= 4 and best_move == NULL_MOVE  # internal iterative reduction
        if not is_pv and tt_depth >= depth and _bound_cuts_off(bound, tt_score, alpha, beta):
            return tt_score
    else:
        key, best_move = search.keys[FIFTY_MOVES], search.pv[0, 1]
        static, bound, tt_score = static_eval(search, ply), 0, 0

    may_prune = not (is_pv or in_check) and abs(beta) < MATE_IN_MAX_PLY
    is_improving = ply < 2 or static > search.frames[ply - 2, STATIC_EVAL]
    estimate = (
        tt_score
        if abs(tt_score) < MATE_IN_MAX_PLY and _bound_cuts_off(bound, tt_score, static, static)
        else static
    )
    is_shallow = depth <= (MAX_PRUNING_DEPTH if ply > 1 else MATE_IN_TWO_PLY)
    # Reverse futility pruning.
    if may_prune and is_shallow and estimate - FUTILITY_MARGIN * (depth - is_improving / 2) >= beta:
        return estimate
    # Null-move pruning.
    if may_prune and depth >= 3 and estimate >= beta and _allows_null_move(frame, ply):
        gives_check = make_move(search, ply, NULL_MOVE)
        reduction = 4 + depth // 4 + min((estimate - beta) // (2 * FUTILITY_MARGIN), 2)
        if -_search(search, ply + 1, depth - reduction, -beta, 1 - beta, gives_check) >= beta:
            return beta

    count = generate(frame, search.moves[ply]) if ply else search.counters[ROOT_MOVES]
    if not count:
        return ply - MATE if in_check else 0
    score_moves(search, ply, count, best_move, True)
    best, bound, futility_value = -MATE, UPPER_BOUND, static + FUTILITY_MARGIN * (depth + 1)
    move_count_limit = (3 + depth * depth) // (2 - is_improving) if futility_value > alpha else 0
    for tried in range(count):
        move = pick_next_move(search.moves[ply], tried, count)
        order_score = order_score_of(search.moves[ply, tried])
        is_reducible = not in_check and order_score < KILLER_SCORE and best > -MATE_IN_MAX_PLY
        # Futility pruning and late move pruning, and then SEE pruning.
        may_skip = (
            is_reducible and depth <= MAX_PRUNING_DEPTH and (may_prune or ply > MATE_IN_TWO_PLY)
        )
        is_futile = may_skip and tried >= move_count_limit
        if is_futile and futility_value <= alpha:
            best = max(best, futility_value)
        if is_futile and ply > MATE_IN_TWO_PLY:
            break
        has_bad_see = is_reducible and see_is_negative(frame, move)
        gives_check = make_move(search, ply, move)
        if (is_futile or (may_skip and has_bad_see and depth <= 3)) and not gives_check:
            continue

        # LMR, then re-searches at full depth and with the full window while the move beats alpha.
        score, reduction = alpha + 1, 0
        if is_reducible and depth >= 3 and tried:
            reduction = _LMR_TABLE[min(depth, MAX_DEPTH - 1), min(tried, MAX_DEPTH - 1)]
            reduction += 1 - is_improving + has_bad_see - is_pv - gives_check
            reduction -= 0 if is_noisy(frame, move) else round(order_score / MAX_HISTORY)
            reduction = min(max(reduction, 0), depth - 2)
        if reduction:
            score = -_search(
                search, ply + 1, depth - 1 - reduction, -alpha - 1, -alpha, gives_check
            )
        if score > alpha and (tried or not is_pv):
            score = -_search(search, ply + 1, depth - 1, -alpha - 1, -alpha, gives_check)
        if score > alpha and is_pv:
            score = -_search(search, ply + 1, depth - 1, -beta, -alpha, gives_check)
        if should_stop(search):
            return 0

        best = max(best, score)
        if score > alpha:
            alpha, best_move, bound = score, move, EXACT
            update_pv(search, ply, move)
            if not ply:
                search.counters[SCORE] = score
        if score >= beta:
            bound = LOWER_BOUND
            if not is_noisy(frame, move):
                update_quiet_stats(search, ply, tried, depth)
            break
    tt_store(search, ply, key, best_move, depth, bound, best)
    return best


@compiled
def _quiescence(
    search: SearchState, ply: int, depth_left: int, alpha: int, beta: int, in_check: bool
) -> int:
    """Return the quiescence score: stand pat unless in check, or try captures that pass SEE."""
    key = enter_node(search, ply)
    if is_draw(search, ply, in_check):
        return 0
    static = static_eval(search, ply)
    _, _, bound, tt_score = tt_probe(search, ply, key)
    if beta - alpha == 1 and _bound_cuts_off(bound, tt_score, alpha, beta):
        return tt_score
    if not depth_left or should_stop(search) or (static >= beta and not in_check):
        return static
    frame, moves = search.frames[ply], search.moves[ply]
    count = generate(frame, moves) if in_check else generate_noisy(frame, moves)
    if not count and (in_check or not generate(frame, moves[:0])):
        return ply - MATE if in_check else 0
    count = score_moves(search, ply, count, NULL_MOVE, in_check)
    best = -MATE if in_check else static
    for tried in range(count):
        gives_check = make_move(search, ply, pick_next_move(moves, tried, count))
        score = -_quiescence(search, ply + 1, depth_left - 1, -beta, -max(alpha, best), gives_check)
        best = max(best, score)
        if best >= beta or (in_check and best > -MATE_IN_MAX_PLY and tried >= 1):
            break
    return best


@inline
def _bound_cuts_off(bound: int, score: int, alpha: int, beta: int) -> bool:
    """Return whether a table score with this bound type proves a fail high or a fail low."""
    fails_high = bound & LOWER_BOUND != 0 and score >= beta
    return fails_high or (bound & UPPER_BOUND != 0 and score <= alpha)


@inline
def _allows_null_move(frame: Ints, ply: int) -> bool:
    """Return whether a null move is safe from zugzwang: not with only pawns, or in a mate in two.

    Two null moves in a row are not allowed either.
    """
    non_pawn_material = frame[SIDES + frame[TURN]] & ~(
        frame[PIECE_TYPES + PAWN] | frame[PIECE_TYPES + KING]
    )
    return ply > 1 and frame[LAST_PIECE_TO] != NONE and non_pawn_material != 0


@inline
def _non_literal(number: int) -> int:
    """Hide a constant from Numba, which would compile another copy of the search for its value."""
    return int(np.int64(number))
