"""A summary of a store's games, computed once for the terminal, the report and the exports."""

import functools
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sparring.core.arrays import Bools, Floats
from sparring.core.errors import InputError
from sparring.envs.wrappers.game import EnvGame
from sparring.league.analysis.league_fit import LeagueFit, keeps_returns, rating_config
from sparring.league.analysis.mistakes import Mistakes
from sparring.league.analysis.verdict import Verdict, verdict_of
from sparring.league.matches.blocks import MOVE_LIMIT
from sparring.league.matches.field import Field
from sparring.league.matches.repeats import SprtMatch
from sparring.league.ratings.notes import MAX_NAMES, join_names
from sparring.league.ratings.returns import MeanReturns
from sparring.league.ratings.scale import EloFit
from sparring.league.ratings.scores import TeamScore, score_standings
from sparring.league.ratings.sprt import Sprt
from sparring.league.ratings.standings import Standings, elo_standings, with_returns
from sparring.league.ratings.tally import DRAW
from sparring.league.store.database import MAIN, Entrant, Store
from sparring.players.registry import hidden_information_notes
from sparring.players.solvers.solution import ExactMetric
from sparring.players.user_player import PLAYER_ERROR

MAX_SHORT_SHARE = 0.05  # the share of games that may end in their random opening without a note
MORE_OPENINGS = "Give them more openings."


@dataclass(frozen=True)
class LeagueSummary:
    """The standings of a run or a tournament, with the statistics that go beside them."""

    standings: Standings[Any]
    fit: EloFit | None
    """The Elo fit, or None for single players and teams."""
    entrants: dict[str, Entrant]
    distinct_games: int
    endings: Counter[tuple[int, str, float]]
    """Number of games by player id, reason for the ending, and that player's result."""
    sprt: Sprt | None = None
    mistakes: Mistakes | None = None
    missing_games: int = 0
    """Number of a tournament's scheduled games that are not recorded; 0 once an SPRT is decided."""
    failed_games: int = 0
    """Number of the missing games that were left out because a user's code failed in them."""
    returns: MeanReturns | None = None
    """The mean returns by player id, where there are several seats and their returns count."""
    scores: tuple[Floats, Bools] | None = None
    """For single players and teams, each one's scores by round, and which of those are repeats."""
    measure: ExactMetric | None = None
    measured: dict[str, float] = field(default_factory=dict)
    """The values of that measure, by name."""
    forfeits: int = 0
    is_doubtful: bool = False
    """Whether the game's trials have left notes."""

    @functools.cached_property
    def verdict(self) -> Verdict:
        return verdict_of(self)

    @property
    def policy(self) -> list[str]:
        """The names of a run's rated snapshots of its main policy, in order."""
        rated = {player.name for player in self.standings.players}
        return [name for name, e in self.entrants.items() if e.role == MAIN and name in rated]

    def with_verdict(self) -> Self:
        """Return this summary, with the verdict in its standings."""
        return replace(self, standings=replace(self.standings, verdict=str(self.verdict)))

    @property
    def by_return(self) -> bool:
        return self.standings.ranked_by == "mean_return"

    @property
    def is_zero_sum(self) -> bool:
        """Whether in every pair's games, one gained what the other lost, or only winning counts."""
        if not (self.by_return and self.returns):
            return self.fit is not None
        means = self.returns.matrix()
        return bool(np.nanmax(np.abs(means + means.T)) < 1e-6)

    @property
    def stopped(self) -> bool:
        """Whether this is a tournament that still has games to play."""
        return self.missing_games > self.failed_games

    @property
    def mistakes_per_game(self) -> dict[str, float]:
        """Mean mistakes a game by player name; empty unless the game's moves can be graded."""
        rates, names = self.mistakes.per_game if self.mistakes else {}, list(self.entrants)
        return {names[player]: rate for player, rate in rates.items()}

    @classmethod
    def of(cls, store: Store) -> Self:
        """Summarise all the games in the store."""
        game, (games, _), matches = store.game, store.size(), store.matches().values()
        if not (games and any((len(set(match)) > 1) == game.has_opponents for match in matches)):
            raise InputError(f"{store.folder} has no games to report on yet. Resume it first.")
        entrants = {entrant.name: entrant for entrant in store.players()}
        names, endings, fit, returns = list(entrants), store.endings(), None, None
        scores = None if game.has_opponents else (store.scores(), store.repeats())
        standings: Standings[Any]
        if scores is None:
            league = LeagueFit.of(store)
            fit, returns = league.elo, league.returns
            standings = elo_standings(fit, rating_config(store))
            if returns:
                standings = with_returns(standings, fit, names, returns, league.by_return)
            standings.notes.extend(_forfeit_note(store, names, endings))
            standings.notes.extend(_repeat_note(store, fit))
            standings.notes.extend(_return_notes(store, league, standings.players[0].name))
        else:
            standings = score_standings(names, *scores)
            if game.seats > 1:
                standings = replace(standings, players=list(map(TeamScore.of, standings.players)))
                returns = MeanReturns(store.outcomes(), len(names))
        standings = replace(standings, games=games)
        specs = {name: entrant.spec for name, entrant in entrants.items()}
        standings.notes.extend(hidden_information_notes(game, specs))
        match = sprt_match(store)
        is_due = store.settings.get("kind") == "tournament" and not (match and match.over)
        missing = store.missing_games(_field(store)) if is_due else 0
        failures = sum(store.settings.get("failures", {}).values())
        failed = min(2 * failures if match else failures, missing)  # an SPRT drops whole rounds
        unfinished = _unfinished_note(store, missing - failed)
        standings.notes[:0] = [*unfinished, *store.game.notes, *_failure_note(store)]
        standings.notes.extend(_short_game_note(store, standings.games))
        measure = store.exact_metric
        values = store.measures(measure.key) if measure else {}
        return cls(
            standings,
            fit,
            entrants,
            store.distinct_games(),
            endings,
            sprt=match.test if match else None,
            mistakes=Mistakes.of(store),
            missing_games=missing,
            failed_games=failed,
            returns=returns,
            scores=scores,
            measure=measure,
            measured={names[player]: value for player, value in values.items()},
            forfeits=sum(count for _, _, count in _forfeits(store, endings)),
            is_doubtful=bool(game.notes),
        ).with_verdict()


