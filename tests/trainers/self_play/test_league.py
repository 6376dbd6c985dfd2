"""Tests of the league in training: ML-Agents' keys, the rating budget, thinning and exploiters."""

import re
import textwrap
import time

import numpy as np
import pytest

from sparring.envs import InputError
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.pool.rating_games import RatingGames
from sparring.league.pool.snapshots import SnapshotPool
from sparring.league.store.database import Store
from sparring.players import load
from sparring.players.snapshots.runs import RunIndex
from sparring.trainers import train
from sparring.trainers.algorithms.gradient_descent import GradientDescentAlgorithm
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import resolve
from sparring.trainers.rollout.buffer import RolloutBuffer
from sparring.trainers.run.checkpoint import Checkpoint
from support.engine import install
from support.positions import shared_file
from support.runs import SHORT, metrics

LEAGUE = SHORT | {"exploiters.steps": 2_000, "exploiters.main": 0.25, "exploiters.league": 0.25}


def roles(folder):
    with Store(folder) as store:
        return {step: entrant.role for step, entrant in store.snapshots().items()}


@pytest.mark.parametrize(("name", "swap_steps"), [("Tennis", 2_000), ("UltimateChess", 50_000)])
def test_a_block_pasted_from_ml_agents_is_read(name, swap_steps, tmp_path):
    theirs = shared_file(f"mlagents/{name}.yaml")
    block = re.search(r" *self_play:.*", theirs.read_text(), re.DOTALL)[0]
    (tmp_path / "pasted.yaml").write_text(f"game: forest\n{textwrap.dedent(block)}")
    settings = resolve(read_config(str(tmp_path / "pasted.yaml"))).self_play
    assert (settings.swap_steps, settings.initial_elo) == (swap_steps, 1200)
    with pytest.raises(InputError, match="Copy its self_play block"):
        read_config(str(theirs))


def test_team_change_and_initial_elo_hold_across_a_resume(home, monkeypatch):
    seats, record = [], RolloutBuffer.add

    def spy(buffer, rows, acting, columns):
        seats.append(acting.mean())
        record(buffer, rows, acting, columns)

    monkeypatch.setattr(RolloutBuffer, "add", spy)
    changes = SHORT | {"self_play.team_change": 2_500, "self_play.initial_elo": 1200.0}
    train("forest", changes | {"steps": 4_000}, home=home)
    assert (set(seats[:10]), set(seats[-5:])) == ({0}, {1})
    seats.clear()
    result = train("forest", {"steps": 8_000}, resume=True, home=home)
    assert (set(seats[:10]), set(seats[-5:])) == ({1}, {0})
    with Store(home / "forest") as store:
        table = LeagueSummary.of(store).standings
    assert (table.anchors, table["forest@0"].elo) == ({"forest@0": 1200}, 1200)
    assert table[f"forest@{result.steps}"].elo == pytest.approx(result.elo)


def test_without_random_the_first_anchor_holds_the_scale_still(home):
    train("betting", SHORT | {"rating.anchors": ["random-split"], "steps": 1}, home=home)
    with Store(home / "betting") as store:
        assert LeagueSummary.of(store).standings.anchors == {"random-split": 0}


def test_where_snapshots_come_too_fast_a_sample_is_rated(home, monkeypatch):
    play = RatingGames.play
    monkeypatch.setattr(RatingGames, "play", lambda *args: time.sleep(0.5) or play(*args))
    changes = SHORT | {"rating.time_share": 0.15, "self_play.save_steps": 1}
    result = train("forest", changes, home=home)
    with Store(home / "forest") as store:
        rated = {player.name for player in LeagueSummary.of(store).standings.players}
    assert {"forest@0", f"forest@{result.steps}"} <= rated
    assert len(rated) < result.snapshots
    assert f"forest@{RunIndex.read(home / 'forest').best}" in rated
    assert f"{result.snapshots} snapshots, {len(rated) - 3} rated" in result.report.read_text()
    assert metrics(result)["rating_seconds"] >= 1


def test_old_snapshots_are_thinned_and_stay_in_the_report(home):
    changes = {"self_play.save_steps": 1, "self_play.window": 2, "self_play.keep": 5}
    result = train("forest", SHORT | changes | {"self_play.matchmaking": "pfsp"}, home=home)
    assert result.snapshots == len(list((home / "forest" / "snapshots").iterdir())) == 5
    assert len(steps := roles(home / "forest")) > 10
    assert all(f">forest@{step}<" in result.report.read_text() for step in steps)


