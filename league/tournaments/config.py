"""A tournament's config: validating it, and holding a resumed tournament to it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from sparring.core.errors import InputError
from sparring.core.seeds import check_seed
from sparring.envs.game import Game
from sparring.league.limits import MAX_GAMES, MAX_PLAYERS, check_count
from sparring.league.matches.field import Field
from sparring.league.matches.seating import whole_rounds
from sparring.league.ratings.config import RatingConfig
from sparring.league.ratings.sprt import Sprt
from sparring.league.store.database import Store

GAMES, SPRT_GAMES = 100, 20_000
MAX_PLIES, MAX_MATCHES = 10**9, 500_000


@dataclass(frozen=True)
class TournamentConfig:
    """The settings that decide which games are played. The store keeps the fields by name."""

    entries: list[str]
    games: int
    seed: int
    gauntlet: bool
    sprt: list[float] | None
    opening_plies: int | None
    max_plies: int | None
    book: str | None = None
    """The checksum of the opening book's text."""

    @classmethod
    def of(
        cls,
        game: Game,
        players: Sequence[str],
        games: int | None,
        seed: int,
        gauntlet: bool,
        sprt: Sequence[float | str] | None,
        opening_plies: int | None,
        max_plies: int | None,
    ) -> Self:
        """Return the config for a user's arguments, after checking each on its own."""
        test = None if sprt is None else Sprt.of(sprt)
        if games is None:
            games = SPRT_GAMES if test else GAMES
        if opening_plies is not None:
            opening_plies = check_count("--opening-plies", opening_plies, 0, MAX_PLIES)
        if max_plies is not None:
            max_plies = check_count("--max-plies", max_plies, 1, MAX_PLIES)
        return cls(
            [str(spec) for spec in players],
            whole_rounds(check_count("The number of games", games, 1, MAX_GAMES), game),
            check_seed(seed),
            gauntlet,
            [test.elo0, test.elo1, test.alpha, test.beta] if test else None,
            opening_plies,
            max_plies,
        )

    def check(
        self, field: Field, names: Sequence[str], rating: RatingConfig, book_plies: int
    ) -> None:
        """Check the settings together. `book_plies` is the length of the book's longest line."""
        game = field.game
        check_count("The number of players", len(names), 1 + game.has_opponents, MAX_PLAYERS)
        name, times = Counter(" ".join(name.split()) for name in names).most_common(1)[0]
        if times > 1:
            raise InputError(f"{name!r} is entered twice. Give one of them ,name=SOMETHING.")
        for_two = {
            "--anchor": rating.anchors,
            "--first-mover": rating.first_mover,
            "--gauntlet": self.gauntlet,
            "--sprt": self.sprt,
            "--rank-by": rating.rank_by,
        }
        if not game.has_opponents and (given := [flag for flag, value in for_two.items() if value]):
            raise InputError(f"{game.name} is ranked by mean score, not Elo: leave out {given[0]}.")
        if game.seats > 2 and (given := [f for f in ("--first-mover", "--sprt") if for_two[f]]):
            raise InputError(f"{given[0]} is for games of two players: leave it out.")
        if field.challengers == len(names):
            raise InputError("A gauntlet needs opponents: name them after the first player.")
        if self.sprt and (len(names) != 2 or self.games % 2):
            raise InputError("--sprt needs exactly two players, and an even number of --games.")
        if (matches := len(field)) > MAX_MATCHES:
            raise InputError(
                f"{len(names):,} players make {matches:,} tables of {game.seats}, and the limit is "
                f"{MAX_MATCHES:,}. Enter fewer."
            )
        max_games = MAX_GAMES // matches
        check_count(f"With {len(names):,} players, --games", self.games, 1, max_games)
        opening = self.opening_steps(game) + book_plies
        if self.max_plies is not None and self.max_plies <= opening:
            raise InputError(f"--max-plies must be more than the opening's {opening}.")
        rating.check(names)

    def opening_steps(self, game: Game) -> int:
        """Return the number of random steps that start each game."""
        if self.book:
            return 0
        return game.opening_steps if self.opening_plies is None else self.opening_plies

    def added_to(self, store: Store, has_games: bool) -> Self:
        """Return the stored config, with whatever this one sets besides its players."""
        stored = _settings_of(store)
        if stored["sprt"] or self.sprt:
            raise InputError("An SPRT is a match of two, to which no player can be added.")
        given = {key for key, value in asdict(self).items() if value} - {"entries", "games"}
        given |= {"games"} if has_games else set()
        given |= {"opening_plies"} if self.opening_plies == 0 else set()
        return replace(
            self, **{key: stored[key] for key in asdict(self).keys() - given if key in stored}
        )

    def check_resumed(self, store: Store, game: Game) -> None:
        """Refuse to resume a tournament with a changed config, except for more games."""
        stored = _settings_of(store)
        if self.entries == stored["entries"] + stored.get("added", []):
            stored["entries"] = self.entries
        for key, value in {"game": game.spec, **asdict(self)}.items():
            if stored.get(key) == value or (key == "games" and value > stored[key]):
                continue
            change = (
                "another book" if key == "book" else f"{key} {stored.get(key)!r}, not {value!r}"
            )
            raise InputError(f"{store.folder} began with {change}. Resume it as it began.")
        if game.rules_differ(store.game):
            raise InputError(
                f"{game.name} now plays differently from when {store.folder} began. Bring its "
                "rules back, or name another --out."
            )


def _settings_of(store: Store) -> dict[str, Any]:
    if store.settings.get("kind") != "tournament":
        raise InputError(f"{store.folder} is a run, not a tournament. Name another --out.")
    return {**store.settings, "game": store.game.spec}
