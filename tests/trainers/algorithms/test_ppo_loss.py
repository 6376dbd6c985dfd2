"""Tests of PPO's loss, metrics and gradients, against a reference implementation."""

import math

import pytest
import torch
from torch.distributions import Categorical, kl_divergence

from sparring.players.networks.network import MASKED
from sparring.trainers.algorithms.ppo.fused_loss import fused_ppo_loss
from sparring.trainers.algorithms.ppo.loss import Coefficients, Rollout, ppo_loss

COUNT = 250

pytestmark = pytest.mark.parametrize("ours", [ppo_loss, fused_ppo_loss])


def minibatch(width):
    random = torch.Generator().manual_seed(width)
    logits, magnet = 2 * torch.randn(2, COUNT, width, generator=random)
    padding = torch.arange(width) > (torch.arange(COUNT) % width)[:, None]
    logits[padding] = magnet[padding] = MASKED
    values, targets, advantages, drift = torch.randn(4, COUNT, generator=random)
    actions = torch.multinomial(logits.softmax(dim=1), 1, generator=random).squeeze(1)
    old = Categorical(logits=logits).log_prob(actions) + drift / 4
    rollout = Rollout(actions, old, advantages, targets, magnet.log_softmax(dim=1))
    return logits.requires_grad_(), values.requires_grad_(), rollout


def textbook(logits, values, rollout, coefficients):
    actions, old, advantages, targets, magnet = rollout
    policy = Categorical(logits=logits)
    ratio = (policy.log_prob(actions) - old).exp()
    clipped = ratio.clamp(1 - coefficients.clip, 1 + coefficients.clip)
    metrics = {
        "policy_loss": -torch.minimum(ratio * advantages, clipped * advantages).mean(),
        "value_loss": (values - targets).square().mean(),
        "entropy": policy.entropy().mean(),
        "kl": (ratio - 1 - ratio.log()).mean(),
        "clip_fraction": (ratio != clipped).float().mean(),
    }
    loss = (
        metrics["policy_loss"]
        + coefficients.value * metrics["value_loss"]
        - coefficients.entropy * metrics["entropy"]
    )
    if coefficients.magnet:
        metrics["magnet_kl"] = kl_divergence(policy, Categorical(logits=magnet)).mean()
        loss = loss + coefficients.magnet * metrics["magnet_kl"]
    return loss, metrics


@pytest.mark.parametrize("width", [1, 4, 60])
@pytest.mark.parametrize("magnet", [0.0, 0.7])
def test_the_loss_its_metrics_and_its_gradients_are_the_textbooks(ours, width, magnet):
    logits, values, rollout = minibatch(width)
    found = []
    for way in (ours, textbook):
        loss, metrics = way(logits, values, rollout, Coefficients(0.2, 0.5, 0.3, magnet))
        found.append((loss, metrics, torch.autograd.grad(COUNT * loss, [logits, values])))
    torch.testing.assert_close(*found)
    assert 0.2 < metrics["clip_fraction"] < 0.8


@pytest.mark.parametrize("broken", [math.nan, math.inf])
def test_a_diverged_logit_shows_in_the_metrics(ours, broken):
    logits, values, rollout = minibatch(4)
    logits.data[7, 2] = broken
    _, metrics = ours(logits, values, rollout, Coefficients(0.2, 0.5, 0.0, 0.0))
    assert not metrics["entropy"].isfinite()
