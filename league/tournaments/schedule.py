"""Which games a tournament has, and playing those that its store still lacks."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sparring.envs.seeds import derive
from sparring.infra.workers import run_jobs
from sparring.league.findings import sprt_of
from sparring.league.matches import Block, GameRecord, Opening, block_games, play_block, warm_up
from sparring.league.ratings.sprt import Sprt
from sparring.league.store import Store
from sparring.players.player import Player

Match = tuple[int, ...]


class _Job(NamedTuple):
    number: int
    match: Match
    block: Block


Played = Iterable[tuple[_Job, list[GameRecord]]]


def matches(players: int, seats: int, challengers: int) -> list[Match]:
    """Everyone against everyone, or in a gauntlet, the first `challengers` against the rest."""
    if challengers:
        return list(itertools.product(range(challengers), range(challengers, players)))
    return list(itertools.combinations(range(players), seats))


def play_rest(
    store: Store,
    players: Sequence[Player],
    book: Sequence[Opening],
    workers: int | None,
    address: str | None,
    on_progress: Callable[[int, int, Sprt | None], None],
) -> None:
    """Each block is committed whole, so an interruption loses only those in play."""
    settings, test = store.settings, sprt_of(store)
    pairings = matches(len(players), store.game.seats, settings["challengers"])
    played, total = store.size()[0], settings["games"] * len(pairings)
    warm_up(players[0].game)
    on_progress(played, total, test)
    if test and test.accepted:
        return
    missing = (
        (match, block)
        for match, block in _blocks(pairings, players, book, settings)
        if not store.has_game(match, block.stop - 1)
    )
    jobs = ((_Job(number, *job), job[0]) for number, job in enumerate(missing))
    work = run_jobs(_play, jobs, players, workers, address)
    with contextlib.closing(work):
        for job, records in _in_order(work) if test else work:
            if test:
                test, records = _until_decided(test, records)
            played += store.add_games(job.match, records)
            store.commit()
            on_progress(played, total, test)
            if test and test.accepted:
                return


def _blocks(
    pairings: Sequence[Match],
    players: Sequence[Player],
    book: Sequence[Opening],
    settings: Mapping[str, Any],
) -> Iterator[tuple[Match, Block]]:
    """The matches advance together, so that an unfinished tournament is still balanced."""
    games, seed = settings["games"], settings["seed"]
    sizes = [block_games(*(players[player] for player in match)) for match in pairings]
    lengths = set(sizes)
    for start in (start for start in range(games) if any(start % size == 0 for size in lengths)):
        for match, size in zip(pairings, sizes, strict=True):
            if start % size == 0:
                # Single players all get the same seeds.
                own_seed = seed if len(match) == 1 else int(derive(seed, *match)[0])
                numbers = range(start, min(start + size, games))
                openings = [book[number // 2 % len(book)] for number in numbers if book]
                steps = settings["opening_steps"], settings["max_plies"]
                yield match, Block(own_seed, start, numbers.stop, *steps, openings)


def _play(job: _Job, *players: Player) -> list[GameRecord]:
    return play_block(job.block, *players)


def _in_order(done: Played) -> Played:
    """Short games end first, and a test that read them first would be biased towards them."""
    early, wanted = {}, 0
    for job, records in done:
        early[job.number] = job, records
        while wanted in early:
            yield early.pop(wanted)
            wanted += 1


def _until_decided(test: Sprt, records: list[GameRecord]) -> tuple[Sprt, list[GameRecord]]:
    """The test after these games, and those of them that it needed."""
    for place in range(0, len(records), 2):
        one, other = records[place : place + 2]
        if one.round >= sum(test.rounds):  # a longer resume plays its last block again
            test = test.after([int(one.result + other.result)])
        if test.accepted:
            return test, records[: place + 2]
    return test, records
