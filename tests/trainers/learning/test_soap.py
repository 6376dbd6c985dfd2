"""Tests of SOAP: that it fits what Adam fits slowly, and that its state is whole."""

import copy

import numpy as np
import torch
from torch import nn

from sparring.trainers.learning.adam import Adam
from sparring.trainers.learning.soap import BASIS_STEPS, MAX_WIDTH, SOAP


def descend(optimizer, loss_of, steps, lr=0.1):
    for step in range(steps):
        optimizer.zero_grad()
        loss_of().backward()
        optimizer.step(lr * (1 - step / steps), 1.0)


def test_it_fits_correlated_inputs_far_better_than_adam():
    torch.manual_seed(0)
    ours = nn.Linear(8, 1)
    theirs = copy.deepcopy(ours)

    def loss_of(layer, rows=64):
        details = 0.1 * torch.randn(rows, 8)
        return (layer(1 + details.cumsum(1)) - details[:, 3:4]).square().mean()

    descend(SOAP(ours), lambda: loss_of(ours), 600)
    descend(Adam(theirs.parameters()), lambda: loss_of(theirs), 600)
    assert loss_of(ours, 1_000) < loss_of(theirs, 1_000) / 100


class Odd(nn.Module):
    """A user's network, with parameters of every kind."""

    def __init__(self):
        super().__init__()
        self.up, self.wide = nn.ConvTranspose2d(2, 3, 2), nn.Linear(27, MAX_WIDTH + 1)
        self.scalar, self.unused = nn.Parameter(torch.ones(())), nn.Linear(2, 2)
        self.empty = nn.Parameter(torch.ones(0, 2))
        self.wide.bias.requires_grad_(False)
        self.register_buffer("inputs", torch.randn(4, 2, 2, 2))

    def forward(self):
        return (self.scalar * self.wide(self.up(self.inputs).flatten(1))).square().mean()


def test_only_parameters_with_a_gradient_move():
    torch.manual_seed(0)
    before = copy.deepcopy(network := Odd()).state_dict()
    descend(SOAP(network), network, 5)
    moved = {name for name, now in network.state_dict().items() if not now.equal(before[name])}
    assert moved == {"up.weight", "up.bias", "wide.weight", "scalar"}


def test_with_a_stored_state_it_takes_the_same_steps():
    torch.manual_seed(0)
    descend(first := SOAP(network := Odd()), network, BASIS_STEPS + 5)
    second = SOAP(twin := copy.deepcopy(network))
    second.set_state(first.get_state())
    descend(first, network, BASIS_STEPS)
    descend(second, twin, BASIS_STEPS)
    torch.testing.assert_close(twin.state_dict(), network.state_dict())


def test_adams_state_is_not_taken_for_its_own():
    network = Odd()
    descend(adam := Adam(network.parameters()), network, 2)
    fresh = copy.deepcopy((soap := SOAP(network)).get_state())
    descend(soap, network, 2)
    soap.set_state(adam.get_state())
    np.testing.assert_equal(soap.get_state(), fresh)
