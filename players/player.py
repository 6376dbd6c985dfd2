"""The `Player` interface, which everything that picks a move implements, and its arguments."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from sparring.core.arrays import Array, Bools, Floats, Ints
from sparring.core.errors import InputError, unknown_name
from sparring.core.options import Options
from sparring.core.seeds import derive
from sparring.envs.adapters.base import ONLY_ROW, GameEnv
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.game import Batch, Game
from sparring.envs.wrappers.game import EnvGame
from sparring.players.sampling import draw


class PlayerOptions(Options):
    """The options that every player spec accepts."""

    name: str | None = Field(default=None, min_length=1, max_length=200, pattern=r"^\P{Cc}*$")


class ForfeitError(InputError):
    """A player could not make its move. In a match, it loses that game."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.detail, self.ending = detail, f"{reason}: {detail}"

    def __str__(self) -> str:
        return self.ending


class TurnErrors(InputError):  # noqa: N818
    """A player could not decide some of its turns. The message is that of the first."""

    def __init__(self, actions: Ints, errors: dict[int, InputError]) -> None:
        super().__init__(actions, errors)
        self.actions = actions
        """The action for each turn, or -1 for one that failed."""
        self.errors = errors
        """The errors by turn index. All but a `ForfeitError` are the fault of the game."""

    def __str__(self) -> str:
        return str(next(iter(self.errors.values())))


@dataclass(frozen=True)
class Turns:
    """`n` decisions to make, each for one seat of one game in a batch."""

    batch: Batch
    rows: Ints
    seats: Ints
    game_seeds: Ints
    """A seed for each seat, which stays the same throughout a game."""
    move_seeds: Ints
    """A seed for each turn, which is new for every decision."""

    @classmethod
    def of(cls, batch: Batch, rows: Ints, seats: Ints, game_seeds: Ints) -> "Turns":
        """Build the turns, deriving each move's seed from its game's seed and step."""
        return cls(batch, rows, seats, game_seeds, derive(game_seeds, batch.steps[rows]))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Bools | Ints | slice) -> "Turns":
        columns = self.rows, self.seats, self.game_seeds, self.move_seeds
        return Turns(self.batch, *(column[index] for column in columns))

    @property
    def states(self) -> Ints:
        return self.batch.states[self.rows]

    @property
    def observations(self) -> Array:
        return self.batch.observe(self.rows, self.seats)

    @property
    def masks(self) -> Bools:
        return self.batch.masks(self.rows, self.seats)

    @property
    def legal(self) -> Array:
        """The legal actions of each turn, padded with -1: (n, k)."""
        return self.batch.legal_actions(self.rows, self.seats)

    def actions_named(self, names: Iterable[str]) -> Ints:
        """Return the legal action with each turn's given name. Only compiled games have names."""
        game = self.batch.game
        assert isinstance(game, CompiledGame)
        actions = [
            next(action for action in legal if game.action_name(state, action) == name)
            for state, legal, name in zip(self.states, self.legal.tolist(), names, strict=True)
        ]
        return np.array(actions, np.int64)


class Decision(NamedTuple):
    """One chosen action, with any value, probabilities or Q-values that the player reports."""

    action: int
    value: float | None = None
    """The expected result for its seat, or in a single-player game the discounted return."""
    probs: Floats | None = None
    """The policy's probabilities, or the search's visit shares: (action count,)."""
    q_values: Floats | None = None
    """The value of each action, or -inf for one that was not evaluated: (action count,)."""

    @property
    def chances(self) -> Floats | None:
        """The name that release 0.1 gave to `probs`."""
        return self.probs

    @property
    def merits(self) -> Floats | None:
        """The name that release 0.1 gave to `q_values`."""
        return self.q_values


