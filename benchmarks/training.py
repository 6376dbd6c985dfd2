"""Helpers that build algorithms to time, which play pure self-play and take no snapshots."""

import contextlib

from benchmarks.timing import Work
from sparring.trainers.algorithms.base import SelfPlayAlgorithm
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.schema import Values, as_values, resolve
from sparring.trainers.config.settings import Settings
from sparring.trainers.run.loop import build_algorithm
from sparring.trainers.run.resources import Resources

NEVER = 10**12
SELF_PLAY_ONLY: Values = {
    "time": None,
    "steps": NEVER,
    "phases": [],
    "self_play.save_steps": NEVER,
    "self_play.play_against_latest_model_ratio": 1,
    "self_play.baselines": {},
    "rating.anchors": ["random"],
    "rating.games": 2,
}


def build(settings: Settings, runners: int = 0, changes: Values | None = None) -> SelfPlayAlgorithm:
    """Return the algorithm of these settings, on the Ray that is running."""
    values = as_values(settings) | SELF_PLAY_ONLY | (changes or {})
    return build_algorithm(Plan.of(resolve(values), None, {}), Resources(runners, gpus=0))


def iteration(algorithm: SelfPlayAlgorithm) -> Work:
    """Return work that trains for one iteration, and counts its steps."""
    return lambda: algorithm.train()["env_runners"]["num_env_steps_sampled"]


def iteration_within(stack: contextlib.ExitStack, settings: Settings) -> Work:
    """Return the `iteration` of a new algorithm, which stops when the stack closes."""
    stack.callback((algorithm := build(settings)).stop)
    return iteration(algorithm)
