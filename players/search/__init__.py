"""Looking ahead with a network's help, in any compiled game. Nothing here knows of torch."""

from sparring.players.player import Turns
from sparring.players.search.matrix import solve_turn
from sparring.players.search.terms import Effort, Judge, Verdict
from sparring.players.search.tree import search_trees

__all__ = ["Effort", "Judge", "Verdict", "search"]


def search(turns: Turns, judge: Judge, effort: Effort) -> Verdict:
    """By a tree in a game of turns, and by one turn's payoff matrix where both move at once."""
    method = solve_turn if turns.batch.game.simultaneous else search_trees
    return method(turns, judge, effort)
