"""DQN's action values, targets and temporal-difference loss.

The network's logits serve as action values, or with a dueling head (Wang et al., 2016) as
advantages. Either way the best move has the largest logit, so a snapshot plays like any other.
"""

import torch
from torch import Tensor

from sparring.players.networks.network import MASKED


def dueling_q_values(advantages: Tensor, values: Tensor, legal: Tensor) -> Tensor:
    """Return action values, (n, k), whose mean is the state value, and MASKED for padding."""
    allowed = legal >= 0
    offsets = values - (advantages * allowed).sum(dim=1) / allowed.sum(dim=1)
    return torch.where(allowed, advantages + offsets[:, None], MASKED)


def td_targets(rewards: Tensor, discounts: Tensor, next_q: Tensor, selecting_q: Tensor) -> Tensor:
    """Return the targets, which bootstrap from `next_q` at the best action by `selecting_q`."""
    best = next_q.gather(1, selecting_q.argmax(dim=1, keepdim=True)).squeeze(1)
    return torch.addcmul(rewards, discounts, best)


def td_loss(q_values: Tensor, actions: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return the loss, and the mean value of the actions taken.

    The error is squared, since Huber's loss would bias the value of a gamble towards its median.
    """
    taken = q_values.gather(1, actions[:, None]).squeeze(1)
    return torch.nn.functional.mse_loss(taken, targets), taken.mean()
