"""OpenSpiel's small games: any player's NashConv, and a solution by CFR+.

NashConv is what all the seats together would gain, were each in turn to switch to a best response
while the others played on (Lanctot et al., 2017). OpenSpiel computes both from a table of the
player's probabilities in every information state. `pyspiel` is imported only when it is needed, so
that a report can be written without it.
"""

import functools
import logging
from typing import Any, NamedTuple

import numpy as np

from sparring.core.arrays import Array, Floats, chunk_slices
from sparring.core.seeds import derive
from sparring.envs.game import Game
from sparring.envs.openspiel.game import MAX_HISTORIES, SpielGame, import_pyspiel
from sparring.players.player import Player, Turns, normalised
from sparring.players.solvers.solution import (
    SAME_POLICY,
    Estimate,
    ExactMetric,
    Solution,
    cross_validated,
)

TOLERANCE = 1e-4  # of the range of the returns: the NashConv at which CFR stops
MAX_VISITS = 2 * 10**7  # of histories, after which it stops anyway
FIRST_ITERATIONS = 32
FOLDS = 8  # independent estimates of a sampled policy
FOLD_QUERIES = 12  # times the player's `policy_samples`, for all information states together
MAX_ENTRIES = 2**22  # of the probabilities that one call returns

log = logging.getLogger(__name__)


class InformationStates(NamedTuple):
    """Every information state of a game, each with one position that belongs to it."""

    spiel: Any
    """The `pyspiel.Game`, with any simultaneous moves made one after another."""
    names: list[str]
    """The strings by which that game knows them."""
    turns: Turns
    legal: Array
    """The legal actions, padded with -1: (states, k). A policy has the same shape."""

    def table(self, policy: Floats) -> dict[str, list[tuple[int, float]]]:
        """Return the policy as OpenSpiel takes one."""
        rows = zip(self.names, self.legal.tolist(), policy.tolist(), strict=True)
        return {
            name: [pair for pair in zip(legal, probs, strict=True) if pair[0] >= 0]
            for name, legal, probs in rows
        }


