"""The open game sessions, and the one thread on which agents think. Both are bounded.

A built-in game changes only on the event loop, and an agent gets a copy of its position. Any other
game is touched only on the thread, where its code cannot stall the server. So none needs a lock.
"""

import asyncio
import functools
import itertools
import secrets
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from sparring.core.errors import InputError
from sparring.core.seeds import SEED_BITS, check_seed, derive
from sparring.core.user_code.loading import UserCodeError
from sparring.envs.game import Game
from sparring.envs.registry import GAMES
from sparring.play.catalogue import PERSON, Catalogue
from sparring.play.session import GameSession, RequestError
from sparring.players.player import Decision, Player, Turns
from sparring.players.registry import load

MAX_GAMES = 100  # a new one closes the least recently used that is not in progress
MAX_LOADED = 4  # players in the cache. Tables can take hundreds of megabytes
MAX_QUEUED = 8
THINKING_SECONDS, LOADING_SECONDS = 20.0, 180.0  # loading may have to compile a game, or solve it

Result = TypeVar("Result")


class SessionManager:
    """The server's state: its game sessions by key, its loaded players, and their thread."""

    def __init__(self, home: Path, seed: int | None = None, named: Game | None = None) -> None:
        """`named` is a game to offer before the built-in ones."""
        self._home, self._named, self._opened = home, named, 0
        self._seed = secrets.randbits(SEED_BITS) if seed is None else check_seed(seed)
        self._catalogue: Catalogue | None = None
        self._games: OrderedDict[str, GameSession] = OrderedDict()
        self._thread, self._queued = ThreadPoolExecutor(1), 0
        self._checksums: dict[str, str | None] = {}
        self._loaded = functools.lru_cache(MAX_LOADED)(self._load)

    async def catalogue(self) -> Catalogue:
        """Read the games and players on offer again, from the home as it is now."""
        self._catalogue = await asyncio.to_thread(Catalogue.of, self._home, self._named)
        listed = itertools.chain.from_iterable(self._catalogue.entries.values())
        self._checksums |= {entry.id: entry.checksum for entry in listed}
        return self._catalogue

    async def open(self, variant: str, players: list[str], replaces: str | None = None) -> str:
        """Start a game, and return its key. The game that it `replaces` may be closed later."""
        game = await self._load_game(variant, players)
        self._opened += 1
        seed, key = int(derive(self._seed, self._opened)[0]), secrets.token_urlsafe(12)
        session = await self.run_in_thread(lambda: GameSession(game, players, seed))
        if replaces and replaces in self._games:
            self._games[replaces].is_abandoned = True
        if len(self._games) >= MAX_GAMES:
            idle = next((k for k, each in self._games.items() if not each.is_in_progress), None)
            if idle is None:
                raise RequestError(429, f"{MAX_GAMES} games are in progress. Finish one first.")
            del self._games[idle]
        self._games[key] = session
        return key

    async def view(
        self,
        key: str,
        revision: int | None = None,
        change: Callable[[GameSession], object] = bool,
    ) -> dict[str, Any]:
        """Make any change to a game that is still at `revision`, and return its view."""

        def changed(session: GameSession) -> dict[str, Any]:
            change(session)
            return {"key": key} | session.view()

        return await self.call(key, revision, changed)

    async def call(
        self, key: str, revision: int | None, function: Callable[[GameSession], Result]
    ) -> Result:
        """Call the function with a session that is still at `revision`, where that may be done."""
        session = self.find(key, revision)

        def checked() -> Result:
            _check_revision(session, revision)
            return function(session)

        return checked() if session.game.name in GAMES else await self.run_in_thread(checked)

    def find(self, key: str, revision: int | None = None) -> GameSession:
        """Return a session. With a `revision`, raise if the session has changed since then."""
        if key not in self._games:
            raise RequestError(404, "That game is no longer open. Start a new one.")
        self._games.move_to_end(key)
        _check_revision(self._games[key], revision)
        return self._games[key]

    async def set_players(self, key: str, revision: int, players: list[str]) -> dict[str, Any]:
        """Change who has each seat of a game in progress, and return its view."""
        await self._load_game(self.find(key, revision).game.spec, players)
        return await self.view(key, revision, lambda session: session.set_players(players))

    async def advance(self, key: str, revision: int) -> dict[str, Any]:
        """Have the agents move, and return the game's view."""
        session = self.find(key, revision)
        turns, game, names = session.agent_turns(), session.game, session.players
        players = await self.run_in_thread(lambda: {s: self._player(game, names[s]) for s in turns})

        def think() -> dict[int, Decision]:
            _check_revision(session, revision)
            return {seat: players[seat].think(turn) for seat, turn in turns.items()}

        decisions = await self.run_in_thread(think, THINKING_SECONDS)
        return await self.view(key, revision, lambda session: session.advance(decisions))

    async def run_in_thread(
        self, work: Callable[[], Result], seconds: float = LOADING_SECONDS
    ) -> Result:
        """Queue slow work for the thread. Its result is dropped if it runs for over `seconds`."""
        if self._queued >= MAX_QUEUED:
            raise RequestError(429, "Too many agents are thinking. Try again in a moment.")
        ready = asyncio.wrap_future(self._thread.submit(bool))
        job = asyncio.wrap_future(self._thread.submit(work))
        self._queued += 1
        job.add_done_callback(self._count_done)
        try:
            await asyncio.wait_for(ready, LOADING_SECONDS)  # the empty job, ahead of ours
            return await asyncio.wait_for(asyncio.shield(job), seconds)
        except TimeoutError:
            raise RequestError(
                503, "The agent took too long. Try again, or choose another."
            ) from None
        except UserCodeError as error:
            raise RequestError(500, str(error)) from None
        except InputError as error:  # such as a snapshot that its run has since thinned out
            raise RequestError(410, f"{error} Choose another player.") from None

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _load_game(self, variant: str, players: list[str]) -> Game:
        """Check that a game and its players are listed, load the players, and return the game."""
        catalogue = self._catalogue or await self.catalogue()
        if variant not in catalogue.variants:
            raise RequestError(422, "That game is not one of those listed.")
        game, listed = (
            catalogue.variants[variant],
            {entry.id for entry in catalogue.entries[variant]},
        )
        if len(players) != game.seats or not listed.issuperset(players):
            raise RequestError(422, "Each seat needs one of the players listed for that game.")
        await self.run_in_thread(
            lambda: [self._player(game, name) for name in players if name != PERSON]
        )
        return game

    def _count_done(self, _: object) -> None:
        self._queued -= 1

    def _player(self, game: Game, name: str) -> Player:
        """Return a cached player. Its checksum is in the key, since a run may be replaced."""
        return self._loaded(game, name, self._checksums[name])

    def _load(self, game: Game, name: str, checksum: str | None) -> Player:
        """Load a player and have it make a trial move, so that compiling is not timed."""
        player, zero = load(name, game, home=self._home), np.zeros(1, np.int64)
        if (seats := (batch := game.batch(zero)).pending_decisions()[1]).size:
            player.think(Turns.of(batch, zero, seats[:1], zero))
        return player


def _check_revision(session: GameSession, revision: int | None) -> None:
    if revision not in (None, session.revision):
        raise RequestError(409, "The game has moved on since then.")
