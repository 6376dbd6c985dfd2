"""What an algorithm asks of its env runners, and what they answer."""

from typing import Any, NamedTuple

from sparring.envs.game import Game
from sparring.league.pool.matchmaking import Opponent
from sparring.league.store.database import MAIN
from sparring.trainers.config.schedule import Elapsed
from sparring.trainers.rollout.deadline import NO_DEADLINE, Deadline
from sparring.trainers.rollout.episodes import EpisodeStats


class PolicyId(NamedTuple):
    """Which policy is learning. Each has games of its own, which wait while another learns."""

    role: str = MAIN
    generation: int = 0
    """For an exploiter, how often it has joined the pool."""


class SampleRequest(NamedTuple):
    """All that a runner needs besides the weights."""

    game: Game
    lineup: list[Opponent]
    elapsed: Elapsed
    """Where the policy's schedules stand."""
    policy: PolicyId = PolicyId()
    deadline: Deadline = NO_DEADLINE
    salt: int = 0
    """Goes into the seed of new games, so a resumed or restarted runner plays no old ones."""
    weights_seq_no: int = 0
    """The version of the weights: how many batches the policy has had."""


class Fragment(NamedTuple):
    """A rollout fragment: a remote runner's answer to one call."""

    sample: Any
    episodes: EpisodeStats
    busy_seconds: float
    """The time that the call took, without compiling."""
    idle_seconds: float
    """The time for which the runner had waited for the call."""
    compile_seconds: float
