"""RLlib's `EnvRunnerGroup`, with calls that never block, for runners that come and go.

RLlib's own asynchronous calls can wait only for all answers or for a timeout, and its probe of a
lost runner blocks. So the calls here are Ray's, and RLlib is told who is healthy.
"""

import contextlib
import logging
import math
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from unittest import mock

import ray
from ray.exceptions import ActorDiedError, RayError, RayTaskError
from ray.rllib.env.env_runner_group import EnvRunnerGroup
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sparring.core.user_code.loading import UserCodeError
from sparring.infra.errors import ServiceError
from sparring.infra.ray.cluster import filter_stderr
from sparring.trainers.rollout.request import Fragment, SampleRequest

MOST_LOSSES = 8  # of one runner on one node, with no answer from any runner in between
PING_SECONDS = 0.5  # between pings of a lost runner, which Ray refuses while it restarts
START_SECONDS = 20.0  # for which an asynchronous run waits for one more runner, before it begins
ARGUMENTS_ALARM = b"has constructor arguments in the object store"

log = logging.getLogger(__name__)


@dataclass(eq=False)
class RemoteRunner:
    """What the driver knows of one remote runner."""

    index: int
    actor: Any
    node: str | None = None
    """The id of its node, or None while it is out of service."""
    in_flight: int = 0
    """The number of its calls that have not been answered."""
    losses: int = 0
    """How often it was lost, less the calls that it has answered since."""
    has_served: bool = False
    ping_at: float = 0.0
    death_notices: list[ActorDiedError] = field(default_factory=list)
    """Ray's answers to its latest pings, where those say that it is dead."""

    @property
    def is_gone(self) -> bool:
        """Whether Ray has given it up. One notice of its death may precede a restart."""
        return len(self.death_notices) > 1


class Call(NamedTuple):
    """A request for one fragment."""

    runner: RemoteRunner
    request: SampleRequest
    steps: int
    sent_at: float


