"""PPO's clipped objective, with a value loss, an entropy bonus and an optional magnet.

Where good play is mixed, self-play circles round the equilibrium and ends up exploitable. A penalty
on the distance from a slow average of the policy damps that, and vanishes once play has settled.
It follows magnetic mirror descent (Sokota et al., 2023).

The loss and its slopes come from one compiled pass, on the CPU wherever the network is. In torch
they take dozens of operations, each of which costs more to call than to carry out.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.envs.arrays import Floats, Ints
from sparring.envs.compiled import allocating
from sparring.players.sampling import softmax

FIGURES = ("policy_loss", "value_loss", "entropy", "kl", "clip_fraction", "magnet_kl")


class Decisions(NamedTuple):
    """What is known of a minibatch beforehand."""

    actions: Ints
    old_log_chances: Floats
    advantages: Floats
    value_targets: Floats
    magnet: Floats
    """Its log chances, (n, k). They are read only if it has a weight."""


class Weights(NamedTuple):
    clip: float
    value: float
    entropy: float
    magnet: float


def objective(
    logits: Tensor, values: Tensor, decisions: Decisions, weights: Weights
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss, and figures to log."""
    loss, figures = _Objective.apply(logits, values, decisions, weights)  # type: ignore[no-untyped-call]
    names = FIGURES if weights.magnet else FIGURES[:-1]
    return loss, dict(zip(names, figures.unbind(), strict=False))


class _Objective(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, logits: Tensor, values: Tensor, decisions: Decisions, weights: Weights
    ) -> tuple[Tensor, Tensor]:
        found = _assess(logits.numpy(force=True), values.numpy(force=True), decisions, weights)
        means, *context.slopes = (torch.as_tensor(own, device=logits.device) for own in found)
        context.mark_non_differentiable(figures := means[1:])
        return means[0], figures

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return *(slopes * gradients[0] for slopes in context.slopes), None, None


@allocating
def _assess(
    logits: Floats, values: Floats, decisions: Decisions, weights: Weights
) -> tuple[Floats, Floats, Floats]:
    """The means of the loss and the FIGURES, and the loss's slope at each logit and value."""
    count, width = logits.shape
    slopes, value_slopes = np.empty_like(logits), np.empty(count, values.dtype)
    chances, logs = np.empty(width, logits.dtype), np.empty(width, logits.dtype)
    means = np.zeros(1 + len(FIGURES))
    for row in range(count):
        level = softmax(logits[row], chances)
        entropy = distance = 0.0
        for place in range(width):
            logs[place] = logits[row, place] - level
            entropy -= chances[place] * logs[place]
            if weights.magnet:
                distance += chances[place] * (logs[place] - decisions.magnet[row, place])

        action, advantage = decisions.actions[row], decisions.advantages[row]
        log_ratio = np.float64(logs[action] - decisions.old_log_chances[row])
        change = math.expm1(log_ratio)
        capped = change * advantage > weights.clip * abs(advantage)
        gain = advantage + (weights.clip * abs(advantage) if capped else change * advantage)
        pull = 0.0 if capped else gain  # the gain's slope at the action's log chance
        for place in range(width):
            slope = pull + weights.entropy * (logs[place] + entropy)
            if weights.magnet:
                slope += weights.magnet * (logs[place] - decisions.magnet[row, place] - distance)
            slopes[row, place] = chances[place] * slope / count
        slopes[row, action] -= pull / count

        error = values[row] - decisions.value_targets[row]
        value_slopes[row] = 2 * weights.value * error / count
        squared, clipped = np.float64(error) ** 2, np.float64(abs(change) > weights.clip)
        loss = weights.value * squared - gain - weights.entropy * entropy
        loss += weights.magnet * distance
        terms = loss, -gain, squared, entropy, change - log_ratio, clipped, distance
        for index, term in enumerate(terms):
            means[index] += term / count
    return means.astype(np.float32), slopes, value_slopes
