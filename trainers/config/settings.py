"""The settings that every config has. docs/settings.md lists them, and a test compares the two."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from sparring.core.options import Options, unflatten
from sparring.core.seeds import MAX_SEED
from sparring.core.user_code.watchdog import TIMEOUT
from sparring.league.limits import MAX_WORKERS
from sparring.league.pool.matchmaking import Baselines, SelfPlaySettings
from sparring.league.pool.rating_games import RatingSettings
from sparring.players.snapshots.architecture import Architecture
from sparring.trainers.config.hyperparameters import Fraction, Hyperparameters

INCIDENTAL = {
    *("seed", "time", "steps", "timeout", "workers", "synchronous", "num_learners"),
    *("device", "gpus_per_runner", "bf16"),
}
"""The settings that say how long and where a run trains, and not what it learns."""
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
    """The share for a policy that learns to beat the whole pool."""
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
        """Nest the keys that an override such as `phases.0.options.chips=8` leaves dotted."""
        return (
            unflatten({str(k): v for k, v in value.items()}, 1)
            if isinstance(value, dict)
            else value
        )

    @property
    def is_endless(self) -> bool:
        return not (self.time or self.steps or self.games)


class Settings(Options):
    """A validated config. `schema.py` adds a section for each algorithm."""

    game: str = Field(coerce_numbers_to_str=True)
    """The game, with any options."""
    algorithm: str = "ppo"
    """The learning algorithm."""
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    """Seeds the weights, the games and the matchmaking."""
    time: Duration | None = None
    """Stop after this much training time in all, such as `90s`, `10m` or `2h`."""
    steps: int | None = Field(default=None, ge=1)
    """Stop after this many steps in all. With `time` too, at whichever comes first."""
    workers: int | None = Field(default=None, ge=0, le=MAX_WORKERS)
    """Remote runners. With 0 the driver plays; by default, as many as suit the algorithm."""
    synchronous: bool | None = None
    """Whether each batch waits for every runner. By default, unless timed and without `steps`."""
    num_learners: int = Field(default=0, ge=0, le=MAX_WORKERS)
    """Remote learners, each with a GPU or a core of its own. With 0 the driver learns."""
    games_per_runner: int = Field(default=512, ge=1, le=2**16)
    """The games that each runner plays side by side."""
    sample: bool = False
    """Whether snapshots draw their moves from the policy, as with hidden information they must."""
    mask_actions: bool = True
    """Whether the learning policy is kept to legal moves in training. Rated games always are."""
    init_from: str | None = None
    """A snapshot, by run or path, whose weights a new run starts with."""
    exploit: str | None = None
    """A frozen player to train a best response to. It is then the only opponent and anchor."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the learner runs. `auto` takes a GPU if there is one."""
    gpus_per_runner: float = Field(default=0.0, ge=0, le=1)
    """The share of a GPU that each runner takes for its networks. With 0 they use the CPU."""
    bf16: bool = False
    """Whether hidden layers multiply in bfloat16: the learner's, and a runner's on a GPU."""
    timeout: Duration = TIMEOUT
    """The longest that one call of your environment or player may take, before its game fails."""
    network: Architecture = Architecture()
    self_play: SelfPlaySettings = SelfPlaySettings()
    exploiters: ExploiterSettings = ExploiterSettings()
    rating: RatingSettings = RatingSettings()
    phases: tuple[Phase, ...] = Field(default=(), max_length=100)

    @field_validator("phases", mode="before")
    @classmethod
    def _phases_may_be_numbered(cls, value: Any) -> Any:
        """Make a list of the phases that an override such as `phases.0.time=1m` numbers."""
        if isinstance(value, dict) and list(value) == list(map(str, range(len(value)))):
            return list(value.values())
        return value

    @model_validator(mode="after")
    def _phases_end(self) -> Self:
        if any(phase.is_endless for phase in self.phases[:-1]):
            raise ValueError("Every phase but the last needs time, steps or games")
        return self

    @property
    def anchors(self) -> tuple[str, ...]:
        """The specs of the fixed players that every snapshot meets, besides the baselines."""
        return self.rating.anchors if self.exploit is None else (self.exploit,)

    @property
    def hyperparameters(self) -> Hyperparameters:
        """The section of the algorithm in use."""
        section: Hyperparameters = getattr(self, self.algorithm)
        return section

    @property
    def is_asynchronous(self) -> bool:
        """Whether playing, learning and rating overlap. A run that could be repeated does not."""
        if self.synchronous is not None:
            return not self.synchronous
        is_timed = bool(self.time or any(phase.time for phase in self.phases))
        return is_timed and not (self.steps or self.network.is_tables)

    @property
    def has_end(self) -> bool:
        """Whether the run has a budget of its own, or its last phase has."""
        return bool(self.time or self.steps or (self.phases and not self.phases[-1].is_endless))
