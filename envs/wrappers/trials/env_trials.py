"""The trial games of a user's environment, which yield its digests and notes.

A few are played here, and decide whether it is refused. A child process then plays them again, to
see that they follow their seeds, and plays as many more as it has time for, to reach rare rules.
"""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sparring.core.errors import InputError
from sparring.core.user_code.loading import UserCodeError
from sparring.core.user_code.watchdog import guarded_call
from sparring.envs.utility import Utility, utility_of
from sparring.envs.wrappers.codec import SeatCodec
from sparring.envs.wrappers.drivers import Driver, make_driver
from sparring.envs.wrappers.drivers.rllib_env import without_pettingzoo_wrapper
from sparring.envs.wrappers.trials.common import (
    IGNORES_SEED,
    NO_REWARD,
    SHARES_STATE,
    STICKINESS,
    TRIAL_GAMES,
    consequence,
)
from sparring.envs.wrappers.trials.digests import SHORT_STEPS, Digest, DigestBuilder
from sparring.envs.wrappers.trials.forking import compute_in_child, receive

TRIAL_STEPS = 200
ATTEMPTS = 3
GRACE_SECONDS = 5.0  # beyond the time that they should take, after which replays are given up
FURTHER_SECONDS = 1.5
SLOW_STEP_SECONDS = 0.002  # too slow for further trials to be worth that wait

EQUAL_RETURNS = (
    "All seats had the same return in every random trial game, so they are scored as a team. If "
    "they compete, add the game option sparring_utility=general_sum. If not, "
    "sparring_utility=identical removes this note."
)


class Trial(NamedTuple):
    """A series of games with seeds from `seed` upwards, until they total `min_steps`."""

    seed: int
    max_steps: int
    """The number of steps after which one game is cut off."""
    min_steps: int = 1
    stickiness: float = 0.0
    """The probability that a seat repeats its last action, if that is legal."""


# Stored digests are compared by their index in this list, so it may only grow at its end.
TRIALS = [
    Trial(0, SHORT_STEPS, SHORT_STEPS),
    *(Trial(seed, TRIAL_STEPS) for seed in range(TRIAL_GAMES)),
    *(Trial(1000 * (n + 1), 1000, 200, STICKINESS[n % len(STICKINESS)]) for n in range(20)),
]
FIRST_TRIALS, FURTHER_TRIALS = range(1, 1 + TRIAL_GAMES), range(1 + TRIAL_GAMES, len(TRIALS))


class TrialResult(NamedTuple):
    """The result of playing one trial."""

    digest: Digest
    steps: int
    seconds: float
    ended: bool
    """Whether a game came to its end."""
    returns: list[list[float]]
    """Each seat's return in each game, as far as it was played."""
    simultaneous: bool
    """Whether several seats acted in the same step."""
    start: bytes
    """The first observation of the first game."""


class Replay(NamedTuple):
    """A trial that was played twice."""

    trial_index: int
    """The trial's index in TRIALS."""
    result: TrialResult
    fault: str | None
    """IGNORES_SEED or SHARES_STATE, if it did not go the same way again."""


class TrialReport(NamedTuple):
    """What the trial games showed."""

    digests: tuple[Digest | None, ...]
    notes: tuple[str, ...]
    min_length: int
    """The length of the shortest of the first games."""
    simultaneous: bool
    """Whether several seats acted in the same step of one of the first games."""
    utility: Utility
    starts_vary: bool
    """Whether the first observation depends on the seed."""


def run_trials(
    source: str, create_env: Callable[[], Any], driver: Driver, utility: Utility | None
) -> TrialReport:
    """Play the trial games with `driver`, and close its environment. `utility` is the user's."""
    start = time.monotonic()
    if without_pettingzoo_wrapper(create_env()) is driver.env:
        raise InputError("its factory must return a new environment at each call")
    creation_seconds = time.monotonic() - start
    player = _TrialPlayer(source, create_env, driver.codecs, driver)
    first = player.play_first()
    notes = player.get_driver().notes()
    player.close()
    replays = _replay_in_child(
        lambda: _TrialPlayer(source, create_env, driver.codecs), first, creation_seconds
    )

    results = [*first.values(), *(replay.result for replay in replays)]
    found = utility_of(np.array([returns for each in results for returns in each.returns]))
    if any(each.ended for each in results) and not any(r.digest.reward_norm for r in results):
        notes.append(NO_REWARD.format(consequence=consequence(len(driver.codecs))))
    elif found == Utility.IDENTICAL and not utility:
        notes.append(EQUAL_RETURNS)
    faults = {replay.fault for replay in replays}
    notes += [fault for fault in (IGNORES_SEED, SHARES_STATE) if fault in faults][:1]
    known = {} if IGNORES_SEED in faults else {r.trial_index: r.result.digest for r in replays}
    digests = tuple(map(known.get, range(max(known, default=-1) + 1)))
    min_length = min(result.steps for result in first.values())
    simultaneous = any(result.simultaneous for result in first.values())
    starts_vary = len({result.start for result in first.values()}) > 1
    return TrialReport(
        digests, tuple(notes), min_length, simultaneous, Utility(utility or found), starts_vary
    )


