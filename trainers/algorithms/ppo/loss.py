"""PPO's clipped surrogate loss, with a value loss, an entropy bonus and an optional magnet.

Where good play is mixed, self-play circles round the equilibrium and ends up exploitable. A KL
penalty towards a moving average of the policy damps that, and vanishes once play has settled. It
follows magnetic mirror descent (Sokota et al., 2023).
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Rollout(NamedTuple):
    """What is known of a minibatch of `n` steps before the forward pass."""

    actions: Tensor  # (n,): indices into each step's list of k legal actions
    old_log_probs: Tensor  # (n,)
    advantages: Tensor  # (n,)
    value_targets: Tensor  # (n,)
    magnet_log_probs: Tensor  # (n, k), read only if the magnet has a coefficient


class Coefficients(NamedTuple):
    clip: float
    value: float
    entropy: float
    magnet: float


def ppo_loss(
    logits: Tensor, values: Tensor, rollout: Rollout, coefficients: Coefficients
) -> tuple[Tensor, dict[str, Tensor]]:
    """Return the loss and the metrics, from the logits, (n, k), and the values, (n,)."""
    log_probs = logits.log_softmax(dim=1)
    probs = log_probs.exp()
    log_ratio = log_probs.gather(1, rollout.actions[:, None]).squeeze(1) - rollout.old_log_probs
    ratio = log_ratio.exp()
    clipped_ratio = ratio.clamp(1 - coefficients.clip, 1 + coefficients.clip)

    policy_loss = -torch.minimum(ratio * rollout.advantages, clipped_ratio * rollout.advantages)
    metrics = {
        "policy_loss": policy_loss.mean(),
        "value_loss": (values - rollout.value_targets).square().mean(),
        "entropy": -(probs * log_probs).sum(dim=1).mean(),
        "kl": (ratio - 1 - log_ratio).mean(),  # CleanRL's approx_kl
        "clip_fraction": (ratio != clipped_ratio).float().mean(),
    }
    loss = metrics["policy_loss"] + coefficients.value * metrics["value_loss"]
    loss = loss - coefficients.entropy * metrics["entropy"]
    if coefficients.magnet:
        metrics["magnet_kl"] = (probs * (log_probs - rollout.magnet_log_probs)).sum(dim=1).mean()
        loss = loss + coefficients.magnet * metrics["magnet_kl"]
    return loss, metrics
