"""Playing the games of a tournament's schedule that its store still lacks."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sparring.core.seeds import derive
from sparring.league.analysis.summary import sprt_match
from sparring.league.matches.blocks import (
    Block,
    BlockResult,
    GameRecord,
    Opening,
    block_games,
    warm_up,
)
from sparring.league.matches.field import Field
from sparring.league.matches.repeats import SprtMatch, rows_of
from sparring.league.matches.scheduler import Job, Scheduler
from sparring.league.matches.seating import Match
from sparring.league.ratings.sprt import Sprt
from sparring.league.store.database import Store
from sparring.league.tournaments.newcomers import informative_matches
from sparring.players.player import Player

Played = Iterable[tuple[Job, BlockResult]]


def play_rest(
    store: Store,
    players: Sequence[Player],
    book: Sequence[Opening],
    scheduler: Scheduler,
    on_progress: Callable[[int, int, Sprt | None], None],
) -> None:
    """Play the games that the store lacks, those that failed before among them.

    Each block is committed whole, so an interruption loses only those in play.
    """
    field, sprt = Field.of(store.game, len(players), store.settings), sprt_match(store)
    total = store.settings["games"] * len(field)
    played = total - store.missing_games(field)

    def report(games: int) -> None:
        nonlocal played
        played += games
        on_progress(played, total, sprt.test if sprt else None)

    warm_up(players[0].game)
    report(0)
    if sprt and sprt.over:
        return
    is_choosing = len(field.chosen) < sum(field.quotas.values())
    with scheduler.session() if is_choosing else contextlib.nullcontext():
        for matches in itertools.chain(
            [field.matches()], ([m] for m in informative_matches(store))
        ):
            _play(
                store,
                _blocks(matches, players, book, store.settings),
                players,
                scheduler,
                sprt,
                report,
            )


def _play(
    store: Store,
    blocks: Iterable[tuple[Match, Block]],
    players: Sequence[Player],
    scheduler: Scheduler,
    sprt: SprtMatch | None,
    report: Callable[[int], None],
) -> None:
    """Play and store the blocks that are not whole, and `report` the new games of each."""
    missing = (
        (match, block)
        for match, block in blocks
        if store.count_games(match, block.start, block.stop) < block.stop - block.start
    )
    with contextlib.closing(scheduler.play(missing, players)) as work:
        for job, (records, failures) in _in_order(work) if sprt else work:
            if sprt:
                records = _until_over(sprt, records, store)
            added = store.add_games(job.match, records)
            scheduler.left_out.add(
                cause
                for number, cause in failures.items()
                if not store.count_games(job.match, number, number + 1)
            )
            if dict(scheduler.left_out.counts) != store.settings.get("failures", {}):
                store.change_settings(failures=dict(scheduler.left_out.counts))
            store.commit()
            report(added)
            if sprt and sprt.over:
                return


def _blocks(
    pairings: Sequence[Match],
    players: Sequence[Player],
    book: Sequence[Opening],
    settings: Mapping[str, Any],
) -> Iterator[tuple[Match, Block]]:
    """Yield all blocks, interleaved by match so that an unfinished tournament is balanced."""
    games, seed = settings["games"], settings["seed"]
    sizes = [block_games(*(players[player] for player in match)) for match in pairings]
    lengths = set(sizes)
    for start in (start for start in range(games) if any(start % size == 0 for size in lengths)):
        for match, size in zip(pairings, sizes, strict=True):
            if start % size == 0:
                # Single players and teams of one player all get the same seeds.
                match_seed = seed if len(match) == 1 else int(derive(seed, *match)[0])
                numbers = range(start, min(start + size, games))
                openings = [book[number // 2 % len(book)] for number in numbers if book]
                steps = settings["opening_steps"], settings["max_plies"]
                yield match, Block(match_seed, start, numbers.stop, *steps, openings)


def _in_order(done: Played) -> Played:
    """Yield finished blocks in schedule order, or the SPRT would be biased towards short games."""
    early, wanted = {}, 0
    for job, block_result in done:
        early[job.number] = job, block_result
        while wanted in early:
            yield early.pop(wanted)
            wanted += 1


def _until_over(sprt: SprtMatch, records: list[GameRecord], store: Store) -> list[GameRecord]:
    """Give the test the whole rounds among these games, and return those that it needed."""
    needed: list[GameRecord] = []
    for one, other in itertools.pairwise(records):
        # A resume plays a block again if any of its games is missing.
        if one.round == other.round and not store.count_games((0, 1), *_games_of(one.round)):
            sprt.add(*rows_of((0, 1), [one, other]))
            needed += one, other
            if sprt.over:
                break
    return needed


def _games_of(round_number: int) -> tuple[int, int]:
    return 2 * round_number, 2 * round_number + 2
