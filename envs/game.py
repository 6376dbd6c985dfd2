"""The game interface: `Game` describes a game, and `Batch` plays many copies of it at once.

They correspond to OpenSpiel's `Game` and `State`, and each refers to the other. A seat is a player
index, counted from 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box

from sparring.core.arrays import Array, Bools, Floats, Ints
from sparring.core.options import Options
from sparring.envs.afterstates import Afterstates
from sparring.envs.batch_kernels import actions_in_space, check_indices, fill_masks, padded_actions
from sparring.envs.state import ENDING, MOVERS, NOBODY, STEPS, TRUNCATED
from sparring.envs.symmetries import Symmetries
from sparring.envs.utility import Utility, results_of


class Game(Options):
    """A game with its options: a `CompiledGame`, a user's environment, or one of OpenSpiel's."""

    endings: ClassVar[tuple[str, ...]]
    """The reasons why a game can end. The first is an illegal move."""
    counted_facts: ClassVar[dict[str, str]] = {}
    """The title of each key of `facts` that is reported as a histogram, and not as a mean."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The game's name, without its options."""

    @property
    @abstractmethod
    def spec(self) -> str:
        """The game as a user names it, with the options that differ from their defaults."""

    @property
    @abstractmethod
    def seats(self) -> int:
        """The number of players, from 1 to 8."""

    @property
    @abstractmethod
    def simultaneous(self) -> bool:
        """Whether several seats act at once."""

    @property
    @abstractmethod
    def utility(self) -> Utility:
        """How the seats' returns relate to each other."""

    @property
    @abstractmethod
    def hidden_information(self) -> bool | None:
        """Whether a state holds something that a seat cannot see, or None if that is not known."""

    @property
    def is_win_loss(self) -> bool:
        """Whether there are two seats, and only who wins counts."""
        return self.seats == 2 and self.utility == Utility.WIN_LOSS

    @property
    def has_opponents(self) -> bool:
        """Whether the seats compete. Otherwise there is a single player or a team, with a score."""
        return self.seats > 1 and self.utility != Utility.IDENTICAL

    @property
    def needs_mixed_strategy(self) -> bool:
        """Whether snapshots should draw their moves, since a predictable player is exploited."""
        return bool(self.hidden_information) and self.has_opponents

    @property
    def takes_masked_actions(self) -> bool:
        """Whether a player may be left to make a masked move, for the rules to punish."""
        return self.seats == 1

    @property
    @abstractmethod
    def action_count(self) -> int:
        """The number of actions, at most 65,536. They are numbered from 0."""

    @property
    def most_legal(self) -> int:
        """An upper bound on the number of actions that are legal at once."""
        return self.action_count

    @property
    @abstractmethod
    def observation_space(self) -> Box:
        """The space of one seat's observation."""

    @property
    def action_cells(self) -> Ints | None:
        """(actions, 2): the source and target board cell of each action, if actions have them."""
        return None

    @property
    def planes_first(self) -> tuple[int, int, int] | None:
        """The planes, height and width of a board that the flat observation lists in that order."""
        return None

    @property
    def symmetries(self) -> Symmetries | None:
        """The symmetries of observations and actions, if the game declares any."""
        return None

    @property
    def afterstates(self) -> Afterstates | None:
        """The afterstate interface of a compiled single-player game with chance after each move."""
        return None

    @property
    def seat_spaces(self) -> list[tuple[Box, int]]:
        """Each seat's observation space and action count, if the seats need separate networks.

        An observation is then the seat's index, followed by its flattened and padded observation.
        """
        return []

    @property
    def opening_steps(self) -> int:
        """The number of random steps that open a rated game, so that deterministic play varies."""
        return 0

    @property
    def options(self) -> dict[str, Any]:
        """The value of every option, in JSON types."""
        return self.model_dump(mode="json")

    @abstractmethod
    def batch(self, seeds: Ints) -> "Batch":
        """Return a batch with a new game for each seed."""

    @abstractmethod
    def varied(self, options: Mapping[str, Any]) -> "Game":
        """Return a copy of this game with these options changed."""

    @abstractmethod
    def plays_like(self, other: "Game") -> bool:
        """Return whether a player made for `other` knows this variant's rules and encoding."""

    def why_unsearchable(self) -> str | None:
        """Return why no search can play this game, as a clause, or None if one can."""
        if self.hidden_information:
            return "it has hidden information, which a search would see"
        return None

    def rules_differ(self, other: "Game") -> bool:
        """Return whether a user's game is known to play otherwise than it did as `other`."""
        return False

    @property
    def notes(self) -> list[str]:
        """Sentences about this game that a reader must know before trusting any result in it."""
        return []

    def env_seed(self, seed: int) -> int:
        """Return the seed with which the environment's `reset` starts the game of this seed."""
        return seed

    def scores_like(self, other: "Game") -> bool:
        """Return whether afterstate values that were learned in `other` apply to this variant."""
        return self.plays_like(other)

    def opening_name(self, action: int) -> str:
        """Return the readable name that the action has at the start of a game."""
        return str(action)

    def facts(self, states: Ints) -> dict[str, Ints]:
        """Return a single-player game's metrics besides the score, each of shape (n,)."""
        return {}


