"""A policy-and-value network: scaled inputs, a body of the chosen kind, and legal actions only."""

import contextlib
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor, nn

from sparring.core.arrays import Array
from sparring.players.networks.bodies import BODIES, CustomBody
from sparring.players.networks.spaces import Spaces, policy_spaces

if TYPE_CHECKING:
    from sparring.envs.game import Game
    from sparring.players.snapshots.architecture import Architecture

MASKED = -1e9  # a logit whose probability is exactly 0. Unlike -inf, it leaves entropies finite


def no_actions(rows: int) -> Array:
    """Return empty lists of legal actions, for a network that has only a value head."""
    return np.zeros((rows, 0), np.int32)


def has_bf16(device: torch.device) -> bool:
    """Return whether the device has bfloat16. torch's emulation of it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Network(nn.Module):
    """A network that takes lists of legal actions, not masks: in chess, 30 of 4,672 or so."""

    unit: Tensor  # the name under which snapshots store `value_scale`

    def __init__(self, spaces: Sequence[Spaces], architecture: "Architecture") -> None:
        super().__init__()
        self.register_buffer("unit", torch.ones(()))
        self.policies = nn.ModuleList(_Policy(each, architecture) for each in spaces)

    @classmethod
    def for_game(
        cls, game: "Game", architecture: "Architecture", afterstates: bool = False
    ) -> Self:
        """Return a network for the game's observations, or else for its afterstates."""
        return cls(policy_spaces(game, architecture, afterstates), architecture)

    @property
    def value_scale(self) -> Tensor:
        """The size of a typical return. Values are divided by it, to be near 1 in any game."""
        return self.unit

    @property
    def device(self) -> torch.device:
        return self.unit.device

    def autocast_to_bf16(self) -> None:
        """Multiply in bfloat16 from now on, on any device. Weights and outputs stay in float32."""
        for policy in self.policies:
            assert isinstance(policy, _Policy)
            policy.in_bf16 = True

    def forward(self, observations: Tensor, legal: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits, (n, k), of the `legal` actions (padded with -1), and values, (n,)."""
        actions = legal.clamp(min=0).long()
        if len(self.policies) == 1:
            logits, values = self.policies[0](observations, actions)
        else:
            logits, values = self._by_seat(observations, actions)
        return torch.where(legal >= 0, logits, MASKED), values

    def _by_seat(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Send each observation, whose first entry is its seat, through that seat's policy."""
        logits = torch.zeros(actions.shape, device=actions.device)
        values = torch.zeros(len(actions), device=actions.device)
        for seat, policy in enumerate(self.policies):
            assert isinstance(policy, _Policy)
            rows, shape = observations[:, 0] == seat, policy.scale.shape
            if rows.any():
                inputs = observations[rows, 1 : 1 + math.prod(shape)].reshape(-1, *shape)
                logits[rows], values[rows] = policy(inputs, actions[rows])
        return logits, values


class _Policy(nn.Module):
    scale: Tensor
    in_bf16 = False

    def __init__(self, spaces: Spaces, architecture: "Architecture") -> None:
        super().__init__()
        self.register_buffer("scale", torch.tensor(spaces.scale))
        self.body = BODIES.get(architecture.kind, CustomBody)(spaces, architecture)

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        device = self.scale.device.type
        with torch.autocast(device, torch.bfloat16) if self.in_bf16 else contextlib.nullcontext():
            logits, values = self.body(observations * self.scale, actions)
        return logits.float(), values.float()
