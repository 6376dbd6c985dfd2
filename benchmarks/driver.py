"""What each further worker costs the driver, and so how many one driver can serve.

The driver's own processor time is measured, which the workers do not add to when they share its
cores. The batch is the config's, however many runners gather it. A real network adds latency.
"""

import tempfile
import time
from statistics import linear_regression, median

import torch

from sparring.envs.registry import find_game
from sparring.infra.cluster import ray_session
from sparring.league import tournament
from sparring.league.pool.matchmaking import Opponent
from sparring.players.networks.player import NetworkPlayer
from sparring.players.snapshot import Snapshot
from sparring.trainers.ledger import joined
from sparring.trainers.ppo.algorithm import SelfPlayPPO
from sparring.trainers.recipes import read_recipe, resolve

RUNNERS, ITERATIONS = (0, 1, 2, 4, 8), 9
FIELD, GAMES = ["mcts:1000", "mcts:500"], 4_000


def iteration(config: str, runners: int) -> tuple[float, float]:
    """The driver's seconds for gathering a batch, and for learning from it on one core."""
    settings = resolve(read_recipe(config))
    game, times = find_game(settings.game), []
    algorithm = SelfPlayPPO.build(game, settings, runners)
    snapshot = Snapshot(game, settings.network, 0, 0, True, algorithm.weights())
    algorithm.lineup = [Opponent(0.5, None), Opponent(0.5, NetworkPlayer(game, snapshot))]
    for _ in range(ITERATIONS):
        began = time.process_time()
        columns = joined([columns for columns, _ in algorithm._sample()])
        gathered = time.process_time()
        algorithm.learn(columns)
        times.append((gathered - began, time.process_time() - gathered))
    algorithm.stop()
    gathering, learning = map(median, zip(*times, strict=True))
    return gathering, learning


def training(config: str) -> None:
    (playing, learning), *remote = (iteration(config, runners) for runners in RUNNERS)
    each, fixed = linear_regression(RUNNERS[1:], [gathering for gathering, _ in remote])
    print(f"{config}, ms an iteration: playing {playing * 1e3:.0f}, learning {learning * 1e3:.0f}")
    print(f"  the driver's work for runners: {fixed * 1e3:.1f}, and {each * 1e3:.1f} for each")
    print(f"  playing is a tenth of learning at {10 * playing / learning:.0f} runners")
    print(f"  and another runner costs more than it saves at {(playing / each) ** 0.5:.0f}\n")


def playing_seconds(workers: int) -> float:
    """The driver's, for each game between the first block and the last."""
    marks = []
    with tempfile.TemporaryDirectory() as home:
        options = {"games": GAMES, "workers": workers, "home": home}
        tournament(
            "forest",
            FIELD,
            on_progress=lambda played, *_: marks.append((played, time.process_time())),
            **options,
        )
    (first, began), (last, ended) = marks[1], marks[-1]
    return (ended - began) / (last - first)


def main() -> None:
    torch.set_num_threads(1)
    with ray_session(max(RUNNERS)):
        for config in ("forest", "chess"):
            training(config)
        game, share = playing_seconds(0), playing_seconds(2)
    print(f"{' against '.join(FIELD)}, ms a game: {game * 1e3:.2f}, the driver {share * 1e3:.3f}")
    print(f"  the driver is busy all the time at {game / share:.0f} workers\n")


if __name__ == "__main__":
    main()
