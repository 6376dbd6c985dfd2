"""The betting game's `random-split`: cut the chips at random places, and bet the pieces."""

import numpy as np

from sparring.envs.arrays import Floats, Ints
from sparring.envs.betting.rules import CHIPS, PLAYED
from sparring.envs.seeds import derive
from sparring.players.player import Player, Turns


class RandomSplit(Player):
    """It derives its cuts from the game's seed, and so keeps to them for a whole game."""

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


def split_chances(chips: int, cuts_left: int, matches: int) -> Floats:
    """The chance of each next bet, as far as its past bets tell: (ties, chips left, bet).

    A sorted list of cuts comes from fewer draws the more of them are equal: its chance is in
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
    chances: Floats = weights / np.maximum(weights.sum(axis=2, keepdims=True), 1e-300)
    return chances
