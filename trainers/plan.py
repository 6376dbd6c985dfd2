"""A run's settings, with everything that they name looked up."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.envs.registry import find_game
from sparring.infra.cluster import usable_cores
from sparring.players.player import Player
from sparring.players.registry import load
from sparring.trainers.settings import Settings

CORES_PER_RUNNER = 4  # the learner does most of the work, and a remote runner takes 500 MB


@dataclass(frozen=True)
class Plan:
    settings: Settings
    folder: Path
    game: Game
    runners: int
    anchors: list[Player]
    baselines: list[Player]

    @classmethod
    def of(cls, settings: Settings, folder: Path) -> Self:
        game, home = find_game(settings.game), folder.parent
        anchors = [load(spec, game, home=home) for spec in settings.rating.anchors]
        baselines = [load(spec, game, home=home) for spec in settings.self_play.baselines]
        for key, players in (("rating.anchors", anchors), ("self_play.baselines", baselines)):
            if len({player.name for player in players}) < len(players):
                raise InputError(f"{key} has a player twice: keep one.")
            if any(player.spec.startswith(f"{folder.name}@") for player in players):
                raise InputError(f"{key} cannot name the run itself: it plays its own snapshots.")
        if settings.time is None and settings.steps is None:
            raise InputError("The config sets no end. Give --time, or set time or steps in it.")
        fitted = usable_cores() // CORES_PER_RUNNER
        runners = fitted if settings.workers is None else settings.workers
        return cls(settings, folder, game, runners, anchors, baselines)

    def share_done(self, steps: int, seconds: float) -> float:
        """How much of the nearer budget is spent."""
        settings = self.settings
        return min(
            max(steps / (settings.steps or math.inf), seconds / (settings.time or math.inf)), 1
        )
