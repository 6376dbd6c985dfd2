"""PPO's hyperparameters."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from sparring.trainers.config.hyperparameters import Fraction, Hyperparameters
from sparring.trainers.config.schedule import Schedule, between


class PPOSettings(Hyperparameters):
    epochs: int = Field(default=2, ge=1, le=1_000)
    """The passes over each batch."""
    gae_lambda: Fraction = 0.95
    """How far advantages rest on real rewards (1) or on the value head (0)."""
    clip: float = Field(default=0.2, gt=0)
    """How far from 1 the ratio of new to old probabilities may go and still count."""
    entropy: Annotated[Schedule, between(0, math.inf)] = 0.01
    """The weight of the entropy bonus."""
    value_weight: float = Field(default=0.5, ge=0)
    """The weight of the value loss."""
    magnet: Annotated[Schedule, between(0, math.inf)] = 0.0
    """The weight of a KL penalty towards a moving average of the policy, which keeps play mixed."""
    magnet_rate: float = Field(default=0.01, gt=0, le=1)
    """The share of the way to the policy that the average moves in each iteration."""

    algorithm_path = "sparring.trainers.algorithms.ppo.algorithm:SelfPlayPPO"
    on_policy = has_target_network = True
    reuse_key = "epochs"

    @model_validator(mode="after")
    def _minibatch_fits(self) -> Self:
        if self.minibatch_size > self.batch_size:
            raise ValueError("minibatch_size must be at most batch_size")
        return self
