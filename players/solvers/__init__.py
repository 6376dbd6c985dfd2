"""Solved games: the `table` player, and any player's exact distance from it."""

import contextlib
import functools
import pkgutil
from typing import cast

from sparring.core.arrays import Floats
from sparring.core.errors import InputError
from sparring.envs.game import Game
from sparring.envs.wrappers.compiled_game import CompiledGameProxy
from sparring.players.player import Decision, Player, PolicyPlayer, Turns
from sparring.players.solvers.solution import Estimate, ExactMetric, MoveGrader, Solution

USERS = "a user's compiled game"  # a family that no game's name begins with
SOLVERS = {
    "forest": "sparring.players.solvers.forest:ForestSolution",
    "betting": "sparring.players.solvers.betting:BettingSolution",
    "openspiel": "sparring.players.solvers.openspiel:SpielSolution",
    USERS: "sparring.players.solvers.minimax:MinimaxSolution",
}
QUICK_POSITIONS = 1_000_000  # the most in a user's game that is solved and graded unasked


def solver(game: Game) -> type[Solution]:
    """Return the class that solves the game, or raise `InputError` if none can.

    Whether a user's game is small enough shows only when it is solved.
    """
    if (family := _family(game)) not in SOLVERS:
        raise InputError(
            f"{game.name} has no table. Only forest, betting, and small games that are compiled or "
            "OpenSpiel's have."
        )
    solution_class: type[Solution] = pkgutil.resolve_name(SOLVERS[family])
    if reason := solution_class.why_unsolvable(game):
        raise InputError(f"{game.spec} {reason}.")
    return solution_class


@functools.lru_cache(maxsize=4)
def solve(game: Game) -> Solution:
    """Return the game's solution. It is built when first needed, and not stored on disk."""
    return (_family(game) == USERS and _quick_solution(game)) or solver(game)(game)


def exact_metric(game: Game) -> ExactMetric | None:
    """Return the metric of distance from perfect play, if it is quick enough to take unasked."""
    try:
        metric = solver(game).metric
    except InputError:
        return None
    return metric if _family(game) != USERS or _quick_solution(game) else None


def move_grader(game: Game, any_size: bool = False) -> MoveGrader | None:
    """Return the game's solution if it can grade single moves, and is quick or `any_size`."""
    with contextlib.suppress(InputError):
        if (any_size or exact_metric(game)) and issubclass(solver(game), MoveGrader):
            return cast(MoveGrader, solve(game))
    return None


def grade(player: Player) -> dict[str, float]:
    """Return the metrics of `grade_with_notes`, if the game has an `exact_metric`."""
    return grade_with_notes(player)[0] if exact_metric(player.game) else {}


def grade_with_notes(player: Player) -> tuple[dict[str, float], list[str]]:
    """Return metrics of the player's distance from perfect play, and notes on them.

    An estimate also has its 95% interval, as `KEY_low` and `KEY_high`. A game that cannot be solved
    has no metrics, and a note if others like it can.
    """
    is_expected = _family(player.game) in SOLVERS.keys() - {USERS}
    try:
        is_expected = bool(solver(player.game))
        solution = solve(player.game)
    except InputError as error:
        return {}, [f"There is no exact measure. {error}"] * is_expected
    value, interval = (
        Estimate(solution.grade(player)) if player.readable else solution.estimate(player)
    )
    if interval is None:
        return solution.measures(value), []
    low, high = interval
    note = (
        f"The {solution.metric.noun} is an estimate (95% interval: {low:.3f} to {high:.3f}), "
        f"since the moves of {player.name} could only be sampled."
    )
    measures = solution.measures(value)
    for end, bound in (("low", low), ("high", high)):
        measures |= {f"{key}_{end}": each for key, each in solution.measures(bound).items()}
    return measures, [note]


def _family(game: Game) -> str:
    return USERS if isinstance(game, CompiledGameProxy) else game.name.partition(":")[0]


@functools.lru_cache(maxsize=4)
def _quick_solution(game: CompiledGameProxy) -> Solution | None:
    from sparring.players.solvers.minimax import MinimaxSolution

    with contextlib.suppress(InputError):
        solver(game)
        return MinimaxSolution(game, QUICK_POSITIONS)
    return None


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
