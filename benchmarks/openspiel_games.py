"""A survey of every OpenSpiel game that loads with its defaults, or of those that are named.

Each must be refused with its reason, or else train PPO for an iteration and play a tournament with
its snapshot, `random` and, where a search is allowed, `mcts:2`.
"""

import logging
import sys
import tempfile
from collections import Counter

import pyspiel

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.infra.ray.cluster import ray_session
from sparring.league import tournament
from sparring.players.solvers import exact_metric
from sparring.trainers import train

TARGET, MAX_PLIES = 70, 40
SETTINGS = {
    "steps": 1,
    "workers": 0,
    "games_per_runner": 4,
    "network.hidden": [16],
    "ppo.batch_size": 64,
    "ppo.minibatch_size": 64,
    "rating.games": 2,
}


def survey(name: str, home: str) -> list[str]:
    """Return what the game can do, or the reason why it is refused. Anything else is raised."""
    try:
        game = find_game(f"openspiel:{name}")
    except InputError as refusal:
        return [f"refused: {str(refusal).partition(': ')[2]}"]
    run = train("ppo", SETTINGS | {"game": game.spec}, run_id=f"run-{name}", home=home)
    can_search = not game.why_unsearchable()
    field = [run.run_id, "random", *["mcts:2"] * can_search]
    result = tournament(game.spec, field, games=2, max_plies=MAX_PLIES, workers=0, home=home)
    if failures := [note for note in run.notes + result.notes if "SpielError" in note]:
        raise RuntimeError(failures[0])
    return ["works", *["search"] * can_search, *["NashConv"] * bool(exact_metric(game))]


def main() -> None:
    logging.getLogger("sparring").setLevel(logging.ERROR)
    names = sys.argv[1:] or [g.short_name for g in pyspiel.registered_games() if g.default_loadable]
    counts = Counter[str]()
    with ray_session(0), tempfile.TemporaryDirectory() as home:
        for name in names:
            counts.update(found := survey(name, home))
            print(f"{name:<30}{', '.join(found)}", flush=True)
    print(f"\nOf {len(names)} games:")
    for outcome, count in counts.most_common():
        print(f"{count:>5}  {outcome}")
    print(f"  target {TARGET} that work: {'met' if counts['works'] >= TARGET else 'MISSED'}\n")


if __name__ == "__main__":
    main()
