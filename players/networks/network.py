"""A network for a game: scaled inputs, a body of the chosen kind, and only the legal actions."""

import contextlib
import math

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from sparring.envs.arrays import Array, Floats, in_parts
from sparring.envs.game import Game
from sparring.players.architecture import Architecture
from sparring.players.networks.bodies import BODIES, Task, Users
from sparring.players.nnue.evaluation import INPUTS

MASKED = -1e9  # a logit whose chance is exactly 0. Unlike -inf, it leaves entropies finite
ROWS_IN_CACHE = 2_048


def no_actions(rows: int) -> Array:
    return np.zeros((rows, 0), np.int32)


class Network(nn.Module):
    """Judges lists of actions, not masks: in chess, about 30 of 4,672 are legal."""

    unit: Tensor
    """The size of a typical return. Values are in this unit, so they are near 1 in any game."""

    def __init__(self, game: Game, architecture: Architecture, afterstates: bool = False) -> None:
        """With `afterstates` it reads their features, and has no actions to judge."""
        super().__init__()
        self.register_buffer("unit", torch.ones(()))
        if afterstates:
            assert game.afterstates
            tasks = [Task(game.afterstates.space, 0)]
        elif architecture.is_nnue:
            tasks = [Task(Box(0, 1, (2, INPUTS)), 0)]
        elif game.seat_spaces:
            tasks = [Task(*spaces) for spaces in game.seat_spaces]
        else:
            tasks = [Task(game.observation_space, game.action_count, game.action_cells)]
        self.policies = nn.ModuleList(_Policy(task, architecture) for task in tasks)

    def multiply_in_bf16(self) -> None:
        """On the CPU, from now on. The weights and the outputs stay in float32."""
        for policy in self.policies:
            assert isinstance(policy, _Policy)
            policy.in_bf16 = True

    def forward(self, observations: Tensor, legal: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, (n, k), of the actions in `legal`, which is padded with -1. Values, (n,)."""
        actions = legal.clamp(min=0).long()
        if len(self.policies) == 1:
            logits, values = self.policies[0](observations, actions)
        else:
            logits, values = self._by_seat(observations, actions)
        return torch.where(legal >= 0, logits, MASKED), values

    @torch.inference_mode()
    def judge(self, observations: Array, legal: Array) -> tuple[Floats, Floats]:
        """`forward` for a search: on arrays, and with values in the game's own unit."""
        logits, values = self(torch.from_numpy(observations), torch.from_numpy(legal))
        return logits.contiguous().numpy(), (values * self.unit).numpy()

    def appraise(self, features: Array) -> Floats:
        """The values of afterstates, in the game's own unit."""
        parts = (features[part] for part in in_parts(len(features), ROWS_IN_CACHE))
        return np.concatenate([self.judge(own, no_actions(len(own)))[1] for own in parts])

    def _by_seat(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        logits = torch.zeros(actions.shape, device=actions.device)
        values = torch.zeros(len(actions), device=actions.device)
        for seat, policy in enumerate(self.policies):
            assert isinstance(policy, _Policy)
            own, shape = observations[:, 0] == seat, policy.scale.shape
            if own.any():
                seen = observations[own, 1 : 1 + math.prod(shape)].reshape(-1, *shape)
                logits[own], values[own] = policy(seen, actions[own])
        return logits, values


class _Policy(nn.Module):
    scale: Tensor
    in_bf16 = False

    def __init__(self, task: Task, architecture: Architecture) -> None:
        super().__init__()
        self.register_buffer("scale", torch.tensor(task.scale))
        self.body = BODIES.get(architecture.kind, Users)(task, architecture)

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast("cpu", torch.bfloat16) if self.in_bf16 else contextlib.nullcontext():
            logits, values = self.body(observations * self.scale, actions)
        return logits.float(), values.float()
