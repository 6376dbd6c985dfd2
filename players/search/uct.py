"""The `mcts:N` player: the tree search with UCB1 and random rollouts, which needs no network.

It plays the most visited move. Where seats move at once, good play is mixed, so it draws its move
in proportion to the visits.
"""

import numpy as np

from sparring.core.arrays import Floats
from sparring.core.errors import InputError
from sparring.core.user_code.failures import FailureLog
from sparring.core.user_code.loading import UserCodeError
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.game import Game
from sparring.players.player import (
    Decision,
    PolicyPlayer,
    TurnErrors,
    Turns,
    normalised,
    one_hot,
)
from sparring.players.sampling import draw
from sparring.players.search import on_clones, on_states
from sparring.players.search.base import SearchConfig

MAX_SIMULATIONS = 1_000_000
BLOCK_SIMULATIONS = 10_000  # for one move in each round of a block, so that workers share a match
SLOWER_IN_PYTHON = 50


class MctsPlayer(PolicyPlayer):
    """A player that runs UCT with a fixed number of simulations for each move."""

    def __init__(self, game: Game, simulations: int) -> None:
        super().__init__(game)
        if reason := game.why_unsearchable():
            raise InputError(f"mcts cannot play {game.spec}: {reason}.")
        self._config = SearchConfig(simulations, rollouts=True)
        self._failures = FailureLog(on_clones.DROPPED)
        cost = simulations * (1 if isinstance(game, CompiledGame) else SLOWER_IN_PYTHON)
        self.block_games = 2 * min(max(BLOCK_SIMULATIONS // cost, 1), self.block_games // 2)

    def policy(self, turns: Turns) -> Floats:
        """Return the policy that one search finds, which is itself a random sample."""
        visits = self._visits(turns)
        if not len(failed := np.flatnonzero(~visits.any(axis=1))):
            return self._policy_from(visits)
        visits[failed] = 1
        actions = draw(self._policy_from(visits), turns.move_seeds)
        actions[failed] = -1
        ((cause, _),) = self._failures.counts.most_common(1)
        raise TurnErrors(actions, dict.fromkeys(failed.tolist(), UserCodeError(cause)))

    def think(self, turn: Turns) -> Decision:
        visits = self._visits(turn)
        (action,) = draw(self._policy_from(visits), turn.move_seeds)
        return Decision(int(action), probs=normalised(np.floor(visits))[0])

    def _visits(self, turns: Turns) -> Floats:
        """Return each root's visits per action. A fractional part breaks ties by mean return."""
        if isinstance(turns.batch.game, CompiledGame):
            return on_states.rollout_search(turns, self._config)
        return on_clones.rollout_search(turns, self._config, self._failures)

    def _policy_from(self, visits: Floats) -> Floats:
        if self.game.simultaneous:
            return normalised(np.floor(visits))
        return one_hot(visits.argmax(axis=1), visits.shape[1])
