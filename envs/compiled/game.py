"""`CompiledGame`, the base class of games whose rules are Numba functions, and its `Batch`."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from sparring.core.arrays import Array, Floats, Ints
from sparring.core.errors import InputError
from sparring.core.options import unflatten
from sparring.envs.compiled import kernels
from sparring.envs.compiled.compat import FenGameMixin
from sparring.envs.compiled.drawing import Tile
from sparring.envs.compiled.rules import Rules
from sparring.envs.compiled.views import View
from sparring.envs.game import Batch, Game
from sparring.envs.state import HEADER, MOVERS, SCORE, TRUNCATED
from sparring.envs.utility import Utility


class CompiledGame(FenGameMixin, Game):
    """A game whose rules are compiled. A subclass's fields are the options that users may set."""

    name: ClassVar[str] = "unnamed"
    """The name of a built-in game. A user's game is named after its file."""
    summary: ClassVar[str]
    """A one-line description of the game."""
    seats: ClassVar[int] = 2
    simultaneous: ClassVar[bool] = False
    utility: ClassVar[Utility] = Utility.WIN_LOSS
    """With WIN_LOSS or one seat, the outcome is in SCORE. Otherwise it is the rewards' sum."""
    hidden_information: ClassVar[bool | None] = None
    chance: ClassVar[bool] = False
    """Whether a move can have more than one outcome."""
    incidental: ClassVar[tuple[str, ...]] = ()
    """The options that change neither the moves nor their encoding, such as where games start."""

    @property
    @abstractmethod
    def logic(self) -> Rules:
        """The compiled functions that implement the rules."""

    @abstractmethod
    def start(self, seeds: Ints) -> Ints:
        """Return the state before `Rules.deal`: (state size,), or one per seed, (n, state size)."""

    def action_name(self, state: Ints, action: int) -> str:
        """Return the readable name of the action in this state."""
        return str(action)

    def text(self, state: Ints) -> str:
        """Return the position as text, for the "ansi" render mode."""
        return " ".join(map(str, state[HEADER:].tolist()))

    def tiles(self, state: Ints) -> list[list[Tile]]:
        """Return the position as a grid of tiles, whose size must stay the same during a game."""
        return [[Tile(label=str(field)) for field in state[HEADER:].tolist()]]

    def view(self) -> View:
        """Return the format of observations and actions in the game's Gymnasium environment."""
        return View(self.observation_space, self.action_count)

    @property
    def takes_masked_actions(self) -> bool:
        return self.seats == 1 or self.is_win_loss

    @property
    def spec(self) -> str:
        options = ",".join(_format_options(self.model_dump(mode="json", exclude_defaults=True)))
        return f"{self.name}:{options}" if options else self.name

    def batch(self, seeds: Ints) -> "CompiledBatch":
        return CompiledBatch(self, initial_states(self, seeds))

    def varied(self, options: Mapping[str, Any]) -> Self:
        """Return a copy of this game with these options changed. Keys may be dotted."""
        if options and not type(self).model_fields:
            raise InputError(f"{self.name} has no options: leave out {next(iter(options))!r}.")
        current = self.model_dump(mode="json", exclude_defaults=True)
        return self.read(unflatten({**current, **options}), f"{self.name} option")

    def opening_name(self, action: int) -> str:
        return self.action_name(initial_states(self, np.zeros(1, np.int64))[0], action)

    def plays_like(self, other: Game) -> bool:
        incidental = set(self.incidental)
        options_here, options_there = (
            game.model_dump(exclude=incidental) for game in (self, other)
        )
        return self.name == other.name and options_here == options_there


class CompiledBatch(Batch):
    """A batch of a compiled game, which steps all of its games in one Numba call."""

    game: CompiledGame

    def __init__(self, game: CompiledGame, states: Ints) -> None:
        """Continue from `states`, (n, state size), which must come from this game's rules."""
        super().__init__(game, states)
        self._rules = game.logic
        in_score = game.seats == 1 or game.is_win_loss
        self._totals = None if in_score else np.zeros(self.legal_counts.shape)
        kernels.update_all_legal(self._rules, self.states, self.legal, self.legal_counts)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.game, self.states), {"_totals": self._totals}

    @property
    def returns(self) -> Floats:
        if self._totals is not None:
            return self._totals
        returns: Floats = self.scores[:, None] * np.array([1.0, -1.0][: self.game.seats]) + 0.0
        return returns

    @property
    def scores(self) -> Array:
        if self._totals is not None:
            return super().scores
        return self.states[:, SCORE] if self.game.seats == 1 else np.sign(self.states[:, SCORE])

    def action_name(self, row: int, seat: int, action: int) -> str:
        return self.game.action_name(self.states[row], action)

    def text(self, row: int) -> str:
        return self.game.text(self.states[row])

    def untruncated(self, rows: Ints) -> "CompiledBatch":
        states = self.states[rows]
        states[:, MOVERS], states[:, TRUNCATED] = self.states[rows, TRUNCATED], 0
        return CompiledBatch(self.game, states)

    def reset(self, rows: Ints, seeds: Ints) -> None:
        self.states[rows] = initial_states(self.game, seeds)
        if self._totals is not None:
            self._totals[rows] = 0.0
        kernels.update_legal_rows(self._rules, self.states, rows, self.legal, self.legal_counts)

    def play_random_moves(self, rows: Ints, steps: Ints, seeds: Ints) -> None:
        """Make `steps[i]` random moves in game `rows[i]`, skipping any move that would end it."""
        scratch = np.empty(self.game.most_legal, np.int64)
        kernels.random_walk(self._rules, self.states, rows, steps, seeds, scratch, self.game.seats)
        kernels.update_legal_rows(self._rules, self.states, rows, self.legal, self.legal_counts)

    def _apply_actions(self, actions: Ints, rewards: Floats) -> None:
        kernels.step_all(self._rules, self.states, actions, rewards, self.legal, self.legal_counts)
        if self._totals is not None:
            self._totals += rewards

    def _write_observations(self, rows: Ints, seats: Ints, observations: Array) -> None:
        raw = observations.reshape(len(rows), -1).view(np.uint8)
        kernels.observe_rows(self._rules, self.states, rows, seats, raw)


def initial_states(game: CompiledGame, seeds: Ints) -> Ints:
    """Return the initial state of a game for each seed: (n, state size)."""
    return kernels.deal(game.logic, np.atleast_2d(game.start(seeds)), seeds)


def _format_options(options: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the options as `key=value`, with dotted keys for nested ones."""
    for key, value in options.items():
        if isinstance(value, dict):
            yield from (
                _format_options(value, f"{prefix}{key}.") if value else [f"{prefix}{key}=true"]
            )
        else:
            yield f"{prefix}{key}={'null' if value is None else value}"
