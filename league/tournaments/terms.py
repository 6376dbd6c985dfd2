"""A tournament's terms: checking them, and holding a resumed tournament to them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.envs.seeds import check_seed
from sparring.league.limits import MAX_GAMES, MAX_PLAYERS, check_count
from sparring.league.ratings.method import Method
from sparring.league.ratings.sprt import Sprt
from sparring.league.store import Store
from sparring.league.tournaments.schedule import matches
from sparring.players.player import Player
from sparring.players.registry import load

GAMES, SPRT_GAMES = 100, 20_000
MAX_PLIES = 10**9


@dataclass(frozen=True)
class Terms:
    """All that decides which games are played. The store keeps them among its settings."""

    entries: list[str]
    games: int
    seed: int
    gauntlet: bool
    sprt: list[float] | None
    opening_plies: int | None
    max_plies: int | None
    book: str | None = None
    """The checksum of its text."""

    @classmethod
    def of(
        cls,
        players: Sequence[str],
        games: int | None,
        seed: int,
        gauntlet: bool,
        sprt: Sequence[float | str] | None,
        opening_plies: int | None,
        max_plies: int | None,
    ) -> Self:
        """From a user's arguments, each checked on its own."""
        test = None if sprt is None else Sprt.of(sprt)
        if games is None:
            games = SPRT_GAMES if test else GAMES
        if opening_plies is not None:
            opening_plies = check_count("--opening-plies", opening_plies, 0, MAX_PLIES)
        if max_plies is not None:
            max_plies = check_count("--max-plies", max_plies, 1, MAX_PLIES)
        return cls(
            [str(spec) for spec in players],
            check_count("The number of games", games, 1, MAX_GAMES),
            check_seed(seed),
            gauntlet,
            [test.elo0, test.elo1, test.alpha, test.beta] if test else None,
            opening_plies,
            max_plies,
        )

    def check(
        self, game: Game, names: Sequence[str], challengers: int, method: Method, book_plies: int
    ) -> None:
        """`book_plies` is the length of the book's longest line."""
        check_count("The number of players", len(names), game.seats, MAX_PLAYERS)
        name, times = Counter(" ".join(name.split()) for name in names).most_common(1)[0]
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
        opening = self.opening_steps(game) + book_plies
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
