from collections import Counter

import pytest

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.league import store as store_module
from sparring.league.matchmaking import Matchmaker, Opponent, SelfPlaySettings, Swaps
from sparring.league.pool import Pool, RatingSettings
from sparring.league.store import Store
from sparring.players import load
from sparring.players.architecture import Architecture
from sparring.players.runs import RunIndex
from sparring.players.solved import grade
from sparring.players.storage import Format
from support.runs import stored_games, untrained

STEPS = [0, 10, 20, 30, 40, 50]


def open_pool(store):
    anchors = [load(spec, "forest") for spec in ("random", "table")]
    return Pool(store, RatingSettings(games=10, peers=2), anchors, Architecture())


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with Store.create(folder, find_game("forest"), seed=0, opening_steps=2) as store:
        yield store


@pytest.fixture(scope="module")
def pool(store):
    pool = open_pool(store)
    for step in STEPS:
        pool.add(untrained(step=step, seed=step))
    return pool


def test_a_snapshot_meets_the_anchors_and_a_bounded_number_of_peers(pool, store):
    newest = store.snapshots()[50].id
    games = [game[:2] for game in stored_games(store.folder) if newest in game[:2]]
    met = Counter(store.players()[min(pair)].name.rpartition("@")[2] for pair in games)
    assert met == {"random": 10, "table": 10, "40": 10, "30": 10}


def test_best_goes_by_the_exact_measure(pool, store):
    best = max(STEPS, key=lambda step: grade(pool.player(step))["optimal_move_rate"])
    assert RunIndex.read(store.folder) == RunIndex("forest", STEPS, 50, best)


def test_reopening_plays_nothing_and_gives_the_same_ratings(pool, store):
    with Store(store.folder) as reopened:
        again = open_pool(reopened).write_index()
    before = pool.write_index()
    assert again.games == before.games
    assert [r.elo for r in again.players] == pytest.approx([r.elo for r in before.players])


def test_the_line_up_has_the_configured_shares(pool):
    baselines = [Opponent(0.2, load("random", "forest"))]
    lineup = Matchmaker(SelfPlaySettings(), pool, 0, Swaps()).lineup(0, baselines, 0.75)
    assert [opponent.share for opponent in lineup] == pytest.approx([0.6, 0.2, 0.2])
    assert lineup[0].player is None
    assert [opponent.player.name.rpartition("@")[2] for opponent in lineup[1:]] == ["0", "random"]


def test_the_frozen_opponent_is_redrawn_from_the_window_at_each_swap(pool):
    matchmaker = Matchmaker(SelfPlaySettings(window=3, swap_steps=10), pool, 0, Swaps())
    names = [matchmaker.lineup(step, [], 0.5)[1].player.name for step in range(10, 400, 5)]
    assert {name.rpartition("@")[2] for name in names} == {"30", "40", "50"}
    assert names[::2] == names[1::2]


def test_a_damaged_or_newer_store_is_named(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store_module, "FORMAT", Format("league", 99))
        with Store.create(tmp_path, find_game("forest")):
            pass
    with pytest.raises(InputError, match=r"league\.db has format version 99"):
        Store(tmp_path)
    (tmp_path / "league.db").write_text("not a database")
    with pytest.raises(InputError, match=r"Cannot read the league .*league\.db"):
        Store(tmp_path)


def test_damage_past_the_first_pages_is_found_at_once(pool, store, tmp_path):
    content = (store.folder / "league.db").read_bytes()
    (tmp_path / "league.db").write_bytes(content[:-4096] + b"\xff" * 4096)
    with pytest.raises(InputError, match="Cannot read the league"):
        Store(tmp_path)
