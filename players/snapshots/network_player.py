"""Playing by a snapshot's policy or action values, with or without a search."""

import functools
from typing import Any

import numpy as np
import torch

from sparring.core.arrays import Array, Floats, Ints
from sparring.core.storage import checksum
from sparring.envs.game import Game
from sparring.players.networks.evaluator import Evaluator
from sparring.players.networks.network import MASKED, Network
from sparring.players.player import Decision, Player, Turns, one_hot, scatter_by_action
from sparring.players.sampling import draw
from sparring.players.search import EvaluationCache, SearchConfig, SearchOutput, search
from sparring.players.snapshots.snapshot import Kind, Snapshot

GUMBEL_CANDIDATES = 16  # the actions that a Gumbel root considers


class NetworkPlayer(Player):
    """Plays a snapshot's policy: by drawing from it if `sample`, else its likeliest move."""

    readable = True

    def __init__(self, game: Game, snapshot: Snapshot, sample: bool | None = None) -> None:
        super().__init__(game)
        self.checksum = checksum(snapshot.weights)
        self.sample = snapshot.sample if sample is None else sample
        self._snapshot = snapshot
        self._evaluator = load_evaluator(game, snapshot)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_evaluator": None}  # a user's class cannot be pickled by its name

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _evaluator=load_evaluator(state["game"], state["_snapshot"]))

    @property
    def network(self) -> Network:
        return self._evaluator.network

    def can_play(self, game: Game) -> bool:
        return game.plays_like(self.game)

    def choose(self, turns: Turns) -> Ints:
        legal = turns.legal
        indices = draw(self._probs(turns, legal), turns.move_seeds)
        return legal[np.arange(len(turns)), indices].astype(np.int64)

    def policy(self, turns: Turns) -> Floats:
        legal = turns.legal
        probs = np.zeros((len(turns), self.game.action_count + 1))  # the padding goes last
        np.put_along_axis(probs, legal, self._probs(turns, legal), axis=1)
        return probs[:, :-1]

    def think(self, turn: Turns) -> Decision:
        action, legal = int(self.choose(turn)[0]), turn.legal
        if self._snapshot.kind == Kind.POLICY:
            (probs,), (value,) = self._evaluator.probs_and_values(turn.observations, legal)
            return Decision(action, float(value), scatter_by_action(turn, legal[0], probs, 0.0))
        (q_values,), (value,) = self.outputs(turn)
        return Decision(action, float(value), q_values=np.where(turn.masks[0], q_values, -np.inf))

    def outputs(self, turns: Turns) -> tuple[Floats, Floats]:
        """Return the logits or action values, (n, action count), and the states' values, (n,)."""
        legal = turns.legal
        logits, values = self._evaluator(turns.observations, legal)
        if self._snapshot.kind == Kind.Q_VALUES:
            logits = logits * float(self._evaluator.network.value_scale)
            if self._snapshot.discount is not None:  # a dueling head, whose value is their mean
                logits += (values - logits.mean(axis=1, where=legal >= 0))[:, None]
            values = logits.max(axis=1)
        spread = np.full((len(turns), self.game.action_count + 1), MASKED)  # the padding goes last
        np.put_along_axis(spread, legal, logits, axis=1)
        return spread[:, :-1], values

    def _probs(self, turns: Turns, legal: Array) -> Floats:
        """Return the probability with which it plays each of the legal actions, (n, k)."""
        if self.sample:
            return self._evaluator.probs_and_values(turns.observations, legal)[0]
        logits, _ = self._evaluator(turns.observations, legal)
        return one_hot(logits.argmax(axis=1), legal.shape[1])


class SearchPlayer(NetworkPlayer):
    """Plays by a search that the snapshot's policy and values guide."""

    readable = False

    def __init__(
        self, game: Game, snapshot: Snapshot, sample: bool | None, simulations: int, gumbel: bool
    ) -> None:
        mixes = game.simultaneous or game.needs_mixed_strategy
        super().__init__(game, snapshot, mixes if sample is None else sample)
        discount = snapshot.discount or 0.0
        self._config = SearchConfig(simulations, discount, GUMBEL_CANDIDATES * gumbel)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_cache"}

    @functools.cached_property
    def _cache(self) -> EvaluationCache:
        return EvaluationCache(self._evaluator, self.game.most_legal)

    def close(self) -> None:
        vars(self).pop("_cache", None)

    def think(self, turn: Turns) -> Decision:
        output, (legal,) = search(turn, self._cache, self._config), turn.legal
        (index,) = draw(self._probs_after(output), turn.move_seeds)
        probs = scatter_by_action(turn, legal, output.action_weights[0], 0.0)
        return Decision(int(legal[index]), float(output.values[0]), probs)

    def _probs(self, turns: Turns, legal: Array) -> Floats:
        return self._probs_after(search(turns, self._cache, self._config))

    def _probs_after(self, output: SearchOutput) -> Floats:
        if self.sample:
            return output.action_weights
        best = (
            output.action_weights.argmax(axis=1)
            if self.game.simultaneous
            else output.action_indices
        )
        return one_hot(best, output.action_weights.shape[1])


def load_evaluator(game: Game, snapshot: Snapshot) -> Evaluator:
    """Return the snapshot's network, or raise `RuntimeError` if its weights do not fit the game."""
    with torch.random.fork_rng(devices=[]):  # initial weights must not use up the caller's stream
        network = Network.for_game(game, snapshot.architecture, snapshot.kind == Kind.AFTERSTATE)
    network.load_state_dict({name: torch.tensor(array) for name, array in snapshot.weights.items()})
    return Evaluator(network.eval())
