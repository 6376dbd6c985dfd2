"""The open games, and the one thread on which agents think. Both are bounded.

Games change only on the event loop, so they need no locks. An agent gets a copy of its position.
"""

import asyncio
import functools
import itertools
import secrets
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from sparring.envs.compiled_game import CompiledGame
from sparring.envs.errors import InputError
from sparring.envs.seeds import SEED_BITS, check_seed, derive
from sparring.play.roster import PERSON, Roster
from sparring.play.sitting import RefusalError, Sitting
from sparring.players.player import Player, Thought, Turns
from sparring.players.registry import load

MOST_GAMES = 100  # a new one closes the one that has been left alone for longest
MOST_LOADED = 4  # players. Tables can take hundreds of megabytes
MOST_QUEUED = 8
THINKING_SECONDS, LOADING_SECONDS = 20.0, 180.0  # loading may have to compile a game, or solve it

Result = TypeVar("Result")


class Lobby:
    def __init__(self, home: Path, seed: int | None = None) -> None:
        self._home, self._opened = home, 0
        self._seed = secrets.randbits(SEED_BITS) if seed is None else check_seed(seed)
        self._roster: Roster | None = None
        self._games: OrderedDict[str, Sitting] = OrderedDict()
        self._thread, self._queued = ThreadPoolExecutor(1), 0
        self._checksums: dict[str, str | None] = {}
        self._loaded = functools.lru_cache(MOST_LOADED)(self._load)

    async def roster(self) -> Roster:
        """As the home is now."""
        self._roster = await asyncio.to_thread(Roster.of, self._home)
        listed = itertools.chain.from_iterable(self._roster.entries.values())
        self._checksums |= {entry.id: entry.checksum for entry in listed}
        return self._roster

    async def open(self, variant: str, players: list[str]) -> str:
        """Start a game, and return its key."""
        game = await self._admit(variant, players)
        self._opened += 1
        seed, key = int(derive(self._seed, self._opened)[0]), secrets.token_urlsafe(12)
        self._games[key] = await self.in_turn(lambda: Sitting(game, players, seed))
        if len(self._games) > MOST_GAMES:
            self._games.popitem(last=False)
        return key

    def find(self, key: str, revision: int | None = None) -> Sitting:
        if key not in self._games:
            raise RefusalError(404, "That game is no longer open. Start a new one.")
        self._games.move_to_end(key)
        if revision not in (None, self._games[key].revision):
            raise RefusalError(409, "The game has moved on since then.")
        return self._games[key]

    async def reseat(self, key: str, revision: int, players: list[str]) -> None:
        await self._admit(self.find(key, revision).game.spec, players)
        self.find(key, revision).reseat(players)

    async def advance(self, key: str, revision: int) -> None:
        """Have the agents move."""
        sitting = self.find(key, revision)
        turns, game, names = sitting.agents_turns(), sitting.game, sitting.players
        players = await self.in_turn(lambda: {s: self._player(game, names[s]) for s in turns})

        def think() -> dict[int, Thought]:
            return {seat: players[seat].think(turn) for seat, turn in turns.items()}

        thoughts = await self.in_turn(think, THINKING_SECONDS)
        self.find(key, revision).advance(thoughts)

    async def in_turn(self, work: Callable[[], Result], seconds: float = LOADING_SECONDS) -> Result:
        """Do slow work on the thread. What overruns its `seconds` there is thrown away."""
        if self._queued >= MOST_QUEUED:
            raise RefusalError(429, "Too many agents are thinking. Try again in a moment.")
        turn = asyncio.wrap_future(self._thread.submit(bool))
        job = asyncio.wrap_future(self._thread.submit(work))
        self._queued += 1
        job.add_done_callback(self._count_done)
        try:
            await asyncio.wait_for(turn, LOADING_SECONDS)  # the empty job, ahead of ours
            return await asyncio.wait_for(asyncio.shield(job), seconds)
        except TimeoutError:
            raise RefusalError(
                503, "The agent took too long. Try again, or choose another."
            ) from None
        except InputError as error:  # such as a snapshot that its run has since thinned out
            raise RefusalError(410, f"{error} Choose another player.") from None

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _admit(self, variant: str, players: list[str]) -> CompiledGame:
        """The game, once it and its players are found to be listed, and have loaded."""
        roster = self._roster or await self.roster()
        if variant not in roster.variants:
            raise RefusalError(422, "That game is not one of those listed.")
        game, listed = roster.variants[variant], {entry.id for entry in roster.entries[variant]}
        if len(players) != game.seats or not listed.issuperset(players):
            raise RefusalError(422, "Each seat needs one of the players listed for that game.")
        await self.in_turn(lambda: [self._player(game, name) for name in players if name != PERSON])
        return game

    def _count_done(self, _: object) -> None:
        self._queued -= 1

    def _player(self, game: CompiledGame, name: str) -> Player:
        """By its checksum too, since a run may have been replaced."""
        return self._loaded(game, name, self._checksums[name])

    def _load(self, game: CompiledGame, name: str, checksum: str | None) -> Player:
        """With a trial move, so that compiling is not counted as thinking."""
        player, zero = load(name, game, home=self._home), np.zeros(1, np.int64)
        player.think(Turns.of(game.batch(zero), zero, zero, zero))
        return player
