"""A plan: validated settings, with the game and the players that they name loaded and tried."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import psutil

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.options import split_commas
from sparring.envs.game import Game
from sparring.envs.registry import find_game
from sparring.infra.memory import total_memory
from sparring.league.pool.matchmaking import Opponent
from sparring.players.afterstates.player import values_of
from sparring.players.champions import CHAMPION, champion_with
from sparring.players.player import Player
from sparring.players.registry import load_again, snapshot_paths
from sparring.players.snapshots.runs import find_home
from sparring.players.snapshots.snapshot import Kind, Snapshot
from sparring.trainers.config import memory
from sparring.trainers.config.settings import Phase, Settings

TRIAL_GAMES = 8

log = logging.getLogger(__name__)


class PhasePlan(NamedTuple):
    """The game and the opponents of one phase."""

    game: Game
    baselines: list[Opponent]
    latest_ratio: float


@dataclass(frozen=True)
class Plan:
    settings: Settings
    folder: Path | None
    """The run's folder, or None for an algorithm that is no run."""
    game: Game
    phases: list[PhasePlan]
    fixed_players: dict[str, Player]
    """The anchors and baselines, by their specs in the settings. Each snapshot meets them all."""
    initial_weights: Snapshot | None = None
    champion: Path | None = None
    """The file that `champion` stands for, unless that is the present one."""

    @classmethod
    def of(
        cls,
        settings: Settings,
        folder: Path | None,
        pinned: Mapping[str, str],
        champion: Path | None = None,
    ) -> Self:
        """Check the settings against the game and the machine.

        For a resume, `pinned` has what the specs meant, and `champion` the file of an earlier one.
        """
        game, phases = find_game(settings.game), settings.phases or (Phase(),)
        if folder and not settings.has_end:
            raise InputError("The config sets no end. Give --time, or set time or steps in it.")
        if len(set(settings.rating.anchors)) < len(settings.rating.anchors):
            raise InputError("rating.anchors has a player twice: keep one.")
        if not game.has_opponents and any(settings.exploiters.by_role.values()):
            raise InputError(f"{game.name} has no opponent to exploit: leave out exploiters.")
        if settings.exploit is not None and any(settings.exploiters.by_role.values()):
            raise InputError("A best response needs no exploiters of its own: leave them out.")
        if game.seats > 1 and not game.has_opponents and settings.self_play.matchmaking == "nash":
            raise InputError(f"{game.name} is played as a team: choose another matchmaking.")
        settings.hyperparameters.check_game(settings, game)
        shares = [_shares(settings, phase) if game.seats > 1 else {} for phase in phases]
        specs = [*settings.anchors, *(spec for listed in shares for spec in listed)]
        players = _fixed_players(specs, game, folder, pinned, champion)

        plans = []
        for phase, listed in zip(phases, shares, strict=True):
            variant, ratio = _variant(game, phase), phase.play_against_latest_model_ratio
            baselines = [Opponent(share, players[spec]) for spec, share in listed.items()]
            for spec in listed:
                if not players[spec].batched and settings.games_per_runner > 1:
                    raise InputError(
                        f"{spec} plays one game at a time: make it a rating anchor, or set "
                        "games_per_runner=1."
                    )
                if not players[spec].can_play(variant):
                    raise InputError(f"The baseline {spec} cannot play the phase's {variant.spec}.")
            usual = settings.self_play.play_against_latest_model_ratio
            plans.append(PhasePlan(variant, baselines, usual if ratio is None else ratio))
        _check_machine(settings, game)  # last, since it waits for torch
        return cls(settings, folder, game, plans, players, champion=champion)

    def snapshot(self, step: int, weights: Mapping[str, Array]) -> Snapshot:
        """Return the snapshot of a policy that has these weights."""
        settings = self.settings
        fields = settings.hyperparameters.snapshot_fields(settings, self.game)
        return Snapshot(self.game, settings.network, step, settings.seed, weights=weights, **fields)

    def with_initial_weights(self) -> Self:
        """Return the plan with the snapshot of `init_from`, which may be of another variant."""
        spec, network = self.settings.init_from, self.settings.network
        if spec is None:
            return self
        if spec == CHAMPION and not self.champion:
            spec = champion_with(self.game, network)
            if spec != CHAMPION:
                log.warning("The champion has another network now, so init_from is %s.", spec)
        path, *more = snapshot_paths(spec, self.game, _home(self.folder)).values()
        if more or (self.folder and self.folder.resolve() in path.resolve().parents):
            raise InputError("init_from must name one snapshot, from outside the run itself.")
        snapshot = Snapshot.read(self.champion if self.champion and spec == CHAMPION else path)
        has_afterstates = snapshot.kind == Kind.AFTERSTATE
        if has_afterstates != (self.settings.hyperparameters.snapshot_kind == Kind.AFTERSTATE):
            raise InputError(f"Only one of {spec} and this run values afterstates. Name another.")
        if network.is_users and snapshot.architecture.is_users:
            snapshot = replace(snapshot, architecture=network)  # only the config's file may run
        theirs, ours = dict(snapshot.architecture), dict(network)
        if changes := [f"network.{k}={_written(v)}" for k, v in theirs.items() if v != ours[k]]:
            raise InputError(f"{spec} has another network. To match it, set {' '.join(changes)}.")
        from sparring.players.snapshots.network_player import load_evaluator

        try:
            (values_of if has_afterstates else load_evaluator)(self.game, snapshot)
        except RuntimeError:
            raise InputError(
                f"{spec} was trained for {snapshot.game.spec}, and does not fit {self.game.spec}."
            ) from None
        return replace(self, initial_weights=snapshot)


