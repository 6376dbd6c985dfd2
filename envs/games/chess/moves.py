"""Legal move generation, from check masks and pins, without making any trial moves."""

from sparring.core.arrays import Ints
from sparring.core.bits import clear_lowest_bit, lowest_bit, popcount
from sparring.core.jit import compiled, inline
from sparring.envs.games.chess.attacks import (
    BACK_RANKS,
    BETWEEN,
    KING_ATTACKS,
    KNIGHT_ATTACKS,
    PAWN_ATTACKS,
    RAY_THROUGH,
    bishop_attacks,
    rook_attacks,
)
from sparring.envs.games.chess.position import (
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
    en_passant_capturers,
    pack_move,
    pieces,
)

# Enough for any FEN. With n pieces a side has at most 8 (64 - n) moves along lines, 8 n jumps, and
# 66 underpromotions. The edge of the board cuts off far more than UNROLL of those.
MAX_MOVES = 578
UNROLL = 4


@compiled
def generate(state: Ints, out: Ints) -> int:
    """Write the legal moves into `out`, and return their number.

    With an empty `out`, only test for a legal move: the result is 0 if and only if there is none.
    """
    return _generate(state, out, False)


@compiled
def generate_noisy(state: Ints, out: Ints) -> int:
    """Write the legal captures and promotions into `out`, and return their number."""
    return _generate(state, out, True)


@inline
def _generate(state: Ints, out: Ints, only_noisy: bool) -> int:
    side = state[TURN]
    ours, occupied = state[SIDES + side], state[SIDES] | state[SIDES + 1]
    king = lowest_bit(pieces(state, side, KING))
    checks = checkers(state, side)
    if not (len(out) or checks) and _has_quiet_push(state, king, occupied):
        return 1
    wanted = state[SIDES + 1 - side] if only_noisy else ~ours
    # The king's moves cost the most to find, so a test for any legal move leaves them for last.
    count = _add_moves(out, 0, king, _king_targets(state, king, checks, wanted)) if len(out) else 0

    allowed, pinned = ~ours, 0
    if not state[KING_CAPTURE]:
        if clear_lowest_bit(checks):  # only the king can answer a double check
            allowed = 0
        elif checks:
            allowed = checks | BETWEEN[king, lowest_bit(checks)]
        pinned = _pinned(state, king)

    capturers = en_passant_capturers(state)
    for piece_type in range(KING):
        if count and not len(out):
            break
        sources = pieces(state, side, piece_type)
        while sources:
            source = lowest_bit(sources)
            sources = clear_lowest_bit(sources)
            targets = _pseudo_legal_targets(state, piece_type, source, occupied) & allowed
            if only_noisy:
                targets &= wanted | BACK_RANKS * (piece_type == PAWN)
            if pinned >> source & 1:
                targets &= RAY_THROUGH[king, source]
            if capturers >> source & 1:
                targets |= 1 << state[EN_PASSANT]
            if piece_type == PAWN and targets & BACK_RANKS:
                count = _add_promotions(state, out, count, source, targets)
            else:
                count = _add_moves(out, count, source, targets)
    return count if count or len(out) else popcount(_king_targets(state, king, checks, wanted))


@compiled
def _has_quiet_push(state: Ints, king: int, occupied: int) -> bool:
    """Return whether a pawn off the king's rays, so not pinned, can push without promoting."""
    side = state[TURN]
    king_rays = rook_attacks(king, occupied) | bishop_attacks(king, occupied)
    pawns = pieces(state, side, PAWN) & ~king_rays
    return bool((pawns >> 8 if side else pawns << 8) & ~occupied & ~BACK_RANKS)


@compiled
def _pseudo_legal_targets(state: Ints, piece_type: int, source: int, occupied: int) -> int:
    """Return a piece's pseudo-legal targets, including friendly pieces but not en passant."""
    if piece_type == PAWN:
        side = state[TURN]
        ahead = source + 8 - 16 * side
        push = 1 << ahead & ~occupied
        push |= ((push != 0) & (source >> 3 == 1 + 5 * side)) << (2 * ahead - source & 63)
        push &= ~occupied
        return int(push | PAWN_ATTACKS[side, source] & occupied)
    if piece_type == KNIGHT:
        return int(KNIGHT_ATTACKS[source])
    diagonal = bishop_attacks(source, occupied) if piece_type != ROOK else 0
    return diagonal | (rook_attacks(source, occupied) if piece_type != BISHOP else 0)


@compiled
def _king_targets(state: Ints, king: int, checks: int, wanted: int) -> int:
    """Return the king's legal targets among `wanted`, and its castling moves."""
    side = state[TURN]
    # Remove the king, or it would hide the square behind it from a slider that gives check.
    occupied = (state[SIDES] | state[SIDES + 1]) ^ 1 << king
    targets = steps = int(KING_ATTACKS[king] & wanted)
    while steps and not state[KING_CAPTURE]:
        step = lowest_bit(steps)
        targets ^= (attackers(state, 1 - side, step, occupied) != 0) << step
        steps = clear_lowest_bit(steps)

    rooks = 0 if checks else state[CASTLING] & state[SIDES + side]
    while rooks:
        rook = lowest_bit(rooks)
        rooks = clear_lowest_bit(rooks)
        direction = 1 if rook > king else -1
        clear = not BETWEEN[king, rook] & occupied and targets >> king + direction & 1
        if clear and (
            state[KING_CAPTURE] or not attackers(state, 1 - side, king + 2 * direction, occupied)
        ):
            targets |= 1 << king + 2 * direction
    return targets


@compiled
def _pinned(state: Ints, king: int) -> int:
    """Return the mover's pieces that stand alone between their king and an enemy slider."""
    other = 1 - state[TURN]
    theirs, queens = state[SIDES + other], pieces(state, other, QUEEN)
    snipers = rook_attacks(king, theirs) & (pieces(state, other, ROOK) | queens)
    snipers |= bishop_attacks(king, theirs) & (pieces(state, other, BISHOP) | queens)
    pinned = 0
    while snipers:
        blockers = BETWEEN[king, lowest_bit(snipers)] & state[SIDES + state[TURN]]
        if not clear_lowest_bit(blockers):
            pinned |= blockers
        snipers = clear_lowest_bit(snipers)
    return pinned


@compiled
def _add_moves(out: Ints, count: int, source: int, targets: int) -> int:
    """Append a move to each of `targets`, and return the new count.

    Moves are written UNROLL at a time, and so a little past the end: a loop exit costs more than a
    spare move.
    """
    total = count + popcount(targets)
    while len(out):
        for index in range(count, count + UNROLL):
            out[index] = pack_move(source, lowest_bit(targets), PAWN)
            targets = clear_lowest_bit(targets)
        count += UNROLL
        if not targets:
            break
    return total


@compiled
def _add_promotions(state: Ints, out: Ints, count: int, source: int, targets: int) -> int:
    """Append every allowed promotion on each of `targets`, and return the new count."""
    if state[CANNOT_PROMOTE] >> state[TURN] & 1:
        return count
    for promotion in range(QUEEN if state[KING_CAPTURE] else KNIGHT, KING):
        first, count = count, _add_moves(out, count, source, targets)
        for index in range(first, min(count, len(out))):
            out[index] |= pack_move(0, 0, promotion)
    return count
