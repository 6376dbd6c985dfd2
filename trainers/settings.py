"""The schema of a training config. docs/settings.md lists these keys, and a test compares them."""

import math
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
from sparring.players.search.terms import MAX_SIMULATIONS
from sparring.trainers.schedule import Schedule, between, value_at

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
Fraction = Annotated[float, Field(ge=0, le=1)]


class Learning(Options):
    """What the algorithms have in common. A `Schedule` may change over the run."""

    batch_size: int = Field(default=16_384, ge=1, le=2**22)
    """The steps gathered for each iteration, over all runners."""
    minibatch_size: int = Field(default=2_048, ge=1)
    """The steps in each gradient update."""
    learning_rate: Annotated[Schedule, between(0, 1)] = 1e-3
    """Adam's step size."""
    gamma: Fraction = 1.0
    """The discount from one of a seat's moves to its next."""
    max_grad_norm: float = Field(default=1.0, gt=0)
    """Gradients are scaled down to at most this length."""


class PPOSettings(Learning):
    epochs: int = Field(default=2, ge=1, le=1_000)
    """The passes over each batch."""
    gae_lambda: Fraction = 0.95
    """How far advantages rest on real rewards (1) or on the value head (0)."""
    clip: float = Field(default=0.2, gt=0)
    """How far from 1 the ratio of new to old chances may go and still count."""
    entropy: Annotated[Schedule, between(0, math.inf)] = 0.01
    """The weight of the entropy bonus."""
    value_weight: float = Field(default=0.5, ge=0)
    """The weight of the value loss."""
    magnet: Annotated[Schedule, between(0, math.inf)] = 0.0
    """The weight of a pull towards a slow average of the policy, which keeps play mixed."""
    magnet_rate: float = Field(default=0.01, gt=0, le=1)
    """The share of the way to the policy that the average moves in each iteration."""

    @model_validator(mode="after")
    def _minibatch_fits(self) -> Self:
        if self.minibatch_size > self.batch_size:
            raise ValueError("minibatch_size must be at most batch_size")
        return self


class DQNSettings(Learning):
    batch_size: int = Field(default=2_048, ge=1, le=2**20)
    minibatch_size: int = Field(default=256, ge=1)
    gamma: Fraction = 0.99
    epsilon: Annotated[Schedule, between(0, 1)] = Field(default={0.0: 1.0, 0.2: 0.02})
    """The chance of a random legal move."""
    n_step: int = Field(default=3, ge=1, le=100)
    """How many real rewards a target holds, before it rests on an estimate."""
    double: bool = True
    """Whether the network picks the next move that the target network values."""
    dueling: bool = True
    """Whether an action's value is the position's value plus an advantage."""
    target_rate: float = Field(default=0.01, gt=0, le=1)
    """The share of the way to the network that the target network moves for each update."""
    capacity: int = Field(default=200_000, ge=1, le=10**9)
    """The steps that the replay holds, and so the greatest age of one."""
    warmup_steps: int = Field(default=2_048, ge=0)
    """Learning waits until the replay holds this many."""
    reuse: float = Field(default=4.0, gt=0, le=256)
    """The steps learned from for each that is played."""

    @model_validator(mode="after")
    def _warmup_fits(self) -> Self:
        if self.warmup_steps > self.capacity:
            raise ValueError("warmup_steps must be at most capacity")
        return self


class AlphaZeroSettings(Learning):
    batch_size: int = Field(default=4_096, ge=1, le=2**20)
    minibatch_size: int = Field(default=512, ge=1)
    simulations: int = Field(default=16, ge=1, le=MAX_SIMULATIONS)
    """For each move, in a game of turns."""
    candidates: int = Field(default=8, ge=1, le=1_024)
    """The moves drawn from the policy, among which the simulations choose."""
    trust: float = Field(default=0.5, gt=0, le=1_000)
    """How far the search's values outweigh the network's logits, in the policy to learn."""
    matching_rounds: int = Field(default=100, ge=1, le=MAX_SIMULATIONS)
    """Of regret matching, for each move of a game in which both move at once."""
    smoothing: Fraction = 0.03
    """There, differences in value below this give a mix of moves, not a choice."""
    epsilon: Fraction = 0.0
    """The chance of playing a random move in place of the search's. Its targets stay."""
    random_openings: Fraction = 0.5
    """The share of games that start with random moves."""
    opening_steps: int = Field(default=8, ge=1, le=10_000)
    """The most of those. Their number is drawn from 1 up."""
    td_lambda: Fraction = 0.5
    """How far a value's target rests on how the game went on (1), or on the search's value (0)."""
    n_step: int = Field(default=4, ge=1, le=1_000)
    """The later moves of its seat that a step waits for, at least."""
    value_weight: float = Field(default=1.0, ge=0)
    """The weight of the value loss."""
    capacity: int = Field(default=100_000, ge=1, le=10**9)
    """The steps that the replay holds, and so the greatest age of one."""
    reuse: int = Field(default=4, ge=1, le=256)
    """The times that a step is learned from, at ages spread over the replay."""
    augment: bool = True
    """Whether it is turned by a random one of the game's symmetries each time."""


class AfterstateSettings(Learning):
    td_lambda: Fraction = 0.5
    """How far a target rests on how the game went on (1), or on the next value (0)."""
    epochs: int = Field(default=1, ge=1, le=1_000)
    """A network's passes over each batch."""
    step_size: Annotated[Schedule, between(0, 1)] | None = None
    """Tables: the most of an error that one update corrects."""
    coherence: bool = True
    """Tables: whether an entry's steps shrink as its errors cancel out."""
    optimism: float = Field(default=0.0, ge=-1e9, le=1e9)
    """Tables: the value of every afterstate at first. A high one makes new ones worth a try."""

    def step_size_at(self, progress: float) -> float:
        usual = 1.0 if self.coherence else 0.1
        return usual if self.step_size is None else value_at(self.step_size, progress)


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
    algorithm: Literal["ppo", "dqn", "alphazero", "afterstate"] = "ppo"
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
    network: Architecture = Architecture()
    ppo: PPOSettings = PPOSettings()
    dqn: DQNSettings = DQNSettings()
    alphazero: AlphaZeroSettings = AlphaZeroSettings()
    afterstate: AfterstateSettings = AfterstateSettings()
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
        if self.network.is_tables and (self.num_learners or self.device == "cuda"):
            raise ValueError("Runners teach tables themselves: leave out num_learners and device")
        if any(self.exploiters.by_role.values()) and self.algorithm != "ppo":
            raise ValueError("Exploiters would have to share the replay: use PPO for them")
        if self.algorithm in ("alphazero", "afterstate") and not self.mask_actions:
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
