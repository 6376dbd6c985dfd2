"""How many runners a run gets, and the Ray on which they and its learners work."""

import contextlib
from collections.abc import Iterator, Sequence
from threading import current_thread, main_thread
from typing import NamedTuple

from sparring.envs.compiled.game import CompiledGame
from sparring.envs.game import Game
from sparring.infra.errors import ServiceError
from sparring.infra.memory import HAS_SHARED_MEMORY, total_memory
from sparring.infra.ray import capacity
from sparring.infra.ray.cluster import ray_on_demand, ray_session, usable_cores
from sparring.league.limits import MAX_WORKERS
from sparring.trainers.config import memory
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.settings import Settings
from sparring.trainers.run.checkpoint import is_run

CORES_PER_RUNNER = 4  # where the learner does most of the work, and needs the other three
RUNNER_BYTES = 10**9  # of the driver's machine for each: twice what a remote runner takes
LEAST_TRAJECTORY = 4  # steps of each game in an on-policy batch, over which advantages are summed


class Resources(NamedTuple):
    runners: int
    gpus: int
    """The GPUs: one for each remote learner, or none."""
    can_grow: bool = False
    """Whether runners are added when the cluster gets room for more."""


@contextlib.contextmanager
def allocate(plan: Plan, address: str | None) -> Iterator[Resources]:
    """Start Ray or join it, and refuse runners and learners for which it can never have room.

    A run that has neither needs no Ray. If a learner is lost, the error says how to go on.
    """
    import ray
    from ray.exceptions import RayActorError, RayTaskError

    settings, folder, learners = plan.settings, plan.folder, plan.settings.num_learners
    shares_memory = settings.hyperparameters.shared_bytes(settings, plan.game) > 0
    is_default = settings.workers is None
    runners = default_runners(plan, usable_cores()) if is_default else settings.workers or 0
    needs_ray = runners or learners or settings.gpus_per_runner or address
    if not (needs_ray or ray.is_initialized()) and current_thread() is main_thread():
        capacity.require(0)  # which only says that the run has started
        with ray_on_demand():
            yield Resources(0, 0)
        return
    with ray_session(runners + learners, address) as shared, contextlib.ExitStack() as stack:
        can_grow = shared and is_default and settings.is_asynchronous
        if shared and is_default:
            runners = runners_for_cluster(plan)
        if can_grow or (is_default and settings.gpus_per_runner):
            runners = min(runners, max(free_runners(settings, learners), 0))
        if is_default and settings.gpus_per_runner and not _has_cuda():
            runners = max(runners, 1)  # since the driver cannot play
        if shared and shares_memory:
            _check_room_here(runners)
        gpus = learners if learners and _learns_on_gpus(settings) else 0
        resources = Resources(runners, gpus, can_grow)
        if (runners or learners) and not shares_memory:
            _check_memory(plan, resources)
        capacity.require(runners, learners, gpus, shared, _runner_gpus(settings, runners))
        if runners and settings.is_asynchronous and not settings.hyperparameters.on_policy:
            stack.enter_context(_leaving_cores_to(runners))
        try:
            yield resources
        except (RayActorError, RayTaskError) as error:
            if not learners:
                raise
            cause = str(getattr(error, "cause", None) or error).partition("\n")[0][:200].rstrip(".")
            advice = "Set num_learners=0 to learn in this process."
            if folder and is_run(folder):
                advice = "The last checkpoint is intact: repeat the command with --resume."
            raise ServiceError(f"A learner failed or was lost: {cause}.\n{advice}") from error


def _learns_on_gpus(settings: Settings) -> bool:
    """Return whether remote learners get GPUs. Ray counts a GPU even if torch cannot use it."""
    gpus = max(capacity.cluster_total("GPU"), capacity.autoscaler_limit("GPU"))
    if settings.device == "cpu" or (settings.device == "auto" and gpus < settings.num_learners):
        return False
    without = _gpu_nodes_without_cuda()
    if without and settings.device == "cuda":
        raise ServiceError(
            f"device is cuda, but torch cannot use the GPU of the node at {without[0]}.\n"
            "Install a CUDA build of torch and its driver there, or set device=auto."
        )
    return not without


def _runner_gpus(settings: Settings, runners: int) -> int:
    """Return the GPUs that the runners share. Refuse any that torch cannot use."""
    if not settings.gpus_per_runner:
        return 0
    if not (runners or _has_cuda()):
        raise ServiceError("gpus_per_runner is set, but torch finds no GPU. Leave it out.")
    if runners and (without := _gpu_nodes_without_cuda()):
        raise ServiceError(
            f"gpus_per_runner is set, but torch cannot use the GPU of the node at {without[0]}.\n"
            "Install a CUDA build of torch and its driver there, or leave it out."
        )
    return capacity.gpus_for(runners, settings.gpus_per_runner)


