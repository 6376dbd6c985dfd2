"""`ppo_loss` and its gradient in one compiled pass, for a learner on the CPU.

In torch they take dozens of operations, each of which costs more to call than to carry out.
`benchmarks/stand_ins.py` finds whole iterations 4% to 7% faster. That is less than a stand-in
should gain, but PPO needs it to keep 95% of release 0.1's speed. A test holds the two forms equal.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Floats, Ints
from sparring.core.jit import allocating
from sparring.players.sampling import softmax
from sparring.trainers.algorithms.ppo.loss import Coefficients, Rollout

METRICS = ("policy_loss", "value_loss", "entropy", "kl", "clip_fraction", "magnet_kl")


def fused_ppo_loss(
    logits: Tensor, values: Tensor, rollout: Rollout, coefficients: Coefficients
) -> tuple[Tensor, dict[str, Tensor]]:
    """Return what `ppo_loss` returns."""
    loss, metrics = _FusedLoss.apply(logits, values, rollout, coefficients)  # type: ignore[no-untyped-call]
    names = METRICS if coefficients.magnet else METRICS[:-1]
    return loss, dict(zip(names, metrics.unbind(), strict=False))


class _FusedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, logits: Tensor, values: Tensor, rollout: Rollout, coefficients: Coefficients
    ) -> tuple[Tensor, Tensor]:
        arrays = [tensor.numpy(force=True) for tensor in (logits, values, *rollout)]
        means, *context.gradients = map(
            torch.from_numpy, _loss_and_gradients(coefficients, *arrays)
        )
        context.mark_non_differentiable(metrics := means[1:])
        return means[0], metrics

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * upstream[0] for gradient in context.gradients), None, None


@allocating
def _loss_and_gradients(
    coefficients: Coefficients,
    logits: Floats,
    values: Floats,
    actions: Ints,
    old_log_probs: Floats,
    advantages: Floats,
    value_targets: Floats,
    magnet_log_probs: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Return the means of the loss and the METRICS, and the gradients of the logits and values."""
    clip, value_weight, entropy_weight, magnet_weight = coefficients
    count, width = logits.shape
    logit_gradients, value_gradients = np.empty_like(logits), np.empty(count, values.dtype)
    probs, log_probs = np.empty(width, logits.dtype), np.empty(width, logits.dtype)
    means = np.zeros(1 + len(METRICS))
    for row in range(count):
        log_normaliser = softmax(logits[row], probs)
        entropy = magnet_kl = 0.0
        for index in range(width):
            log_probs[index] = logits[row, index] - log_normaliser
            entropy -= probs[index] * log_probs[index]
            if magnet_weight:
                magnet_kl += probs[index] * (log_probs[index] - magnet_log_probs[row, index])

        action, advantage = actions[row], advantages[row]
        log_ratio = np.float64(log_probs[action] - old_log_probs[row])
        ratio_less_1 = math.expm1(log_ratio)
        is_clipped = ratio_less_1 * advantage > clip * abs(advantage)
        surrogate = advantage + (clip * abs(advantage) if is_clipped else ratio_less_1 * advantage)
        surrogate_gradient = 0.0 if is_clipped else surrogate  # by the action's log probability
        for index in range(width):
            gradient = surrogate_gradient + entropy_weight * (log_probs[index] + entropy)
            if magnet_weight:
                log_gap = log_probs[index] - magnet_log_probs[row, index]
                gradient += magnet_weight * (log_gap - magnet_kl)
            logit_gradients[row, index] = probs[index] * gradient / count
        logit_gradients[row, action] -= surrogate_gradient / count

        error = values[row] - value_targets[row]
        value_gradients[row] = 2 * value_weight * error / count
        value_loss, beyond_clip = np.float64(error) ** 2, np.float64(abs(ratio_less_1) > clip)
        loss = value_weight * value_loss - surrogate - entropy_weight * entropy
        loss += magnet_weight * magnet_kl
        approx_kl = ratio_less_1 - log_ratio
        terms = loss, -surrogate, value_loss, entropy, approx_kl, beyond_clip, magnet_kl
        for index, term in enumerate(terms):
            means[index] += term / count
    return means.astype(np.float32), logit_gradients, value_gradients
