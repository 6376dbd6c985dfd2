"""Generating the legal moves directly, from the checks and pins, with no trial moves."""

from sparring.envs.arrays import Ints
from sparring.envs.bits import count_bits, lowest_bit, without_lowest
from sparring.envs.chess.geometry import (
    BETWEEN,
    END_RANKS,
    KING_STEPS,
    KNIGHT_JUMPS,
    PAWN_CAPTURES,
    RAY_THROUGH,
    bishop_reach,
    rook_reach,
)
from sparring.envs.chess.position import (
    BISHOP,
    CANNOT_PROMOTE,
    CASTLING,
    EN_PASSANT,
    KING,
    KING_CAPTURE,
    KNIGHT,
    PAWN,
    QUEEN,
    ROOK,
    SIDES,
    TURN,
    attackers,
    checkers,
    en_passant_takers,
    pack,
    pieces,
)
from sparring.envs.compiled import compiled, merged

# Enough for any FEN. With n pieces a side has at most 8 (64 - n) moves along lines, 8 n jumps, and
# 66 underpromotions. The edge of the board cuts off far more than a RUN of those.
MOST_MOVES = 578
RUN = 4


@compiled
def generate(state: Ints, out: Ints) -> int:
    """List the legal moves, and return how many. With an empty `out`, return 0 only if none."""
    return _generate(state, out, False)


@compiled
def generate_noisy(state: Ints, out: Ints) -> int:
    """Likewise, but only the captures and promotions."""
    return _generate(state, out, True)


@merged
def _generate(state: Ints, out: Ints, only_noisy: bool) -> int:
    side = state[TURN]
    own, occupied = state[SIDES + side], state[SIDES] | state[SIDES + 1]
    king = lowest_bit(pieces(state, side, KING))
    checks = checkers(state, side)
    if not (len(out) or checks) and _has_plain_push(state, king, occupied):
        return 1
    wanted = state[SIDES + 1 - side] if only_noisy else ~own
    # The king's moves cost the most to find, so a mere question leaves them for last.
    count = _add(out, 0, king, _king_targets(state, king, checks, wanted)) if len(out) else 0

    allowed, pinned = ~own, 0
    if not state[KING_CAPTURE]:
        if without_lowest(checks):  # only the king can answer a double check
            allowed = 0
        elif checks:
            allowed = checks | BETWEEN[king, lowest_bit(checks)]
        pinned = _pinned(state, king)

    takers = en_passant_takers(state)
    for kind in range(KING):
        if count and not len(out):
            break
        sources = pieces(state, side, kind)
        while sources:
            source = lowest_bit(sources)
            sources = without_lowest(sources)
            targets = _reach(state, kind, source, occupied) & allowed
            if only_noisy:
                targets &= wanted | END_RANKS * (kind == PAWN)
            if pinned >> source & 1:
                targets &= RAY_THROUGH[king, source]
            if takers >> source & 1:
                targets |= 1 << state[EN_PASSANT]
            if kind == PAWN and targets & END_RANKS:
                count = _add_promotions(state, out, count, source, targets)
            else:
                count = _add(out, count, source, targets)
    return count if count or len(out) else count_bits(_king_targets(state, king, checks, wanted))


@compiled
def _has_plain_push(state: Ints, king: int, occupied: int) -> bool:
    """Whether a pawn out of the king's sight, and so not pinned, can step to an inner rank."""
    side = state[TURN]
    sight = rook_reach(king, occupied) | bishop_reach(king, occupied)
    pawns = pieces(state, side, PAWN) & ~sight
    return bool((pawns >> 8 if side else pawns << 8) & ~occupied & ~END_RANKS)


@compiled
def _reach(state: Ints, kind: int, source: int, occupied: int) -> int:
    if kind == PAWN:
        side = state[TURN]
        ahead = source + 8 - 16 * side
        push = 1 << ahead & ~occupied
        push |= ((push != 0) & (source >> 3 == 1 + 5 * side)) << (2 * ahead - source & 63)
        push &= ~occupied
        return int(push | PAWN_CAPTURES[side, source] & occupied)
    if kind == KNIGHT:
        return int(KNIGHT_JUMPS[source])
    diagonal = bishop_reach(source, occupied) if kind != ROOK else 0
    return diagonal | (rook_reach(source, occupied) if kind != BISHOP else 0)


@compiled
def _king_targets(state: Ints, king: int, checks: int, wanted: int) -> int:
    side = state[TURN]
    # Without the king, or it would shelter the square behind it from a check along a line.
    occupied = (state[SIDES] | state[SIDES + 1]) ^ 1 << king
    targets = steps = int(KING_STEPS[king] & wanted)
    while steps and not state[KING_CAPTURE]:
        step = lowest_bit(steps)
        targets ^= (attackers(state, 1 - side, step, occupied) != 0) << step
        steps = without_lowest(steps)

    rooks = 0 if checks else state[CASTLING] & state[SIDES + side]
    while rooks:
        rook = lowest_bit(rooks)
        rooks = without_lowest(rooks)
        way = 1 if rook > king else -1
        clear = not BETWEEN[king, rook] & occupied and targets >> king + way & 1
        if clear and (
            state[KING_CAPTURE] or not attackers(state, 1 - side, king + 2 * way, occupied)
        ):
            targets |= 1 << king + 2 * way
    return targets


@compiled
def _pinned(state: Ints, king: int) -> int:
    """The pieces that stand alone between the king and an enemy that slides that way."""
    other = 1 - state[TURN]
    theirs, queens = state[SIDES + other], pieces(state, other, QUEEN)
    snipers = rook_reach(king, theirs) & (pieces(state, other, ROOK) | queens)
    snipers |= bishop_reach(king, theirs) & (pieces(state, other, BISHOP) | queens)
    pinned = 0
    while snipers:
        shields = BETWEEN[king, lowest_bit(snipers)] & state[SIDES + state[TURN]]
        if not without_lowest(shields):
            pinned |= shields
        snipers = without_lowest(snipers)
    return pinned


@compiled
def _add(out: Ints, count: int, source: int, targets: int) -> int:
    """Writes in runs, and so a little past the end: a loop's exit costs more than a spare move."""
    total = count + count_bits(targets)
    while len(out):
        for place in range(count, count + RUN):
            out[place] = pack(source, lowest_bit(targets), PAWN)
            targets = without_lowest(targets)
        count += RUN
        if not targets:
            break
    return total


@compiled
def _add_promotions(state: Ints, out: Ints, count: int, source: int, targets: int) -> int:
    if state[CANNOT_PROMOTE] >> state[TURN] & 1:
        return count
    for promotion in range(QUEEN if state[KING_CAPTURE] else KNIGHT, KING):
        first, count = count, _add(out, count, source, targets)
        for place in range(first, min(count, len(out))):
            out[place] |= pack(0, 0, promotion)
    return count
