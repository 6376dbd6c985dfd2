"""The `random` player."""

from sparring.envs.arrays import Floats, Ints
from sparring.players.player import Player, Turns, normalised


class RandomPlayer(Player):
    """Uniform over the legal actions."""

    readable = True

    def choose(self, turns: Turns) -> Ints:
        batch = turns.batch
        places = turns.move_seeds % batch.legal_counts[turns.rows, turns.seats]
        actions: Ints = batch.legal[turns.rows, turns.seats, places]
        return actions

    def policy(self, turns: Turns) -> Floats:
        return normalised(turns.masks)
