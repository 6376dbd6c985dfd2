"""Moves found by search, with its improved policy and its values as the targets."""

from ray.rllib.core.columns import Columns

from sparring.envs.arrays import Array
from sparring.players.player import Turns
from sparring.players.search import Effort, search
from sparring.trainers.searching import SearchingRunner

POLICY = "policy_targets"


class AlphaZeroRunner(SearchingRunner):
    def decide(self, turns: Turns, columns: dict[str, Array]) -> dict[str, Array]:
        own, game = self.settings.alphazero, turns.batch.game
        simulations = own.matching_rounds if game.simultaneous else own.simulations
        discount = self.settings.discount(game)
        effort = Effort(simulations, discount, own.candidates, True, own.trust, own.smoothing)
        verdict = search(turns, self.network.judge, effort)
        places = self.explored(verdict.places, turns, columns)
        return {Columns.ACTIONS: places, POLICY: verdict.policy, Columns.VF_PREDS: verdict.values}
