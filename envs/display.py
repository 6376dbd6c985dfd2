"""Showing one game to people: its position, what one seat sees of it, and its actions' names.

The browser's page and the reports' replays both draw from here. It runs a user's code.
"""

import base64
import contextlib
import functools
import io
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.user_code.loading import UserCodeError
from sparring.core.user_code.watchdog import guarded_call
from sparring.envs.adapters.base import ONLY_ROW
from sparring.envs.compiled.drawing import Tile
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.game import Batch, Game
from sparring.envs.openspiel.game import SpielGame
from sparring.envs.wrappers.drivers.base import env_layers
from sparring.envs.wrappers.game import EnvGame

MAX_PIXELS, MAX_CHARACTERS, MAX_TILES = 480, 20_000, 2_500
RENDER_MODES = "rgb_array", "ansi"
TRIAL_GAMES, TRIAL_STEPS, MIN_MEETINGS = 48, 8, 4

Result = TypeVar("Result")


class Picture(NamedTuple):
    """A position as a board of tiles, an image or text. Only one of those is set."""

    tiles: list[list[Tile]] | None = None
    image: str | None = None
    """A PNG file as a data URL."""
    text: str | None = None

    @classmethod
    def of(cls, drawn: Any) -> "Picture":
        """Return the picture of what a game has drawn: text, an RGB array, or rows of tiles."""
        if isinstance(drawn, str):
            from rich.text import Text

            return cls(text=Text.from_ansi(drawn[:MAX_CHARACTERS]).plain)
        if isinstance(drawn, np.ndarray):
            return cls(image=_data_url(drawn))
        rows = [[_checked(tile) for tile in row] for row in drawn]
        if len({len(row) for row in rows}) != 1 or not 0 < len(rows) * len(rows[0]) <= MAX_TILES:
            raise InputError(f"its tiles must be equal rows, of {MAX_TILES:,} tiles at most in all")
        return cls(tiles=rows)


class Display:
    """One game in progress. This class shows only observations, and its subclasses more."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.game = batch, batch.game

    @property
    def seat_names(self) -> list[str]:
        return [f"Player {seat + 1}" for seat in range(self.game.seats)]

    def legal(self, seat: int) -> list[int]:
        """Return the seat's legal actions, of which it has none unless it must act."""
        actions: list[int] = self.batch.legal[0, seat, : self.batch.legal_counts[0, seat]].tolist()
        return actions

    def step(self, actions: Mapping[int, int]) -> None:
        """Play an action for each seat that must act."""
        self.batch.step(np.array([[actions.get(seat, 0) for seat in range(self.game.seats)]]))

    def action_name(self, seat: int, action: int) -> str:
        return str(self._call(self.batch.action_name, 0, seat, action))

    def position(self) -> Picture:
        """Return the whole position, with whatever is hidden from the seats."""
        return Picture.of(self._call(self.batch.text, 0))

    def observation(self, seat: int) -> Picture:
        """Return only what the seat may see."""
        return Picture(text=self.numbers(seat))

    def numbers(self, seat: int) -> str:
        """Return the observation that an agent gets in the seat, as text."""
        return _as_text(self.batch.observe(ONLY_ROW, ONLY_ROW + seat)[0])

    def shows_action(self, seat: int, mover: int, action: int) -> bool:
        """Return whether `seat` is known to see this action, which `mover` is about to take."""
        return seat == mover

    def _call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return guarded_call(self.game.name, function, *arguments)

    def _draw(self, function: Callable[..., Any], *arguments: Any) -> Picture:
        return self._call(lambda: Picture.of(function(*arguments)))


class CompiledDisplay(Display):
    """A compiled game, by its `tiles` or else its `text`, and its `render_observation`."""

    def position(self) -> Picture:
        return draw_state(self.game, self.batch.states[0])

    def observation(self, seat: int) -> Picture:
        if render := getattr(getattr(self.game, "wrapped", None), "render_observation", None):
            return self._draw(render, self.batch.states[0].copy(), seat)
        return super().observation(seat)


class SpielDisplay(Display):
    """One of OpenSpiel's games, by its own strings."""

    def observation(self, seat: int) -> Picture:
        text = _seen_in(self._state, seat)
        return super().observation(seat) if text is None else Picture.of(text)

    def shows_action(self, seat: int, mover: int, action: int) -> bool:
        """An action is seen if no other one would leave the seat with the same information."""
        if seat == mover or self._state.is_simultaneous_node():
            return seat == mover
        seen = {each: _seen_in(self._state.child(each), seat) for each in self.legal(mover)}
        return len(seen) > 1 and list(seen.values()).count(seen[action]) == 1

    @property
    def _state(self) -> Any:
        batch: Any = self.batch
        return batch.spiel_states(ONLY_ROW)[0]


