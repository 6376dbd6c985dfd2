"""The one interface of everything that picks a move."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from sparring.envs.adapters.base import AGENTS, ONLY_ROW, GameEnv
from sparring.envs.arrays import Array, Bools, Floats, Ints
from sparring.envs.batch import Batch
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.errors import InputError, unknown
from sparring.envs.foreign.batch import ForeignBatch
from sparring.envs.foreign.game import ForeignGame
from sparring.envs.game import Game
from sparring.envs.options import Options
from sparring.envs.seeds import derive
from sparring.players.sampling import draw


class PlayerOptions(Options):
    name: str | None = Field(default=None, min_length=1, max_length=200, pattern=r"^\P{Cc}*$")


class ForfeitError(InputError):
    """A player could not make its move. In a match, it loses that game."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.detail, self.ending = detail, f"{reason}: {detail}"

    def __str__(self) -> str:
        return self.ending


@dataclass(frozen=True)
class Turns:
    """`n` decisions to make, each for one seat of one game in a batch."""

    batch: Batch
    rows: Ints
    seats: Ints
    game_seeds: Ints
    """Each seat's own source of randomness, the same throughout a game."""
    move_seeds: Ints
    """Another, which is new for every decision."""

    @classmethod
    def of(cls, batch: Batch, rows: Ints, seats: Ints, game_seeds: Ints) -> "Turns":
        return cls(batch, rows, seats, game_seeds, derive(game_seeds, batch.steps[rows]))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Bools | slice) -> "Turns":
        columns = self.rows, self.seats, self.game_seeds, self.move_seeds
        return Turns(self.batch, *(column[which] for column in columns))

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
        return self.batch.listed(self.rows, self.seats)

    def named(self, names: Iterable[str]) -> Ints:
        """For each turn, the legal action that has its name. Only compiled games have names."""
        game = self.batch.game
        assert isinstance(game, CompiledGame)
        actions = [
            next(action for action in legal if game.action_name(state, action) == name)
            for state, legal, name in zip(self.states, self.legal.tolist(), names, strict=True)
        ]
        return np.array(actions, np.int64)


class Thought(NamedTuple):
    """One decision, with whatever the player can tell of its reasons."""

    action: int
    value: float | None = None
    """What it expects: the result for its seat, or alone, the discounted reward to come."""
    chances: Floats | None = None
    """(action count,): its policy, or the shares of its search."""
    merits: Floats | None = None
    """(action count,): the value of each action, and -inf for one that it did not weigh."""


class Player(ABC):
    """Picks moves in many games at once.

    A choice depends on nothing but its own position and seed, so games replay exactly, however
    they are spread over batches and workers. Only an outside engine is an exception.
    """

    readable = False
    """Whether `policy` is exact and quick, so that the league grades it unasked."""
    batched = True
    """Whether it can play many games side by side. If not, it may raise `ForfeitError`."""
    block_games = 100
    """The most games of its to give a worker at a time. An even number, lower if it is slow."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.name = type(self).__name__
        """What results call this player."""
        self.spec = self.name
        """A spec that will load this very player again."""
        self.checksum: str | None = None
        """Of the weights, where the spec names a file that could be replaced."""
        self.seed = 0
        """The seed of `act`."""
        self._acts = 0

    @abstractmethod
    def choose(self, turns: Turns) -> Ints:
        """A legal action for each turn: (n,)."""

    def policy(self, turns: Turns) -> Floats:
        """The chance of each action, (n, action count). Here, a sample of one."""
        return one_hot(self.choose(turns), turns.batch.game.action_count)

    def think(self, turn: Turns) -> Thought:
        """`choose` for a single turn, for a person who is watching."""
        return Thought(int(self.choose(turn)[0]))

    def can_play(self, game: Game) -> bool:
        """By default a player reads the rules from its turns, and so plays any variant."""
        return game.name == self.game.name

    def close(self) -> None:
        """End any process that it has started. It can play again afterwards."""
        return

    def act(
        self, env: Any, agent: str | None = None, *, observation: Any = None, info: Any = None
    ) -> Any:
        """The action to take in `env`: for `agent`, or the side to move.

        A user's Gymnasium or Parallel environment cannot be asked what it shows. For those, pass
        the `observation` and `info` that its last `reset` or `step` returned.
        """
        self._acts += 1
        if isinstance(self.game, ForeignGame):
            batch = ForeignBatch.around(self.game, env, observation, info)
            (driver,) = batch.drivers
            seats = np.array([acting_seat(batch, driver.agents, agent)])
            seeds = derive(self.seed, seats, self._acts)
            (number,) = self.choose(Turns(batch, ONLY_ROW, seats, seeds, seeds))
            return driver.seats[seats[0]].action(int(number))
        env = getattr(env, "unwrapped", env)
        if not isinstance(env, GameEnv) or hasattr(env, "num_envs") or not self.can_play(env.game):
            raise InputError(f"{self.name} needs an environment from make({self.game.spec!r}).")
        seats = np.array([acting_seat(env.batch, AGENTS[: env.game.seats], agent)])
        own = derive(self.seed, env.seeds, seats), derive(self.seed, seats, self._acts)
        return env.view.action(int(self.choose(Turns(env.batch, ONLY_ROW, seats, *own))[0]))


class PolicyPlayer(Player):
    """A player that knows its exact chances, and draws its moves from them."""

    @abstractmethod
    def policy(self, turns: Turns) -> Floats: ...

    def choose(self, turns: Turns) -> Ints:
        return draw(self.policy(turns), turns.move_seeds)

    def think(self, turn: Turns) -> Thought:
        chances = self.policy(turn)
        return Thought(int(draw(chances, turn.move_seeds)[0]), chances=chances[0])


def acting_seat(batch: Batch, agents: Sequence[Any], agent: Any) -> int:
    """The seat of `agent`, or of the only side to move. It must have a move to make."""
    seats: list[int] = batch.waiting()[1].tolist()
    if not seats:
        raise InputError("The game is over: call reset().")
    if agent is None:
        if len(seats) > 1:
            raise InputError("Both sides move at once here: say which agent is to act.")
        return seats[0]
    if agent not in agents:
        raise unknown("agent", str(agent), map(str, agents))
    if agents.index(agent) not in seats:
        raise InputError(f"It is not the turn of {agent}.")
    return agents.index(agent)


def one_hot(actions: Ints, action_count: int) -> Floats:
    chances = np.zeros((len(actions), action_count))
    chances[np.arange(len(actions)), actions] = 1.0
    return chances


def normalised(weights: Array) -> Floats:
    """Each row scaled to sum to 1."""
    chances: Floats = weights / weights.sum(axis=1, keepdims=True)
    return chances


def by_action(turn: Turns, actions: Array, figures: Array, rest: float) -> Floats:
    """One turn's figures for some actions, which may be padded with -1, as (action count,)."""
    spread = np.full(turn.batch.game.action_count + 1, rest)
    spread[actions] = figures
    return spread[:-1]