class SpielSolution(Solution):
    """The average policy of CFR+, which nears an equilibrium in a zero-sum game for two."""

    game: SpielGame
    metric = ExactMetric(
        "nash_conv",
        "NashConv",
        "What the seats would gain in a game, added up, if each alone switched to a best response. "
        "It is 0 at an equilibrium.",
        perfect=0.0,
    )

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._rows: dict[tuple[int, str], int] = {}
        self._policy: Floats = np.zeros((0, 0))

    @classmethod
    def why_unsolvable(cls, game: Game) -> str | None:
        assert isinstance(game, SpielGame)
        if game.histories is None:
            return f"is too large to solve: it has over {MAX_HISTORIES:,} histories"
        if not game.has_information_states:
            return "cannot be solved: it has no information states with perfect recall"
        return None

    def measures(self, value: float) -> dict[str, float]:
        return {"nash_conv": value, "exploitability": value / self.game.seats}

    def prepare(self) -> None:
        """Run CFR+, for twice as long each time, until NashConv is small or the work is spent."""
        if self._rows:
            return
        pyspiel, known = import_pyspiel(), information_states(self.game)
        spiel, solver, done = known.spiel, pyspiel.CFRPlusSolver(known.spiel), 0
        enough = TOLERANCE * (spiel.max_utility() - spiel.min_utility())
        while True:
            for _ in range(done or FIRST_ITERATIONS):
                solver.evaluate_and_update_policy()
            done += done or FIRST_ITERATIONS
            average = solver.tabular_average_policy()
            gap = pyspiel.nash_conv(spiel, average)
            if gap <= enough or 2 * done * (self.game.histories or 0) > MAX_VISITS:
                break
        if gap > enough:
            log.warning("After %s iterations of CFR, table has a NashConv of %.3g.", done, gap)
        table, self._policy = average.policy_table(), np.zeros(known.legal.shape)
        for probs, name, legal in zip(self._policy, known.names, known.legal.tolist(), strict=True):
            by_action = dict(table[name])
            probs[:] = [by_action.get(action, 0.0) for action in legal]
        self.states, self.value = len(known.names), _returns(known, [average] * self.game.seats)[0]
        self._rows = {key: row for row, key in enumerate(_keys(known.turns))}

    def policy(self, turns: Turns) -> Floats:
        legal, probs = turns.legal, np.zeros((len(turns), self.game.action_count + 1))
        found = self._policy[[self._rows[key] for key in _keys(turns)], : legal.shape[1]]
        np.put_along_axis(probs, legal, found, axis=1)  # the padding goes last
        return probs[:, :-1]

    def grade(self, player: Player) -> float:
        known = information_states(self.game)
        return _nash_conv(known, _policy_of(player, known))

    def estimate(self, player: Player) -> Estimate:
        known = information_states(self.game)
        repeats = max(FOLD_QUERIES * player.policy_samples // len(known.names), 1)
        folds = [_policy_of(player, known, repeats, seed) for seed in range(2)]
        if np.allclose(folds[0], folds[1], rtol=0, atol=SAME_POLICY):
            return Estimate(_nash_conv(known, folds[0]))
        folds += [_policy_of(player, known, repeats, seed) for seed in range(2, FOLDS)]
        total = np.sum(folds, axis=0)
        fitted = _gains(known, total / FOLDS, folds)
        held_out = [_gains(known, (total - fold) / (FOLDS - 1), [fold])[0] for fold in folds]
        whole = _nash_conv(known, total / FOLDS)
        return cross_validated(whole, np.array(fitted), np.array(held_out), most=np.inf)


@functools.lru_cache(maxsize=2)
def information_states(game: SpielGame) -> InformationStates:
    """Walk the game's tree, and return its information states."""
    import_pyspiel()
    from sparring.envs.openspiel.batch import SpielBatch
    from sparring.envs.openspiel.rules import loaded
    from sparring.envs.openspiel.trials import histories, turn_based

    spiel, found = turn_based(loaded(game)), {}
    for state in histories(spiel):
        if (seat := state.current_player()) >= 0:
            name = state.information_state_string(seat)
            if name not in found:
                found[name] = (
                    seat,
                    state.simultaneous_game_state().clone() if game.at_once else state,
                )
    seats, states = zip(*found.values(), strict=True)
    rows = np.arange(len(found))
    turns = Turns(SpielBatch.of(game, states), rows, np.array(seats), rows, rows)
    return InformationStates(spiel, list(found), turns, turns.legal)


def _keys(turns: Turns) -> list[tuple[int, str]]:
    """Return each turn's seat and information state, in the game as it is played."""
    batch: Any = turns.batch
    pairs = zip(turns.seats.tolist(), batch.spiel_states(turns.rows), strict=True)
    return [(seat, state.information_state_string(seat)) for seat, state in pairs]


def _policy_of(player: Player, known: InformationStates, repeats: int = 1, seed: int = 0) -> Floats:
    """Return the mean of so many calls of the player's `policy` in each information state."""
    order, total = np.tile(known.turns.rows, repeats), np.zeros(known.legal.shape)
    for part in chunk_slices(len(order), MAX_ENTRIES // player.game.action_count):
        rows = order[part]
        seeds = derive(seed, part.start + np.arange(len(rows)))
        turns = Turns.of(known.turns.batch, rows, known.turns.seats[rows], seeds)
        legal = known.legal[rows]
        np.add.at(total, rows, np.take_along_axis(player.policy(turns), legal, 1) * (legal >= 0))
    return normalised(total)


def _nash_conv(known: InformationStates, policy: Floats) -> float:
    return max(float(import_pyspiel().nash_conv(known.spiel, known.table(policy))), 0.0)


def _gains(known: InformationStates, fitted_to: Floats, policies: list[Floats]) -> list[float]:
    """Return what the best responses to one policy gain, over all seats, against each of these."""
    pyspiel, seats, gains = import_pyspiel(), range(known.spiel.num_players()), []
    table, responses = known.table(fitted_to), []
    for seat in seats:
        response = pyspiel.TabularBestResponse(known.spiel, seat, table)
        response.value_from_state(known.spiel.new_initial_state())
        responses.append(response.get_best_response_policy())
    for policy in policies:
        usual = pyspiel.TabularPolicy(known.table(policy))
        tables = ([responses[s] if s == seat else usual for s in seats] for seat in seats)
        earned = sum(_returns(known, table)[seat] for seat, table in enumerate(tables))
        gains.append(earned - sum(_returns(known, [usual] * len(seats))))
    return gains


def _returns(known: InformationStates, policies: list[Any]) -> list[float]:
    """Return each seat's expected return, when they play these `pyspiel` policies."""
    root = known.spiel.new_initial_state()
    return list(import_pyspiel().expected_returns(root, policies, -1, True))
