"""The `random` player."""

from sparring.core.arrays import Floats, Ints
from sparring.players.player import Player, Turns, normalised


class RandomPlayer(Player):
    """A player that samples uniformly from the legal actions."""

    readable = True

    def choose(self, turns: Turns) -> Ints:
        batch = turns.batch
        indices = turns.move_seeds % batch.legal_counts[turns.rows, turns.seats]
        actions: Ints = batch.legal[turns.rows, turns.seats, indices]
        return actions

    def policy(self, turns: Turns) -> Floats:
        return normalised(turns.masks)
