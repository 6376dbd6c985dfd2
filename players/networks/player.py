"""Playing by a network's policy or values, with or without a search."""

from typing import Any

import numpy as np
import torch

from sparring.envs.arrays import Floats, Ints
from sparring.envs.game import Game
from sparring.players.networks.network import Network
from sparring.players.player import Player, Thought, Turns, by_action, one_hot
from sparring.players.sampling import draw
from sparring.players.search import Effort, Verdict, search
from sparring.players.snapshot import Snapshot
from sparring.players.storage import checksum

CANDIDATES = 16  # at a Gumbel root


class NetworkPlayer(Player):
    """Plays a snapshot's policy: by drawing from it if `sample`, else its likeliest move."""

    readable = True

    def __init__(self, game: Game, snapshot: Snapshot, sample: bool | None = None) -> None:
        super().__init__(game)
        self.checksum = checksum(snapshot.weights)
        self.sample = snapshot.sample if sample is None else sample
        self._snapshot = snapshot
        self._network = restore(game, snapshot)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_network": None}  # a user's class cannot be pickled by its name

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _network=restore(state["game"], state["_snapshot"]))

    def can_play(self, game: Game) -> bool:
        return game.plays_like(self.game)

    def choose(self, turns: Turns) -> Ints:
        legal = turns.legal
        places = draw(self._chances(turns, legal), turns.move_seeds)
        return legal[np.arange(len(turns)), places].astype(np.int64)

    def policy(self, turns: Turns) -> Floats:
        legal = turns.legal
        chances = np.zeros((len(turns), self.game.action_count + 1))  # the padding goes last
        np.put_along_axis(chances, legal, self._chances(turns, legal), axis=1)
        return chances[:, :-1]

    def think(self, turn: Turns) -> Thought:
        action, legal, snapshot = int(self.choose(turn)[0]), turn.legal, self._snapshot
        (logits,), (value,) = self._network.judge(turn.observations, legal)
        if snapshot.has_policy:
            chances = torch.from_numpy(logits).softmax(dim=0).numpy()
            return Thought(action, float(value), by_action(turn, legal[0], chances, 0.0))
        merits = logits * float(self._network.unit)
        if snapshot.discount is not None:  # a dueling head, whose value is their mean
            merits += value - merits.mean()
        return Thought(
            action, float(merits.max()), merits=by_action(turn, legal[0], merits, -np.inf)
        )

    @torch.inference_mode()
    def _chances(self, turns: Turns, legal: Any) -> Floats:
        logits, _ = self._network(torch.from_numpy(turns.observations), torch.from_numpy(legal))
        if self.sample:
            chances: Floats = logits.softmax(dim=1).numpy()
            return chances
        return one_hot(logits.argmax(dim=1).numpy(), legal.shape[1])


class SearchingPlayer(NetworkPlayer):
    """Looks ahead with the snapshot's policy and values."""

    readable = False

    def __init__(
        self, game: Game, snapshot: Snapshot, sample: bool | None, simulations: int, gumbel: bool
    ) -> None:
        super().__init__(game, snapshot, game.simultaneous if sample is None else sample)
        self._effort = Effort(simulations, snapshot.discount or 0.0, CANDIDATES * gumbel)

    def think(self, turn: Turns) -> Thought:
        verdict, (legal,) = search(turn, self._network.judge, self._effort), turn.legal
        (place,) = draw(self._choice(verdict), turn.move_seeds)
        chances = by_action(turn, legal, verdict.policy[0], 0.0)
        return Thought(int(legal[place]), float(verdict.values[0]), chances)

    def _chances(self, turns: Turns, legal: Any) -> Floats:
        return self._choice(search(turns, self._network.judge, self._effort))

    def _choice(self, verdict: Verdict) -> Floats:
        if self.sample:
            return verdict.policy
        places = verdict.policy.argmax(axis=1) if self.game.simultaneous else verdict.places
        return one_hot(places, verdict.policy.shape[1])


def restore(game: Game, snapshot: Snapshot) -> Network:
    """The snapshot's network. Raises `RuntimeError` if its weights do not fit the game."""
    with torch.random.fork_rng(devices=[]):  # initial weights must not use up the caller's stream
        network = Network(game, snapshot.architecture, snapshot.values_afterstates)
    network.load_state_dict({name: torch.tensor(array) for name, array in snapshot.weights.items()})
    return network.eval()
