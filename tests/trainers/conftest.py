"""A fixture that builds algorithms for the trainers' tests."""

import contextlib

import pytest

from sparring.trainers.config.files import read_config
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.schema import resolve
from sparring.trainers.run.loop import build_algorithm
from sparring.trainers.run.resources import Resources
from support.runs import SHORT

NO_LEAGUE = {
    "self_play.save_steps": 10**9,
    "self_play.play_against_latest_model_ratio": 1,
    "rating.anchors": ["random"],
    "rating.games": 2,
}


@pytest.fixture
def build(local_ray):
    """Yield a builder of algorithms that play themselves or `baselines`, and stop them after."""
    with contextlib.ExitStack() as stack:

        def build(changes=SHORT, runners=0, config="forest", baselines=(), steps=10**9, **top):
            values = {k: v for k, v in read_config(config).items() if "baselines" not in k}
            values |= changes | NO_LEAGUE | {"self_play.baselines": dict(baselines), "steps": steps}
            plan = Plan.of(resolve(values | top), None, {})
            algorithm = build_algorithm(plan, Resources(runners, gpus=0))
            stack.callback(algorithm.stop)
            return algorithm

        yield build
