"""Solved games: the `table` player, and any player's exact distance from it."""

import functools
import pkgutil
from typing import cast

from sparring.core.arrays import Floats
from sparring.core.errors import InputError
from sparring.envs.game import Game
from sparring.players.player import Decision, Player, PolicyPlayer, Turns
from sparring.players.solvers.solution import Estimate, ExactMetric, MoveGrader, Solution

SOLVERS = {
    "forest": "sparring.players.solvers.forest:ForestSolution",
    "betting": "sparring.players.solvers.betting:BettingSolution",
    "openspiel": "sparring.players.solvers.openspiel:SpielSolution",
}


def solver(game: Game) -> type[Solution]:
    """Return the class that solves the game, or raise `InputError` if none can."""
    if (family := game.name.partition(":")[0]) not in SOLVERS:
        raise InputError(
            f"{game.name} has no table. Only forest, betting and OpenSpiel's small games have."
        )
    solution_class: type[Solution] = pkgutil.resolve_name(SOLVERS[family])
    if reason := solution_class.why_unsolvable(game):
        raise InputError(f"{game.spec} {reason}.")
    return solution_class


@functools.lru_cache(maxsize=4)
def solve(game: Game) -> Solution:
    """Return the game's solution. It is built when first needed, and not stored on disk."""
    return solver(game)(game)


def exact_metric(game: Game) -> ExactMetric | None:
    """Return the metric of distance from perfect play, or None if the game is not solved."""
    try:
        return solver(game).metric
    except InputError:
        return None


def why_ungraded(game: Game) -> list[str]:
    """Return a note if other games of its kind have an exact measure, and this one has none."""
    try:
        if game.name.partition(":")[0] in SOLVERS:
            solver(game)
    except InputError as error:
        return [f"There is no exact measure. {error}"]
    return []


def move_grader(game: Game) -> MoveGrader | None:
    """Return the game's solution if it can grade single moves, and otherwise None."""
    if not (exact_metric(game) and issubclass(solver(game), MoveGrader)):
        return None
    return cast(MoveGrader, solve(game))


def grade(player: Player) -> dict[str, float]:
    """Return the metrics of `grade_with_notes`. A readable player has only the exact one."""
    return grade_with_notes(player)[0]


def grade_with_notes(player: Player) -> tuple[dict[str, float], list[str]]:
    """Return metrics of the player's distance from perfect play, and notes on them.

    An estimate also has its 95% interval, as `KEY_low` and `KEY_high`. A game that is not solved
    has no metrics.
    """
    if not (metric := exact_metric(player.game)):
        return {}, []
    solution = solve(player.game)
    value, interval = (
        Estimate(solution.grade(player)) if player.readable else solution.estimate(player)
    )
    if interval is None:
        return solution.measures(value), []
    low, high = interval
    note = (
        f"The {metric.noun} is an estimate (95% interval: {low:.3f} to {high:.3f}), "
        f"since the moves of {player.name} vary and their probabilities can only be sampled."
    )
    measures = solution.measures(value)
    for end, bound in (("low", low), ("high", high)):
        measures |= {f"{key}_{end}": each for key, each in solution.measures(bound).items()}
    return measures, [note]


class TablePlayer(PolicyPlayer):
    """The `table` player, which follows the optimal policy of a solved game."""

    readable = True

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._solution = solve(game)
        self._solution.prepare()

    def can_play(self, game: Game) -> bool:
        return game.plays_like(self.game)

    def policy(self, turns: Turns) -> Floats:
        return self._solution.policy(turns)

    def think(self, turn: Turns) -> Decision:
        values = self._solution.state_values(turn)
        return super().think(turn)._replace(value=None if values is None else float(values[0]))
