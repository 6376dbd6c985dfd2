"""What a store's games show, worked out once for the terminal, the report and the exports."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from sparring.envs.errors import InputError
from sparring.league.matches import MOVE_LIMIT
from sparring.league.mistakes import Mistakes
from sparring.league.ratings.method import PRIOR, Method
from sparring.league.ratings.notes import listed
from sparring.league.ratings.scale import Scale
from sparring.league.ratings.scores import score_standings
from sparring.league.ratings.sprt import Sprt
from sparring.league.ratings.standings import Standings, standings
from sparring.league.ratings.tally import ABSENT, DRAW
from sparring.league.store import Entrant, Store

FEW = 0.05  # of the games, which may end in their random opening without a word
LONG_MATCH = 10  # games. In a shorter one, repeats are not worth a word


@dataclass(frozen=True)
class Findings:
    table: Standings[Any]
    scale: Scale | None
    """None in a single-player game."""
    entrants: dict[str, Entrant]
    distinct_games: int
    endings: Counter[tuple[int, str, float]]
    sprt: Sprt | None
    mistakes: Mistakes | None

    @property
    def mistakes_per_game(self) -> dict[str, float]:
        """By name. Empty unless the game has a table that can grade a move."""
        rates, names = self.mistakes.per_game if self.mistakes else {}, list(self.entrants)
        return {names[player]: rate for player, rate in rates.items()}

    @classmethod
    def of(cls, store: Store) -> Self:
        if not store.size()[0]:
            raise InputError(f"{store.folder} has no games to report on yet. Resume it first.")
        entrants = {entrant.name: entrant for entrant in store.players()}
        names, endings, scale = list(entrants), store.endings(), None
        table: Standings[Any]
        if store.game.seats == 1:
            table = score_standings(names, store.scores())
        else:
            method = method_of(store)
            scale = Scale.of(names, store.tally(), method)
            table = standings(scale, method)
            table.notes.extend([*_forfeits(store, names, endings), *_repeats(store, names)])
        table.notes.extend(_unplayed(store, table.games))
        more = store.distinct_games(), endings, sprt_of(store), Mistakes.of(store)
        return cls(table, scale, entrants, *more)


def method_of(store: Store) -> Method:
    settings = store.settings
    anchors = settings.get("anchors", {})
    if settings.get("kind") == "run":  # whose mean would drift as the pool grows
        entrants = store.players()
        anchors = {} if "random" in [e.name for e in entrants] else {entrants[0].name: 0.0}
        first = next((entrant for entrant in entrants if entrant.role), None)
        if first and settings.get("initial_elo") is not None:
            anchors = {first.name: settings["initial_elo"]}
    return Method(anchors, settings.get("prior", PRIOR), settings.get("first_mover", False))


def sprt_of(store: Store) -> Sprt | None:
    """Where the tournament's test stands, if it has one."""
    if not store.settings.get("sprt"):
        return None
    test, results = Sprt.of(store.settings["sprt"]), range(ABSENT)
    rounds = store.tally().rounds.sum(axis=0)
    leads = [x + y - 2 * DRAW for x in results for y in results for _ in range(rounds[x, y])]
    return test.after(leads) if leads else test


def _forfeits(
    store: Store, names: list[str], endings: Counter[tuple[int, str, float]]
) -> Iterator[str]:
    played_out = {*store.game.endings[1:], MOVE_LIMIT}
    reasons: dict[int, list[str]] = {}
    for (player, ending, result), count in endings.most_common():
        if result < 0 and ending not in played_out:
            reasons.setdefault(player, []).append(f"{ending}: {count:,}")
    if reasons:
        culprits = [f"{names[player]} ({'; '.join(own)})" for player, own in reasons.items()]
        yield f"Games were forfeited by {listed(culprits)}."


def _repeats(store: Store, names: list[str]) -> Iterator[str]:
    """Games that happen to be alike are fair samples. Those that could not differ are not."""
    possible = 2 * (store.settings.get("book_size") or 1)
    if matches := store.repetitive_matches(max(LONG_MATCH, possible + 1), possible):
        (one, other, games, distinct), *more = matches
        also = f", and so did {len(more):,} more pairs" if more else ""
        yield (
            f"{names[one]} and {names[other]} only repeated the same {distinct:,} games in "
            f"{games:,}{also}, so no interval or SPRT is to be trusted. Give them more openings."
        )


def _unplayed(store: Store, games: int) -> Iterator[str]:
    steps = store.settings["opening_steps"]
    moves = steps * (store.game.seats if store.game.simultaneous else 1)
    if steps and (count := store.short_games(moves)) > FEW * games:
        yield f"{count:,} games ended within their random opening, and so say nothing. Shorten it."