def sprt_match(store: Store) -> SprtMatch | None:
    """Return the tournament's SPRT, if it has one, after the whole rounds that are recorded."""
    if not store.settings.get("sprt"):
        return None
    by_return = keeps_returns(store) and store.settings.get("rank_by") != "elo"
    test = replace(Sprt.of(store.settings["sprt"]), by_return=by_return)
    match, waiting = SprtMatch(test, store.openings), {}
    for row in store.rows((0, 1)):
        if row.players[0] == 0:
            waiting[row.round] = row
        elif row.round in waiting:
            match.add(waiting.pop(row.round), row)
    return match


def _field(store: Store) -> Field:
    return Field.of(store.game, len(store.players()), store.settings)


def _return_notes(store: Store, league: LeagueFit, leader: str) -> Iterator[str]:
    if league.ignored_returns:
        yield (
            "The returns of these games vary in size, but the players are ranked only by who won, "
            "as this began so. To rank by returns, start anew with --rank-by return, or in a run "
            "with rating.rank_by=return."
        )
    if league.without_returns:
        yield f"Mean returns leave out the games that were broken off: {league.without_returns:,}."
    if league.repeats and store.game.seats > 2:
        yield f"Intervals set aside the games that only repeated another: {league.repeats:,}."
    game, highest = store.game, league.elo.names[league.elo.elos.argmax()]
    is_guessed = type(game) is EnvGame and not (game.sparring_utility or game.hidden_information)
    if is_guessed and game.seats == 2 and league.by_return and highest != leader:
        yield (
            f"The players are ranked by their returns, but {highest} wins most. If the rewards "
            "only shape a game that is won or lost, add the game option sparring_utility=win_loss."
        )
    if league.by_return and store.settings.get("challengers"):
        yield "In a gauntlet, the mean returns are not all against the same opponents."
    elif league.returns and store.settings.get("added"):
        field = _field(store)
        if field.quotas or len(store.matches()) > len(field):
            yield "The field has grown, so the mean returns are not all against the same opponents."


