from collections import Counter

import numpy as np
import pytest

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.league import store as store_module
from sparring.league.findings import Findings
from sparring.league.pool.belief import Belief
from sparring.league.pool.budget import RatingBudget
from sparring.league.pool.examiner import RatingSettings
from sparring.league.pool.matchmaking import Matchmaker, Opponent, SelfPlaySettings, Swaps
from sparring.league.pool.snapshots import Pool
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


def filled(store, steps):
    pool = open_pool(store)
    for step in steps:
        pool.add(untrained(step=step, seed=step))
        pool.rate(step)
    return pool


def matchmaker(pool, **settings):
    def freeze():
        return load("random,name=copy", "forest")

    return Matchmaker(SelfPlaySettings(**settings), pool, 0, Swaps(), freeze)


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


def test_the_most_telling_opponent_is_close_in_strength_and_well_known():
    elos, errors, belief = np.array([0, 400, 800, 810]), np.array([0, 20, 200, 20]), Belief(400)
    assert belief.most_telling(elos, errors, 100) == 1
    belief.learn(400, [1] * 91 + [-1] * 9)
    assert belief.most_telling(elos, errors, 100) == 3


@pytest.mark.parametrize(("cost", "rated"), [(0.1, range(95, 101)), (2, range(5, 8))])
def test_rating_keeps_to_its_share_with_the_final_snapshot_included(cost, rated):
    """A hundred snapshots come a second apart."""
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


def test_thinning_spaces_the_files_out_and_keeps_every_result(tmp_path):
    with Store.create(tmp_path, find_game("forest"), seed=0, opening_steps=2) as store:
        pool = filled(store, range(13))
        best, before = RunIndex.read(tmp_path).best, Findings.of(store).table
        pool.thin(keep=7, newest=2)
        assert len(pool.steps) == len(list((tmp_path / "snapshots").iterdir())) == 7
        assert {0, best, 11, 12} <= set(pool.steps)
        assert np.diff(pool.steps).max() <= 4
        assert open_pool(store).steps == RunIndex.read(tmp_path).steps == pool.steps
        assert Findings.of(store).table == before


def test_best_goes_by_the_exact_measure(pool, store):
    best = max(STEPS, key=lambda step: grade(pool.player(step))["optimal_move_rate"])
    assert RunIndex.read(store.folder) == RunIndex("forest", STEPS, 50, best)


def test_reopening_plays_nothing_and_gives_the_same_ratings(pool, store):
    before = stored_games(store.folder)
    with Store(store.folder) as reopened:
        again = open_pool(reopened)
    assert stored_games(store.folder) == before
    assert list(map(again.strength, STEPS)) == pytest.approx(list(map(pool.strength, STEPS)))


def test_the_line_up_has_the_configured_shares(pool):
    lineup = matchmaker(pool).lineup(0, [Opponent(0.2, load("random", "forest"))], 0.75)
    assert [opponent.share for opponent in lineup] == pytest.approx([0.6, 0.2, 0.2])
    assert list(map(step_of, lineup)) == [None, "50", "random"]


@pytest.mark.parametrize(("kind", "drawn"), [("uniform", {"30", "40", "50"}), ("latest", {"50"})])
def test_the_frozen_opponent_is_redrawn_at_each_swap(pool, kind, drawn):
    own = matchmaker(pool, matchmaking=kind, window=3, swap_steps=10)
    names = [step_of(own.lineup(step, [], 0.5)[1]) for step in range(10, 400, 5)]
    assert (set(names), names[::2]) == (drawn, names[1::2])


def test_pfsp_favours_the_snapshots_that_the_policy_loses_to(pool):
    own, shares = matchmaker(pool, matchmaking="pfsp", window=2, swap_steps=1), Counter()
    scores = {"0": 0.2, "10": 0.6}  # and it beats the rest
    for step in range(1, 201):
        lineup = own.lineup(step, [], 0)
        own.record({o.player.name: (1000 * scores.get(step_of(o), 1), 1000) for o in lineup})
        shares.update({step_of(opponent): opponent.share / 200 for opponent in lineup})
    assert shares["0"] / shares["10"] == pytest.approx(0.8**2 / 0.4**2, rel=0.25)
    assert shares["0"] + shares["10"] > 0.9
    assert len(shares) == len(STEPS)


def test_team_change_alternates_the_seat_after_whole_iterations(pool):
    own = matchmaker(pool, team_change=25)
    lineups = [own.lineup(step, [], 0.5) for step in range(0, 90, 10)]
    assert [{o.seat for o in lineup} for lineup in lineups] == [{1}] * 3 + [{0}] * 3 + [{1}] * 3
    assert step_of(lineups[0][0]) == "copy"  # which does not learn, as the policy itself would
    assert lineups[0][0].player is lineups[2][0].player is not lineups[3][0].player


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
