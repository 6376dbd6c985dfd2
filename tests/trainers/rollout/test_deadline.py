"""A run's time limit holds even within a long iteration, and compiling does not count."""

import math
import pickle

import numba
import pytest

from sparring.trainers import train
from sparring.trainers.rollout import deadline
from sparring.trainers.rollout.deadline import Deadline
from support.runs import SHORT, SHORT_ALPHAZERO, learner_metrics


def test_the_clock_stands_still_while_numba_compiles(monkeypatch):
    monkeypatch.setattr(deadline.time, "monotonic", lambda: 0.0)
    before = deadline.now()
    numba.njit(lambda: 1)()
    assert deadline.now() < before


def test_a_deadline_keeps_its_time_left_on_another_clock(monkeypatch):
    sent = pickle.dumps(Deadline(100))
    monkeypatch.setattr(deadline, "now", lambda: 1e12)
    received = pickle.loads(sent)
    assert not received.has_passed
    monkeypatch.setattr(deadline, "now", lambda: 1e12 + 101)
    assert received.has_passed


def test_a_search_that_outlasts_the_run_is_cut_short(trained, home, monkeypatch):
    monkeypatch.setattr(deadline, "GRACE_SECONDS", 0)
    changes = SHORT_ALPHAZERO | {"alphazero.simulations": 100_000, "time": 0.5}
    result = train("forest", changes, home=home)
    assert (result.steps, result.interrupted) == (0, False)
    assert "The time ran out before a step" in result.notes[-1]


def test_a_batch_that_is_cut_short_is_learned_from_as_far_as_time_allows(build, monkeypatch):
    algorithm = build(SHORT | {"ppo.batch_size": 2**22, "ppo.epochs": 1_000})
    looks = iter(range(10**9))

    class AfterTwentyLooks(Deadline):
        has_passed = property(lambda _: next(looks) >= 20)

    monkeypatch.setattr(Deadline, "of_run", lambda *_: AfterTwentyLooks())
    result = algorithm.train()
    assert algorithm.steps == pytest.approx(19 * SHORT["games_per_runner"], rel=0.1)
    assert math.isfinite(learner_metrics(result)["value_loss"])
    assert next(looks) == 22  # the runner's, and then one by the learner
