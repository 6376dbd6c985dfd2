"""The snapshot pool, the rating of snapshots, and matchmaking."""

from collections import Counter

import numpy as np
import pytest

from sparring.core.storage import Format
from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.pool.budget import RatingBudget
from sparring.league.pool.matchmaking import (
    Matchmaker,
    MatchmakingState,
    Opponent,
    SelfPlaySettings,
)
from sparring.league.pool.posterior import EloPosterior
from sparring.league.pool.rating_games import RatingSettings
from sparring.league.pool.snapshots import SnapshotPool
from sparring.league.store import database as store_module
from sparring.league.store.database import Store
from sparring.players import load
from sparring.players.snapshots.architecture import Architecture
from sparring.players.snapshots.runs import RunIndex
from sparring.players.solvers import grade
from support import payoff_games
from support.runs import stored_games, untrained

STEPS = [0, 10, 20, 30, 40, 50]


def open_pool(store):
    anchors = [load(spec, "forest") for spec in ("random", "table")]
    return SnapshotPool(store, RatingSettings(games=10, peers=2), anchors, Architecture())


def filled(store, steps):
    pool = open_pool(store)
    for step in steps:
        pool.add(untrained(step=step, seed=step))
        pool.rate(step)
    return pool


def matchmaker(pool, **settings):
    def freeze():
        return load("random,name=copy", "forest")

    return Matchmaker(SelfPlaySettings(**settings), pool, 0, MatchmakingState(), freeze)


def step_of(opponent):
    return opponent.player and opponent.player.name.rpartition("@")[2]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with Store.create(folder, find_game("forest"), seed=0, opening_steps=2) as store:
        yield store


@pytest.fixture(scope="module")
def pool(store):
    return filled(store, STEPS)


def test_a_snapshot_meets_the_anchors_and_a_bounded_number_of_peers(pool, store):
    newest = store.snapshots()[50].id
    met = Counter(min(game[:2]) for game in stored_games(store.folder) if newest in game[:2])
    assert (list(met)[:2], list(met.values())) == ([0, 1], [10] * 4)


def test_nash_matchmaking_draws_from_the_equilibrium_of_the_pool(tmp_path, monkeypatch):
    pytest.importorskip("pyspiel")
    game = find_game("openspiel:matrix_rps")
    rock, paper, scissors = (f"{payoff_games.__file__}:constant,action={n}" for n in range(3))
    specs = [rock, paper, scissors, rock, rock]
    with Store.create(tmp_path, game, seed=0, opening_steps=0) as store:
        pool = SnapshotPool(store, RatingSettings(games=2), [load("random", game)], Architecture())
        monkeypatch.setattr(pool, "player", lambda n: load(f"{specs[n]},name=run@{n}", game))
        pool.steps = [0, 1]
        maker, shares = matchmaker(pool, matchmaking="nash", swap_steps=1), Counter()
        assert [step_of(opponent) for opponent in maker.opponents(1, [], 0)] == ["1"]
        pool.steps = list(range(5))
        for step in range(2, 302):
            for opponent in maker.opponents(step, [], 0):
                shares[specs[int(step_of(opponent))]] += opponent.share / 300
    assert shares == pytest.approx(dict.fromkeys(specs, 1 / 3), abs=0.04)


def test_the_most_informative_opponent_is_close_in_strength_and_well_known():
    elos, errors, posterior = (
        np.array([0, 400, 800, 810]),
        np.array([0, 20, 200, 20]),
        EloPosterior(400),
    )
    assert posterior.most_informative(elos, errors, 100) == 1
    posterior.update(400, [1] * 91 + [-1] * 9)
    assert posterior.most_informative(elos, errors, 100) == 3