class _TrialPlayer:
    """Plays trials in one environment, which is created anew after a failure."""

    def __init__(
        self,
        source: str,
        create_env: Callable[[], Any],
        codecs: list[SeatCodec],
        driver: Driver | None = None,
    ) -> None:
        self._source, self._create_env = source, create_env
        self._codecs, self._driver = codecs, driver
        self._simultaneous = False  # in the current trial
        self._failures: list[UserCodeError] = []

    def play_first(self) -> dict[int, TrialResult]:
        """Play the first games. Raise if it breaks its interface in any, or fails in most."""
        results, failed = {}, 0
        for index in FIRST_TRIALS:
            self._failures.clear()
            if result := self.play(TRIALS[index]):
                results[index] = result
            for failure in self._failures:
                if isinstance(failure.__cause__, InputError):
                    raise failure.__cause__
            failed += bool(self._failures)
            if failed > TRIAL_GAMES / 2:
                raise self._failures[0]
        return results

    def play(self, trial: Trial, neighbour: "_TrialPlayer | None" = None) -> TrialResult | None:
        """Return how the trial goes, or None if it keeps failing. `neighbour` starts a game too."""
        for _ in range(ATTEMPTS):
            try:
                return self._attempt(trial, neighbour)
            except UserCodeError as failure:
                self._failures.append(failure)
                self.close()
        return None

    def close(self) -> None:
        with contextlib.suppress(Exception):  # it may have just failed
            if self._driver:
                self._driver.env.close()
        self._driver = None

    def get_driver(self) -> Driver:
        """Return the driver, with a new environment if the last has failed."""
        self._driver = self._driver or make_driver(self._create_env(), self._codecs)
        return self._driver

    def _attempt(self, trial: Trial, neighbour: "_TrialPlayer | None") -> TrialResult:
        driver, builder, rng = self.get_driver(), DigestBuilder(), np.random.default_rng(trial.seed)
        began, steps, ended, returns, start = time.monotonic(), 0, False, [], b""
        self._simultaneous = False
        for seed in itertools.count(trial.seed):
            guarded_call(self._source, driver.reset, seed)
            if neighbour and not steps:
                guarded_call(self._source, neighbour.get_driver().reset, seed + 1)
            if not steps:
                start = b"".join(v.observation.tobytes() for v in driver.observations.values())
            steps += max(self._play_game(driver, trial, builder, rng), 1)
            ended = ended or not driver.observations
            returns.append(driver.returns)
            if steps >= trial.min_steps:
                break
        digest, seconds = builder.digest(), time.monotonic() - began
        return TrialResult(digest, steps, seconds, ended, returns, self._simultaneous, start)

    def _play_game(
        self, driver: Driver, trial: Trial, builder: DigestBuilder, rng: np.random.Generator
    ) -> int:
        """Play the game in progress, and return its length."""
        actions: dict[int, int] = {}
        steps = 0
        while driver.observations and steps < trial.max_steps:
            for seat, (observation, legal) in driver.observations.items():
                builder.add_integers(legal * max(len(driver.codecs), 2) + seat)
                builder.add_observations(observation)
                sticks = trial.stickiness and rng.random() < trial.stickiness
                if not (sticks and actions.get(seat, -1) in legal):
                    actions[seat] = int(legal[rng.integers(len(legal))])
            self._simultaneous |= len(driver.observations) > 1
            builder.add_rewards(guarded_call(self._source, driver.step, actions))
            steps += 1
        builder.add_integers([steps, len(driver.truncated)])
        return steps


def _replay_in_child(
    new_player: Callable[[], _TrialPlayer], first: dict[int, TrialResult], creation_seconds: float
) -> list[Replay]:
    """Return the trials that were played twice, or none if too few were to trust the seeds.

    `creation_seconds` is the time that it takes to create an environment.
    """
    # Backwards, which shows up a generator that is seeded only once.
    needed: list[int] = []
    for index in reversed(first):
        if sum(first[each].steps for each in needed) < TRIAL_STEPS:
            needed.append(index)
    is_fast = min(each.seconds / each.steps for each in first.values()) < SLOW_STEP_SECONDS
    further = []
    if is_fast:
        further = [0, *(index for index in first if index not in needed), *FURTHER_TRIALS]
    else:
        needed.append(0)
    expected_seconds = creation_seconds + sum(first[n].seconds for n in needed if n in first)
    timeout = GRACE_SECONDS + 4 * expected_seconds
    work = _replays(new_player, first, needed + further)
    with compute_in_child(work, timeout + FURTHER_SECONDS) as child:
        replays = list(itertools.islice(receive(child, timeout), len(needed)))
        if len(replays) < len(needed):
            return [replay for replay in replays if replay and replay.fault == IGNORES_SEED]
        replays += receive(child, FURTHER_SECONDS)
    return [replay for replay in replays if replay]


def _replays(
    new_player: Callable[[], _TrialPlayer], first: dict[int, TrialResult], indices: list[int]
) -> Iterator[Replay | None]:
    """Yield how each of these trials goes a second time, or None if it fails."""
    one, other = new_player(), new_player()
    for index in indices:
        trial = TRIALS[index]
        result = first.get(index) or one.play(trial)
        if not (result and (again := other.play(trial, neighbour=one))):
            yield None
        elif again.digest == result.digest:
            yield Replay(index, result, None)
        elif (alone := other.play(trial)) and alone.digest == result.digest:
            yield Replay(index, result, SHARES_STATE)
        else:
            yield Replay(index, result, IGNORES_SEED)
    one.close()
    other.close()
