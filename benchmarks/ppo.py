"""Benchmark of whole PPO iterations: against RLlib on Forest, and Stable-Baselines3 on 2048.

Both sides get the same rules, network, precision and batch settings. The peer's best set-up counts.
"""

import logging
import tempfile
from pathlib import Path

from benchmarks.stock_rllib import StockRLlib
from benchmarks.stock_sb3 import StockSB3
from benchmarks.timing import compare, rates
from benchmarks.training import build, iteration
from sparring.core.arrays import Array
from sparring.infra.ray.cluster import ray_session
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import resolve
from sparring.trainers.config.settings import Settings

SMALL = {
    "network.hidden": [64, 64],
    "ppo.batch_size": 4096,
    "ppo.minibatch_size": 512,
    "ppo.epochs": 2,
}
FOREST = SMALL | {"game": "forest"}
SMALL_2048 = SMALL | {"game": "2048", "ppo.gamma": 0.99}
SHIPPED_2048 = read_config("2048-ppo") | {
    "ppo.learning_rate": 0.001,
    "ppo.entropy": 0.01,
    "bf16": False,
}
RLLIB_SETUPS = [(0, 64, True), (0, 64, False), (0, 256, False), (2, 64, False)]
SB3_ENVS = [16, 64, 256]
OURS = "Sparring, local runner"


class Ours:
    """Sparring's PPO, with the `iterate` and `weights` that the peers' wrappers have."""

    def __init__(self, settings: Settings) -> None:
        self._algorithm = build(settings)
        self.iterate = iteration(self._algorithm)

    def weights(self) -> dict[str, Array]:
        return self._algorithm.snapshot_weights()


def against_sb3(title: str, settings: Settings) -> None:
    contenders = {OURS: Ours(settings).iterate}
    contenders |= {f"MaskablePPO, {n} envs": StockSB3(settings, n).iterate for n in SB3_ENVS}
    compare(f"PPO steps a second, {title}", rates(contenders, seconds=3), OURS, target=5)


def against_rllib(logdir: Path) -> None:
    contenders = {OURS: Ours(settings := resolve(FOREST)).iterate}
    for runners, envs, to_numpy in RLLIB_SETUPS:
        name = f"stock, {runners} remote, {envs} envs, episodes_to_numpy={to_numpy}"
        contenders[name] = StockRLlib(settings, logdir, runners, envs, to_numpy).iterate
    compare("PPO steps a second, on Forest", rates(contenders, seconds=6), OURS, target=25)


def main() -> None:
    logging.disable(logging.WARNING)
    with ray_session(workers=2), tempfile.TemporaryDirectory() as logdir:
        against_sb3("on 2048 with two layers of 64", resolve(SMALL_2048))
        against_sb3("on 2048 with the network of 2048-ppo", resolve(SHIPPED_2048))
        against_rllib(Path(logdir))


if __name__ == "__main__":
    main()