def _gpu_nodes_without_cuda() -> list[str]:
    return [node for node, has_cuda in capacity.run_on_nodes(_has_cuda, "GPU") if not has_cuda]


def _has_cuda() -> bool:
    import torch

    return torch.cuda.is_available()


def _check_memory(plan: Plan, resources: Resources) -> None:
    """Refuse remote processes that the nodes cannot hold. `Plan.of` has checked the driver."""
    import ray

    if capacity.can_grow():
        return
    settings, on_gpu = plan.settings, bool(resources.gpus)
    if not settings.num_learners:
        on_gpu = settings.device != "cpu" and _has_cuda()
    needs = memory.estimate(settings, plan.game, resources.runners, on_gpu)
    nodes = [total_memory()]
    if len(ray.nodes()) > 1:
        nodes = [size for _, size in capacity.run_on_nodes(total_memory)]
    memory.require(needs.learner, "each learner", max(nodes), "the largest node has")
    memory.require(needs.runner, "each worker", max(nodes), "the largest node has")
    place = "this machine has" if len(nodes) == 1 else "all nodes together have"
    fewer = ", or lower --workers" if resources.runners else ", or lower num_learners"
    memory.require(needs.total, "the run", sum(nodes), place, fewer)


def steps_in_python(game: Game) -> bool:
    return not isinstance(game, CompiledGame) and not getattr(game, "is_tabulated", False)


def default_runners(plan: Plan, here: int, elsewhere: Sequence[int] = ()) -> int:
    """Return the number of runners that suits these cores: the driver's node's, and the others'."""
    settings, params = plan.settings, plan.settings.hyperparameters
    if params.shared_bytes(settings, plan.game):
        return min(here, total_memory() // RUNNER_BYTES) if here > 1 and HAS_SHARED_MEMORY else 0
    is_slow = params.searches or steps_in_python(plan.game)
    plays_most = params.sampling_is_most_work or (settings.is_asynchronous and is_slow)
    free = max(here + sum(elsewhere) - settings.num_learners, 0)
    wanted = free // CORES_PER_RUNNER
    if plays_most and free > 1:
        local = min(here - here // CORES_PER_RUNNER, total_memory() // RUNNER_BYTES)
        wanted = local + sum(elsewhere)
    elif settings.is_asynchronous and elsewhere:
        wanted = here // CORES_PER_RUNNER + sum(elsewhere)
    if (nodes := bool(here) + len(elsewhere)) > 1:
        wanted = max(wanted, nodes)
    most = most_useful_runners(settings)
    return min(wanted, free, most if plays_most else min(most, _full_runners(settings)))


def most_useful_runners(settings: Settings) -> int:
    """Return the number of runners beyond which the batch is too small for more."""
    if settings.hyperparameters.on_policy:
        return max(_full_runners(settings) // LEAST_TRAJECTORY, 1)
    is_unbounded = settings.is_asynchronous or settings.network.is_tables
    return MAX_WORKERS if is_unbounded else _full_runners(settings)


def runners_for_cluster(plan: Plan) -> int:
    """Return the default number of runners on the Ray cluster as it is now."""
    return default_runners(plan, capacity.local_node_cores(), capacity.other_nodes_cores())


def free_runners(settings: Settings, learners: int = 0) -> int:
    """Return for how many runners the cluster has cores and GPUs free, besides so many learners."""
    import ray

    free = ray.available_resources()
    cores = int(free.get("CPU", 0)) - learners
    if not (share := settings.gpus_per_runner):
        return cores
    whole, part = divmod(max(free.get("GPU", 0) - learners * (settings.device != "cpu"), 0), 1)
    return min(cores, int(whole * int(1 / share) + part // share))


def _full_runners(settings: Settings) -> int:
    """Return the number of runners that a batch gives a step in each of their games."""
    return max(settings.hyperparameters.batch_size // settings.games_per_runner, 1)


@contextlib.contextmanager
def _leaving_cores_to(runners: int) -> Iterator[None]:
    """Keep torch's threads off the cores of runners here, which play while the driver learns."""
    import torch

    here = round(runners * capacity.local_node_cores() / max(capacity.cluster_total(), 1))
    threads = torch.get_num_threads()
    torch.set_num_threads(min(threads, max(usable_cores() - here, 1)))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _check_room_here(runners: int) -> None:
    if runners > (cores := capacity.local_node_cores()):
        raise ServiceError(
            f"Workers share tables in the memory of the driver's node, which offers {cores} cores. "
            f"Give --workers {cores}, or run the driver on a larger node."
        )
