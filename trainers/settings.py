"""The schema of a training config. docs/settings.md lists these keys, and a test compares them."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from sparring.envs.game import Game
from sparring.envs.options import Options, nested
from sparring.envs.seeds import MAX_SEED
from sparring.league.limits import MAX_WORKERS
from sparring.league.pool.examiner import RatingSettings
from sparring.league.pool.matchmaking import Baselines, SelfPlaySettings
from sparring.players.architecture import Architecture
from sparring.trainers.sections import (
    AfterstateSettings,
    AlphaZeroSettings,
    DQNSettings,
    Fraction,
    Learning,
    NNUESettings,
    PPOSettings,
)

MAIN_EXPLOITER, LEAGUE_EXPLOITER = "main exploiter", "league exploiter"
_UNITS = {"h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)\s*([hms])\s*"


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    text += "s" if re.fullmatch(r"[\d.]+", text) else ""
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError("Write a time such as 90s, 10m or 2h")
    return sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, text))


Duration = Annotated[float, Field(gt=0), BeforeValidator(_seconds)]


class ExploiterSettings(Options):
    main: Fraction = 0.0
    """The share of the run's steps for a policy that learns to beat the main one as it is now."""
    league: Fraction = 0.0
    """The share for one that learns to beat the whole pool."""
    start: Literal["main", "first"] = "main"
    """Whose weights an exploiter starts with: the main policy's, or the first snapshot's."""
    target: float = Field(default=0.7, gt=0.5, le=1)
    """The score at which an exploiter joins the pool."""
    steps: int = Field(default=500_000, ge=1)
    """The steps of its own after which it joins anyway."""

    @model_validator(mode="after")
    def _main_policy_learns(self) -> Self:
        if self.main + self.league > 0.9:
            raise ValueError("main and league may add up to 0.9 at most")
        return self

    @property
    def by_role(self) -> dict[str, float]:
        return {MAIN_EXPLOITER: self.main, LEAGUE_EXPLOITER: self.league}


class Phase(Options):
    """A stretch of a run. It ends at the first of its limits, and the last one may have none."""

    time: Duration | None = None
    steps: int | None = Field(default=None, ge=1)
    games: int | None = Field(default=None, ge=1)
    options: dict[str, Any] = Field(default={})
    """Changes to the game's options, for training games only."""
    baselines: Baselines | None = None
    play_against_latest_model_ratio: Fraction | None = None

    @model_validator(mode="before")
    @classmethod
    def _keys_may_be_dotted(cls, value: Any) -> Any:
        """An override such as `phases.0.options.chips=8` leaves them so."""
        return (
            nested({str(k): v for k, v in value.items()}, 1) if isinstance(value, dict) else value
        )

    @property
    def is_endless(self) -> bool:
        return not (self.time or self.steps or self.games)


class Settings(Options):
    game: str = Field(coerce_numbers_to_str=True)
    """The game, with any options."""
    algorithm: Literal["ppo", "dqn", "alphazero", "afterstate", "nnue"] = "ppo"
    """The learning algorithm."""
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    """Seeds the weights, the games and the matchmaking."""
    time: Duration | None = None
    """Stop after this much training time in all, such as `90s`, `10m` or `2h`."""
    steps: int | None = Field(default=None, ge=1)
    """Stop after this many steps in all. With `time` too, at whichever comes first."""
    workers: int | None = Field(default=None, ge=0, le=MAX_WORKERS)
    """Remote runners. With 0 the driver plays; by default, as many as suit the algorithm."""
    num_learners: int = Field(default=0, ge=0, le=MAX_WORKERS)
    """Remote learners, each with a GPU or a core of its own. With 0 the driver learns."""
    games_per_runner: int = Field(default=512, ge=1, le=2**16)
    """The games that each runner plays side by side."""
    sample: bool = False
    """Whether snapshots draw their moves from the policy, or play the likeliest."""
    mask_actions: bool = True
    """Whether the learning policy is kept to legal moves in training. Rated games always are."""
    init_from: str | None = None
    """A snapshot, by run or path, whose weights a new run starts with."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the learner runs. `auto` takes a GPU if there is one."""
    bf16: bool = False
    """Whether the learner's hidden layers multiply in bfloat16, on a processor that has it."""
    network: Architecture = Architecture()
    ppo: PPOSettings = PPOSettings()
    dqn: DQNSettings = DQNSettings()
    alphazero: AlphaZeroSettings = AlphaZeroSettings()
    afterstate: AfterstateSettings = AfterstateSettings()
    nnue: NNUESettings = NNUESettings()
    self_play: SelfPlaySettings = SelfPlaySettings()
    exploiters: ExploiterSettings = ExploiterSettings()
    rating: RatingSettings = RatingSettings()
    phases: tuple[Phase, ...] = Field(default=(), max_length=100)

    @field_validator("phases", mode="before")
    @classmethod
    def _phases_may_be_numbered(cls, value: Any) -> Any:
        """An override such as `phases.0.time=1m` leaves them so."""
        if isinstance(value, dict) and list(value) == list(map(str, range(len(value)))):
            return list(value.values())
        return value

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if any(phase.is_endless for phase in self.phases[:-1]):
            raise ValueError("Every phase but the last needs time, steps or games")
        if self.sample and not self.learns_a_policy:
            raise ValueError(f"{self.algorithm} learns values, not chances: leave out sample")
        if self.network.is_tables and self.algorithm != "afterstate":
            raise ValueError("Tables hold values of afterstates: set algorithm to afterstate")
        if self.network.is_nnue != (self.algorithm == "nnue"):
            raise ValueError("algorithm and network.kind must both be nnue, or neither")
        if self.network.is_tables and (self.num_learners or self.device == "cuda"):
            raise ValueError("Runners teach tables themselves: leave out num_learners and device")
        if self.bf16 and (self.network.is_tables or self.network.is_nnue):
            raise ValueError(f"A {self.network.kind} network gains nothing from bf16: leave it out")
        if any(self.exploiters.by_role.values()) and self.algorithm != "ppo":
            raise ValueError("Exploiters would have to share the replay: use PPO for them")
        if self.algorithm in ("alphazero", "afterstate", "nnue") and not self.mask_actions:
            raise ValueError("A search makes only legal moves: leave mask_actions on")
        return self

    @property
    def learning(self) -> Learning:
        """The section of the algorithm in use."""
        section: Learning = getattr(self, self.algorithm)
        return section

    @property
    def may_use_gpu(self) -> bool:
        return self.device != "cpu" and not self.network.is_tables

    @property
    def learns_a_policy(self) -> bool:
        return self.algorithm in ("ppo", "alphazero")

    @property
    def learns_afterstates(self) -> bool:
        return self.algorithm == "afterstate"

    def discount(self, game: Game) -> float:
        """From one step to the next. Two seats that take turns need two for one `gamma`."""
        return float(self.learning.gamma ** (1 if game.simultaneous else 1 / game.seats))

    def samples(self, game: Game) -> bool:
        """Whether snapshots draw their moves. A mix found by search is no use otherwise."""
        return self.sample or (self.algorithm == "alphazero" and game.simultaneous)
