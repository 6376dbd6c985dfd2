"""What the adapters share: a single game, held as a batch of one."""

import operator
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding

from sparring.envs.arrays import Array
from sparring.envs.batch import Batch
from sparring.envs.errors import InputError, unknown
from sparring.envs.game import Game
from sparring.envs.seeds import MAX_SEED

AGENTS = ("player_0", "player_1")
RENDER_MODES = ["ansi"]
ONLY_ROW = np.zeros(1, np.int64)


class GameEnv:
    """The part of an environment that does not depend on whose interface it has."""

    def __init__(self, game: Game, render_mode: str | None) -> None:
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise unknown("render mode", render_mode, RENDER_MODES)
        self.game = game
        self.render_mode = render_mode
        self.metadata = {"name": game.name, "render_modes": RENDER_MODES, "render_fps": 2}
        self._batch: Batch | None = None

    @property
    def batch(self) -> Batch:
        if self._batch is None:
            raise ResetNeeded("Call reset() before using the environment.")
        return self._batch

    def action_name(self, action: Any) -> str:
        """The action as people write it, in the current position."""
        state = self.game.start(ONLY_ROW) if self._batch is None else self._batch.states
        return self.game.action_name(state.ravel(), self._index(action))

    def acting_seat(self, agent: str | None) -> int:
        """The seat of `agent`, or of the only side to move. It must have a move to make."""
        seats = self.batch.waiting()[1].tolist()
        if not seats:
            raise InputError("The game is over: call reset().")
        if agent is None and len(seats) > 1:
            raise InputError("Both sides move at once here: say which agent is to act.")
        seat: int = seats[0] if agent is None else self.seat(agent)
        if seat not in seats:
            raise InputError(f"It is not the turn of {agent}.")
        return seat

    def seat(self, agent: str) -> int:
        if agent not in AGENTS[: self.game.seats]:
            raise unknown("agent", str(agent), AGENTS[: self.game.seats])
        return AGENTS.index(agent)

    def render(self) -> Any:
        return self.game.text(self.batch.states[0]) if self.render_mode == "ansi" else None

    def close(self) -> None:
        """There is nothing to release."""

    def _begin(self, generator: np.random.Generator) -> None:
        self._batch = Batch.new(self.game, generator.integers(MAX_SEED, size=1))

    def _index(self, action: Any) -> int:
        """The number of an action, which must lie in the action space."""
        try:
            index = operator.index(action)
        except TypeError:
            index = -1
        if not 0 <= index < self.game.action_count:
            last = self.game.action_count - 1
            raise ValueError(f"An action is a whole number from 0 to {last}, not {action!r}.")
        return index


class TwoSeatEnv(GameEnv):
    """The part of a PettingZoo environment that its two interfaces have in common."""

    def __init__(self, game: Game, render_mode: str | None) -> None:
        super().__init__(game, render_mode)
        self.possible_agents = list(AGENTS)
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=game.observation_space,
                action_mask=spaces.Box(0, 1, (game.action_count,), np.int8),
            )
            for agent in self.possible_agents
        }
        self.action_spaces: dict[str, spaces.Space[Any]] = {
            agent: spaces.Discrete(game.action_count) for agent in self.possible_agents
        }
        self._generator, _ = seeding.np_random()

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def observe(self, agent: str) -> dict[str, Array]:
        seats = np.array([self.seat(agent)])
        return {
            "observation": self.batch.observe(ONLY_ROW, seats)[0],
            "action_mask": self.batch.masks(ONLY_ROW, seats)[0].view(np.int8),
        }

    def _restart(self, seed: int | None) -> None:
        if seed is not None:
            self._generator, _ = seeding.np_random(seed)
        self._begin(self._generator)
        self.agents = list(self.possible_agents)

    def _status(self) -> tuple[dict[str, bool], dict[str, bool], dict[str, dict[str, Any]]]:
        """Each agent's termination, truncation and info."""
        over, truncated = bool(self.batch.over[0]), bool(self.batch.truncated[0])
        info = {"ending": self.batch.ending(0)} if over else {}
        return (
            dict.fromkeys(self.agents, over and not truncated),
            dict.fromkeys(self.agents, truncated),
            {agent: dict(info) for agent in self.agents},
        )
