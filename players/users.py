"""A user's own player: `factory(game, **options)` returns a function that picks one move."""

import hashlib
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.envs.arrays import Ints
from sparring.envs.errors import InputError
from sparring.envs.foreign.game import ForeignGame
from sparring.envs.game import Game
from sparring.envs.shipped import located
from sparring.envs.user_code import blaming, load_object
from sparring.players.player import Player, Turns


class UsersPlayer(Player):
    """The function takes the observation, the mask and a generator seeded for that move."""

    def __init__(self, game: Game, source: str, options: Mapping[str, Any]) -> None:
        super().__init__(game)
        self._source, self._options = source, options
        self._pick = self._make()
        self.checksum = hashlib.sha256(located(source.rpartition(":")[0]).read_bytes()).hexdigest()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pick": None}  # a worker calls the factory itself

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._pick = self._make()

    def choose(self, turns: Turns) -> Ints:
        masks = turns.masks
        inputs = zip(turns.observations, masks.copy(), turns.move_seeds, strict=True)
        with blaming(f"The player {self._source}"):
            picks = [self._pick(seen, mask, np.random.default_rng(s)) for seen, mask, s in inputs]
        for pick in picks:
            if not (isinstance(pick, int | np.integer) and 0 <= pick < self.game.action_count):
                raise InputError(
                    f"The player {self._source} returned {reprlib.repr(pick)}. An action is a "
                    f"whole number from 0 to {self.game.action_count - 1}."
                )
        actions = np.array(picks, np.int64)
        # Our games punish a masked action. Another's might break, or let it through.
        masked = actions[~masks[np.arange(len(masks)), actions]]
        if len(masked) and isinstance(self.game, ForeignGame) and self.game.seats == 2:
            raise InputError(f"The player {self._source} returned {masked[0]}, which is masked.")
        return actions

    def _make(self) -> Any:
        with blaming(f"The player {self._source}"):
            pick = load_object(self._source)(self.game, **self._options)
        if not callable(pick):
            raise InputError(f"{self._source} must return a function of (observation, mask, rng).")
        return pick
