"""Benchmark of UCT with one random rollout per simulation, against OpenSpiel's C++ bot.

Both search the empty 4x4 board for four in a line, on one core. OpenSpiel has no torus, so it plays
its m,n,k game, which has 10 lines to check where Forest has 16.
"""

import pyspiel

from benchmarks.timing import compare, rates
from sparring.envs import make
from sparring.players import load
from sparring.players.search.action_selection import C_UCB

SIMULATIONS = 1_000


def main() -> None:
    env = make("forest")
    env.reset(seed=0)
    player = load(f"mcts:{SIMULATIONS}", "forest")

    def ours() -> int:
        player.act(env)
        return SIMULATIONS

    game = pyspiel.load_game("mnk", {"m": 4, "n": 4, "k": 4})
    evaluator = pyspiel.RandomRolloutEvaluator(n_rollouts=1, seed=0)
    bot = pyspiel.MCTSBot(
        game, evaluator, C_UCB, SIMULATIONS, 1_000, solve=False, seed=0, verbose=False
    )

    def theirs() -> int:
        return bot.mcts_search(game.new_initial_state()).explore_count

    measured = rates({"Sparring": ours, "OpenSpiel": theirs}, seconds=2)
    compare(f"MCTS simulations a second, {SIMULATIONS:,} a move", measured, "Sparring", target=25)


if __name__ == "__main__":
    main()
