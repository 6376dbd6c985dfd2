"""Gathering a batch from the env runners. The three samplers differ in whom they ask, and when.

All are driven from the training loop, with no thread. While the learner learns, runners work on the
calls that they already have.
"""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict, deque
from statistics import median
from typing import Any

from sparring.core.user_code.watchdog import time_limit
from sparring.trainers.config.settings import Settings
from sparring.trainers.rollout import deadline
from sparring.trainers.rollout.broadcast import Broadcaster
from sparring.trainers.rollout.env_runner import REQUEST, WEIGHTS_SEQ_NO
from sparring.trainers.rollout.episodes import EpisodeStats
from sparring.trainers.rollout.request import Fragment, SampleRequest
from sparring.trainers.rollout.runner_group import Call, RemoteRunner, SelfPlayRunnerGroup
from sparring.trainers.rollout.utilisation import Utilisation

POLL_SECONDS = 0.5
UNSERVED_SECONDS = 10.0  # with no runner in service, after which an iteration ends with no batch

Arrival = tuple[Call, Fragment]

log = logging.getLogger(__name__)


class Sampler(ABC):
    """The loop that asks and listens until a batch is in. A subclass defines `_ask`."""

    max_age = math.inf
    """A fragment is dropped if its policy has had more batches than this since it was asked for."""

    def __init__(self, group: SelfPlayRunnerGroup, settings: Settings) -> None:
        self._group, self._settings = group, settings
        self._batch_size = settings.hyperparameters.batch_size
        self._broadcaster = Broadcaster()
        self._arrived: dict[str, list[Arrival]] = defaultdict(list)  # by role
        self._batches: Counter[str] = Counter()
        self._has_answers = self._has_warned = False
        self.utilisation = Utilisation()
        self.request: SampleRequest
        """The latest request, with the version of its weights."""

    def sample(
        self, request: SampleRequest, state: dict[str, Any]
    ) -> tuple[list[Any], EpisodeStats]:
        """Return samples that add up to a batch, and their episodes. `state` has the weights.

        Past the deadline there may be fewer, and there are none while no runner can be found.
        """
        role, group, began = request.policy.role, self._group, deadline.now()
        self.request = request._replace(weights_seq_no=self._batches[role])
        self._receive(0)
        if group.in_service or group.began_with_runners:
            samples, episodes = self._sample_remotely(state)
        else:
            runner = group.local_env_runner
            with time_limit(self._settings.timeout):
                runner.set_state(state | {REQUEST: self.request})
                samples = [runner.sample(num_timesteps=self._batch_size)]
            episodes = runner.get_metrics()
        samples = [sample for sample in samples if len(sample)]
        self._batches[role] += bool(samples)
        self.utilisation.add(sampling=deadline.now() - began)
        return samples, episodes

    def take_metrics(self) -> dict[str, float]:
        """Return the metrics of the remote runners since the last call, if there are any."""
        metrics = self.utilisation.take_metrics()
        return metrics | {"runners": len(self._group.in_service)} if self._group.runners else {}

    @abstractmethod
    def _ask(self) -> None:
        """Give the runners whatever calls they should have now."""

    def _is_complete(self) -> bool:
        return self._steps_arrived() >= self._batch_size

    def _may_give_up(self) -> bool:
        """Return whether to stop waiting past the deadline. At first, runners may be compiling."""
        return self._has_answers or not self._group.calls

    def _take(self) -> list[Arrival]:
        """Remove the fragments of this batch from those that have arrived, and return them."""
        return self._arrived.pop(self.request.policy.role, [])

    def _poll_seconds(self) -> float:
        return POLL_SECONDS

    def _pauses_clock(self) -> bool:
        """Return whether waiting for a compiler stops the clock. Later on, other runners play."""
        return not self._batches.total()

    def _sample_remotely(self, state: dict[str, Any]) -> tuple[list[Any], EpisodeStats]:
        self._broadcast = self._broadcaster.publish(self.request, state)
        if not self._wait_for_batch():
            return [], EpisodeStats()
        taken = self._take()
        samples = [fragment.sample for call, fragment in taken if self._is_usable(call)]
        steps = sum(call.steps for call, _ in taken if self._is_usable(call))
        self.utilisation.add(
            steps=steps,
            dropped_steps=sum(call.steps for call, _ in taken) - steps,
            total_age=sum(map(self._total_age, samples)),
        )
        episodes = (f.episodes for call, f in taken if call.request.policy == self.request.policy)
        return samples, EpisodeStats.merged(episodes)

    def _wait_for_batch(self) -> bool:
        """Ask and listen until the batch or the deadline. Return False if no runner is left."""
        began = served = time.monotonic()
        paused = 0.0
        while not self._is_complete():
            if not self.request.deadline.has_passed:
                self._ask()
            elif self._may_give_up():
                break
            for _, fragment in self._receive(self._poll_seconds()):
                compiling = min(fragment.compile_seconds, time.monotonic() - began)
                if compiling > paused and self._pauses_clock():
                    deadline.add_compile_seconds(compiling - paused)
                    paused = compiling
            if self._group.in_service:
                served, self._has_warned = time.monotonic(), False
            elif (unserved := time.monotonic() - served) > UNSERVED_SECONDS:
                if not self._has_warned:
                    log.warning("No worker is left. Training waits for one to start.")
                self._has_warned = True
                self.utilisation.add(unserved=unserved)
                return False
        return True

    def _receive(self, timeout: float) -> list[Arrival]:
        arrived = self._group.receive(timeout) if self._group.runners else []
        for call, fragment in arrived:
            self._arrived[call.request.policy.role].append((call, fragment))
            self.utilisation.add(
                runner_busy=fragment.busy_seconds, runner_idle=fragment.idle_seconds
            )
            self._has_answers = True
        return arrived

    def _call(self, runner: RemoteRunner, steps: int) -> int:
        return self._group.ask(runner, self._broadcast, self.request, steps)

    def _total_age(self, sample: Any) -> int:
        """Return the summed ages of the weights that played a sample. Shared tables have none."""
        if not (isinstance(sample, dict) and sample):
            return 0
        return int((self.request.weights_seq_no - sample[WEIGHTS_SEQ_NO]).sum())

    def _is_usable(self, call: Call) -> bool:
        """Return whether the fragment of a call is for this policy, and not too old."""
        age = self.request.weights_seq_no - call.request.weights_seq_no
        return call.request.policy == self.request.policy and age <= self.max_age

    def _steps_arrived(self) -> int:
        arrived = self._arrived[self.request.policy.role]
        return sum(call.steps for call, _ in arrived if self._is_usable(call))


