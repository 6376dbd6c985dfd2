"""Helpers that build stores of made-up results."""

from types import SimpleNamespace

from sparring.envs.registry import find_game
from sparring.league.matches.blocks import GameRecord
from sparring.league.matches.seating import seating
from sparring.league.store.database import MAIN, Store


def entrant(name):
    """Return a stand-in for a player, with only what a store records of one."""
    return SimpleNamespace(name=name, spec=name, checksum=None)


def made_up(folder, game, names, steps=(), **settings):
    """Return a store with these fixed players, followed by a run's snapshots at these steps."""
    folder.mkdir(parents=True, exist_ok=True)
    kind = {"kind": "run"} if steps else {"kind": "tournament", "challengers": 0, "games": 0}
    settings = kind | {"seed": 0, "opening_steps": 0} | settings
    store = Store.create(folder, find_game(game), list(map(entrant, names)), **settings)
    for step in steps:
        store.add_player(entrant(""), step, MAIN)
    return store


def record(number, score, ending, moves=b"", seats=2, facts=None, seed=0):
    """Return that game of a match, with a single player's score or the result for seat 0."""
    returns = (score, -score)[:seats]
    order = seating(seats, seats, number)
    return GameRecord(number, order, seed, returns, ending, moves, 1, 0.0, facts or {})


def add_match(store, match, wins, draws, losses):
    """Add games for two with these results for the first of `match`. No two are alike."""
    records = []
    for number, result in enumerate([1] * wins + [0] * draws + [-1] * losses):
        score, moves = -result if number % 2 else result, number.to_bytes(2, "little")
        ending = store.game.endings[1]
        records.append(record(number, score, ending, moves))
    store.add_games(match, records)


def add_scores(store, player, scores):
    """Add a single player's games, from its score by round. Each has one move."""
    ending, facts = store.game.endings[1], dict.fromkeys(store.game.counted_facts, 2)
    records = [
        record(n, score, ending, (n % 4).to_bytes(2, "little"), 1, facts, n)
        for n, score in scores.items()
    ]
    store.add_games([player], records)