class Batch(ABC):
    """A vectorised environment of `n` games. A finished game stays as it is until it is reset."""

    def __init__(self, game: Game, states: Ints) -> None:
        self.game = game
        self.states = np.array(states, np.int64, order="C")
        """(n, state size): one state per game, which starts with the header of `envs.state`."""
        self.legal = np.zeros((len(self), game.seats, game.most_legal), np.int64)
        """(n, seats, most_legal): the legal actions, in the first `legal_counts` entries."""
        self.legal_counts = np.zeros((len(self), game.seats), np.int64)
        """(n, seats): the number of legal actions, which is 0 for a seat that is not to act."""
        self.failures: dict[int, str] = {}
        """The cause of each game that `abandon` has ended, by row. Such a game has no result."""
        self._action_count = game.action_count
        space = game.observation_space
        self._observation_shape, self._observation_dtype = space.shape, space.dtype

    def __len__(self) -> int:
        return len(self.states)

    @property
    def over(self) -> Bools:
        """(n,): whether each game has ended, by termination or truncation."""
        return np.equal(self.states[:, MOVERS], NOBODY)

    @property
    def truncated(self) -> Bools:
        """(n,): whether a step limit ended each game."""
        return np.not_equal(self.states[:, TRUNCATED], 0)

    @property
    def steps(self) -> Ints:
        """(n,): the number of steps taken in each game."""
        return self.states[:, STEPS]

    @property
    @abstractmethod
    def returns(self) -> Floats:
        """(n, seats): each seat's return so far, which at the end is the game's outcome."""

    @property
    def scores(self) -> Array:
        """(n,): a single player's or a team's score, or +1, 0 or -1 for seat 0 against seat 1."""
        if self.game.has_opponents:
            return results_of(self.returns[:, :2])[:, 0]
        scores: Array = self.returns.mean(axis=1)
        return scores

    def action_name(self, row: int, seat: int, action: int) -> str:
        """Return the readable name that the seat's action has in that game now."""
        return str(action)

    def text(self, row: int) -> str:
        """Return that game's position as text, with whatever is hidden from the seats."""
        return ""

    def ending(self, row: int) -> str:
        """Return the reason why the game in `row` ended, such as "checkmate"."""
        return self.game.endings[int(self.states[row, ENDING])]

    def pending_decisions(self) -> tuple[Ints, Ints]:
        """Return the rows and seats of all the decisions that the next step needs."""
        rows, seats = np.divmod(np.flatnonzero(self.legal_counts), self.game.seats)
        return rows, seats

    def terminated_seats(self, rows: Ints) -> Bools:
        """Return which seats had terminated when these games were truncated: (len(rows), seats)."""
        return np.zeros((len(rows), self.game.seats), np.bool_)

    @abstractmethod
    def untruncated(self, rows: Ints) -> "Batch":
        """Return a batch of the truncated games in `rows`, as they would be without the limit."""

    @abstractmethod
    def reset(self, rows: Ints, seeds: Ints) -> None:
        """Start new games in `rows`."""

    @abstractmethod
    def play_random_moves(self, rows: Ints, steps: Ints, seeds: Ints) -> None:
        """Make up to `steps[i]` random moves in new game `rows[i]`, and leave it unfinished."""

    def step(self, actions: Ints) -> Floats:
        """Play `actions`, (n, seats), and return the rewards, (n, seats).

        Only the entries of seats that must act are read. If one of those is outside the action
        space, this raises `ValueError` and no game changes.
        """
        if actions.shape != self.legal_counts.shape or actions.dtype.kind not in "iu":
            raise ValueError(f"Actions must be integers of shape {self.legal_counts.shape}.")
        actions = np.ascontiguousarray(actions, np.int64)
        if not actions_in_space(actions, self.legal_counts, self._action_count):
            raise ValueError(f"An action must be from 0 to {self._action_count - 1}.")
        rewards = np.zeros(actions.shape)
        self._apply_actions(actions, rewards)
        return rewards

    def abandon(self, causes: Mapping[int, str]) -> None:
        """End the games in these rows without a result, since a user's code has failed in them."""
        self.failures.update(causes)
        rows = list(causes)
        self.states[rows, MOVERS], self.legal_counts[rows] = NOBODY, 0

    def observe(self, rows: Ints, seats: Ints) -> Array:
        """Return each seat's observation of its game: (len(rows), *observation shape)."""
        observations = np.zeros((len(rows), *self._observation_shape), self._observation_dtype)
        check_indices(self.legal_counts, rows, seats)
        if len(rows):
            self._write_observations(rows, seats, observations)
        return observations

    def legal_actions(self, rows: Ints, seats: Ints) -> Array:
        """Return each seat's legal actions, padded with -1 to the longest list: (len(rows), k)."""
        return padded_actions(self.legal, self.legal_counts, rows, seats)

    def masks(self, rows: Ints, seats: Ints) -> Bools:
        """Return each seat's mask of legal actions: (len(rows), action count)."""
        masks = np.zeros((len(rows), self._action_count), np.bool_)
        fill_masks(self.legal, self.legal_counts, rows, seats, masks)
        return masks

    @abstractmethod
    def _apply_actions(self, actions: Ints, rewards: Floats) -> None:
        """Play `actions`, which `step` has checked, and add to `rewards`."""

    @abstractmethod
    def _write_observations(self, rows: Ints, seats: Ints, observations: Array) -> None:
        """Write each seat's observation into `observations`, which starts as zeros."""