class SynchronousSampler(Sampler):
    """Asks each runner for an equal share and waits for all, so that a run can be repeated."""

    def _ask(self) -> None:
        if not self._group.calls and (runners := self._group.in_service):
            share = math.ceil((self._batch_size - self._steps_arrived()) / len(runners))
            for runner in runners:
                self._call(runner, share)

    def _is_complete(self) -> bool:
        return not self._group.calls and super()._is_complete()

    def _may_give_up(self) -> bool:
        return not self._group.calls

    def _pauses_clock(self) -> bool:
        return True

    def _take(self) -> list[Arrival]:
        return sorted(super()._take(), key=lambda arrival: arrival[0].runner.index)


class OffPolicySampler(Sampler):
    """Keeps a second call queued behind the one that each runner is working on, as in Ape-X.

    That is also the limiter. Once `QUEUE_DEPTH` fragments for each runner are in flight or waiting
    to be learned from, none is asked for. So memory is bounded, and every step is learned from as
    often as the config says.
    """

    QUEUE_DEPTH = 2
    MOST_FRAGMENTS = 16  # in a batch, since every call costs the driver some time

    def _ask(self) -> None:
        self._fill_queues(math.inf)

    def _take(self) -> list[Arrival]:
        """Take the oldest fragments, and give the runners work for the time of the update."""
        waiting, taken, steps = self._arrived[self.request.policy.role], [], 0
        while waiting and steps < self._batch_size:
            call, fragment = waiting.pop(0)
            taken.append((call, fragment))
            steps += call.steps if self._is_usable(call) else 0
        most = self.QUEUE_DEPTH * len(self._group.in_service)
        self._fill_queues(most - len(waiting) - len(self._group.calls))
        return taken

    def _fill_queues(self, most_calls: float) -> None:
        runners = self._group.in_service
        share = math.ceil(self._batch_size / min(len(runners) or 1, self.MOST_FRAGMENTS))
        for depth in range(self.QUEUE_DEPTH):
            for runner in runners:
                if runner.in_flight == depth and most_calls > 0:
                    self._call(runner, max(share, self._settings.games_per_runner))
                    most_calls -= 1


