import math

import pytest
import torch
from torch.distributions import Categorical, kl_divergence

from sparring.players.networks.network import MASKED
from sparring.trainers.ppo.objective import Decisions, Weights, objective

COUNT = 250


def minibatch(width):
    random = torch.Generator().manual_seed(width)
    logits, magnet = 2 * torch.randn(2, COUNT, width, generator=random)
    padding = torch.arange(width) > (torch.arange(COUNT) % width)[:, None]
    logits[padding] = magnet[padding] = MASKED
    values, targets, advantages, drift = torch.randn(4, COUNT, generator=random)
    actions = torch.multinomial(logits.softmax(dim=1), 1, generator=random).squeeze(1)
    old = Categorical(logits=logits).log_prob(actions) + drift / 4
    columns = actions, old, advantages, targets, magnet.log_softmax(dim=1)
    return logits.requires_grad_(), values.requires_grad_(), columns


def ours(logits, values, columns, weights):
    return objective(logits, values, Decisions(*(own.numpy() for own in columns)), weights)


def textbook(logits, values, columns, weights):
    actions, old, advantages, targets, magnet = columns
    policy = Categorical(logits=logits)
    ratio = (policy.log_prob(actions) - old).exp()
    clipped = ratio.clamp(1 - weights.clip, 1 + weights.clip)
    own = {
        "policy_loss": -torch.minimum(ratio * advantages, clipped * advantages).mean(),
        "value_loss": (values - targets).square().mean(),
        "entropy": policy.entropy().mean(),
        "kl": (ratio - 1 - ratio.log()).mean(),
        "clip_fraction": (ratio != clipped).float().mean(),
    }
    loss = own["policy_loss"] + weights.value * own["value_loss"] - weights.entropy * own["entropy"]
    if weights.magnet:
        own["magnet_kl"] = kl_divergence(policy, Categorical(logits=magnet)).mean()
        loss = loss + weights.magnet * own["magnet_kl"]
    return loss, own


@pytest.mark.parametrize("width", [1, 4, 60])
@pytest.mark.parametrize("magnet", [0.0, 0.7])
def test_the_loss_its_figures_and_its_gradients_are_the_textbooks(width, magnet):
    logits, values, columns = minibatch(width)
    found = []
    for way in (ours, textbook):
        loss, figures = way(logits, values, columns, Weights(0.2, 0.5, 0.3, magnet))
        found.append((loss, figures, torch.autograd.grad(COUNT * loss, [logits, values])))
    torch.testing.assert_close(*found)
    assert 0.2 < figures["clip_fraction"] < 0.8


@pytest.mark.parametrize("broken", [math.nan, math.inf])
def test_a_diverged_logit_shows_in_the_figures(broken):
    logits, values, columns = minibatch(4)
    logits.data[7, 2] = broken
    _, figures = ours(logits, values, columns, Weights(0.2, 0.5, 0.0, 0.0))
    assert not figures["entropy"].isfinite()
