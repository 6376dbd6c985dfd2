"""The driver for a Gymnasium environment, which has one seat."""

from typing import Any

from sparring.envs.wrappers.drivers.base import Driver, unpack_reset


class GymnasiumDriver(Driver):
    def attach(self, observation: Any, info: Any) -> None:
        self._record(0, observation, info)

    def _spaces(self) -> list[tuple[Any, Any]]:
        return [(self.env.observation_space, self.env.action_space)]

    def _reset(self, seed: int) -> None:
        self.attach(*unpack_reset(self.env.reset(seed=seed)))

    def _step(self, actions: dict[int, Any]) -> list[Any]:
        observation, reward, terminated, truncated, info = self.env.step(actions[0])
        self._record(0, observation, info, terminated, truncated)
        return [reward]