class SelfPlayRunnerGroup(EnvRunnerGroup):
    def __init__(self, on_this_node: bool = False, **options: Any) -> None:
        self._on_this_node = on_this_node
        self.runners: list[RemoteRunner] = []
        self.calls: dict[Any, Call] = {}
        """The calls in flight, by the references of their answers."""
        self.lost_runners = 0
        self._pings: dict[Any, RemoteRunner] = {}
        self._restored: list[int] = []
        self._deaths: Counter[tuple[int, str | None]] = Counter()
        # RLlib puts the config in the object store for remote runners, even if there are none.
        # That alone would start Ray, which would add half to a short run's overhead.
        without_store = mock.patch.object(ray, "put", lambda same: same)
        with contextlib.nullcontext() if ray.is_initialized() else without_store:
            super().__init__(**options)

    @property
    def began_with_runners(self) -> bool:
        """Whether the config asks for remote runners. If not, the driver plays until one joins."""
        return bool(self._remote_config.num_env_runners)

    @property
    def in_service(self) -> list[RemoteRunner]:
        return [runner for runner in self.runners if runner.node]

    def add_workers(self, num_workers: int, validate: bool = False) -> None:
        """Start more runners, without waiting. Each enters service once it answers a ping."""
        # A false alarm about every remote runner: the group does keep those arguments alive.
        with filter_stderr(ARGUMENTS_ALARM):
            super().add_workers(num_workers)
        for index, actor in list(self._worker_manager.actors().items())[len(self.runners) :]:
            self.runners.append(RemoteRunner(index, actor))
            self._worker_manager.set_actor_state(index, healthy=False)

    def wait_for_runners(self, for_all: bool) -> None:
        """Wait until all runners serve, or else until some do and no more seem to be coming."""
        count, patience = 0, math.inf
        while count < len(self.runners) and time.monotonic() < patience:
            self.receive(PING_SECONDS)
            if len(self.in_service) > count and not for_all:
                patience = time.monotonic() + START_SECONDS
            count = len(self.in_service)
            if for_all and (gone := next((r for r in self.runners if r.is_gone), None)):
                raise _gone_error(gone)

    def ask(self, runner: RemoteRunner, broadcast: Any, request: SampleRequest, steps: int) -> int:
        """Ask a runner for a fragment under that broadcast, and return the steps asked for.

        Each loss of the runner halves them, so that a game which crashes now and then gets through.
        """
        steps = math.ceil(steps / (1 << runner.losses))
        answer = runner.actor.sample_fragment.remote(broadcast, steps, self.lost_runners)
        self.calls[answer] = Call(runner, request, steps, time.monotonic())
        runner.in_flight += 1
        return steps

    def receive(self, timeout: float) -> list[tuple[Call, Fragment]]:
        """Return the fragments that have arrived, after waiting at most `timeout` for any news.

        Raise what a runner has raised. A runner that is lost goes out of service until it answers.
        """
        self._ping_the_lost()
        refs, arrived = [*self._pings, *self.calls], []
        if not refs:
            time.sleep(timeout)
        elif timeout:
            ray.wait(refs, timeout=timeout)
        for ref in ray.wait(refs, num_returns=len(refs), timeout=0)[0] if refs else ():
            if ref in self._pings:
                self._hear_ping(ref, self._pings.pop(ref))
            elif (call := self.calls.pop(ref, None)) and (fragment := self._hear(ref, call)):
                arrived.append((call, fragment))
        return arrived

    def probe_unhealthy_env_runners(self, timeout_seconds: float | None = None) -> list[int]:
        """Return the indices of the runners that have come back since the last call."""
        restored, self._restored = self._restored, []
        return restored

    def stop(self) -> None:
        """End the runners without asking them, since one may hang in a user's code."""
        self._worker_manager.clear()
        self.runners, self.calls, self._pings = [], {}, {}

    def _hear(self, ref: Any, call: Call) -> Fragment | None:
        runner = call.runner
        try:
            fragment: Fragment = ray.get(ref)
        except RayTaskError as error:
            runner.in_flight -= 1
            raise error.cause from error
        except RayError:
            self._lose(runner, call.request.game.spec)
            return None
        runner.in_flight, runner.losses = runner.in_flight - 1, max(runner.losses - 1, 0)
        self._deaths.clear()
        return fragment

    def _lose(self, runner: RemoteRunner, game: str) -> None:
        """Take a runner out of service. A lost node counts once, so it never ends the run."""
        if not self.lost_runners:
            log.warning("A runner died or was cut off while it played %s. It starts again.", game)
        self.lost_runners += 1
        place = runner.index, runner.node
        self.calls = {ref: call for ref, call in self.calls.items() if call.runner is not runner}
        runner.node, runner.in_flight = None, 0
        runner.losses = min(runner.losses + 1, MOST_LOSSES)
        self._worker_manager.set_actor_state(runner.index, healthy=False)
        self._deaths[place] += 1
        if self._deaths[place] >= MOST_LOSSES:
            raise UserCodeError(
                f"Every runner keeps dying while it plays {game}. Try --workers 0 to see why."
            )

    def _ping_the_lost(self) -> None:
        for runner in self.runners:
            if not (runner.node or runner.is_gone) and time.monotonic() >= runner.ping_at:
                self._pings[runner.actor.node_id.remote()], runner.ping_at = runner, math.inf

    def _hear_ping(self, ref: Any, runner: RemoteRunner) -> None:
        runner.ping_at = time.monotonic() + PING_SECONDS
        try:
            runner.node = ray.get(ref)
        except ActorDiedError as error:
            runner.death_notices.append(error)
            if all(each.is_gone for each in self.runners) and self.began_with_runners:
                raise _gone_error(runner) from error
            if runner.is_gone:
                log.warning("%s", _gone_error(runner))
            return
        except RayError:
            pass
        else:
            self._worker_manager.set_actor_state(runner.index, healthy=True)
            if runner.has_served:
                self._restored.append(runner.index)
            runner.has_served = True
        runner.death_notices.clear()

    def _make_worker(self, **options: Any) -> Any:
        """Place a runner, for which RLlib has no setting. Under Tune, the trial's bundles do.

        Ray would fill one node before the next, and so could lose every runner at once.
        """
        if options["worker_index"] and ray.util.get_current_placement_group() is None:
            here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), False)
            self._remote_args["scheduling_strategy"] = here if self._on_this_node else "SPREAD"
        return super()._make_worker(**options)


def _gone_error(runner: RemoteRunner) -> ServiceError:
    error = runner.death_notices[-1]
    if not error.actor_init_failed:
        return ServiceError("A runner has died, and Ray does not start it again.")
    cause = str(error).strip().splitlines()[-1].rstrip(".")
    return ServiceError(f"A runner cannot start: {cause}. Check the packages on every node.")