class Player(ABC):
    """An agent that picks moves in many games at once.

    A choice depends on nothing but its own position and seed, so games replay exactly, however
    they are spread over batches and workers. Only an outside engine is an exception.
    """

    readable = False
    """Whether `policy` is exact and quick, so that the league grades it by default."""
    policy_samples = 32
    """The calls of `policy` that `probabilities` averages, unless it is readable."""
    batched = True
    """Whether it can play many games side by side."""
    block_games = 100
    """The most games to give a worker at a time: an even number, lower for a slow player."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.name = type(self).__name__
        """The player's name in results."""
        self.spec = self.name
        """A spec that will load this very player again."""
        self.checksum: str | None = None
        """The checksum of the weights, where the spec names a file that could be replaced."""
        self.file: Path | None = None
        """The snapshot that it was read from, if any."""
        self.seed = 0
        """The seed of `act`."""
        self._acts = 0

    @abstractmethod
    def choose(self, turns: Turns) -> Ints:
        """Return a legal action for each turn: (n,)."""

    def policy(self, turns: Turns) -> Floats:
        """Return each action's probability, (n, action count). The default is a one-hot sample."""
        return one_hot(self.choose(turns), turns.batch.game.action_count)

    def think(self, turn: Turns) -> Decision:
        """Choose an action for a single turn, and add the values behind it, for display."""
        return Decision(int(self.choose(turn)[0]))

    def can_play(self, game: Game) -> bool:
        """Return whether the player can play `game`.

        By default a player reads the rules from its turns, and so plays any variant of its game.
        """
        return game.name == self.game.name

    def close(self) -> None:
        """End any process that the player has started. It can play again afterwards."""
        return

    def act(
        self, env: Any, agent: str | None = None, *, observation: Any = None, info: Any = None
    ) -> Any:
        """Return the action to take in `env`, for `agent` or else the side to move.

        A user's Gymnasium or Parallel environment cannot be asked for its observation. For those,
        pass the `observation` and `info` that its last `reset` or `step` returned.
        """
        self._acts += 1
        batch, seats, game_seeds, to_action = self._position(env, agent, observation, info)
        seeds = derive(self.seed, seats, self._acts)
        game_seeds = seeds if game_seeds is None else derive(self.seed, game_seeds, seats)
        return to_action(int(self.choose(Turns(batch, ONLY_ROW, seats, game_seeds, seeds))[0]))

    def probabilities(
        self, env: Any, agent: str | None = None, *, observation: Any = None, info: Any = None
    ) -> Floats:
        """Return the probability that `act` takes each action, by its index: (action count,).

        For a player that can only be asked for moves, these are the frequencies in a sample.
        """
        batch, seats, *_ = self._position(env, agent, observation, info)
        seeds = derive(self.seed, np.arange(1 if self.readable else self.policy_samples))
        rows = np.zeros_like(seeds)
        policies = self.policy(Turns(batch, rows, rows + seats, seeds, derive(seeds, 0)))
        probs: Floats = normalised(policies.astype(float)).mean(axis=0)
        return probs

    def _position(
        self, env: Any, agent: str | None, observation: Any, info: Any
    ) -> tuple[Batch, Ints, Ints | None, Callable[[int], Any]]:
        """Return the env as a batch, the seat to act, any seed of its game, and its actions."""
        ours = getattr(env, "unwrapped", env)
        if isinstance(self.game, EnvGame) and not self._is_made_for(ours):
            batch = self.game.batch_from_env(env, observation, info)
            (driver,) = batch.drivers
            seat = acting_seat(batch, driver.agents, agent)
            return batch, np.array([seat]), None, driver.codecs[seat].action
        if not self._is_made_for(ours):
            raise InputError(f"{self.name} needs an environment from make({self.game.spec!r}).")
        seat = acting_seat(ours.batch, ours.agent_names, agent)
        return ours.batch, np.array([seat]), ours.seeds, ours.view.action

    def _is_made_for(self, env: Any) -> bool:
        """Return whether `env` is a single one of Sparring's own, of a game that this can play."""
        return isinstance(env, GameEnv) and not hasattr(env, "num_envs") and self.can_play(env.game)


class PolicyPlayer(Player):
    """A player that computes its action probabilities, and samples its moves from them."""

    @abstractmethod
    def policy(self, turns: Turns) -> Floats: ...

    def choose(self, turns: Turns) -> Ints:
        return draw(self.policy(turns), turns.move_seeds)

    def think(self, turn: Turns) -> Decision:
        probs = self.policy(turn)
        return Decision(int(draw(probs, turn.move_seeds)[0]), probs=probs[0])


def try_choose(player: Player, turns: Turns) -> tuple[Ints, dict[int, InputError]]:
    """Return the player's actions, with -1 where it failed, and those errors by the game's row."""
    try:
        return player.choose(turns), {}
    except TurnErrors as failed:
        return failed.actions, {int(turns.rows[turn]): e for turn, e in failed.errors.items()}
    except ForfeitError as forfeit:
        return np.full(len(turns), -1), dict.fromkeys(turns.rows.tolist(), forfeit)


def cause_of(error: InputError) -> str:
    """Return the sentence that says why a turn failed, without the reason for a forfeit."""
    return error.detail if isinstance(error, ForfeitError) else str(error)


def acting_seat(batch: Batch, agents: Sequence[Any], agent: Any) -> int:
    """Return the seat of `agent`, or of the only side to move. It must have a move to make."""
    seats: list[int] = batch.pending_decisions()[1].tolist()
    if not seats:
        raise InputError("The game is over: call reset().")
    if agent is None:
        if len(seats) > 1:
            raise InputError("Several agents move at once here: say which agent is to act.")
        return seats[0]
    if agent not in agents:
        raise unknown_name("agent", str(agent), map(str, agents))
    if agents.index(agent) not in seats:
        raise InputError(f"It is not the turn of {agent}.")
    return agents.index(agent)


def one_hot(actions: Ints, action_count: int) -> Floats:
    """Return probabilities that put all the mass on the given actions: (n, action count)."""
    probs = np.zeros((len(actions), action_count))
    probs[np.arange(len(actions)), actions] = 1.0
    return probs


def normalised(weights: Array) -> Floats:
    """Return the weights with each row scaled to sum to 1."""
    probs: Floats = weights / weights.sum(axis=1, keepdims=True)
    return probs


def scatter_by_action(turn: Turns, actions: Array, values: Array, fill: float) -> Floats:
    """Scatter one turn's `values` into an (action count,) array that has `fill` elsewhere.

    `actions` has the action of each value, and may be padded with -1.
    """
    scattered = np.full(turn.batch.game.action_count + 1, fill)
    scattered[actions] = values
    return scattered[:-1]
