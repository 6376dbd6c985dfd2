"""Tests of our Adam, against `torch.optim.Adam`."""

import copy

import pytest
import torch

from sparring.trainers.learning.adam import Adam


@pytest.mark.parametrize("max_norm", [0.01, 100], ids=["clipped", "free"])
def test_it_takes_the_steps_of_torchs_own(max_norm):
    """The input is laid out as a board is, and one layer misses every other step."""
    torch.manual_seed(0)
    ours = torch.nn.ModuleList([torch.nn.Conv2d(3, 4, 2), torch.nn.Linear(4, 2)])
    theirs = copy.deepcopy(ours)
    adam, reference = Adam(ours.parameters()), torch.optim.Adam(theirs.parameters(), lr=0.1)
    for step, boards in enumerate(torch.randn(8, 6, 5, 5, 3).movedim(4, 2)):
        adam.zero_grad()
        reference.zero_grad()
        for first, second in (ours, theirs):
            found = first(boards * (1 + step))
            (second(found) if step % 2 else found).square().mean().backward()
        adam.step(0.1, max_norm)
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), max_norm)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=0)


def test_state_that_is_not_given_starts_afresh():
    adam = Adam([weight := torch.ones(2, requires_grad=True)])
    weight.sum().backward()
    adam.step(0.1, 1)
    adam.set_state({"0.step": adam.get_state()["0.step"]})
    assert {key: array.sum() for key, array in adam.get_state().items()} == {
        "0.exp_avg": 0,
        "0.exp_avg_sq": 0,
        "0.step": 1,
    }
