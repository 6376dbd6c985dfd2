"""A run's settings, with everything that they name looked up and tried out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import psutil

from sparring.envs.chess.notation import is_standard
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.envs.options import split_commas
from sparring.envs.registry import find_game
from sparring.infra.memory import CAN_SHARE
from sparring.league.pool.matchmaking import Opponent
from sparring.players.afterstates.player import values_of
from sparring.players.afterstates.tuples import count_entries
from sparring.players.player import Player
from sparring.players.registry import load, snapshot_paths
from sparring.players.snapshot import Snapshot
from sparring.trainers.settings import Phase, Settings

MAX_REPLAY_GB = 32
NNUE_STEP_BYTES = 100
TRIAL_GAMES = 8


class Stage(NamedTuple):
    """What a phase plays."""

    game: Game
    baselines: list[Opponent]
    latest_ratio: float


@dataclass(frozen=True)
class Plan:
    settings: Settings
    folder: Path
    game: Game
    stages: list[Stage]
    rivals: dict[str, Player]
    """The anchors and baselines, by their specs in the settings. Each snapshot meets them all."""

    @classmethod
    def of(cls, settings: Settings, folder: Path, pinned: Mapping[str, str]) -> Self:
        """`pinned` has what specs meant when the run began."""
        game, phases = find_game(settings.game), settings.phases or (Phase(),)
        if phases[-1].is_endless and not (settings.time or settings.steps):
            raise InputError("The config sets no end. Give --time, or set time or steps in it.")
        if len(set(settings.rating.anchors)) < len(settings.rating.anchors):
            raise InputError("rating.anchors has a player twice: keep one.")
        if game.seats == 1 and any(settings.exploiters.by_role.values()):
            raise InputError(f"{game.name} has no opponent to exploit: leave out exploiters.")
        _check_learner(settings, game)
        shares = [_shares(settings, phase) if game.seats == 2 else {} for phase in phases]
        specs = [*settings.rating.anchors, *(spec for listed in shares for spec in listed)]
        rivals = _rivals(specs, game, folder, pinned)

        stages = []
        for phase, listed in zip(phases, shares, strict=True):
            variant, ratio = _variant(game, phase), phase.play_against_latest_model_ratio
            baselines = [Opponent(share, rivals[spec]) for spec, share in listed.items()]
            for spec in listed:
                if not rivals[spec].batched:
                    raise InputError(f"{spec} plays one game at a time: make it a rating anchor.")
                if not rivals[spec].can_play(variant):
                    raise InputError(f"The baseline {spec} cannot play the phase's {variant.spec}.")
            usual = settings.self_play.play_against_latest_model_ratio
            stages.append(Stage(variant, baselines, usual if ratio is None else ratio))
        return cls(settings, folder, game, stages, rivals)

    def first_weights(self) -> Snapshot | None:
        """The snapshot of `init_from`. It may come from another variant with the same spaces."""
        spec, network = self.settings.init_from, self.settings.network
        if spec is None:
            return None
        path, *more = snapshot_paths(spec, self.game, self.folder.parent).values()
        if more or self.folder.resolve() in path.resolve().parents:
            raise InputError("init_from must name one snapshot, from outside the run itself.")
        snapshot = Snapshot.read(path)
        if snapshot.values_afterstates != self.settings.learns_afterstates:
            raise InputError(f"Only one of {spec} and this run values afterstates. Name another.")
        if network.is_users and snapshot.architecture.is_users:
            snapshot = replace(snapshot, architecture=network)  # only the config's file may run
        theirs, ours = dict(snapshot.architecture), dict(network)
        if changes := [f"network.{k}={_written(v)}" for k, v in theirs.items() if v != ours[k]]:
            raise InputError(f"{spec} has another network. To match it, set {' '.join(changes)}.")
        from sparring.players.networks.player import restore

        try:
            (values_of if snapshot.values_afterstates else restore)(self.game, snapshot)
        except RuntimeError:
            raise InputError(
                f"{spec} was trained for {snapshot.game.spec}, and does not fit {self.game.spec}."
            ) from None
        return snapshot


def _written(value: object) -> str:
    return f"[{','.join(map(_written, value))}]" if isinstance(value, tuple) else str(value)


def _shares(settings: Settings, phase: Phase) -> dict[str, float]:
    return settings.self_play.baselines if phase.baselines is None else phase.baselines


def _rivals(
    specs: Iterable[str], game: Game, folder: Path, pinned: Mapping[str, str]
) -> dict[str, Player]:
    rivals = {}
    for spec in dict.fromkeys(specs):
        name = next((part[5:] for part in split_commas(spec) if part.startswith("name=")), spec)
        player = rivals[spec] = load(pinned.get(spec, spec), game, home=folder.parent)
        player.name = name
        if player.spec.startswith((f"{folder.name}@", f"{folder}/")):
            raise InputError(f"{spec} is the run itself, which cannot be an anchor or a baseline.")
    if len({player.name for player in rivals.values()}) < len(rivals):
        raise InputError("Two of the anchors and baselines have the same name: change one.")
    return rivals


def _spaces(game: Game) -> tuple[object, ...]:
    levels = game.afterstates and game.afterstates.levels.tolist()
    return game.seats, game.action_count, game.observation_space.shape, levels


def _variant(game: Game, phase: Phase) -> Game:
    variant = find_game(game, **phase.options)
    if _spaces(game) != _spaces(variant):
        raise InputError(
            f"A phase cannot play {variant.spec}: its observations or actions are not those of "
            f"{game.spec}."
        )
    if variant.batch(np.arange(TRIAL_GAMES)).over.all():
        raise InputError(f"{variant.spec} is over before its first move: start it elsewhere.")
    return variant


def _check_tables(settings: Settings, game: Game) -> None:
    if settings.workers and not CAN_SHARE:
        raise InputError("Workers can share tables only on Linux. Give --workers 0.")
    size = count_entries(settings.network.tuples, game) * (
        12 if settings.afterstate.coherence else 4
    )
    if size > (free := psutil.virtual_memory().available):
        raise InputError(
            f"The tables would take {size / 1e9:.1f} GB, and {free / 1e9:.1f} are free. "
            "Give shorter network.tuples, or fewer."
        )


def _check_learner(settings: Settings, game: Game) -> None:
    if game.seat_spaces and not settings.mask_actions:
        raise InputError("Each seat of this game has its own network: leave mask_actions on.")
    if settings.algorithm == "alphazero" and not isinstance(game, CompiledGame):
        raise InputError(f"AlphaZero needs a compiled game, which {game.name} is not. Use PPO.")
    if settings.learns_afterstates and not game.afterstates:
        raise InputError(f"{game.name} describes no afterstates, as 2048 and tetris do. Use PPO.")
    if settings.network.is_tables:
        _check_tables(settings, game)
        return
    if settings.network.is_nnue and not is_standard(game):
        raise InputError(f"nnue is for standard chess, and not for {game.spec}. Use PPO.")
    if capacity := getattr(settings.learning, "capacity", 0):
        views = 2 if settings.algorithm == "dqn" else 1
        listed = game.most_legal if settings.mask_actions else game.action_count
        step_bytes = views * game.observation_space.low.nbytes + 8 * listed
        step_bytes = NNUE_STEP_BYTES if settings.network.is_nnue else step_bytes
        if (size := capacity * step_bytes / 1e9) > MAX_REPLAY_GB:
            raise InputError(
                f"The replay would take {size:,.0f} GB, and the limit is {MAX_REPLAY_GB}. "
                f"Lower {settings.algorithm}.capacity."
            )
    if settings.device == "cuda" and not settings.num_learners:
        import torch

        if not torch.cuda.is_available():
            raise InputError("device is cuda, but torch finds no GPU. Set device=auto.")
    if settings.network.kind not in ("mlp", "nnue"):  # which spares those the wait for torch
        _try_network(settings, game)


def _try_network(settings: Settings, game: Game) -> None:
    import torch

    from sparring.players.networks.network import Network, no_actions

    batch = game.batch(np.arange(TRIAL_GAMES))
    inputs = batch.observe(*batch.waiting()), batch.listed(*batch.waiting())
    if settings.learns_afterstates and game.afterstates:
        inputs = np.stack([game.afterstates.space.low] * TRIAL_GAMES), no_actions(TRIAL_GAMES)
    with torch.random.fork_rng(devices=[]):
        Network(game, settings.network, settings.learns_afterstates)(*map(torch.from_numpy, inputs))