@pytest.mark.parametrize(("cost", "rated"), [(0.1, range(95, 101)), (2, range(5, 8))])
def test_rating_keeps_to_its_share_with_the_final_snapshot_included(cost, rated):
    """Simulate a hundred snapshots that come a second apart."""
    budget, count = RatingBudget(cost, cost), 1
    for second in range(1, 99):
        if budget.allows(0.15, second, second / 100, unrated=1, pool=second):
            budget.spend(cost)
            count += 1
    assert budget.seconds + cost <= 15
    assert count + 1 in rated


def test_a_very_large_pool_is_rated_more_sparsely():
    allowed = [RatingBudget().allows(0.15, 1, 0.5, unrated, pool=1000) for unrated in (4, 5)]
    assert allowed == [False, True]


def test_pruning_spaces_the_files_out_and_keeps_every_result(tmp_path):
    with Store.create(tmp_path, find_game("forest"), seed=0, opening_steps=2) as store:
        pool = filled(store, range(13))
        best, before = RunIndex.read(tmp_path).best, LeagueSummary.of(store).standings
        pool.prune(keep=7, newest=2)
        assert len(pool.steps) == len(list((tmp_path / "snapshots").iterdir())) == 7
        assert {0, best, 11, 12} <= set(pool.steps)
        assert np.diff(pool.steps).max() <= 4
        assert open_pool(store).steps == RunIndex.read(tmp_path).steps == pool.steps
        assert LeagueSummary.of(store).standings == before


def test_best_goes_by_the_exact_measure(pool, store):
    best = max(STEPS, key=lambda step: grade(pool.player(step))["optimal_move_rate"])
    assert RunIndex.read(store.folder) == RunIndex("forest", STEPS, 50, best)


def test_reopening_plays_nothing_and_gives_the_same_ratings(pool, store):
    before = stored_games(store.folder)
    with Store(store.folder) as reopened:
        again = open_pool(reopened)
    assert stored_games(store.folder) == before
    assert list(map(again.strength, STEPS)) == pytest.approx(list(map(pool.strength, STEPS)))


def test_the_opponents_have_the_configured_shares(pool):
    opponents = matchmaker(pool).opponents(0, [Opponent(0.2, load("random", "forest"))], 0.75)
    assert [opponent.share for opponent in opponents] == pytest.approx([0.6, 0.2, 0.2])
    assert list(map(step_of, opponents)) == [None, "50", "random"]


@pytest.mark.parametrize(("kind", "drawn"), [("uniform", {"30", "40", "50"}), ("latest", {"50"})])
def test_the_frozen_opponent_is_redrawn_at_each_swap(pool, kind, drawn):
    maker = matchmaker(pool, matchmaking=kind, window=3, swap_steps=10)
    names = [step_of(maker.opponents(step, [], 0.5)[1]) for step in range(10, 400, 5)]
    assert (set(names), names[::2]) == (drawn, names[1::2])


def test_pfsp_favours_the_snapshots_that_the_policy_loses_to(pool):
    maker, shares = matchmaker(pool, matchmaking="pfsp", window=2, swap_steps=1), Counter()
    scores = {"0": 0.2, "10": 0.6}  # and it beats the rest
    for step in range(1, 201):
        opponents = maker.opponents(step, [], 0)
        maker.record({o.player.name: (1000 * scores.get(step_of(o), 1), 1000) for o in opponents})
        shares.update({step_of(opponent): opponent.share / 200 for opponent in opponents})
    assert shares["0"] / shares["10"] == pytest.approx(0.8**2 / 0.4**2, rel=0.25)
    assert shares["0"] + shares["10"] > 0.9
    assert len(shares) == len(STEPS)


def test_team_change_alternates_the_seat_after_whole_iterations(pool):
    maker = matchmaker(pool, team_change=25)
    mixes = [maker.opponents(step, [], 0.5) for step in range(0, 90, 10)]
    assert [{o.seat for o in opponents} for opponents in mixes] == [{1}] * 3 + [{0}] * 3 + [{1}] * 3
    assert step_of(mixes[0][0]) == "copy"  # which does not learn, as the policy itself would
    assert mixes[0][0].player is mixes[2][0].player is not mixes[3][0].player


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
