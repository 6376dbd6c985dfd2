"""Benchmark of AlphaZero on OpenSpiel's Connect Four, against the same game compiled.

Both train by the config `alphazero`, with the same inputs and network, on one core.
"""

import contextlib

import torch

from benchmarks import spiel_connect_four
from benchmarks.timing import compare, pin_to_one_core, rates
from benchmarks.training import iteration_within
from sparring.infra.ray.cluster import ray_session
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import resolve

GAMES = {
    "OpenSpiel": "openspiel:connect_four",
    "compiled": f"{spiel_connect_four.__file__}:ConnectFour",
}
NETWORKS, TARGET = ([128, 128], [256, 256, 256]), 0.5


def main() -> None:
    with ray_session(0):
        pin_to_one_core()
        torch.set_num_threads(1)
        for hidden in NETWORKS:
            with contextlib.ExitStack() as stack:
                work = {}
                for name, game in GAMES.items():
                    values = read_config("alphazero") | {"game": game, "network.hidden": hidden}
                    work[name] = iteration_within(stack, resolve(values))
                measured = rates(work, seconds=1.5, rounds=5)
            compare(
                f"AlphaZero with layers of {hidden}: steps a second", measured, "OpenSpiel", TARGET
            )


if __name__ == "__main__":
    main()
