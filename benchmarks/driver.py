"""Benchmark of the most that a driver can take in, which limits how many workers it can use.

The driver learns on one thread. A few real Ray actors feed it recorded fragments as fast as it
takes them, in fragments as small and as many as those of a large cluster. That rate, over the rate
at which one worker plays, estimates the workers that it could keep busy. It leaves out the network.
"""

import contextlib
import itertools
import tempfile
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from benchmarks.timing import Work, rates
from benchmarks.training import build, iteration
from sparring.infra.ray.cluster import ray_session
from sparring.league import tournament
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import Values, resolve
from sparring.trainers.config.settings import Settings
from sparring.trainers.rollout.runner_group import RemoteRunner
from sparring.trainers.rollout.samplers import OffPolicySampler, Sampler
from sparring.trainers.run.resources import most_useful_runners

CONFIGS = ("chess-nnue", "chess-alphazero", "tetris", "2048-dqn", "chess", "forest")
DEEPER: dict[str, tuple[str, Values]] = {
    "chess-nnue": ("5,000 nodes", {"nnue.nodes": 5_000}),
    "chess-alphazero": ("200 simulations", {"alphazero.simulations": 200}),
}
"""Searches that give the workers more to do, and the learner the same."""
TARGET_CASE, TARGET = "chess-nnue, 5,000 nodes", 100
FEEDERS, RECORDED, SECONDS = 2, 16, 1.5
FIELD, GAMES = ["mcts:1000", "mcts:500"], 4_000


def recording(runner_class: Any) -> type:
    """Return a runner that plays its first fragments, and then only repeats them."""

    class Recording(runner_class):
        _fragments: Any = None

        def set_state(self, state: dict[str, Any]) -> None:
            if not self._fragments:
                super().set_state(state)

        def sample(self, **options: Any) -> Any:
            if not self._fragments:
                play = super().sample
                self._fragments = itertools.cycle([play(**options) for _ in range(RECORDED)])
            return next(self._fragments)

    return Recording


@contextlib.contextmanager
def intake(settings: Settings) -> Iterator[Work]:
    """Yield work that takes a batch in and learns from it, with the replay buffer full."""
    params, call = settings.hyperparameters, Sampler._call
    workers = min(most_useful_runners(settings), TARGET)
    fragments = min(workers, OffPolicySampler.MOST_FRAGMENTS)
    size = max(params.batch_size // fragments, settings.games_per_runner)

    def small_call(sampler: Sampler, runner: RemoteRunner, _: int) -> int:
        return call(sampler, runner, size)

    kind = params.algorithm_class(settings)
    with (
        mock.patch.object(kind, "runner_class", recording(kind.runner_class)),
        mock.patch.object(Sampler, "_call", small_call),
        mock.patch.object(OffPolicySampler, "QUEUE_DEPTH", 2 * workers // FEEDERS),
    ):
        algorithm = build(settings, FEEDERS)
        algorithm.train()
        replay = algorithm.replay_buffer
        while 0 < len(replay) < params.replay_capacity:
            replay.add({key: column.copy() for key, column in replay.contents().items()})
        yield iteration(algorithm)
        algorithm.stop()


@contextlib.contextmanager
def playing(settings: Settings) -> Iterator[Work]:
    """Yield work in which one runner plays a few steps of each game, with untrained weights."""
    small = {f"{settings.algorithm}.batch_size": 2 * settings.games_per_runner}
    algorithm = build(settings, 0, {} if settings.hyperparameters.on_policy else small)
    request = algorithm.league.main_request()
    yield lambda: len(algorithm.sample(request)["obs"])
    algorithm.stop()


def workers_of(config: str) -> dict[str, float]:
    """Print and return the workers that a config can use, and a deeper search of it."""
    cases = {config: (values := read_config(config) | {"synchronous": False})}
    if config in DEEPER:
        cases[f"{config}, {DEEPER[config][0]}"] = values | DEEPER[config][1]
    with contextlib.ExitStack() as stack:
        work = {name: stack.enter_context(playing(resolve(each))) for name, each in cases.items()}
        played = rates(work | {"driver": stack.enter_context(intake(resolve(values)))}, SECONDS, 5)
    taken = played.pop("driver")
    for name, rate in played.items():
        print(f"  {name:<34}{rate:>12,.0f}{taken:>12,.0f}{taken / rate:>10.1f}", flush=True)
    return {name: taken / rate for name, rate in played.items()}


def playing_seconds(workers: int) -> float:
    """Return the driver's CPU seconds per tournament game, without start-up and the report."""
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
    print(f"{'Steps a second':<36}{'one worker':>12}{'the driver':>12}{'workers':>10}")
    with ray_session(FEEDERS):
        workers = {name: count for each in CONFIGS for name, count in workers_of(each).items()}
        verdict = "met" if workers[TARGET_CASE] >= TARGET else "MISSED"
        print(f"  target {TARGET} for {TARGET_CASE}: {verdict}\n")
        game, share = playing_seconds(0), playing_seconds(2)
    print(f"{' against '.join(FIELD)}, ms a game: {game * 1e3:.2f}, the driver {share * 1e3:.3f}")
    print(f"  the driver is busy all the time at {game / share:.0f} workers\n")


if __name__ == "__main__":
    main()
