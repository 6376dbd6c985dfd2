"""Playing a snapshot's rated games in a Ray actor, while training goes on.

It is an actor, since Ray ends a task's idle worker, and each new one would import torch again. It
runs on the driver's node, where the snapshots' files and any engines are, and asks for no core,
since runners may hold them all.
"""

import logging
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError

from sparring.infra.ray import relay
from sparring.infra.ray.workers import beside_the_driver, limit_to_one_thread
from sparring.league.pool.rating_games import RatingGames, RatingJob, RatingResult
from sparring.trainers.rollout import deadline

log = logging.getLogger(__name__)


class TimedResult(NamedTuple):
    result: RatingResult
    seconds: float


def play_timed(games: RatingGames, job: RatingJob) -> TimedResult:
    """Play a job's games in this process, and time them without compiling."""
    began = deadline.now()
    return TimedResult(games.play(job), deadline.now() - began)


class RatingWorker:
    def __init__(self, games: RatingGames) -> None:
        limit_to_one_thread()
        relay.forward_warnings()
        self._games = games

    def play(self, job: RatingJob) -> TimedResult:
        return play_timed(self._games, job)


class BackgroundRating:
    """The driver's end, which has one job in progress at a time."""

    def __init__(self, games: RatingGames) -> None:
        self._games = games
        self._actor: Any = None
        self._running: tuple[RatingJob, Any] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether a job has been started whose result has not been taken."""
        return self._running is not None

    def start(self, job: RatingJob) -> None:
        self._actor = self._actor or ray.remote(**beside_the_driver())(RatingWorker).remote(
            self._games
        )
        self._running = job, self._actor.play.remote(job)

    def take_result(self, wait: bool) -> TimedResult | None:
        """Return the job's result if it is there. If the actor has died, the job is played here."""
        if not self._running or not (wait or ray.wait([self._running[1]], timeout=0)[0]):
            return None
        (job, answer), self._running = self._running, None
        try:
            result: TimedResult = ray.get(answer)
        except RayTaskError as error:
            raise error.cause from error
        except RayError:
            log.warning("The process that rates snapshots died. Its games are played again.")
            self.close()
            return play_timed(self._games, job)
        return result

    def close(self) -> None:
        if self._actor and ray.is_initialized():
            ray.kill(self._actor)
        self._actor = self._running = None