class OnPolicySampler(Sampler):
    """Asks for little more than one batch, in short fragments from whichever runners are free.

    A call that is overdue is not counted on, so quick runners make up for it. Its fragment goes
    into a later batch, as in variable experience rollout (Wijmans et al., 2022). Where playing is
    slow enough for several fragments in a batch, runners also run ahead by one part in
    `MOST_FRAGMENTS` of a batch, so that they have work during the update. Besides those steps,
    each trajectory's newest decision is stale, since it waits for its successor.
    """

    max_age = 2
    MOST_FRAGMENTS = 8  # in a runner's share of a batch
    LEAST_SECONDS, LEAST_LATENCIES = 0.1, 10  # in a fragment, so that the call costs little
    OVERDUE = 1.5  # times the usual time of a call

    def __init__(self, group: SelfPlayRunnerGroup, settings: Settings) -> None:
        super().__init__(group, settings)
        self._step_seconds: deque[float] = deque(maxlen=32)
        self._latencies: deque[float] = deque(maxlen=32)
        self._usual = math.inf, 0.0  # the medians of those two

    def _ask(self) -> None:
        if not (free := [runner for runner in self._group.in_service if not runner.in_flight]):
            return
        fragment, runs_ahead = self._fragment_steps()
        missing = self._batch_size - self._steps_arrived() - self._steps_expected()
        if runs_ahead:
            missing += self._batch_size // self.MOST_FRAGMENTS
        steps = max(math.ceil(min(fragment, missing / len(free))), self._settings.games_per_runner)
        for runner in free:
            if missing > 0:
                missing -= self._call(runner, steps)

    def _fragment_steps(self) -> tuple[float, bool]:
        """Return the steps in a fragment, and whether a runner's share of a batch has several."""
        share, (step_seconds, latency) = self._batch_size / len(self._group.in_service), self._usual
        least = max(self.LEAST_SECONDS, self.LEAST_LATENCIES * latency) / step_seconds
        steps = max(share / self.MOST_FRAGMENTS, least)
        return steps, bool(self._step_seconds) and steps <= share / 2

    def _steps_expected(self) -> int:
        """Return the steps of the calls in flight that can be used, and are not overdue."""
        calls, now = filter(self._is_usable, self._group.calls.values()), time.monotonic()
        return sum(call.steps for call in calls if now < self._due(call))

    def _due(self, call: Call) -> float:
        step_seconds, latency = self._usual
        return call.sent_at + self.OVERDUE * (call.steps * step_seconds + latency)

    def _poll_seconds(self) -> float:
        """Wake up when the next call becomes overdue."""
        waits = (self._due(call) - time.monotonic() for call in self._group.calls.values())
        return min([POLL_SECONDS, *(wait + 1e-3 for wait in waits if wait > 0)])

    def _receive(self, timeout: float) -> list[Arrival]:
        arrived = super()._receive(timeout)
        if not timeout:  # these came during the update, so their latency is unknown
            return arrived
        for call, fragment in arrived:
            self._step_seconds.append(max(fragment.busy_seconds, 1e-6) / call.steps)
            taken = time.monotonic() - call.sent_at - fragment.compile_seconds
            self._latencies.append(max(taken - fragment.busy_seconds, 0.0))
            self._usual = median(self._step_seconds), median(self._latencies)
        return arrived


def sampler_for(group: SelfPlayRunnerGroup, settings: Settings) -> Sampler:
    if not settings.is_asynchronous:
        return SynchronousSampler(group, settings)
    kind = OnPolicySampler if settings.hyperparameters.on_policy else OffPolicySampler
    return kind(group, settings)