def test_an_engine_can_be_an_anchor_but_no_baseline(home, tmp_path):
    spec = f"uci:{install(tmp_path)},name=engine"
    changes = SHORT | {"game": "chess:max_plies=12", "steps": 1, "rating.games": 2}
    result = train("ppo", changes | {"rating.anchors": [spec]}, home=home)
    assert "eval/win_rate_vs_engine" in metrics(result)
    with pytest.raises(InputError, match="make it a rating anchor"):
        train("ppo", changes | {"self_play.baselines": {spec: 1}}, force=True, home=home)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 1])
def test_each_role_has_its_share_its_opponents_and_its_own_weights(home, monkeypatch, workers):
    turns, sample = [], GradientDescentAlgorithm.sample

    def spy(algorithm, request):
        names = {o.player and re.sub(r"\d+", "", o.player.name) for o in request.lineup}
        turns.append((request.policy.role, names, int(algorithm.get_tensors()["adam.0.step"])))
        return sample(algorithm, request)

    monkeypatch.setattr(GradientDescentAlgorithm, "sample", spy)
    changes = LEAGUE | {"steps": 16_000, "workers": workers}
    result = train("betting-league", changes, run_id="b", home=home)
    by_role = {role: [t[1:] for t in turns if t[0] == role] for role, *_ in turns}
    assert [len(each) for each in by_role.values()] == pytest.approx([8, 4, 4], abs=1)
    assert all(names == {None, "b@"} for names, _ in by_role["main"])
    assert all(names == {"the main policy at step "} for names, _ in by_role["main exploiter"])
    assert all(names == {"b@"} for names, _ in by_role["league exploiter"])
    # Each has an optimiser of its own, and a main exploiter starts afresh once it has joined.
    assert [updates for _, updates in by_role["main"][:4]] == [0, 4, 8, 12]
    assert [updates for _, updates in by_role["main exploiter"][:3]] == [0, 4, 0]

    joined, index = roles(home / "b"), RunIndex.read(home / "b")
    assert (set(joined.values()), list(joined)) == (set(by_role), index.steps)
    assert joined[index.latest] == joined[index.best] == "main"
    assert len({load(f"b@{step}", "betting", home=home).checksum for step in joined}) == len(joined)
    assert {"main_exploiter/elo", "train/league_exploiter_score"} <= metrics(result).keys()
    assert "<small>main exploiter</small>" in result.report.read_text()


def test_a_main_exploiter_learns_to_win_and_then_joins_early(home):
    changes = {"exploiters.main": 0.9, "exploiters.league": 0, "exploiters.steps": 10**6}
    changes |= {"exploiters.start": "first", "exploiters.target": 0.7, "steps": 40_000}
    train("betting-league", SHORT | changes, home=home)
    assert "main exploiter" in roles(home / "betting-league").values()


def test_exploiters_survive_a_crash_just_as_one_was_to_join(home, monkeypatch):
    add, folder = SnapshotPool.add, home / "betting-league"
    with monkeypatch.context() as patch:
        patch.setattr(
            SnapshotPool, "add", lambda *a: add(*a) if a[2:] in ((), ("main",)) else 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            train("betting-league", LEAGUE, home=home)
    before = Checkpoint.read(folder).exploiters
    train("betting-league", {"steps": 1}, resume=True, home=home)
    after = Checkpoint.read(folder).exploiters
    for role, state in before.items():
        assert (roles(folder)[state.finished_at], after[role].life) == (role, 1)
    kept = before["league exploiter"].tensors
    assert all(np.array_equal(kept[k], v) for k, v in after["league exploiter"].tensors.items())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["exploiters.main=0.5", "exploiters.league=0.5"], "0.9 at most"),
        (["exploiters.main=0.1", "algorithm=dqn"], "use PPO"),
        (["exploiters.main=0.1", "game=2048"], "no opponent to exploit"),
        (["self_play.keep=5"], "at least 12"),
        (["self_play.matchmaking=best"], "'latest', 'uniform', 'pfsp' or 'nash'"),
    ],
)
def test_a_mistake_is_explained(overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train("forest", overrides, home=tmp_path)