def _unfinished_note(store: Store, unplayed: int) -> Iterator[str]:
    if unplayed:
        again = shlex.join(["--out", str(store.folder), "--resume"])
        yield (
            f"This tournament is unfinished, with {unplayed:,} of its "
            f"{store.settings['games'] * len(_field(store)):,} games still to play. "
            f"To finish it, repeat its command with {again}"
        )


def _failure_note(store: Store) -> Iterator[str]:
    if causes := Counter(store.settings.get("failures", {})):
        (cause, count), *others = causes.most_common()
        games = "1 game was" if causes.total() == 1 else f"{causes.total():,} games were"
        which = f"The commonest of {len(causes):,} causes, in {count:,}" if others else "The cause"
        yield f"{games} left out after a failure, which may bias the results. {which}: {cause}"


def _forfeits(
    store: Store, endings: Counter[tuple[int, str, float]]
) -> Iterator[tuple[int, str, int]]:
    """Yield each player, reason and number of games that it forfeited, commonest first."""
    played_out = {*store.game.endings[1:], MOVE_LIMIT}
    for (player, ending, result), count in endings.most_common():
        if result < 0 and ending not in played_out:
            yield player, ending, count


def _forfeit_note(
    store: Store, names: list[str], endings: Counter[tuple[int, str, float]]
) -> Iterator[str]:
    reasons: dict[int, list[str]] = {}
    for player, ending, count in _forfeits(store, endings):
        reasons.setdefault(player, []).append(f"{ending}: {count:,}")
    if reasons:
        forfeiters = [
            f"{names[player]} ({'; '.join(counts)})" for player, counts in reasons.items()
        ]
        errors = store.forfeit_causes(PLAYER_ERROR).items()
        causes = [f"One error of {names[player]}: {cause.rstrip('.')}." for player, cause in errors]
        yield " ".join([f"Games were forfeited by {join_names(forfeiters)}.", *causes[:MAX_NAMES]])


def _repeat_note(store: Store, fit: EloFit) -> Iterator[str]:
    """Yield a note if deterministic players repeated games. It names the worst pair."""
    tally, distinct = fit.tally, fit.tally.without_repeats().games
    if not (repeats := tally.games - distinct).any():
        return
    counts = "Intervals and the SPRT count" if store.settings.get("sprt") else "Intervals count"
    sentences = [
        f"{counts} repeated games once, since deterministic players could not have played them "
        f"otherwise. That sets aside {repeats.sum():,} of {tally.games.sum():,} games."
    ]
    if repeats[worst := np.argmax(tally.games / distinct)] >= distinct[worst]:
        sentences.append(
            f"{fit.names[tally.a[worst]]} and {fit.names[tally.b[worst]]} only repeated the "
            f"same {distinct[worst]:,} games in {tally.games[worst]:,}."
        )
        if (tally.records[:, DRAW] == tally.games).all():
            sentences.append("Every game was drawn.")
        elif store.settings.get("kind") == "tournament":
            sentences.append(MORE_OPENINGS)
    yield " ".join(sentences)


def _short_game_note(store: Store, games: int) -> Iterator[str]:
    moves = store.openings.moves
    if moves and (count := store.short_games(moves)) > MAX_SHORT_SHARE * games:
        yield f"{count:,} games ended within their random opening, and so say nothing. Shorten it."