class EnvDisplay(Display):
    """A user's environment, by its `tiles` or else its `render`, and its `render_observation`."""

    def __init__(self, game: EnvGame, seed: int, modes: Sequence[str]) -> None:
        os.environ.setdefault("SDL_AUDIODRIVER", "dummy")  # or pygame looks for a sound card
        super().__init__(batch := game.rendering_batch(seed, modes))
        (self._driver,) = batch.drivers
        self._observed: dict[int, Array] = {}  # an environment gives one only to a seat that acts
        self._remember_observations()

    @property
    def seat_names(self) -> list[str]:
        return list(map(str, self._driver.agents)) or ["Player"]

    def step(self, actions: Mapping[int, int]) -> None:
        super().step(actions)
        self._remember_observations()

    def action_name(self, seat: int, action: int) -> str:
        given = self._driver.codecs[seat].action(action)
        name = self._method("action_name")
        return str(self._call(name, given) if name else given)

    def position(self) -> Picture:
        if tiles := self._method("tiles"):
            return self._draw(tiles)
        if (drawn := self._call(self._render)) is not None:
            return self._call(Picture.of, drawn)
        return self.observation(min(self._driver.observations, default=self._last_mover))

    def observation(self, seat: int) -> Picture:
        if render := self._method("render_observation"):
            return self._draw(render, *self._driver.agents[seat : seat + 1])
        return super().observation(seat)

    def numbers(self, seat: int) -> str:
        observed = self._observed.get(seat)
        return "Nothing has been observed yet." if observed is None else _as_text(observed)

    def _render(self) -> Any:
        """Return what `render` returns or prints, or None if the environment has no rendering."""
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                drawn = [*env_layers(self._driver.env)][-1].render()
            except NotImplementedError:
                return None
        return (printed.getvalue() or None) if drawn is None else drawn

    def _method(self, name: str) -> Callable[..., Any] | None:
        layers = env_layers(self._driver.env)
        return next((getattr(e, name) for e in layers if callable(getattr(type(e), name, 0))), None)

    def _remember_observations(self) -> None:
        for seat, (observation, _) in self._driver.observations.items():
            self._observed[seat] = observation
        self._last_mover = min(self._driver.observations or self._observed, default=0)


def display_of(game: Game, seed: int) -> Display:
    """Start the game of this seed."""
    if isinstance(game, EnvGame):
        return EnvDisplay(game, seed, _working_modes(game))
    kind = SpielDisplay if isinstance(game, SpielGame) else CompiledDisplay
    return kind(game.batch(np.array([seed])))


def draw_state(game: Game, state: Array) -> Picture:
    """Return a compiled game's state by its own tiles if it has any, and otherwise as its text."""
    rules: Any = getattr(game, "wrapped", game)
    draw = rules.text if type(rules).tiles is CompiledGame.tiles else rules.tiles
    return guarded_call(game.name, lambda: Picture.of(draw(state.copy())))


@functools.lru_cache(maxsize=32)
def may_hide_information(game: Game) -> bool:
    """Return whether a seat must be shown its observation, and not the position and the moves.

    A game that does not say is tried. Wherever a seat has observed and done the same in two games,
    they must look the same, and so must all that the others have observed and done. If too few meet
    so, nothing is known.
    """
    if game.hidden_information is not None or game.seats == 1:
        return bool(game.hidden_information)
    rng, meetings = np.random.default_rng(0), np.zeros(game.seats, np.int64)
    shown: dict[tuple[Any, ...], Any] = {}
    for seed in range(TRIAL_GAMES):
        display, width = display_of(game, seed), None if seed % 2 else 2  # with 2, games often meet
        histories: list[tuple[Any, ...]] = [(seat,) for seat in range(game.seats)]
        while display.batch.steps[0] < TRIAL_STEPS and not display.batch.over[0]:
            movers, actions = display.batch.pending_decisions()[1].tolist(), {}
            for seat in movers:
                observed = display.batch.observe(ONLY_ROW, ONLY_ROW + seat).tobytes()
                histories[seat] += (observed, tuple(display.legal(seat)))
            whole = _position_or_none(display), *histories
            for seat in movers:
                meetings[seat] += histories[seat] in shown
                if shown.setdefault(histories[seat], whole) != whole:
                    return True
                actions[seat] = int(rng.choice(display.legal(seat)[:width]))
                histories[seat] += (actions[seat],)
            display.step(actions)
    return bool(meetings.min() < MIN_MEETINGS)


@functools.lru_cache(maxsize=32)
def _working_modes(game: EnvGame) -> Sequence[str]:
    """Return the render modes without any that fails, as an image does where pygame is missing."""
    for modes in (RENDER_MODES, RENDER_MODES[1:]):
        if _position_or_none(EnvDisplay(game, 0, modes)):
            return modes
    return RENDER_MODES


def _position_or_none(display: Display) -> Picture | None:
    with contextlib.suppress(UserCodeError):
        return display.position()
    return None


def _seen_in(state: Any, seat: int) -> str | None:
    """Return OpenSpiel's text for all that a seat knows of a state, if it has any."""
    kind = state.get_game().get_type()
    if kind.provides_information_state_string:
        return str(state.information_state_string(seat))
    return str(state.observation_string(seat)) if kind.provides_observation_string else None


def _as_text(observation: Array) -> str:
    """Return an observation as text, plane by plane if it is a board."""
    planes = np.moveaxis(observation, -1, 0) if observation.ndim == 3 else observation
    return np.array2string(planes, max_line_width=40, precision=3, suppress_small=True)


def _checked(tile: Any) -> Tile:
    """Return the tile with plain values. Its colours go into CSS, so they must be colours."""
    from PIL.ImageColor import getrgb

    if not isinstance(tile, Tile):
        raise InputError(f"it must draw text, an RGB array or rows of kit.Tile, not {tile!r:.40}")
    fill, ink = ("#{:02x}{:02x}{:02x}".format(*getrgb(each)) for each in (tile.fill, tile.ink))
    return Tile(fill, str(tile.label), ink, None if tile.action is None else int(tile.action))


def _data_url(pixels: Array) -> str:
    from PIL import Image

    image, file = Image.fromarray(pixels.astype(np.uint8, copy=False)).convert("RGB"), io.BytesIO()
    image.thumbnail((MAX_PIXELS, MAX_PIXELS))
    image.quantize(method=Image.Quantize.FASTOCTREE).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
