"""The base of the players whose network was made by another program."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from sparring.core.arrays import Array, Bools, Floats, chunk_slices
from sparring.core.user_code.loading import UserCodeError, wrap_user_errors
from sparring.envs.game import Game
from sparring.players.player import PlayerOptions, PolicyPlayer, Turns, normalised, one_hot

MAX_ROWS = 2_048  # in one call of a model


class ModelOptions(PlayerOptions):
    sample: bool | None = None


class ModelPlayer(PolicyPlayer):
    """Plays by a model's logits for the legal actions: by drawing if `sample`, else the highest."""

    Options: ClassVar[type[ModelOptions]] = ModelOptions
    readable = True

    def __init__(self, game: Game, label: str, sample: bool) -> None:
        super().__init__(game)
        self.label, self.sample = label, sample

    @abstractmethod
    def logits(self, observations: Array, masks: Bools) -> Floats:
        """Return the logit of every action: (n, action count)."""

    def can_play(self, game: Game) -> bool:
        return game.plays_like(self.game)

    def policy(self, turns: Turns) -> Floats:
        observations, masks = turns.observations, turns.masks
        parts = chunk_slices(len(turns), MAX_ROWS)
        logits = np.concatenate([self._checked(observations[p], masks[p]) for p in parts])
        logits = np.where(masks, np.maximum(logits, np.finfo(np.float32).min), -np.inf)
        if not self.sample:
            return one_hot(logits.argmax(axis=1), logits.shape[1])
        return normalised(np.exp(logits - logits.max(axis=1, keepdims=True)))

    def try_out(self) -> None:
        """Ask for the first moves of a few games, so that a model which does not fit is refused."""
        batch = self.game.batch(np.arange(3))
        rows, seats = batch.pending_decisions()
        if len(rows):
            self.policy(Turns.of(batch, rows, seats, rows))

    def _checked(self, observations: Array, masks: Bools) -> Floats:
        with wrap_user_errors(self.label):
            logits = np.asarray(self.logits(observations, masks), float)
        if logits.shape != masks.shape:
            raise UserCodeError(
                f"{self.label} gives outputs of the shape {logits.shape[1:]}, and "
                f"{self.game.name} needs a logit for each of its {masks.shape[1]:,} actions."
            )
        if not (logits[masks] < np.inf).all():
            raise UserCodeError(f"{self.label} gave a logit that is not a finite number.")
        return logits
