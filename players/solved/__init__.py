"""Solved games: the `table` player, and any player's exact distance from it."""

import functools
import pkgutil
from typing import cast

from sparring.envs.arrays import Floats
from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.players.player import Player, PolicyPlayer, Thought, Turns
from sparring.players.solved.solution import Measure, MoveGrader, Solution

SOLVERS = {
    "forest": "sparring.players.solved.forest:ForestSolution",
    "betting": "sparring.players.solved.betting:BettingSolution",
}


def solver(game: Game) -> type[Solution]:
    if game.name not in SOLVERS:
        raise InputError(f"{game.name} has no table. The solved games are: {', '.join(SOLVERS)}.")
    found: type[Solution] = pkgutil.resolve_name(SOLVERS[game.name])
    if obstacle := found.obstacle(game):
        raise InputError(f"{game.spec} {obstacle}.")
    return found


@functools.lru_cache(maxsize=4)
def solve(game: Game) -> Solution:
    """The game's solution. It is built when first needed, and not stored."""
    return solver(game)(game)


def exact_measure(game: Game) -> Measure | None:
    try:
        return solver(game).measure
    except InputError:
        return None


def move_grader(game: Game) -> MoveGrader | None:
    if not (exact_measure(game) and issubclass(solver(game), MoveGrader)):
        return None
    return cast(MoveGrader, solve(game))


def grade(player: Player) -> dict[str, float]:
    """The player's distance from perfect play, by the measure's key. Empty if there is no table."""
    measure = exact_measure(player.game)
    return {measure.key: solve(player.game).grade(player)} if measure else {}


class TablePlayer(PolicyPlayer):
    """Plays the solution."""

    readable = True

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._solution = solve(game)

    def can_play(self, game: Game) -> bool:
        return game.plays_like(self.game)

    def policy(self, turns: Turns) -> Floats:
        return self._solution.policy(turns)

    def think(self, turn: Turns) -> Thought:
        return super().think(turn)._replace(value=float(self._solution.worth(turn)[0]))