def _home(folder: Path | None) -> Path:
    return folder.parent if folder else find_home()


def _written(value: object) -> str:
    return f"[{','.join(map(_written, value))}]" if isinstance(value, tuple) else str(value)


def _shares(settings: Settings, phase: Phase) -> dict[str, float]:
    if settings.exploit is not None:
        return {settings.exploit: 1.0}
    return settings.self_play.baselines if phase.baselines is None else phase.baselines


def _fixed_players(
    specs: Iterable[str],
    game: Game,
    folder: Path | None,
    pinned: Mapping[str, str],
    champion: Path | None,
) -> dict[str, Player]:
    players = {}
    for spec in dict.fromkeys(specs):
        name = next((part[5:] for part in split_commas(spec) if part.startswith("name=")), spec)
        player = load_again(pinned.get(spec, spec), game, _home(folder), champion)
        players[spec], player.name = player, name
        if folder and player.spec.startswith((f"{folder.name}@", f"{folder}/")):
            raise InputError(f"{spec} is the run itself, which cannot be an anchor or a baseline.")
    if len({player.name for player in players.values()}) < len(players):
        raise InputError("Two of the anchors and baselines have the same name: change one.")
    return players


def _spaces(game: Game) -> tuple[object, ...]:
    levels = game.afterstates and game.afterstates.levels.tolist()
    return game.seats, game.action_count, game.observation_space.shape, levels


def _variant(game: Game, phase: Phase) -> Game:
    try:
        variant = find_game(game, **phase.options)
    except InputError as error:
        raise InputError(f"In the config's phases: {error}") from error
    if _spaces(game) != _spaces(variant):
        raise InputError(
            f"A phase cannot play {variant.spec}: its observations or actions are not those of "
            f"{game.spec}."
        )
    if variant.batch(np.arange(TRIAL_GAMES)).over.all():
        raise InputError(f"{variant.spec} is over before its first move: start it elsewhere.")
    return variant


def _check_machine(settings: Settings, game: Game) -> None:
    """Refuse what the driver's own process could not do, wherever the others run."""
    on_gpu, is_shared = False, settings.hyperparameters.shared_bytes(settings, game) > 0
    if settings.device != "cpu" and not (settings.num_learners or is_shared):
        import torch

        on_gpu = torch.cuda.is_available()
        if settings.device == "cuda" and not on_gpu:
            raise InputError("device is cuda, but torch finds no GPU. Set device=auto.")
    runners = 1 if settings.workers is None else settings.workers  # the default is not known yet
    needed = memory.estimate(settings, game, runners, on_gpu).driver
    memory.require(needed, "the run", total_memory(), "this machine has")
    if is_shared:  # weights that workers share are taken whole from the start
        free = psutil.virtual_memory().available
        memory.require(needed, "the run", free, "the free memory is")
    elif settings.network.kind not in ("mlp", "nnue"):  # those suit any game
        _try_network(settings, game)


def _try_network(settings: Settings, game: Game) -> None:
    import torch

    from sparring.players.networks.evaluator import Evaluator
    from sparring.players.networks.network import Network, no_actions

    batch = game.batch(np.arange(TRIAL_GAMES))
    inputs = (
        batch.observe(*batch.pending_decisions()),
        batch.legal_actions(*batch.pending_decisions()),
    )
    afterstates = settings.hyperparameters.snapshot_kind == Kind.AFTERSTATE
    if afterstates and game.afterstates:
        inputs = np.stack([game.afterstates.space.low] * TRIAL_GAMES), no_actions(TRIAL_GAMES)
    with torch.random.fork_rng(devices=[]):
        Evaluator(Network.for_game(game, settings.network, afterstates))(*inputs)
