"""Each algorithm's own section of a config."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from sparring.envs.options import Options
from sparring.players.search.terms import MAX_SIMULATIONS
from sparring.players.snapshot import MAX_NODES
from sparring.trainers.schedule import Schedule, between, value_at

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


class SearchLearning(Learning):
    """What the algorithms that learn from their own search have in common."""

    batch_size: int = Field(default=4_096, ge=1, le=2**20)
    minibatch_size: int = Field(default=512, ge=1)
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
    capacity: int = Field(default=100_000, ge=1, le=10**9)
    """The steps that the replay holds, and so the greatest age of one."""
    reuse: int = Field(default=4, ge=1, le=256)
    """The times that a step is learned from, at ages spread over the replay."""


class NNUESettings(SearchLearning):
    nodes: int = Field(default=500, ge=1, le=MAX_NODES)
    """For each move, in training and as its snapshots' default."""
    weight_decay: float = Field(default=0.0, ge=0, le=10)
    """Times the learning rate, the share of each square's own weights that an update takes away."""


class AlphaZeroSettings(SearchLearning):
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
    value_weight: float = Field(default=1.0, ge=0)
    """The weight of the value loss."""
    augment: bool = True
    """Whether a step is turned by a random one of the game's symmetries each time."""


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
