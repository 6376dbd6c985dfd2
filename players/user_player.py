"""A user's own player: a function that picks one move or gives probabilities, or a subclass."""

import functools
import hashlib
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from sparring.core.arrays import Array, Bools, Floats, Ints
from sparring.core.errors import InputError
from sparring.core.seeds import derive
from sparring.core.user_code.failures import FailureLog
from sparring.core.user_code.job_files import local_path
from sparring.core.user_code.loading import UserCodeError, load_object, wrap_user_errors
from sparring.core.user_code.watchdog import guarded_call
from sparring.envs.game import Game
from sparring.players.player import ForfeitError, Player, TurnErrors, Turns, cause_of
from sparring.players.sampling import draw

PLAYER_ERROR = "player error"  # the reason for its forfeits
RETRIES = 3  # for a turn that fails outside a game
SUM_TOLERANCE = 0.01

Answers = dict[int, int | Floats]
"""An action, or the probability of each, by the index of the turn."""


class UserPlayer(Player):
    """A player that calls a user's function of (observation, mask, rng), seeded for each move."""

    policy_samples = 2_000

    def __init__(self, game: Game, label: str, build: Callable[[Game], Any]) -> None:
        """`build` returns the function for a game. Each process calls it itself."""
        super().__init__(game)
        self._build, self._label = build, f"The player {label}"
        self._failures = FailureLog("It is asked about that position again.")
        if not callable(self._policy_fn):
            raise InputError(f"{label} must return a function of (observation, mask, rng).")

    @classmethod
    def of_factory(cls, game: Game, source: str, options: Mapping[str, Any]) -> Self:
        """Return the player of `file.py:factory`, which is called with the game and the options."""
        player = cls(game, source, functools.partial(_call_factory, source, options))
        code = local_path(source.rpartition(":")[0]).read_bytes()
        player.checksum = hashlib.sha256(code).hexdigest()
        return player

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_policy_fn"}

    @functools.cached_property
    def _policy_fn(self) -> Any:
        with wrap_user_errors(self._label):
            return self._build(self.game)

    def choose(self, turns: Turns) -> Ints:
        actions = np.full(len(turns), -1)
        answers, errors = self._ask(turns)
        for turn, answer in answers.items():
            is_action = isinstance(answer, int)
            seeds = turns.move_seeds[[turn]]
            actions[turn] = answer if is_action else draw(np.atleast_2d(answer), seeds)[0]
        if errors:
            raise TurnErrors(actions, errors)
        return actions

    def policy(self, turns: Turns) -> Floats:
        """Return its probabilities, or a one-hot sample. A turn that fails is asked again."""
        return self._policy_with_retries(turns, RETRIES)

    def _policy_with_retries(self, turns: Turns, retries: int) -> Floats:
        probs = np.zeros((len(turns), turns.batch.game.action_count))
        answers, errors = self._ask(turns)
        for turn, answer in answers.items():
            if isinstance(answer, int):
                probs[turn, answer] = 1.0
            else:
                probs[turn] = answer
        if errors:
            if not retries:
                raise TurnErrors(np.full(len(turns), -1), errors)
            self._failures.add(map(cause_of, errors.values()))
            failed = turns[np.array(list(errors))]
            failed = replace(failed, move_seeds=derive(failed.move_seeds, retries))
            probs[list(errors)] = self._policy_with_retries(failed, retries - 1)
        return probs

    def _ask(self, turns: Turns) -> tuple[Answers, dict[int, InputError]]:
        answers: Answers = {}
        errors: dict[int, InputError] = {}
        policy_fn = self._policy_fn
        inputs = zip(turns.observations, turns.masks, turns.move_seeds, strict=True)
        for turn, (observation, mask, seed) in enumerate(inputs):
            try:
                answers[turn] = self._call_policy(policy_fn, observation, mask, seed)
            except UserCodeError as error:
                errors[turn] = ForfeitError(PLAYER_ERROR, str(error))
        return answers, errors

    def _call_policy(
        self, policy_fn: Any, observation: Array, mask: Bools, seed: int
    ) -> int | Floats:
        """Call the user's function for one turn, and check what it returns."""
        answer = guarded_call(
            self._label, policy_fn, observation, mask.copy(), np.random.default_rng(seed)
        )
        if (numbers := _as_numbers(answer)).shape == mask.shape:
            return self._legal_probs(numbers.astype(float), mask)
        action = numbers.item() if numbers.shape == () and numbers.dtype.kind != "f" else -1
        if not 0 <= action < len(mask):
            raise UserCodeError(
                f"{self._label} returned {reprlib.repr(answer)}. An action is a whole number "
                f"from 0 to {len(mask) - 1}, and probabilities are a list of {len(mask)}."
            )
        if not (mask[int(action)] or self.game.takes_masked_actions):
            raise UserCodeError(f"{self._label} returned {action}, which is masked.")
        return int(action)

    def _legal_probs(self, probs: Floats, mask: Bools) -> Floats:
        """Return the probabilities of the legal actions, scaled to add up to 1."""
        if not ((probs >= 0).all() and abs(probs.sum() - 1) <= SUM_TOLERANCE):
            raise UserCodeError(
                f"{self._label} returned numbers that are not probabilities: none may be "
                "negative, and they must add up to 1."
            )
        if not (legal := probs * mask).any():
            raise UserCodeError(f"{self._label} gave no probability to any legal action.")
        scaled: Floats = legal / legal.sum()
        return scaled


class GuardedPlayer(Player):
    """A user's own subclass of `Player`. If a call of it fails, it forfeits all those turns."""

    def __init__(self, player: Player) -> None:
        super().__init__(player.game)
        self._player, self._label = player, f"The player {player.name}"
        self.name, self.readable, self.batched = player.name, player.readable, player.batched
        self.block_games, self.policy_samples = player.block_games, player.policy_samples

    def can_play(self, game: Game) -> bool:
        return self._player.can_play(game)

    def choose(self, turns: Turns) -> Ints:
        try:
            actions = _as_numbers(guarded_call(self._label, self._player.choose, turns))
            if not _are_legal(actions, turns.masks | self.game.takes_masked_actions):
                raise UserCodeError(f"{self._label} must return a legal action for each turn.")
        except UserCodeError as error:
            raise ForfeitError(PLAYER_ERROR, str(error)) from error
        return actions.astype(np.int64)

    def policy(self, turns: Turns) -> Floats:
        probs: Floats = guarded_call(self._label, self._player.policy, turns)
        return probs

    def close(self) -> None:
        self._player.close()


def _are_legal(actions: Array, masks: Bools) -> bool:
    if actions.shape != (len(masks),) or actions.dtype.kind not in "iu":
        return False
    is_in_range = ((actions >= 0) & (actions < masks.shape[1])).all()
    return bool(is_in_range and masks[np.arange(len(masks)), actions].all())


def _call_factory(source: str, options: Mapping[str, Any], game: Game) -> Any:
    return load_object(source)(game, **options)


def _as_numbers(answer: object) -> Array:
    """Return a number, a list or a tensor as an array, and anything else as NaN."""
    try:
        numbers = np.asarray(answer)
    except (RuntimeError, TypeError, ValueError):
        return np.array(np.nan)
    return numbers if numbers.dtype.kind in "biuf" else np.array(np.nan)
