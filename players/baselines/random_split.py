"""The betting game's `random-split`: cut the chips at random points, and bet the pieces."""

import numpy as np

from sparring.core.arrays import Floats, Ints
from sparring.core.seeds import derive
from sparring.envs.games.betting.rules import CHIPS, PLAYED
from sparring.players.player import Player, Turns


class RandomSplit(Player):
    """The `random-split` player. Its cuts come from the game's seed, so they last a whole game."""

    readable = True

    def choose(self, turns: Turns) -> Ints:
        options, states = turns.batch.game.options, turns.states
        chips, count = options["chips"], options["matches"] - 1
        cuts = derive(np.repeat(turns.game_seeds, count), np.tile(np.arange(count), len(turns)))
        ordered = np.sort(cuts.reshape(len(turns), count) % (chips + 1))
        gaps = np.diff(ordered, prepend=0, append=chips)
        rows = np.arange(len(turns))
        # It has fewer chips than it planned for only if it took over someone else's game.
        bets: Ints = np.minimum(gaps[rows, states[:, PLAYED]], states[rows, CHIPS + turns.seats])
        return bets


def next_bet_probs(chips: int, cuts_left: int, matches: int) -> Floats:
    """Return the probability of each next bet, given the past bets: (ties, chips left, bet).

    A sorted list of cuts comes from fewer draws the more of them are equal: its probability is in
    proportion to `1 / product of (the number of equal cuts)!`. So beside the chips left, all that
    matters is `ties`, the number of cuts made at the present place.
    """
    left, bets = np.ogrid[: chips + 1, : chips + 1]
    ties = np.arange(matches + 1)
    weights = np.broadcast_to(1.0 * (bets == left), (matches + 1, chips + 1, chips + 1))
    for _ in range(cuts_left):
        ways = weights.sum(axis=2)  # of making the cuts after this one
        ways /= ways.max()
        weights = np.tile(np.where(bets <= left, ways[1, left - bets], 0.0), (matches + 1, 1, 1))
        weights[:, :, 0] = ways[np.minimum(ties + 1, matches)] / (ties + 1)[:, None]
    probs: Floats = weights / np.maximum(weights.sum(axis=2, keepdims=True), 1e-300)
    return probs
