"""Tree search, guided by a network or by random rollouts. Nothing here uses torch.

`mcts.py` is the one search, on the arrays of `tree.py` and by the rules of `action_selection.py`.
It never touches a game: `on_states.py` plays its moves on compiled states, and `on_clones.py` on
any game that can be cloned. `matrix.py` takes its place where a network guides two seats that move
at once. `cache.py` spares a network the positions that it has seen, and `uct.py` is `mcts:N`.
"""

from sparring.core.user_code.failures import FailureLog
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.game import Game
from sparring.envs.utility import Utility
from sparring.players.player import Turns
from sparring.players.search import on_clones, on_states
from sparring.players.search.base import Evaluate, SearchConfig, SearchOutput
from sparring.players.search.cache import EvaluationCache
from sparring.players.search.matrix import solve_turn

__all__ = [
    "Evaluate",
    "EvaluationCache",
    "SearchConfig",
    "SearchOutput",
    "search",
    "why_no_guided_search",
]

_failures = FailureLog(on_clones.DROPPED)


def search(turns: Turns, evaluate: Evaluate, config: SearchConfig) -> SearchOutput:
    """Search from each turn: by MCTS, or by a one-step matrix game if moves are simultaneous."""
    game = turns.batch.game
    if game.simultaneous:
        return solve_turn(turns, evaluate, config)
    if isinstance(game, CompiledGame):
        return on_states.guided_search(turns, evaluate, config)
    return on_clones.guided_search(turns, evaluate, config, _failures)


def why_no_guided_search(game: Game) -> str | None:
    """Return why `search` cannot play this game, as a clause, or None if it can."""
    is_zero_sum = game.seats == 2 and game.utility in (Utility.WIN_LOSS, Utility.ZERO_SUM)
    if game.simultaneous and not (is_zero_sum and isinstance(game, CompiledGame)):
        return "moves at once can be searched only in a compiled zero-sum game for two"
    return game.why_unsearchable()
