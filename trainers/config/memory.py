"""The memory that a run needs, estimated from its settings before any of it is allocated.

Every figure is a lower bound, so a run that is refused could not have fitted. The bound leaves out
the interpreter, the opponents in play, and whatever else runs on the machine.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from sparring.core.errors import InputError
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.game import Game
from sparring.infra.memory import total_memory
from sparring.players.snapshots.snapshot import Kind
from sparring.trainers.config.hyperparameters import FLOAT_BYTES
from sparring.trainers.config.settings import Settings

LEGAL_TABLE_BYTES = 8
SMALLEST_MINIBATCH = 0.75  # as a share of `minibatch_size`, since a batch is cut into equal parts


class Use(NamedTuple):
    """Something that takes memory."""

    name: str
    advice: str
    """How to make it smaller."""


Bytes = Counter[Use]


class Footprint(NamedTuple):
    """The bytes that each kind of process takes at its peak."""

    driver: Bytes
    learner: Bytes
    """Of each remote learner."""
    runner: Bytes
    """Of each remote runner."""
    total: Bytes
    """Of all processes at one moment."""


def estimate(settings: Settings, game: Game, runners: int, on_gpu: bool) -> Footprint:
    """Estimate a run with so many remote runners. What a learner keeps `on_gpu` is left out."""
    section, params, learners = settings.algorithm, settings.hyperparameters, settings.num_learners
    if shared := params.shared_bytes(settings, game):
        tables = Bytes({Use("The tables", "Give shorter network.tuples, or fewer"): shared})
        return Footprint(tables, Bytes(), Bytes(), tables)

    from sparring.players.networks.size import network_size  # and so torch

    size = network_size(game, settings.network, params.snapshot_kind == Kind.AFTERSTATE)
    network = Use("The network and its copies", f"Make network.{_size_keys(settings)} smaller")
    activations = Use("The activations", f"Lower {section}.minibatch_size")
    batch = Use("The batch", f"Lower {section}.batch_size")
    replay = Use("The replay", f"Lower {section}.capacity")
    games = Use("The games in play", "Lower games_per_runner")

    def weights(copies: int) -> Bytes:
        return Bytes({network: copies * FLOAT_BYTES * size.parameters})

    # Weights, Adam's two moments, and the target network or PPO's magnet.
    saved_copies = 3 + params.has_target_network
    step_bytes = params.step_bytes(game, _legal_count(settings, game))
    learned_steps = params.trained_steps(settings)
    minibatch = min(SMALLEST_MINIBATCH * params.minibatch_size, learned_steps) / max(learners, 1)
    activation_bytes = sum(size.layers) * (2 if settings.bf16 else FLOAT_BYTES)
    # The learning policy may be to move in only half of the games.
    game_bytes = LEGAL_TABLE_BYTES * game.seats * game.most_legal + step_bytes // 2
    inference_bytes = FLOAT_BYTES * max(size.layers, default=0) * (not params.searches) // 2

    # Each process holds some memory throughout, and takes more in one stage of an iteration.
    learner = Bytes() if on_gpu else weights(saved_copies + 1)  # with the gradients
    updating = Bytes() if on_gpu else Bytes({activations: int(minibatch * activation_bytes)})
    runner = Bytes({games: settings.games_per_runner * game_bytes})
    sampling = Bytes({games: settings.games_per_runner * inference_bytes})
    driver = weights(saved_copies + 1)  # the last checkpoint, and RLlib's local runner
    driver[replay] = _replay_steps(settings, game) * step_bytes
    driver += (Bytes() if learners else learner) + (Bytes() if runners else runner)
    batches = Bytes({batch: (params.batch_size + learned_steps) * step_bytes})
    snapshot = weights(4)  # as it is written, read back, made into tensors and loaded

    def peak(held: Bytes, updates: int, samples: int) -> Bytes:
        stages = batches + _times(updates, updating), _times(samples, sampling), snapshot
        return held + max(stages, key=Bytes.total)

    runner += weights(1)
    everyone = driver + _times(learners, learner) + _times(runners, runner)
    return Footprint(
        driver=peak(driver, int(not learners), int(not runners)),
        learner=learner + updating if learners else Bytes(),
        runner=runner + sampling if runners else Bytes(),
        total=peak(everyone, max(learners, 1), max(runners, 1)),
    )


def require(needed: Bytes, by: str, memory: int, place: str, alternative: str = "") -> None:
    """Refuse the run if `needed` exceeds `memory`, and name its largest use."""
    if needed.total() > memory:
        ((use, size),) = needed.most_common(1)
        part, whole, room = (f"{count / 1e9:,.1f} GB" for count in (size, needed.total(), memory))
        in_all = f", and {by} {whole} in all" if whole != part else ""
        raise InputError(
            f"{use.name} would take {part} or more{in_all}, but {place} {room}.\n"
            f"{use.advice}{alternative}."
        )


def _times(count: int, each: Bytes) -> Bytes:
    return Bytes({use: count * size for use, size in each.items()})


def _size_keys(settings: Settings) -> str:
    keys = {"conv": "channels or hidden", "residual": "channels, blocks or hidden"}
    return "kind" if settings.network.is_users else keys.get(settings.network.kind, "hidden")


def _legal_count(settings: Settings, game: Game) -> int:
    """Return the least length of the lists of actions, which are padded to the longest."""
    if not settings.mask_actions:
        return game.action_count
    if isinstance(game, CompiledGame):
        return int(game.batch(np.zeros(1, np.int64)).legal_counts.max())
    return 1


def _replay_steps(settings: Settings, game: Game) -> int:
    """Return the steps that the replay will hold, since its unused rows take no memory."""
    capacity = settings.hyperparameters.replay_capacity
    step_bytes = settings.hyperparameters.step_bytes(game, 0)
    column_bytes = capacity * min(step_bytes, game.observation_space.low.nbytes)
    can_reserve = column_bytes <= total_memory()  # or Linux refuses even an unused array
    return min(capacity, settings.steps) if settings.steps and can_reserve else capacity
