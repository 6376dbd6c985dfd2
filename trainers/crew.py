"""How many runners a run gets, and the Ray on which they and its learners work."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from sparring.infra import capacity
from sparring.infra.cluster import ray_session, usable_cores
from sparring.infra.errors import ServiceError
from sparring.infra.memory import CAN_SHARE
from sparring.trainers.settings import Settings

CORES_PER_RUNNER = 4  # the learner does most of the work, and a remote runner takes 500 MB
MOST_BUSY_RUNNERS = 3  # by default, where one for each core would pay. It keeps a run under 4 GB


class Crew(NamedTuple):
    runners: int
    gpus: int
    """One for each remote learner, or none."""


@contextlib.contextmanager
def hired(settings: Settings, address: str | None) -> Iterator[Crew]:
    """Start Ray or join it, and refuse a crew for which it can never have room."""
    from ray.exceptions import RayActorError, RayTaskError

    learners, runners = settings.num_learners, _runners(settings, usable_cores(), 1)
    with ray_session(runners + learners, address) as shared:
        if shared and settings.network.is_tables:
            runners = _runners(settings, capacity.cores_here(), 1)
            _check_room_here(runners)
        elif shared:
            runners = _runners(settings, capacity.present(), capacity.nodes_with_cores())
        on_gpus = settings.device == "cuda"
        if learners and settings.device == "auto":
            on_gpus = max(capacity.present("GPU"), capacity.most("GPU")) >= learners
        crew = Crew(runners, learners * on_gpus)
        capacity.require(runners, learners, crew.gpus, shared)
        try:
            yield crew
        except (RayActorError, RayTaskError) as error:
            if not learners:
                raise
            cause = str(getattr(error, "cause", None) or error).partition("\n")[0][:200].rstrip(".")
            raise ServiceError(
                f"A learner failed or was lost: {cause}.\n"
                "The last checkpoint is intact: repeat the command with --resume."
            ) from error


def _runners(settings: Settings, cores: int, nodes: int) -> int:
    """By default every node of several plays, but no runner gets less than one step's worth."""
    if settings.workers is not None:
        return settings.workers
    free = max(cores - settings.num_learners, 0)
    wanted = max(free // CORES_PER_RUNNER, min(nodes, free) if nodes > 1 else 0)
    if settings.algorithm in ("afterstate", "nnue") and free > 1:  # playing is most of the work
        wanted = min(free, MOST_BUSY_RUNNERS)
    if settings.network.is_tables:
        return wanted * CAN_SHARE
    return min(wanted, max(settings.learning.batch_size // settings.games_per_runner, 1))


def _check_room_here(runners: int) -> None:
    if runners > (cores := capacity.cores_here()):
        raise ServiceError(
            f"Workers share tables in the memory of the driver's node, which offers {cores} cores. "
            f"Give --workers {cores}, or run the driver on a larger node."
        )
