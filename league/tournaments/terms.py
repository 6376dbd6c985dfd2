"""A tournament's terms: checking them, and holding a resumed tournament to them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.league.limits import MAX_GAMES, MAX_PLAYERS, check_count
from sparring.league.ratings.method import Method
from sparring.league.store import Store
from sparring.league.tournaments.schedule import matches
from sparring.players.player import Player
from sparring.players.registry import load


@dataclass(frozen=True)
class Terms:
    """All that decides which games are played. The store keeps them among its settings."""

    entries: list[str]
    games: int
    seed: int
    gauntlet: bool
    sprt: list[float] | None
    book: str | None
    """The checksum of its text."""
    opening_plies: int | None
    max_plies: int | None

    def check(self, game: Game, names: Sequence[str], challengers: int, method: Method) -> None:
        check_count("The number of players", len(names), game.seats, MAX_PLAYERS)
        name, times = Counter(names).most_common(1)[0]
        if times > 1:
            raise InputError(f"{name!r} is entered twice. Give one of them ,name=SOMETHING.")
        for_two = {
            "--anchor": method.anchors,
            "--first-mover": method.first_mover,
            "--gauntlet": self.gauntlet,
            "--sprt": self.sprt,
        }
        if game.seats == 1 and (given := [flag for flag, value in for_two.items() if value]):
            raise InputError(f"{game.name} is ranked by mean score, not Elo: leave out {given[0]}.")
        if challengers == len(names):
            raise InputError("A gauntlet needs opponents: name them after the first player.")
        if self.sprt and (len(names) != 2 or self.games % 2):
            raise InputError("--sprt needs exactly two players, and an even number of --games.")
        most = MAX_GAMES // len(matches(len(names), game.seats, challengers))
        check_count(f"With {len(names):,} players, --games", self.games, 1, most)
        opening = self.opening_steps(game)
        if self.max_plies is not None and self.max_plies <= opening:
            raise InputError(f"--max-plies must be more than the opening's {opening}.")
        method.check(names)

    def opening_steps(self, game: Game) -> int:
        """The random ones."""
        if self.book:
            return 0
        return game.opening_steps if self.opening_plies is None else self.opening_plies

    def rejoin(self, store: Store, game: Game, home: Path) -> list[Player]:
        """The players of a tournament that has begun, as they were then. It may get more games."""
        if store.settings.get("kind") != "tournament":
            raise InputError(f"{store.folder} is a run, not a tournament. Name another --out.")
        began: dict[str, Any] = {**store.settings, "game": store.game.spec}
        for key, value in {"game": game.spec, **asdict(self)}.items():
            if began.get(key) == value or (key == "games" and value > began[key]):
                continue
            change = "another book" if key == "book" else f"{key} {began.get(key)!r}, not {value!r}"
            raise InputError(f"{store.folder} began with {change}. Resume it as it began.")
        players = []
        for entrant in store.players():
            players.append(load(entrant.spec, game, home=home))
            players[-1].name = entrant.name
            store.entrant_of(players[-1])
        return players
