"""Torch modules that put a network's inputs and outputs as an ONNX model has them."""

import torch
from torch import Tensor, nn

from sparring.players.networks.network import MASKED, Network

PIECE_PLANES, KING = 12, 5


class PolicyModel(nn.Module):
    """Observations and masks in, a logit for every action and the value out."""

    actions: Tensor

    def __init__(self, network: Network, seat: int, action_count: int) -> None:
        super().__init__()
        self.policy, self.value_scale = network.policies[seat], float(network.value_scale)
        self.register_buffer("actions", torch.arange(action_count))

    def forward(self, observation: Tensor, action_mask: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.policy(observation, self.actions.expand(observation.shape[0], -1))
        return torch.where(action_mask, logits, MASKED), values * self.value_scale


class QValueModel(PolicyModel):
    """The same, with action values as its logits, and the best of them as the value."""

    def __init__(self, network: Network, seat: int, action_count: int, dueling: bool) -> None:
        super().__init__(network, seat, action_count)
        self.dueling = dueling

    def forward(self, observation: Tensor, action_mask: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = super().forward(observation, action_mask)
        q_values = torch.where(action_mask, logits, 0) * self.value_scale
        if self.dueling:
            mean = q_values.sum(dim=1) / action_mask.sum(dim=1).clamp(min=1)
            q_values = q_values + (values - mean)[:, None]
        q_values = torch.where(action_mask, q_values, MASKED)
        return q_values, q_values.amax(dim=1)


class AfterstateModel(nn.Module):
    """The features of afterstates in, their values out."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.policy, self.value_scale = network.policies[0], float(network.value_scale)

    def forward(self, afterstate: Tensor) -> Tensor:
        unused = torch.zeros((afterstate.shape[0], 1), dtype=torch.long)
        values: Tensor = self.policy(afterstate, unused)[1] * self.value_scale
        return values


class NNUEModel(nn.Module):
    """Chess's planes in, the expected result for the side to move out."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.body = network.policies[0].body

    def forward(self, observation: Tensor) -> Tensor:
        own = observation[..., :PIECE_PLANES].movedim(3, 1).flip(2)  # by piece, rank and file
        other = own.roll(PIECE_PLANES // 2, dims=1).flip(2)
        views = torch.stack([own, other], dim=1)
        king_is_left = views[:, :, KING, :, :4].sum(dim=(2, 3)) > 0
        views = torch.where(king_is_left[:, :, None, None, None], views.flip(4), views)
        _, log_odds = self.body(views.flatten(2), observation)  # type: ignore[operator]
        values: Tensor = (log_odds / 2).tanh()
        return values
